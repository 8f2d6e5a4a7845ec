// The map of nodes, one node's page, and the timeline, which has a row for each node.
#include <algorithm>
#include <span>

#include "base/text.h"
#include "dashboard/pages.h"
#include "views/node_view.h"

namespace drover::dashboard {
namespace {

constexpr uint64_t kMaxNodesSent = 200;

struct FoundNodes {
  std::vector<const NodeLine*> all;
  std::vector<const NodeLine*> shown;
  size_t first = 0;
};

// A word may also be a user who has a job there, or that job's id.
bool NodeMatches(const NodeLine& node, const QueuePicture& queue, const std::string& word) {
  return node.searched.find(word) != std::string::npos ||
         std::ranges::any_of(queue.TenantsOf(node.row.config.name), [&](const Tenant& tenant) {
           const JobLine& line = queue.lines[tenant.line];
           return line.phase == Phase::kRunning &&
                  (queue.lower_words[line.user] == word || line.shown_id == word);
         });
}

Result<FoundNodes> FindNodes(const Viewer& viewer, const NodePicture& nodes,
                             const QueuePicture& queue) {
  ASSIGN_OR_RETURN(const uint64_t first, viewer.Count("first", 0, UINT32_MAX));
  ASSIGN_OR_RETURN(const uint64_t count, viewer.Count("count", 50, kMaxNodesSent));
  const std::string partition = viewer.Text("partition");
  const std::string health = viewer.Text("health");
  const std::vector<std::string> words = Split(ToLower(viewer.Text("q")), ' ');
  if (words.size() > 16) return Fail(ErrorCode::kUsage, "search for at most 16 words");
  if (!health.empty() && std::ranges::count(kHealthNames, health) == 0)
    return Fail(ErrorCode::kUsage, "no node's health is called {}", Quoted(health));
  FoundNodes found;
  for (const NodeLine& node : nodes.nodes) {
    if ((partition.empty() || IsListed(node.partitions, partition)) &&
        (health.empty() || NameOf(node.health) == health) &&
        std::ranges::all_of(words,
                            [&](const auto& word) { return NodeMatches(node, queue, word); }))
      found.all.push_back(&node);
  }
  found.first = std::min<size_t>(first, found.all.size());
  const auto shown =
      std::span(found.all).subspan(found.first, std::min(count, found.all.size() - found.first));
  found.shown.assign(shown.begin(), shown.end());
  return found;
}

void PutNodeChoices(PageData& data, const NodePicture& nodes, const FoundNodes& found) {
  std::vector<std::string_view> names;
  names.reserve(nodes.partitions.size());
  for (const PartitionLine& line : nodes.partitions) names.push_back(line.partition.name);
  data.PutList("partitions", names);
  data.Put("total", found.all.size()).Put("first", found.first);
}

void PutGpu(PageData& data, const NodeLine& node, const Device& gpu, const QueuePicture& queue) {
  data.Put("number", gpu.number).Put("model", gpu.model.empty() ? gpu.type : gpu.model);
  data.Put("fault", gpu.fault).Put("held", node.held_gpus.Contains(gpu.number));
  data.Put("memory", gpu.memory_mib);
  const GpuLoad* load = LoadOf(node, gpu.number);
  data.Put("busy", load != nullptr ? std::optional(load->busy_percent) : std::nullopt);
  data.Put("usedMemory", load != nullptr ? std::optional(load->memory_mib) : std::nullopt);
  std::vector<const JobLine*> owners;
  for (const Tenant& tenant : queue.TenantsOf(node.row.config.name)) {
    if (tenant.gpu_numbers.Contains(gpu.number)) owners.push_back(&queue.lines[tenant.line]);
  }
  data.PutObjects("jobs", owners, [&](const JobLine* line) {
    data.Put("page", PageName(*line)).Put("id", line->shown_id);
    data.Put("name", queue.Text(line->name)).Put("user", queue.Text(line->user));
  });
}

void PutNode(PageData& data, const NodeLine& node, const QueuePicture& queue) {
  const NodeRow& row = node.row;
  data.Put("name", row.config.name).Put("state", node.state).Put("reason", ShownReason(row));
  data.Put("health", NameOf(node.health));
  data.Put("cpus", row.config.hardware.cpus).Put("heldCpus", row.allocated_cpus);
  data.Put("memory", row.config.hardware.memory_mib).Put("heldMemory", row.allocated_memory_mib);
  data.PutObjects("gpus", node.gpus, [&](const Device& gpu) { PutGpu(data, node, gpu, queue); });
  std::map<std::string_view, uint32_t> cpus_by_user;
  for (const Tenant& tenant : queue.TenantsOf(row.config.name)) {
    const JobLine& line = queue.lines[tenant.line];
    if (line.phase == Phase::kRunning) cpus_by_user[queue.Text(line.user)] += tenant.cpus;
  }
  data.PutObjects("users", cpus_by_user,
                  [&](const auto& user) { data.Put("name", user.first).Put("cpus", user.second); });
}

void PutTenants(PageData& data, const NodeLine& node, const QueuePicture& queue) {
  data.PutObjects("jobs", queue.TenantsOf(node.row.config.name), [&](const Tenant& tenant) {
    PutJobLine(data, queue, queue.lines[tenant.line]);
    data.Put("cpusHere", tenant.cpus).Put("gpusHere", tenant.gpus);
  });
}

// None if PrivateData hides them.
Shared<ReservationRows> VisibleReservations(const Viewer& viewer) {
  const auto fetch = [&](const auto&) -> Result<Shared<ReservationRows>> {
    Result<ReservationRows> rows = viewer.controller().Call(ListReservations{});
    return Share(rows.ok() ? *std::move(rows) : ReservationRows());
  };
  const Result<Shared<ReservationRows>> rows =
      viewer.commons.reservations.Get(viewer.OwnKey(""), std::chrono::seconds(10), fetch);
  return rows.ok() ? *rows : Share(ReservationRows());
}

}  // namespace

Result<std::string> NodesData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<QueuePicture> queue, viewer.Queue());
  ASSIGN_OR_RETURN(const Shared<NodePicture> nodes, viewer.Nodes());
  ASSIGN_OR_RETURN(const FoundNodes found, FindNodes(viewer, *nodes, *queue));
  PageData data;
  PutNodeChoices(data, *nodes, found);
  std::string map;
  for (const NodeLine* node : found.all)
    map += static_cast<char>('0' + static_cast<int>(node->health));
  data.Put("map", map);
  data.PutObjects("nodes", found.shown,
                  [&](const NodeLine* node) { PutNode(data, *node, *queue); });
  return data.Finish();
}

Result<std::string> NodeData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<QueuePicture> queue, viewer.Queue());
  ASSIGN_OR_RETURN(const Shared<NodePicture> nodes, viewer.Nodes());
  const std::string& name = viewer.visit.captures.at("name");
  const auto node = std::ranges::find_if(
      nodes->nodes, [&](const NodeLine& line) { return line.row.config.name == name; });
  if (node == nodes->nodes.end())
    return Fail(ErrorCode::kNotFound, "there is no node {}", Quoted(name));
  PageData data;
  PutNode(data, *node, *queue);
  PutTenants(data, *node, *queue);
  data.PutList("partitions", node->partitions);
  data.PutList("features", node->row.config.features);
  data.Put("load", node->row.load.load_percent / 100.0).Put("booted", node->row.agent.boot_time);
  data.Put("comment", node->row.comment).Put("reservation", node->row.reservation);
  return data.Finish();
}

Result<std::string> TimelineData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<QueuePicture> queue, viewer.Queue());
  ASSIGN_OR_RETURN(const Shared<NodePicture> nodes, viewer.Nodes());
  ASSIGN_OR_RETURN(const FoundNodes found, FindNodes(viewer, *nodes, *queue));
  const Shared<ReservationRows> reservations = VisibleReservations(viewer);
  PageData data;
  PutNodeChoices(data, *nodes, found);
  data.PutObjects("nodes", found.shown, [&](const NodeLine* node) {
    const NodeConfig& config = node->row.config;
    data.Put("name", config.name).Put("health", NameOf(node->health));
    data.Put("cpus", config.hardware.cpus).Put("gpus", node->gpus.size());
    PutTenants(data, *node, *queue);
    std::vector<const Reservation*> here;
    for (const Reservation& reservation : reservations->reservations) {
      if (IsListed(reservation.nodes, config.name)) here.push_back(&reservation);
    }
    data.PutObjects("reservations", here, [&](const Reservation* reservation) {
      data.Put("name", reservation->name).Put("start", reservation->start);
      data.Put("end", reservation->end());
    });
  });
  return data.Finish();
}

}  // namespace drover::dashboard
