// The fields of job_rec, which a script can only read.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "lua/fields.h"
#include "lua/values.h"
#include "model/tres.h"

namespace drover::lua {
namespace {

// Slurm's numbers for those states that it has.
double StateNumber(const Job& job) {
  using enum JobState;
  constexpr auto kStates =
      std::to_array({kPending, kRunning, kSuspended, kCompleted, kCancelled, kFailed, kTimeout,
                     kNodeFail, kPreempted, kNodeFail, kDeadline, kOutOfMemory});
  const auto* found = std::ranges::find(kStates, job.state);
  return found == kStates.end() ? 0 : static_cast<double>(found - kStates.begin());
}

}  // namespace

Value GetField(const Job& job, std::string_view name) {
  const Tres size = HasStarted(job) ? Allocated(job) : job.requested;
  const bool in_het = job.het.leader != JobId::kNone;
  const auto text = [](const Tres& tres) {
    std::vector<std::string> items;
    for (const auto& [kind, count] : ListAllTres(tres))
      items.push_back(fmt::format("{}={}{}", kind, count, kind == "mem" ? "M" : ""));
    return FromText(Join(items, ","));
  };
  if (name == "job_id") return FromNumber(Number(job.id));
  if (name == "job_state") return StateNumber(job);
  if (name == "user_id") return FromNumber(job.owner.uid);
  if (name == "user_name") return job.owner.user;
  if (name == "group_id") return FromNumber(job.owner.gid);
  if (name == "array_job_id") return FromNumber(Number(job.array.id));
  if (name == "array_task_id")
    return job.array.single ? FromNumber(job.array.tasks.front()) : kNoValue;
  if (name == "array_task_cnt")
    return IsArray(job) && !job.array.single ? FromNumber(job.array.tasks.size()) : Value();
  if (name == "het_job_id") return FromNumber(Number(job.het.leader));
  if (name == "het_job_offset") return in_het ? FromNumber(job.het.offset) : kNoValue;
  if (name == "direct_set_prio") return FromNumber(job.request->priority.has_value());
  if (name == "submit_time") return FromNumber(UnixSeconds(job.submit_time));
  if (name == "start_time") return FromNumber(UnixSeconds(job.start_time));
  if (name == "end_time") return FromNumber(UnixSeconds(job.end_time));
  if (name == "restart_cnt") return FromNumber(job.attempt);
  if (name == "exit_code") return FromNumber(job.exit.code << 8 | job.exit.signal);
  if (name == "nodes") return FromText(NodeList(job));
  if (name == "total_cpus" || name == "min_cpus") return FromNumber(size.cpus);
  if (name == "total_nodes" || name == "min_nodes") return FromNumber(size.nodes);
  if (name == "tres_req_str") return text(job.requested);
  if (name == "tres_alloc_str") return HasStarted(job) ? text(size) : Value();
  return GetField(DraftOf(job), name == "resv_name" ? "reservation" : name);
}

}  // namespace drover::lua
