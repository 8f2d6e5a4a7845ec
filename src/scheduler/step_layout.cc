#include "scheduler/step_layout.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/host_list.h"
#include "base/text.h"
#include "model/limits.h"
#include "scheduler/constraint.h"
#include "scheduler/deal.h"
#include "scheduler/step_demand.h"

namespace drover {
namespace {

constexpr std::string_view kUnavailable = "Requested node configuration is not available";

struct Room : StepRoom {
  bool required = false;
  uint64_t tasks = 0;  // The most that the step could put here.
  uint64_t gpus = 0;   // Likewise, towards --gpus.
};

class Layout {
 public:
  Layout(const NodeTable& table, const Job& job, const StepRequest& request)
      : table_(table), job_(job), request_(request), demand_(table, job, request) {}

  Status ReadNodeLists() {
    ASSIGN_OR_RETURN(listed_, ExpandHostList(request_.required_nodes));
    ASSIGN_OR_RETURN(const std::vector<std::string> excluded,
                     ExpandHostList(request_.excluded_nodes));
    excluded_.insert(excluded.begin(), excluded.end());
    for (const std::string& node : listed_) ++required_[node];
    RETURN_IF_ERROR(ExcludeByFeatures());
    for (const auto& [node, count] : required_) {
      const NodeShare* share = FindShare(job_, node);
      if (share == nullptr || share->failed || excluded_.contains(node)) {
        return Fail("{}: the job can't use node {}", kUnavailable, Quoted(node));
      }
    }
    if (IsArbitrary() &&
        (listed_.empty() || (request_.tasks != 0 && request_.tasks != listed_.size()))) {
      return Fail("Invalid task distribution: an arbitrary one needs one host for each task");
    }
    return {};
  }

  Result<std::vector<StepNode>> Try(bool beside_others) const {
    std::vector<Room> rooms = FindRooms(beside_others);
    const size_t usable = rooms.size();
    const size_t nodes = WantedNodes(usable);
    if (nodes > usable || nodes == 0) {
      return Fail("{}: {} nodes are wanted and the job can offer {}{}", kUnavailable, nodes, usable,
                  request_.constraint.empty() ? "" : " with " + Quoted(request_.constraint));
    }
    if (const uint64_t gpus = request_.gpus_per_step.count; gpus != 0 && gpus < nodes) {
      return Fail(
          "Invalid generic resource (gres) specification: --gpus={} is less than the {} nodes",
          gpus, nodes);
    }
    const uint64_t tasks = WantedTasks(rooms, nodes);
    if (tasks > kMaxTasks) return Fail("Task count specification invalid: more than {}", kMaxTasks);
    for (Room& room : rooms) Measure(room, tasks);
    const Error shortage = Shortage(rooms, request_.max_nodes != 0 ? nodes : tasks);
    if (!Choose(rooms, nodes, tasks)) return shortage;
    return Fill(rooms, tasks);
  }

 private:
  Status ExcludeByFeatures() {
    const std::string& text = request_.constraint;
    // The job's own was the allocation's to meet, or to pass over for --prefer.
    if (text.empty() || text == job_.request->resources.constraint) return {};
    ASSIGN_OR_RETURN(const Constraint constraint, ParseConstraint(text));
    if (!constraint.alternatives.empty() || !constraint.counted.empty())
      return Fail("Invalid feature specification: a step's constraint has no counts or brackets");
    bool any_passes = false;
    for (const NodeShare& share : job_.allocation) {
      const std::optional<NodeIndex> node = table_.Find(share.node);
      if (node && constraint.every_node.Passes(table_.nodes[*node].features)) {
        any_passes = true;
      } else if (required_.contains(share.node)) {
        return Fail("{}: node {} does not meet {}", kUnavailable, Quoted(share.node), Quoted(text));
      } else {
        excluded_.insert(share.node);
      }
    }
    if (!any_passes) return Fail("{}: no node of the job meets {}", kUnavailable, Quoted(text));
    return {};
  }

  bool IsArbitrary() const { return request_.distribution.kind == Distribution::Kind::kArbitrary; }
  bool AmongListed() const {
    return !IsArbitrary() && request_.max_nodes != 0 && required_.size() > request_.max_nodes;
  }

  std::vector<Room> FindRooms(bool beside_others) const {
    std::vector<Room> rooms;
    std::map<std::string_view, size_t> places;
    for (size_t i = request_.relative.value_or(0); i < job_.allocation.size(); ++i) {
      const NodeShare& share = job_.allocation[i];
      const bool listed = required_.contains(share.node);
      const std::optional<NodeIndex> node = table_.Find(share.node);
      if (!node || share.failed || excluded_.contains(share.node) ||
          (!listed && (AmongListed() || IsArbitrary())))
        continue;
      places[share.node] = rooms.size();
      rooms.push_back({demand_.RoomOf(table_.ShapeOf(*node), i), listed && !AmongListed()});
    }
    for (const Shared<Step>& other : job_.steps) {
      if (!beside_others || !other->reserves_cpus) continue;
      for (const StepNode& part : other->nodes) {
        const auto place = places.find(part.node);
        if (part.ended || place == places.end()) continue;
        rooms[place->second].Reserve(part, other->reserves_gres);
      }
    }
    return rooms;
  }

  size_t WantedNodes(size_t usable) const {
    if (IsArbitrary()) return required_.size();
    const size_t required = AmongListed() ? 0 : required_.size();
    size_t nodes =
        std::max<size_t>(request_.min_nodes, std::min<size_t>(request_.max_nodes, usable));
    if (nodes == 0) {
      nodes = required != 0 ? required : usable;
      if (const uint64_t gpus = request_.gpus_per_step.count; gpus != 0)
        nodes = std::min<uint64_t>(nodes, gpus);
      if (request_.tasks != 0 && request_.tasks_per_node != 0) {
        nodes = (request_.tasks + request_.tasks_per_node - 1) / request_.tasks_per_node;
      }
    }
    if (request_.tasks != 0) nodes = std::min<size_t>(nodes, request_.tasks);
    return std::max(nodes, required);
  }

  uint64_t WantedTasks(const std::vector<Room>& rooms, size_t nodes) const {
    if (IsArbitrary()) return listed_.size();
    if (request_.tasks != 0) return request_.tasks;
    if (request_.tasks_per_node != 0) return nodes * request_.tasks_per_node;
    if (const uint64_t gpus = request_.gpus_per_step.count; gpus != 0) {
      if (request_.tasks_per_gpu != 0) return gpus * request_.tasks_per_gpu;
      if (request_.gpus_per_task.count != 0)
        return std::max<uint64_t>(gpus / request_.gpus_per_task.count, nodes);
    }
    std::vector<const Room*> likely;
    likely.reserve(rooms.size());
    for (const Room& room : rooms) likely.push_back(&room);
    std::ranges::stable_partition(likely, &Room::required);
    uint64_t tasks = 0;
    for (size_t i = 0; i < nodes; ++i) tasks += demand_.ImpliedTasks(*likely[i]);
    return tasks;
  }

  void Measure(Room& room, uint64_t total_tasks) const {
    const uint64_t least_gpus = std::min<uint64_t>(request_.gpus_per_step.count, 1);
    if (!demand_.Fits(room, 1, least_gpus)) return;
    const uint64_t most = request_.tasks_per_node != 0 && !IsArbitrary()
                              ? std::min<uint64_t>(request_.tasks_per_node, total_tasks)
                              : total_tasks;
    room.tasks =
        Largest(1, most, [&](uint64_t tasks) { return demand_.Fits(room, tasks, least_gpus); });
    room.gpus = Largest(least_gpus, request_.gpus_per_step.count,
                        [&](uint64_t gpus) { return demand_.Fits(room, 1, gpus); });
  }

  Error Shortage(const std::vector<Room>& rooms, size_t most_nodes) const {
    std::vector<uint64_t> gpus;
    for (const Room& room : rooms) {
      if (!demand_.HasGres(room)) continue;
      if (!demand_.HasMemory(room)) return Fail("Memory required by task is not available");
      gpus.push_back(demand_.FreeGpus(room));
    }
    std::ranges::sort(gpus, std::greater());
    gpus.resize(std::min(gpus.size(), most_nodes));
    const uint64_t by_tasks = request_.tasks_per_gpu != 0
                                  ? CeilDivide(request_.tasks, request_.tasks_per_gpu)
                                  : request_.gpus_per_task.count * request_.tasks;
    if (gpus.empty() ||
        std::reduce(gpus.begin(), gpus.end()) < std::max(request_.gpus_per_step.count, by_tasks)) {
      return Fail("Invalid generic resource (gres) specification: the job does not have that many");
    }
    return Fail("More processors requested than permitted");
  }

  // Leaves in `rooms` those to use, in the job's order.
  bool Choose(std::vector<Room>& rooms, size_t nodes, uint64_t tasks) const {
    if (std::ranges::any_of(rooms,
                            [](const Room& room) { return room.required && room.tasks == 0; }))
      return false;
    std::erase_if(rooms, [](const Room& room) { return room.tasks == 0; });
    if (rooms.size() < nodes) return false;
    const auto suffices = [&](size_t count) {
      uint64_t task_room = 0;
      uint64_t gpu_room = 0;
      for (size_t i = 0; i < count; ++i) {
        task_room += rooms[i].tasks;
        gpu_room += rooms[i].gpus;
      }
      return task_room >= tasks && gpu_room >= request_.gpus_per_step.count;
    };
    std::ranges::stable_partition(rooms, &Room::required);
    if (!suffices(nodes)) {
      std::ranges::stable_sort(rooms, std::greater(), [](const Room& room) {
        return std::tuple(room.required, room.gpus, room.tasks);
      });
      while (request_.max_nodes == 0 && nodes < std::min<uint64_t>(rooms.size(), tasks) &&
             !suffices(nodes))
        ++nodes;
      if (!suffices(nodes)) return false;
    }
    rooms.erase(rooms.begin() + static_cast<ptrdiff_t>(nodes), rooms.end());
    std::ranges::sort(rooms, {}, &Room::share);
    return true;
  }

  std::vector<uint64_t> CountTasks(const std::vector<Room>& rooms, uint64_t tasks) const {
    std::vector<uint64_t> limits;
    std::vector<uint64_t> given;
    bool given_fits = true;
    for (const Room& room : rooms) {
      limits.push_back(room.tasks);
      given.push_back(IsArbitrary() ? required_.at(room.share->node) : room.share->tasks);
      given_fits = given_fits && given.back() <= room.tasks;
    }
    if (IsArbitrary()) return given;
    if (request_.distribution.pack) return DealInOrder(tasks, limits);
    if (request_.distribution.kind == Distribution::Kind::kPlane)
      return DealEvenly(tasks, limits, Plane());
    const bool packs = table_.Packs(request_.distribution);
    const bool unpacks = request_.distribution.no_pack || (table_.packs_nodes && !packs);
    if (given_fits && !unpacks && std::reduce(given.begin(), given.end()) == tasks) return given;
    if (packs && !request_.overcommit && request_.tasks_per_gpu <= 1)
      return DealInOrder(tasks, limits);
    // Tasks that share a GPU go to a node together.
    const uint64_t group = request_.tasks_per_gpu;
    if (group > 1 && tasks % group == 0 && tasks / group >= rooms.size()) {
      std::vector<uint64_t> groups = limits;
      for (uint64_t& count : groups) count /= group;
      if (std::ranges::min(groups) > 0 &&
          std::reduce(groups.begin(), groups.end()) >= tasks / group) {
        groups = DealEvenly(tasks / group, groups);
        for (uint64_t& count : groups) count *= group;
        return groups;
      }
    }
    return DealEvenly(tasks, limits);
  }

  uint64_t Plane() const {
    if (request_.distribution.kind == Distribution::Kind::kPlane)
      return std::max(request_.distribution.plane_size, 1U);
    return request_.distribution.kind == Distribution::Kind::kCyclic ? 1 : kMaxTasks;
  }

  Result<std::vector<StepNode>> Fill(const std::vector<Room>& rooms, uint64_t tasks) const {
    const std::vector<uint64_t> counts = CountTasks(rooms, tasks);
    std::vector<uint64_t> gpus(rooms.size());
    const uint64_t by_tasks = request_.tasks_per_gpu != 0 ? tasks / request_.tasks_per_gpu
                                                          : tasks * request_.gpus_per_task.count;
    if (request_.gpus_per_step.count > by_tasks) {
      std::ranges::transform(rooms, gpus.begin(), &Room::gpus);
      gpus = DealInOrder(request_.gpus_per_step.count, gpus);
    }
    std::vector<StepNode> parts;
    for (size_t i = 0; i < rooms.size(); ++i) {
      std::optional<StepNode> part = demand_.PartOn(rooms[i], counts[i], gpus[i]);
      if (!part) return Fail("More processors requested than permitted");
      parts.push_back(*std::move(part));
    }
    NumberTasks(parts, counts);
    return parts;
  }

  void NumberTasks(std::vector<StepNode>& parts, const std::vector<uint64_t>& counts) const {
    uint32_t next = 0;
    if (IsArbitrary()) {
      std::map<std::string_view, StepNode*> by_name;
      for (StepNode& part : parts) by_name[part.node] = &part;
      for (const std::string& node : listed_) by_name.at(node)->tasks.push_back(next++);
      return;
    }
    std::vector<size_t> unfilled(parts.size());
    std::iota(unfilled.begin(), unfilled.end(), 0);
    while (!unfilled.empty()) {
      for (const size_t i : unfilled) {
        for (uint64_t n = std::min(Plane(), counts[i] - parts[i].tasks.size()); n > 0; --n)
          parts[i].tasks.push_back(next++);
      }
      std::erase_if(unfilled, [&](size_t i) { return parts[i].tasks.size() == counts[i]; });
    }
  }

  const NodeTable& table_;
  const Job& job_;
  const StepRequest& request_;
  StepDemand demand_;
  std::vector<std::string> listed_;
  std::map<std::string, uint64_t, std::less<>> required_;  // How often each is listed.
  std::set<std::string, std::less<>> excluded_;
};

}  // namespace

bool AsksForGres(const StepRequest& request) {
  return !request.external_launcher &&
         (request.gres_per_node || request.gpus_per_step.count != 0 ||
          request.gpus_per_task.count != 0 || request.gpus_per_socket.count != 0 ||
          request.tasks_per_gpu != 0);
}

Result<std::vector<StepNode>> LayOutStep(const NodeTable& table, const Job& job,
                                         const StepRequest& request) {
  Layout layout(table, job, request);
  RETURN_IF_ERROR(layout.ReadNodeLists());
  if (request.overlap || request.external_launcher) return layout.Try(false);
  Result<std::vector<StepNode>> parts = layout.Try(true);
  if (parts.ok()) return parts;
  RETURN_IF_ERROR(layout.Try(false));
  return Fail(ErrorCode::kBusy, "Requested nodes are busy");
}

}  // namespace drover
