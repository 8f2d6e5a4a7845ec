#include "cli/query/json_listings.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "cli/query/member_queues.h"
#include "shapes/controller.h"
#include "shapes/jobs.h"
#include "shapes/nodes.h"

namespace drover {
namespace {

Result<shapes::Site> LoadSite(Client& client, ListNodes request) {
  ASSIGN_OR_RETURN(ClusterInfo info, client.Call(GetClusterInfo{.with_settings = true}));
  ASSIGN_OR_RETURN(ClusterRows rows, client.Call(request));
  return shapes::Site(std::move(info), std::move(rows));
}

// Asks each client, and the siblings that the view adds to it.
template <class T>
Status AskEachMember(std::span<Client> clients, const ViewOptions& view, std::string_view clusters,
                     const std::function<Result<T>(Client&)>& ask,
                     const std::function<void(T&)>& take) {
  for (Client& client : clients) {
    Members members(kSinfo, client);
    RETURN_IF_ERROR(members.Choose(view, clusters));
    ASSIGN_OR_RETURN(auto answers, members.Ask<T>(ask));
    for (auto& answer : answers) take(answer.value);
  }
  return {};
}

std::string SizesKey(const NodeRow& node) {
  const Hardware& has = node.config.hardware;
  return fmt::format(" {} {} {} {} {} {} {} {} {}", has.cpus, has.sockets, has.cores_per_socket,
                     has.threads_per_core, has.memory_mib, has.tmp_disk_mib, node.config.weight,
                     node.load.load_percent, node.load.free_memory_mib);
}

std::vector<shapes::NodeSummary> Summarise(const shapes::Site& site, const NodeChoice& choice) {
  std::vector<shapes::NodeSummary> summaries;
  for (const Partition& partition : site.rows().partitions) {
    if (!choice.shows_partition(partition, site.rows())) continue;
    std::map<std::string, size_t> places;
    for (const std::string& name : partition.nodes) {
      const NodeRow* node = site.FindNode(name);
      if (node == nullptr || !choice.shows_node(*node)) continue;
      std::string key = choice.each_node ? name : shapes::SummaryKey(site, *node);
      if (choice.exact) key += SizesKey(*node);
      const size_t place = places.emplace(std::move(key), summaries.size()).first->second;
      if (place == summaries.size()) summaries.push_back({&partition});
      summaries[place].nodes.push_back(node);
    }
  }
  return summaries;
}

}  // namespace

JsonQueue::JsonQueue(shapes::ShapeWriter& out, Form form) : out_(out), form_(std::move(form)) {
  form_.wants_step ? shapes::BeginSteps(out_) : shapes::BeginJobs(out_);
}

Status JsonQueue::Add(Members& members, const ListJobs& request, bool every_copy) {
  std::map<std::string, shapes::Site> sites;
  if (!form_.only_states) {
    ASSIGN_OR_RETURN(auto answers, members.Ask<shapes::Site>([](Client& client) {
      return LoadSite(client, {.nodes_optional = true, .partitions_optional = true});
    }));
    for (auto& [client, site] : answers) sites[client->cluster_name()] = std::move(site);
  }
  const auto add = [&](const std::string& cluster, Time now, const JobRow& row) {
    auto site = sites.find(cluster);
    if (site == sites.end())
      site = sites.try_emplace(cluster, ClusterInfo{cluster}, ClusterRows()).first;
    now_ = now;
    AddRow(site->second, row);
  };
  return VisitQueues(members, request, every_copy, add);
}

void JsonQueue::AddRow(const shapes::Site& site, const JobRow& row) {
  const Job& job = *row.job;
  if (form_.wants_step) {
    for (const Shared<Step>& step : job.steps) {
      if (IsHidden(step->id) || !form_.wants_step(job, *step)) continue;
      shapes::WriteStep(out_, site, job, *step, now_);
      ++items_;
    }
  } else if (form_.each_task && IsArray(job) && !job.array.single) {
    Job one = job;
    one.array.single = true;
    JobRow alone = row;
    for (const uint32_t task : job.array.tasks.ToVector()) {
      one.array.tasks = IdSet::FromRanges({{task, task}});
      alone.job = Share(one);
      AddRow(site, alone);
    }
  } else {
    form_.only_states ? shapes::WriteJobState(out_, job) : shapes::WriteJob(out_, site, row, now_);
    ++items_;
  }
}

void JsonQueue::End() {
  form_.wants_step ? shapes::EndSteps(out_, now_) : shapes::EndJobs(out_, now_);
}

Status WriteSinfoJson(shapes::ShapeWriter& out, std::span<Client> clients, const ViewOptions& view,
                      std::string_view clusters, const NodeChoice& choice) {
  out.BeginList("sinfo");
  Status status = AskEachMember<shapes::Site>(
      clients, view, clusters, [](Client& client) { return LoadSite(client, {}); },
      [&](shapes::Site& site) { shapes::WriteNodeSummaries(out, site, Summarise(site, choice)); });
  out.EndList();
  return status;
}

Status WriteReservationsJson(shapes::ShapeWriter& out, std::span<Client> clients,
                             const ViewOptions& view, std::string_view clusters) {
  ReservationRows all{.now = WallClockNow()};
  Status status = AskEachMember<ReservationRows>(
      clients, view, clusters, [](Client& client) { return client.Call(ListReservations()); },
      [&](ReservationRows& rows) {
        std::ranges::move(rows.reservations, std::back_inserter(all.reservations));
      });
  shapes::WriteReservations(out, all);
  return status;
}

}  // namespace drover
