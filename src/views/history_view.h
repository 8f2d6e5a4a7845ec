// What sacct says about a job or a step, where that is more than one of its members.
#pragma once

#include <optional>

#include "base/time.h"
#include "model/job.h"

namespace drover {

// An end that is not set is the beginning of the history, or now.
struct TimeWindow {
  Time from;
  Time to;
};

// In whole seconds. Either time may be unset.
struct RunSpan {
  Time start;
  Time end;
  Duration suspended{};
  Duration elapsed{};
};

// Of the step, or of the job if that is null. It is cut to the window, if there is one.
RunSpan SpanOf(const Job& job, const Step* step, Time now, const std::optional<TimeWindow>& window);
// How long the job waited for that start once it was eligible.
Duration WaitBefore(const Job& job, const RunSpan& span, Time now);
// The processor time of its steps.
Usage TotalUsage(const Job& job);
Tres GivenToStep(const Job& job, const Step& step);

}  // namespace drover
