// The part of shapes/jobs.h that writes running steps.

#include "shapes/jobs.h"
#include "shapes/parts.h"
#include "views/history_view.h"
#include "views/job_view.h"

namespace drover::shapes {
namespace {

void WriteStepResources(ShapeWriter& out, const Site& site, const Job& job, const Step& step) {
  Tres given = GivenToStep(job, step);
  given.billing = 0;
  out.Text("nodes", NodeList(step));
  out.Integer("number_cpus", CpuCount(step));
  out.Integer("number_tasks", TaskCount(step));
  out.Object("task", [&] { out.Text("distribution", DistributionName(job, step)); });
  out.Object("tres", [&] {
    out.Text("allocation", FormatTres(given, site.tracked_gres(), TresOrder::kControl));
    out.Object("per", [&] {
      out.Text("step", StepTotalText(step));
      out.Text("node", StepGresText(step));
    });
  });
}

}  // namespace

void BeginSteps(ShapeWriter& out) { out.BeginList("steps"); }

void WriteStep(ShapeWriter& out, const Site& site, const Job& job, const Step& step, Time now) {
  out.Object(ShapeWriter::kItem, [&] {
    out.Text("id", fmt::format("{}.{}", job.id, StepName(step.id)));
    out.Text("name", step.name);
    out.Text("cluster", site.cluster());
    out.Object("array", [&] {
      out.Integer("job_id", Number(job.array.id));
      out.Number("task_id", TaskIdOf(job));
    });
    out.Text("user", job.owner.user);
    out.Text("partition", job.partition);
    out.Flags("state", {StateName(step.state)});
    out.Object("time", [&] {
      out.Moment("start", step.start_time);
      out.Integer("running", InSeconds(SpanOf(job, &step, now, {}).elapsed).number);
      out.Number("limit", InMinutes(step.time_limit));
    });
    WriteStepResources(out, site, job, step);
    out.Text("container_id", step.container_name);
    out.Object("srun", [&] { out.Text("host", step.submit_host); });
    out.Text("submit_line", step.submit_line);
  });
}

void EndSteps(ShapeWriter& out, Time now) {
  out.EndList();
  out.Moment("last_update", now);
}

}  // namespace drover::shapes
