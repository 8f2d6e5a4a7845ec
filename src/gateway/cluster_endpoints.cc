// The controller, its nodes, partitions, reservations, licences and shares.
#include <algorithm>
#include <chrono>

#include "base/host_list.h"
#include "base/text.h"
#include "gateway/cluster_changes.h"
#include "gateway/endpoint.h"
#include "gateway/response.h"
#include "gateway/site_facts.h"
#include "shapes/controller.h"
#include "shapes/nodes.h"
#include "wire/pings.h"

namespace drover {
namespace {

using shapes::DocumentKind;
using shapes::ShapeWriter;

// Null if the path names none, and so means all.
const std::string* CapturedName(const WebVisit& visit) {
  return visit.captures.empty() ? nullptr : &visit.captures.begin()->second;
}

Status SendPing(WebVisit& visit) {
  // Anyone may ping, and a standby knows no tokens.
  Client pinger(visit.controller.config());
  pinger.InterruptOn(visit.http.abort_fd());
  std::vector<shapes::Ping> pings;
  for (const PingOutcome& outcome : PingControllers(pinger))
    pings.push_back(
        {outcome.host, outcome.up, outcome.latency, static_cast<uint32_t>(pings.size())});
  return SendDocument(visit, [&](ShapeWriter& out) { shapes::WritePings(out, pings); });
}

Status SendStatistics(WebVisit& visit) {
  ASSIGN_OR_RETURN(const Statistics statistics, visit.controller.Call(GetStatistics()));
  return SendDocument(visit, [&](ShapeWriter& out) { shapes::WriteStatistics(out, statistics); });
}

Status SendLicenses(WebVisit& visit) {
  ASSIGN_OR_RETURN(const LicenseRows rows, visit.controller.Call(ListLicenses()));
  return SendDocument(visit,
                      [&](ShapeWriter& out) { shapes::WriteLicenses(out, rows, WallClockNow()); });
}

Status SendShares(WebVisit& visit) {
  ListShares request{ListParameter(visit, "accounts"), ListParameter(visit, "users")};
  request.all_users = request.users.empty();
  std::vector<ShareRows> parts;
  RETURN_IF_ERROR(visit.controller.Stream(
      std::move(request), [&](ShareRows& part) { parts.push_back(std::move(part)); }));
  return SendDocument(visit, [&](ShapeWriter& out) { shapes::WriteShares(out, parts); });
}

Status SendNodes(WebVisit& visit) {
  RETURN_IF_ERROR(CheckListingParameters(visit));
  const bool with_future = HasListingFlag(visit, "FUTURE");
  ASSIGN_OR_RETURN(const Shared<shapes::Site> site,
                   FetchSiteFacts(visit.controller, {.partitions_optional = true}));
  const std::string* name = CapturedName(visit);
  std::vector<const NodeRow*> nodes;
  for (const NodeRow& node : site->rows().nodes) {
    if (name != nullptr ? node.config.name == *name : with_future || !node.future)
      nodes.push_back(&node);
  }
  if (name != nullptr && nodes.empty())
    return Fail(ErrorCode::kNotFound, "Invalid node name specified: {}", Quoted(*name));
  return SendDocument(
      visit, [&](ShapeWriter& out) { shapes::WriteNodes(out, *site, nodes, WallClockNow()); });
}

Status SendPartitions(WebVisit& visit) {
  RETURN_IF_ERROR(CheckListingParameters(visit));
  ASSIGN_OR_RETURN(const Shared<shapes::Site> site,
                   FetchSiteFacts(visit.controller, {.nodes_optional = true}));
  const std::string* name = CapturedName(visit);
  std::vector<const Partition*> partitions;
  for (const Partition& partition : site->rows().partitions) {
    if (name == nullptr || partition.name == *name) partitions.push_back(&partition);
  }
  if (name != nullptr && partitions.empty())
    return Fail(ErrorCode::kNotFound, "Invalid partition name specified: {}", Quoted(*name));
  return SendDocument(visit, [&](ShapeWriter& out) {
    shapes::WritePartitions(out, *site, partitions, WallClockNow());
  });
}

Status ChangeNodes(WebVisit& visit) {
  ASSIGN_OR_RETURN(const BodyValue body, ReadJsonBody(visit));
  ASSIGN_OR_RETURN(UpdateNodes update, ReadNodeUpdate(body));
  if (const std::string* hosts = CapturedName(visit)) {
    Result<std::vector<std::string>> nodes = ExpandHostList(*hosts);
    if (!nodes.ok()) return FieldError("node_name", nodes.error());
    if (!update.nodes.empty() && update.nodes != *nodes)
      return FieldError("name", Fail("the path names other nodes"));
    update.nodes = *std::move(nodes);
  }
  if (update.nodes.empty()) return FieldError("name", Fail("no node is named"));
  RETURN_IF_ERROR(visit.controller.Call(std::move(update)));
  return ApiDocument(visit).Finish();
}

Status DeleteNodes(WebVisit& visit) {
  RETURN_IF_ERROR(visit.controller.Call(
      ChangeInventory{ChangeInventory::Action::kDeleteNodes, *CapturedName(visit)}));
  return ApiDocument(visit).Finish();
}

Status SendReservations(WebVisit& visit) {
  RETURN_IF_ERROR(CheckListingParameters(visit));
  ASSIGN_OR_RETURN(ReservationRows rows, visit.controller.Call(ListReservations()));
  if (const std::string* name = CapturedName(visit)) {
    std::erase_if(rows.reservations, [&](const Reservation& one) { return one.name != *name; });
    if (rows.reservations.empty())
      return Fail(ErrorCode::kNotFound, "Requested reservation is invalid: {}", Quoted(*name));
  }
  return SendDocument(visit, [&](ShapeWriter& out) { shapes::WriteReservations(out, rows); });
}

// Changes the one of that name, or else makes it.
Status PutReservation(WebVisit& visit) {
  ASSIGN_OR_RETURN(const BodyValue body, ReadJsonBody(visit));
  ASSIGN_OR_RETURN(ChangeReservation change, ReadReservation(body));
  ASSIGN_OR_RETURN(const ReservationRows known, visit.controller.Call(ListReservations()));
  if (std::ranges::count(known.reservations, change.name, &Reservation::name) != 0) {
    change.action = ChangeReservation::Action::kUpdate;
  } else if ((!change.end && !change.duration) ||
             (!change.users && !change.groups && !change.accounts) ||
             (!change.nodes && !change.node_count && !change.licenses && !change.partition)) {
    return Fail(ErrorCode::kUsage,
                "A new reservation needs end_time or duration; users, groups or accounts; and "
                "node_list, node_count, partition or licenses");
  } else if (!change.start) {
    change.start = std::chrono::floor<std::chrono::seconds>(known.now);
  }
  ASSIGN_OR_RETURN(const ReservationRows rows, visit.controller.Call(std::move(change)));
  return SendDocument(visit, [&](ShapeWriter& out) { shapes::WriteReservations(out, rows); });
}

Status DeleteReservation(WebVisit& visit) {
  RETURN_IF_ERROR(visit.controller.Call(
      ChangeReservation{ChangeReservation::Action::kDelete, *CapturedName(visit)}));
  return ApiDocument(visit).Finish();
}

Status ReadConfigurationAgain(WebVisit& visit) {
  RETURN_IF_ERROR(visit.controller.Call(Reconfigure()));
  return ApiDocument(visit).Finish();
}

}  // namespace

std::vector<ApiEndpoint> ClusterEndpoints() {
  const std::vector<QueryParameter> since = ListingParameters();
  const auto get = [&](std::string_view path, std::string_view operation, std::string_view summary,
                       Status (*serve)(WebVisit&), DocumentKind kind,
                       std::vector<QueryParameter> parameters = {}) {
    return ApiEndpoint{"GET", SlurmPath(path),      operation, summary, serve, kind, {},
                       {},    std::move(parameters)};
  };
  return {
      get("ping/", "get_ping", "Ping the controller", SendPing, DocumentKind::kPings),
      get("diag/", "get_diag", "Show what sdiag does", SendStatistics, DocumentKind::kStatistics),
      get("licenses/", "get_licenses", "List the licences", SendLicenses, DocumentKind::kLicenses),
      get("shares", "get_shares", "Show what sshare does", SendShares, DocumentKind::kShares,
          {{"accounts", "Only these accounts"}, {"users", "Only these users"}}),
      get("reconfigure/", "get_reconfigure", "Have slurm.conf read again", ReadConfigurationAgain,
          DocumentKind::kEmpty),
      get("nodes/", "get_nodes", "List the nodes", SendNodes, DocumentKind::kNodes, since),
      get("node/{node_name}", "get_node", "Show a node", SendNodes, DocumentKind::kNodes, since),
      get("partitions/", "get_partitions", "List the partitions", SendPartitions,
          DocumentKind::kPartitions, since),
      get("partition/{partition_name}", "get_partition", "Show a partition", SendPartitions,
          DocumentKind::kPartitions, since),
      get("reservations/", "get_reservations", "List the reservations", SendReservations,
          DocumentKind::kReservations, since),
      get("reservation/{reservation_name}", "get_reservation", "Show a reservation",
          SendReservations, DocumentKind::kReservations, since),
      {.method = "POST",
       .path = SlurmPath("node/{node_name}"),
       .operation = "post_node",
       .summary = "Change a node, or those of a host list",
       .serve = ChangeNodes,
       .body = NodeUpdateFields()},
      {.method = "POST",
       .path = SlurmPath("nodes/"),
       .operation = "post_nodes",
       .summary = "Change the nodes that the body names",
       .serve = ChangeNodes,
       .body = NodeUpdateFields()},
      {"DELETE", SlurmPath("node/{node_name}"), "delete_node", "Delete a dynamic node",
       DeleteNodes},
      {.method = "POST",
       .path = SlurmPath("reservation"),
       .operation = "post_reservation",
       .summary = "Make a reservation, or change the one of that name",
       .serve = PutReservation,
       .kind = DocumentKind::kReservations,
       .body = ReservationFields()},
      {"DELETE", SlurmPath("reservation/{reservation_name}"), "delete_reservation",
       "Delete a reservation", DeleteReservation},
  };
}

}  // namespace drover
