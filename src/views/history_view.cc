#include "views/history_view.h"

#include <algorithm>

namespace drover {
namespace {

// So that Elapsed is End less Start, as they are shown.
Time WholeSeconds(Time time) { return std::chrono::floor<std::chrono::seconds>(time); }

// Only the job's total and its last change are kept. A step that saw that change has all of it.
Duration SuspendedFor(const Job& job, const Step* step, Time now) {
  if (!IsSet(job.suspend_time)) return {};
  if (step != nullptr && (step->start_time > job.suspend_time ||
                          (HasEnded(step->state) && step->end_time < job.suspend_time))) {
    return {};
  }
  const bool lasts = job.state == JobState::kSuspended;
  return job.suspended_for + (lasts ? now - job.suspend_time : Duration());
}

void CutToWindow(RunSpan& span, const TimeWindow& window, Time now) {
  const Time last = WholeSeconds(IsSet(window.to) ? window.to : now);
  if (!IsSet(span.end) || span.end > last) span.end = last;
  span.start = IsSet(span.start) ? std::max(span.start, window.from) : span.end;
  span.start = std::min(span.start, span.end);
}

}  // namespace

RunSpan SpanOf(const Job& job, const Step* step, Time now,
               const std::optional<TimeWindow>& window) {
  RunSpan span;
  if (step == nullptr) {
    if (HasStarted(job)) span.start = WholeSeconds(job.start_time);
    if (HasEnded(job.state)) span.end = WholeSeconds(job.end_time);
  } else {
    span.start = WholeSeconds(step->start_time);
    if (HasEnded(step->state)) span.end = WholeSeconds(step->end_time);
  }
  if (window) CutToWindow(span, *window, now);
  if (IsSet(span.start)) {
    const Time until = IsSet(span.end) ? span.end : WholeSeconds(now);
    const Duration length = std::max(until - span.start, Duration());
    const Duration suspended =
        std::chrono::round<std::chrono::seconds>(SuspendedFor(job, step, now));
    span.suspended = std::clamp(suspended, Duration(), length);
    span.elapsed = length - span.suspended;
  }
  return span;
}

Duration WaitBefore(const Job& job, const RunSpan& span, Time now) {
  if (!IsSet(job.eligible_time)) return {};
  Time until = IsSet(span.start) ? span.start : span.end;
  if (!IsSet(until)) until = WholeSeconds(now);
  return std::max(until - WholeSeconds(job.eligible_time), Duration());
}

Usage TotalUsage(const Job& job) {
  Usage total;
  for (const Shared<Step>& step : job.steps) {
    total.user_cpu += step->usage.user_cpu;
    total.system_cpu += step->usage.system_cpu;
  }
  return total;
}

// A step that reserves no memory may use all that its job has on the node.
Tres GivenToStep(const Job& job, const Step& step) {
  Tres given = {.nodes = static_cast<uint32_t>(step.nodes.size())};
  auto share = job.allocation.begin();
  for (const StepNode& part : step.nodes) {
    share = std::find_if(share, job.allocation.end(),
                         [&](const NodeShare& next) { return next.node == part.node; });
    const bool uses_share = part.memory_mib == 0 && share != job.allocation.end();
    given.cpus += part.cpus;
    given.memory_mib += uses_share ? share->memory_mib : part.memory_mib;
    for (const GresGrant& grant : part.gres) given.gres.push_back(grant.gres);
  }
  return given;
}

}  // namespace drover
