#include "views/job_view.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "base/host_list.h"
#include "base/text.h"

namespace drover {
namespace {

// Counts a terminating NUL, as Slurm does. Zero means no limit.
uint64_t TaskListLimit() {
  constexpr uint64_t kDefault = 64;
  const char* setting = std::getenv("SLURM_BITSTR_LEN");
  if (setting == nullptr) return kDefault;
  const Result<uint64_t> limit = ParseUnsigned(setting);
  return limit.ok() ? *limit : kDefault;
}

// A job that is stopping gives its nodes back one by one.
bool IsShown(const Job& job, const NodeShare& share) {
  return !share.released || ShownState(job) != JobState::kCompleting;
}

std::vector<Gres> TotalsByName(std::span<const StepNode> parts) {
  std::vector<Gres> totals;
  for (const StepNode& part : parts) {
    for (const GresGrant& grant : part.gres) {
      auto total = std::ranges::find(totals, grant.gres.name, &Gres::name);
      if (total == totals.end()) total = totals.insert(total, {.name = grant.gres.name});
      total->count += grant.gres.count;
    }
  }
  return totals;
}

}  // namespace

bool NamesJob(const JobRef& ref, const Job& job) {
  if (ref.component) return ref.id == job.het.leader && ref.component == job.het.offset;
  if (ref.tasks.empty())
    return ref.id == job.id || ref.id == job.array.id || ref.id == job.het.leader;
  return ref.id == job.array.id && !ref.tasks.Intersection(job.array.tasks).empty();
}

std::string OrNull(std::string_view text) { return std::string(text.empty() ? "(null)" : text); }

std::string TimeOr(Time time, std::string_view if_unset) {
  return IsSet(time) ? FormatTimeForUser(time) : std::string(if_unset);
}

std::string TaskListText(const IdSet& tasks, uint32_t throttle) {
  constexpr std::string_view kEllipsis = "...";
  std::string text = tasks.ToString();
  if (tasks.size() > 1) {
    const uint64_t limit = TaskListLimit();
    if (limit > kEllipsis.size() && text.size() >= limit) {
      text.resize(limit - 1 - kEllipsis.size());
      text += kEllipsis;
    }
  }
  if (throttle != 0) text += fmt::format("%{}", throttle);
  return text;
}

std::string StepDisplayId(const Job& job, const Step& step) {
  return fmt::format("{}.{}", DisplayId(job), StepName(step.id));
}

uint32_t ShownCpus(const Job& job) {
  if (!HasStarted(job)) return job.requested.cpus;
  uint32_t cpus = 0;
  for (const NodeShare& share : job.allocation) cpus += IsShown(job, share) ? share.cpus : 0;
  return cpus;
}

uint32_t ShownNodeCount(const Job& job) {
  if (!HasStarted(job)) return job.requested.nodes;
  uint32_t nodes = 0;
  for (const NodeShare& share : job.allocation) nodes += IsShown(job, share) ? 1 : 0;
  return nodes;
}

uint32_t ShownTasks(const Job& job) {
  const ResourceRequest& wanted = job.request->resources;
  if (wanted.tasks != 0) return wanted.tasks;
  if (wanted.tasks_per_gpu != 0 && HasStarted(job)) {
    uint32_t tasks = 0;
    for (const NodeShare& share : job.allocation) tasks += share.tasks;
    return tasks;
  }
  const auto nodes =
      HasStarted(job) ? static_cast<uint32_t>(job.allocation.size()) : job.requested.nodes;
  return nodes * std::max(wanted.tasks_per_node, 1U);
}

uint32_t MinCpusPerNode(const Job& job) {
  const ResourceRequest& wanted = job.request->resources;
  const uint32_t tasks = wanted.overcommit ? 1 : std::max(wanted.tasks_per_node, 1U);
  return std::max(wanted.min_cpus_per_node, tasks * std::max(wanted.cpus_per_task, 1U));
}

std::string ShownNodeList(const Job& job) {
  if (ShownState(job) != JobState::kCompleting) return NodeList(job);
  std::vector<std::string> names;
  for (const NodeShare& share : job.allocation) {
    if (IsShown(job, share)) names.push_back(share.node);
  }
  return CompressHostList(names);
}

uint64_t MinMemoryMib(const Job& job) {
  const ResourceRequest& wanted = job.request->resources;
  return wanted.memory_per_node_mib.value_or(wanted.memory_per_cpu_mib.value_or(0));
}

std::string SharingText(const JobRow& row) {
  switch (row.sharing) {
    case Sharing::kExclusive:
      return "NO";
    case Sharing::kExclusiveUser:
      return "USER";
    case Sharing::kOversubscribe:
      return "YES";
    case Sharing::kDefault:
      break;
  }
  return "OK";
}

std::string ReservationText(const Job& job) {
  return HasStarted(job) ? job.started.reservation : Join(job.request->resources.reservations, ",");
}

std::string HetIdSet(const Job& job) {
  if (job.het.leader == JobId::kNone) return "";
  return fmt::format("{}-{}", job.het.leader, Number(job.het.leader) + job.het.size - 1);
}

Time ShownStartTime(const Job& job, Time now) {
  if (job.state == JobState::kPending) return job.eligible_time > now ? job.eligible_time : Time();
  return IsSet(job.start_time) ? job.start_time : job.end_time;
}

Time ShownEndTime(const Job& job, Time now) {
  if (HasEnded(job.state)) return job.end_time;
  if (job.state != JobState::kPending) return LimitTime(job, now);
  const Time start = ShownStartTime(job, now);
  return IsSet(start) && job.time_limit < kUnlimited ? start + job.time_limit : Time();
}

Time ShownStartTime(const JobRow& row, Time now) {
  return IsSet(row.expected_start) ? row.expected_start : ShownStartTime(*row.job, now);
}

Time ShownEndTime(const JobRow& row, Time now) {
  if (!IsSet(row.expected_start)) return ShownEndTime(*row.job, now);
  return row.job->time_limit < kUnlimited ? row.expected_start + row.job->time_limit : Time();
}

Time ShownAccrueTime(const Job& job) {
  return IsSet(job.eligible_time) ? std::max(job.eligible_time, job.accrue_time) : Time();
}

Time ShownEligibleTime(const JobRow& row) {
  return row.reason == Reason::kJobArrayTaskLimit ? Time() : row.job->eligible_time;
}

Duration TimeUsed(const Job& job, Time now) {
  return std::chrono::floor<std::chrono::seconds>(RunTime(job, now));
}

std::string GresRequestText(const std::vector<Gres>& list) {
  std::vector<std::string> items;
  for (const Gres& gres : list) {
    if (gres.count != 0) items.push_back("gres/" + FormatGresList({gres}));
  }
  return Join(items, ",");
}

std::string PerGpuText(uint64_t amount) {
  return GresRequestText({{.name = std::string(kGpu), .count = amount}});
}

std::string StepGresText(const Step& step) {
  if (step.id == StepId::kBatch || step.nodes.empty()) return "";
  return GresRequestText(TotalsByName(std::span(step.nodes).first(1)));
}

std::string StepTotalText(const Step& step) {
  if (step.id == StepId::kBatch) return "";
  const std::string gres = GresRequestText(TotalsByName(step.nodes));
  return fmt::format("cpu:{}{}{}", CpuCount(step), gres.empty() ? "" : ",", gres);
}

std::string TresBindText(const JobRequest& request) {
  return request.gpu_binding.empty() ? "" : "gres/gpu:" + request.gpu_binding;
}

}  // namespace drover
