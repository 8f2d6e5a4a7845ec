#include <algorithm>
#include <cmath>

#include "dashboard/pages.h"

namespace drover::dashboard {
namespace {

constexpr size_t kMaxUsersShown = 8;
constexpr std::array<std::string_view, 4> kPartitionStates = {"up", "down", "drain", "inactive"};

void PutCapacity(PageData& data, const Capacity& capacity) {
  data.Put("cpus", capacity.cpus).Put("heldCpus", capacity.held_cpus);
  data.Put("gpus", capacity.gpus).Put("heldGpus", capacity.held_gpus);
  data.Put("faultyGpus", capacity.faulty_gpus);
  data.Put("gpuBusy", capacity.measured_gpus == 0
                          ? std::nullopt
                          : std::optional(capacity.busy_percent / capacity.measured_gpus));
  data.Put("memory", capacity.memory_mib).Put("heldMemory", capacity.held_memory_mib);
  data.PutObject("nodes", [&] {
    for (size_t i = 0; i < kHealthNames.size(); ++i) data.Put(kHealthNames[i], capacity.nodes[i]);
  });
}

void PutBusiestUsers(PageData& data, const QueuePicture& queue) {
  std::vector<std::pair<std::string, Totals>> users(queue.by_user.begin(), queue.by_user.end());
  std::ranges::stable_sort(users, std::greater(), [](const auto& user) {
    return std::tuple(user.second.gpus, user.second.cpus, user.second.waiting);
  });
  users.resize(std::min(users.size(), kMaxUsersShown));
  data.PutObjects("users", users, [&](const auto& user) {
    const auto& [name, totals] = user;
    data.Put("name", name).Put("running", totals.running).Put("waiting", totals.waiting);
    data.Put("cpus", totals.cpus).Put("gpus", totals.gpus);
  });
}

}  // namespace

Result<std::string> OverviewData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<QueuePicture> queue, viewer.Queue());
  ASSIGN_OR_RETURN(const Shared<NodePicture> nodes, viewer.Nodes());
  PageData data;
  PutCapacity(data, nodes->capacity);
  data.Put("running", queue->totals.running).Put("waiting", queue->totals.waiting);
  data.Put("waitingSince", queue->waiting_since);
  data.PutObjects("partitions", nodes->partitions, [&](const PartitionLine& line) {
    const Partition& partition = line.partition;
    const auto found = queue->by_partition.find(partition.name);
    const Totals totals = found == queue->by_partition.end() ? Totals() : found->second;
    data.Put("name", partition.name).Put("limit", partition.max_time);
    data.Put("state", kPartitionStates[static_cast<size_t>(partition.state)]);
    data.Put("running", totals.running).Put("waiting", totals.waiting);
    PutCapacity(data, line.capacity);
  });
  data.PutObjects("reasons", queue->waiting_by_reason, [&](const auto& reason) {
    data.Put("name", ReasonName(reason.first)).Put("jobs", reason.second);
  });
  PutBusiestUsers(data, *queue);
  return data.Finish();
}

Result<std::string> TrendData(const Viewer& viewer) {
  constexpr uint64_t kWeekMinutes = 7 * 24 * 60;
  ASSIGN_OR_RETURN(const uint64_t minutes, viewer.Count("minutes", 60, kWeekMinutes));
  const auto fetch = [&](const auto&) -> Result<Shared<std::string>> {
    ASSIGN_OR_RETURN(
        const Statistics statistics,
        viewer.controller().Call(GetStatistics{.trend_span = std::chrono::minutes(minutes)}));
    const auto rounded = [](double figure) { return std::round(figure * 1000) / 1000; };
    PageData data;
    data.PutObjects("points", statistics.trend, [&](const TrendPoint& point) {
      data.Put("time", point.time).Put("cpus", rounded(point.cpus));
      data.Put("gpus", rounded(point.gpus)).Put("memory", rounded(point.memory));
      data.Put("running", rounded(point.running)).Put("waiting", rounded(point.pending));
    });
    return Share(data.Finish());
  };
  const std::string key =
      viewer.KeyUnless(viewer.sign_in.cluster.hides_nodes, std::to_string(minutes));
  ASSIGN_OR_RETURN(const Shared<std::string> text,
                   viewer.commons.trends.Get(key, std::chrono::seconds(2), fetch));
  return *text;
}

}  // namespace drover::dashboard
