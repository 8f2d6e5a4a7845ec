// The jobs and steps that the controller holds. Both are written as the parts of a ListJobs come.
#pragma once

#include "model/requests.h"
#include "shapes/shape_writer.h"
#include "shapes/site.h"

namespace drover::shapes {

// "jobs", "last_backfill" and "last_update".
void BeginJobs(ShapeWriter& out);
void WriteJob(ShapeWriter& out, const Site& site, const JobRow& row, Time now);
void EndJobs(ShapeWriter& out, Time now);

// An item of a list "jobs" of ids and states alone, as `squeue --only-job-state` gives it.
void WriteJobState(ShapeWriter& out, const Job& job);

// "steps" and "last_update". Leave out the steps that are IsHidden().
void BeginSteps(ShapeWriter& out);
void WriteStep(ShapeWriter& out, const Site& site, const Job& job, const Step& step, Time now);
void EndSteps(ShapeWriter& out, Time now);

}  // namespace drover::shapes
