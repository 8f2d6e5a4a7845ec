#include "cli/top/snapshot.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "model/tres.h"
#include "views/job_view.h"

namespace drover::top {
namespace {

QueuedJob Condense(const JobRow& row, Time now) {
  const Job& job = *row.job;
  const bool waits = job.state == JobState::kPending;
  return {.id = job.id,
          .uid = job.owner.uid,
          .shown_id = IsArray(job) && !job.array.single
                          ? fmt::format("{}_[{}]", job.array.id,
                                        TaskListText(job.array.tasks, job.array.throttle))
                          : DisplayId(job),
          .name = job.request->name,
          .user = job.owner.user,
          .account = job.request->account,
          .partition = PartitionText(job),
          .nodes = waits ? std::string() : ShownNodeList(job),
          .state = ShownState(job),
          .reason = row.reason,
          .waits = waits,
          .priority = row.priority,
          .tasks = std::max<uint64_t>(job.array.tasks.size(), 1),
          .cpus = ShownCpus(job),
          .gpus = AmountOf(waits ? job.requested : Allocated(job), "gres/gpu"),
          .time = waits ? now - job.submit_time : TimeUsed(job, now),
          .limit = job.time_limit};
}

// Without names, all but those that are hidden from the caller, as sinfo has it.
void KeepPartitions(const std::vector<std::string>& names, ClusterRows& rows) {
  std::erase_if(rows.partitions, [&](const Partition& partition) {
    return names.empty() ? IsListed(rows.closed_partitions, partition.name)
                         : !IsListed(names, partition.name);
  });
  std::set<std::string_view> members;
  for (const Partition& partition : rows.partitions)
    members.insert(partition.nodes.begin(), partition.nodes.end());
  std::erase_if(rows.nodes, [&](const NodeRow& node) {
    return node.future || (!names.empty() && !members.contains(node.config.name));
  });
}

}  // namespace

Result<Snapshot> TakeSnapshot(Client& client, JobFilter filter) {
  Snapshot snapshot{.cluster = client.cluster_name(), .now = WallClockNow()};
  ASSIGN_OR_RETURN(snapshot.rows,
                   client.Call(ListNodes{.nodes_optional = true, .partitions_optional = true}));
  KeepPartitions(filter.partitions, snapshot.rows);
  filter.states = {JobState::kPending,     JobState::kRunning,        JobState::kSuspended,
                   JobState::kStopped,     JobState::kCompleting,     JobState::kConfiguring,
                   JobState::kSpecialExit, JobState::kReservationHold};
  const bool skip_hidden = filter.partitions.empty();
  RETURN_IF_ERROR(client.Stream(ListJobs{std::move(filter), skip_hidden}, [&](JobRows& part) {
    snapshot.now = part.now;
    for (const JobRow& row : part.rows) snapshot.jobs.push_back(Condense(row, part.now));
  }));
  // The plots can be done without, should they be private.
  if (Result<Statistics> all = client.Call(GetStatistics{.trend_span = std::chrono::hours(1)});
      all.ok())
    snapshot.trend = std::move(all->trend);
  return snapshot;
}

uint64_t GpusOf(const NodeRow& node) {
  uint64_t count = 0;
  for (const Gres& gres : node.config.gres) count += gres.name == kGpu ? gres.count : 0;
  return count;
}

uint64_t UsedGpusOf(const NodeRow& node) {
  uint64_t count = 0;
  for (const GresGrant& grant : node.allocated_gres)
    count += grant.gres.name == kGpu ? grant.gres.count : 0;
  return count;
}

}  // namespace drover::top
