// What seff says of a job, with what sstat says of the steps that still run.
#include <algorithm>
#include <span>

#include "dashboard/pages.h"
#include "dashboard/supervisor_calls.h"
#include "model/efficiency.h"

namespace drover::dashboard {
namespace {

// A wider job is measured only as its steps end.
constexpr size_t kMaxRunsAsked = 256;
constexpr size_t kMaxStepsShown = 100;

// Says whether all of them could be measured, which only those who may change the job can do.
bool MeasureRunningSteps(const Viewer& viewer, Job& job) {
  const Result<StepAccess> access = viewer.controller().Call(GetStepAccess{{job.id}});
  if (!access.ok()) return false;
  std::vector<SupervisorCall> calls;
  std::map<StepId, Step> steps;
  for (const Shared<Step>& step : access->job->steps) {
    if (!HasTasks(step->id)) continue;
    steps[step->id] = *step;
    for (const StepNode& part : step->nodes) {
      if (!part.ended) calls.push_back({step->id, part.node, Purpose::kUsage});
    }
  }
  if (calls.size() > kMaxRunsAsked) return false;
  bool whole = true;
  const std::vector<Result<VisitMessage>> answers = CallSupervisors(*access, calls);
  for (size_t i = 0; i < calls.size(); ++i) {
    const auto* used = answers[i].ok() ? std::get_if<RunUsage>(&*answers[i]) : nullptr;
    if (used != nullptr) Add(steps[calls[i].step].usage, used->usage);
    whole = whole && used != nullptr;
  }
  std::erase_if(job.steps, [&](const Shared<Step>& step) { return steps.contains(step->id); });
  for (auto& [id, step] : steps) job.steps.push_back(Share(std::move(step)));
  return whole;
}

// As if its running steps had ended now.
Efficiency EfficiencySoFar(Job job, Time now) {
  for (Shared<Step>& step : job.steps) {
    if (HasEnded(step->state)) continue;
    Step ended = *step;
    ended.state = JobState::kCompleted;
    ended.end_time = now;
    step = Share(std::move(ended));
  }
  return EfficiencyOf(job, now);
}

void PutLatestSteps(PageData& data, std::vector<Shared<Step>> steps, Time now) {
  std::ranges::stable_sort(steps, {}, &Step::start_time);
  data.Put("stepCount", steps.size());
  data.PutObjects(
      "steps", std::span(steps).last(std::min(steps.size(), kMaxStepsShown)),
      [&](const Shared<Step>& step) {
        const bool ended = HasEnded(step->state);
        data.Put("id", StepName(step->id)).Put("name", step->name);
        data.Put("state", StateName(step->state)).Put("exit", ended ? ToString(step->exit) : "");
        data.Put("elapsed", (ended ? step->end_time : now) - step->start_time);
        data.Put("cpuUsed", step->usage.user_cpu + step->usage.system_cpu);
        data.Put("memoryBytes", step->usage.resident_bytes.total);
      });
}

Result<Shared<std::string>> FetchEfficiency(const Viewer& viewer, const Job& shown) {
  Job job = shown;
  job.steps.clear();
  Result<Job> past = FindPastJob(viewer, RefOf(job));
  if (!past.ok() && IsFinished(shown)) return past.error();
  if (past.ok() && past->attempt == job.attempt) job.steps = std::move(past->steps);
  const bool whole = (IsFinished(shown) || MeasureRunningSteps(viewer, job)) && past.ok();
  const Time now = WallClockNow();
  const Efficiency use = EfficiencySoFar(job, now);
  const bool gpus_measured = use.gpu_memory_bytes.tasks != 0;
  PageData data;
  data.Put("whole", whole).Put("cpuUsed", use.cpu_used).Put("cpuGiven", use.cpu_given);
  data.Put("memoryBytes", use.memory_bytes.total).Put("memoryGiven", Allocated(job).memory_mib);
  data.Put("gpus", use.gpus).Put("gpuGiven", use.gpu_given);
  data.Put("gpuBusy", gpus_measured ? std::optional(use.gpu_busy) : std::nullopt);
  data.Put("gpuMemoryBytes", use.gpu_memory_bytes.total);
  PutLatestSteps(data, job.steps, now);
  return Share(data.Finish());
}

}  // namespace

Result<std::string> EfficiencyData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<JobRow> row, FindShownJob(viewer));
  const Job& job = *row->job;
  if (!HasStarted(job)) return Fail(ErrorCode::kNotFound, "the job has not started");
  const std::string key = fmt::format("{} {} {}", job.id, job.attempt, IsFinished(job));
  ASSIGN_OR_RETURN(
      const Shared<std::string> text,
      viewer.commons.efficiencies.Get(viewer.OwnKey(key), std::chrono::seconds(4),
                                      [&](const auto&) { return FetchEfficiency(viewer, job); }));
  return *text;
}

}  // namespace drover::dashboard
