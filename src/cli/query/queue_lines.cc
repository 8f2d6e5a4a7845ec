#include "cli/query/queue_lines.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "model/limits.h"
#include "views/job_view.h"

namespace drover {
namespace {

bool IsSharedRecord(const Job& job) { return IsArray(job) && !job.array.single; }

bool WaitAlike(const JobRow& a, const JobRow& b) {
  return a.reason == b.reason && a.job->request->name == b.job->request->name &&
         a.job->request->partitions == b.job->request->partitions;
}

struct Merge {
  std::map<const JobRow*, IdSet> tasks;  // Of the shared records that took in others.
  std::set<const JobRow*> taken_in;
};

Merge MergePendingTasks(std::span<const JobRow> rows) {
  std::map<JobId, const JobRow*> shared_records;
  for (const JobRow& row : rows) {
    if (IsSharedRecord(*row.job) && row.job->state == JobState::kPending) {
      shared_records.emplace(row.job->array.id, &row);
    }
  }
  Merge merge;
  for (const JobRow& row : rows) {
    const ArrayPart& array = row.job->array;
    if (!array.single || array.tasks.empty() || row.job->state != JobState::kPending) continue;
    const auto shared = shared_records.find(array.id);
    if (shared == shared_records.end() || !WaitAlike(row, *shared->second)) continue;
    merge.tasks.try_emplace(shared->second, shared->second->job->array.tasks)
        .first->second.Insert(array.tasks.front());
    merge.taken_in.insert(&row);
  }
  return merge;
}

bool NamesTasksOf(const JobFilter& filter, JobId array) {
  return std::any_of(filter.jobs.begin(), filter.jobs.end(),
                     [&](const JobRef& ref) { return ref.id == array && !ref.tasks.empty(); });
}

JobLine ForTask(JobLine line, uint32_t task) {
  line.tasks = std::to_string(task);
  line.first_task = task;
  line.one_task = true;
  return line;
}

JobLine ForTasks(JobLine line, const IdSet& tasks, uint32_t throttle) {
  line.tasks = TaskListText(tasks, throttle);
  line.first_task = tasks.front();
  return line;
}

}  // namespace

int64_t IdRank(const JobLine& line) {
  const JobId id = IsArray(*line.job) ? line.job->array.id : line.job->id;
  return static_cast<int64_t>(Number(id) * (kMaxArrayTaskId + 1) + line.first_task);
}

// The latest start comes first. Then come those with no start time, newest first.
LineStore::Rank TieRank(const JobLine& line, size_t cluster_number) {
  const Time start = ShownStartTime(*line.job, line.context->now);
  const int64_t job_rank = IdRank(line) - line.first_task;
  return {static_cast<int64_t>(cluster_number), -UnixSeconds(start),
          IsSet(start) ? job_rank : -job_rank, line.first_task};
}

bool MayShareLine(const JobRow& row) {
  return IsArray(*row.job) && row.job->state == JobState::kPending;
}

std::vector<JobLine> MakeJobLines(const QueueContext& context, std::span<const JobRow> rows,
                                  const JobFilter& filter, ArrayDisplay arrays) {
  const Merge merge = arrays == ArrayDisplay::kMerged ? MergePendingTasks(rows) : Merge();
  std::vector<JobLine> lines;
  lines.reserve(rows.size());
  for (const JobRow& row : rows) {
    if (merge.taken_in.contains(&row)) continue;
    const ArrayPart& array = row.job->array;
    JobLine line{&context, &row, row.job.get(), PartitionText(*row.job)};
    if (array.tasks.empty()) {
      lines.push_back(std::move(line));
    } else if (array.single || arrays == ArrayDisplay::kEachTask) {
      for (const uint32_t task : array.tasks.ToVector()) lines.push_back(ForTask(line, task));
    } else if (const auto merged = merge.tasks.find(&row); merged != merge.tasks.end()) {
      lines.push_back(ForTasks(line, merged->second, 0));
    } else if (NamesTasksOf(filter, array.id)) {
      lines.push_back(ForTasks(line, array.tasks, 0));
    } else {
      lines.push_back(ForTasks(line, array.tasks, array.throttle));
    }
  }
  return lines;
}

std::vector<JobLine> SplitByPartition(const std::vector<JobLine>& lines, const JobFilter& filter,
                                      const std::vector<Partition>& partitions) {
  const std::set<std::string> wanted(filter.partitions.begin(), filter.partitions.end());
  std::map<std::string, uint32_t> tiers;
  for (const Partition& partition : partitions) tiers[partition.name] = partition.priority_tier;
  std::vector<JobLine> split;
  for (const JobLine& line : lines) {
    const bool pending = line.job->state == JobState::kPending;
    for (const std::string& name :
         pending ? line.job->request->partitions : std::vector{line.partition}) {
      if (pending && !wanted.empty() && !wanted.contains(name)) continue;
      split.push_back(line);
      split.back().partition = name;
      split.back().partition_tier = tiers[name];
    }
  }
  return split;
}

}  // namespace drover
