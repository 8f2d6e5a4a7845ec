#include "cli/control/show_json.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "cli/json/output.h"
#include "cli/query/json_listings.h"
#include "shapes/controller.h"
#include "shapes/nodes.h"

namespace drover {
namespace {

using shapes::ShapeWriter;

Error NoSuchJobNamed(std::string_view name) {
  return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified: {}", Quoted(name));
}

Status AddNamedJobs(Session& session, const std::string& name, JobFilter filter, JsonQueue& queue) {
  if (!name.empty()) {
    Result<JobRef> ref = ParseJobRef(name);
    if (!ref.ok()) return NoSuchJobNamed(name);
    ref->step.reset();
    filter.jobs = {*std::move(ref)};
  }
  Members members(kScontrol, *session.client);
  RETURN_IF_ERROR(members.Choose(session.view, session.clusters, filter.jobs));
  const bool all = session.all_partitions || !name.empty();
  RETURN_IF_ERROR(queue.Add(members, {std::move(filter), !all, all}, session.view.sibling));
  return name.empty() || queue.items() != 0 ? Status() : NoSuchJobNamed(name);
}

Status JobsAsJson(Session& session, const std::string& name, ShapeWriter& out) {
  JsonQueue queue(out, {});
  Status status = AddNamedJobs(session, name, {}, queue);
  queue.End();
  return status;
}

Status StepsAsJson(Session& session, const std::string& name, ShapeWriter& out) {
  const Result<JobRef> ref = ParseJobRef(name);
  const auto is_named = [&](const Job&, const Step& step) {
    return !ref.ok() || ref->step.value_or(step.id) == step.id;
  };
  JsonQueue queue(out, {.wants_step = is_named});
  Status status =
      AddNamedJobs(session, name,
                   {.states = {JobState::kRunning, JobState::kSuspended, JobState::kCompleting,
                               JobState::kStopped, JobState::kConfiguring}},
                   queue);
  queue.End();
  return status;
}

Status ChooseNodes(const Session& session, const std::string& list, const shapes::Site& site,
                   std::vector<const NodeRow*>& nodes) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(list));
  for (const NodeRow& node : site.rows().nodes) {
    if (names.empty() && (session.future_nodes || !node.future)) nodes.push_back(&node);
  }
  std::vector<std::string> unknown;
  for (const std::string& name : names) {
    const NodeRow* node = site.FindNode(name);
    node == nullptr ? unknown.push_back(name) : nodes.push_back(node);
  }
  if (unknown.empty()) return {};
  return Fail("Invalid node name specified: {}", Quoted(CompressHostList(unknown)));
}

Result<shapes::Site> LoadShownSite(Session& session, ListNodes request) {
  ASSIGN_OR_RETURN(ClusterInfo info, session.client->Call(GetClusterInfo{.with_settings = true}));
  ASSIGN_OR_RETURN(ClusterRows rows, session.client->Call(request));
  std::erase_if(rows.partitions, [&](const Partition& partition) {
    return !session.all_partitions && IsListed(rows.closed_partitions, partition.name);
  });
  return shapes::Site(std::move(info), std::move(rows));
}

// In these, a failure leaves the list empty, so that the document keeps its shape.
Status NodesAsJson(Session& session, const std::string& name, ShapeWriter& out) {
  const Result<shapes::Site> site = LoadShownSite(session, {.partitions_optional = true});
  if (!site.ok()) {
    shapes::WriteNodes(out, {}, {}, WallClockNow());
    return site.error();
  }
  std::vector<const NodeRow*> nodes;
  Status status = ChooseNodes(session, name, *site, nodes);
  shapes::WriteNodes(out, *site, nodes, WallClockNow());
  return status;
}

Status PartitionsAsJson(Session& session, const std::string& name, ShapeWriter& out) {
  const Result<shapes::Site> site = LoadShownSite(session, {.nodes_optional = true});
  if (!site.ok()) {
    shapes::WritePartitions(out, {}, {}, WallClockNow());
    return site.error();
  }
  std::vector<const Partition*> partitions;
  for (const Partition& partition : site->rows().partitions) {
    if (name.empty() || partition.name == name) partitions.push_back(&partition);
  }
  shapes::WritePartitions(out, *site, partitions, WallClockNow());
  if (name.empty() || !partitions.empty()) return {};
  return Fail("Invalid partition name specified: {}", Quoted(name));
}

Status ReservationsAsJson(Session& session, const std::string& name, ShapeWriter& out) {
  const Result<ReservationRows> all = session.client->Call(ListReservations());
  ReservationRows rows = all.ok() ? *all : ReservationRows{.now = WallClockNow()};
  std::erase_if(rows.reservations,
                [&](const Reservation& other) { return !name.empty() && other.name != name; });
  shapes::WriteReservations(out, rows);
  RETURN_IF_ERROR(all);
  if (name.empty() || !rows.reservations.empty()) return {};
  return Fail("Requested reservation is invalid: there is no {}", Quoted(name));
}

// As in Slurm, a name that is not there is no failure.
Status LicensesAsJson(Session& session, const std::string& name, ShapeWriter& out) {
  const Result<LicenseRows> all = session.client->Call(ListLicenses());
  LicenseRows rows = all.ok() ? *all : LicenseRows();
  std::erase_if(rows.licenses,
                [&](const LicenseRow& row) { return !name.empty() && row.name != name; });
  shapes::WriteLicenses(out, rows, WallClockNow());
  return all.ok() ? Status() : all.error();
}

struct JsonEntity {
  std::string_view stem;  // With which each of its names begins.
  Status (*write)(Session& session, const std::string& name, ShapeWriter& out);
};

constexpr auto kJsonEntities = std::to_array<JsonEntity>({{"job", JobsAsJson},
                                                          {"step", StepsAsJson},
                                                          {"node", NodesAsJson},
                                                          {"partition", PartitionsAsJson},
                                                          {"reservation", ReservationsAsJson},
                                                          {"license", LicensesAsJson}});

Status PrintDocument(const Session& session, JsonLength length,
                     const std::function<Status(ShapeWriter&)>& write_members) {
  const Status status = PrintJson(EnvelopeOf(kScontrol, session.arguments, "oneliner"),
                                  session.client->cluster_name(), length, write_members);
  return status.ok() ? Status() : Fail("scontrol: error: {}", status.error().message);
}

}  // namespace

Status ShowAsJson(Session& session, std::string_view entity, const std::string& name) {
  const auto* kind = std::ranges::find_if(
      kJsonEntities, [&](const JsonEntity& known) { return entity.starts_with(known.stem); });
  if (kind == kJsonEntities.end()) {
    return Fail(
        "scontrol: error: show {} has no --json: only jobs, steps, nodes, partitions, reservations "
        "and licenses have",
        entity);
  }
  RETURN_IF_ERROR(Connect(session));
  const bool all_jobs = kind->write == JobsAsJson && name.empty();
  return PrintDocument(session, all_jobs ? JsonLength::kLong : JsonLength::kShort,
                       [&](ShapeWriter& out) { return kind->write(session, name, out); });
}

Status PrintPingsAsJson(Session& session, std::span<const PingOutcome> outcomes) {
  std::vector<shapes::Ping> pings;
  for (const PingOutcome& one : outcomes)
    pings.push_back({one.host, one.up, one.latency, static_cast<uint32_t>(pings.size())});
  return PrintDocument(session, JsonLength::kShort, [&](ShapeWriter& out) {
    shapes::WritePings(out, pings);
    return Status();
  });
}

}  // namespace drover
