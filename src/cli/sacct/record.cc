#include "cli/sacct/record.h"

#include "views/history_view.h"

namespace drover::sacct {

Record MakeRecord(const Report& report, const HistoryRow& row, const Step* step) {
  const Settings& settings = report.settings;
  std::optional<TimeWindow> window;
  if (settings.truncate) window = {settings.query.from, settings.query.to};
  const RunSpan span = SpanOf(row.job, step, report.now, window);
  Record record = {report, row, row.job, step, span.start, span.end, span.suspended, span.elapsed};
  if (step == nullptr) {
    record.usage = TotalUsage(row.job);
  } else if (HasEnded(step->state) || report.live) {
    record.usage = step->usage;
  }
  return record;
}

Tres Given(const Record& record) {
  return record.step == nullptr ? Allocated(record.job) : GivenToStep(record.job, *record.step);
}

uint32_t Cpus(const Record& record) {
  return HasStarted(record.job) ? Given(record).cpus : record.job.requested.cpus;
}

uint32_t Nodes(const Record& record) {
  return HasStarted(record.job) ? Given(record).nodes : record.job.requested.nodes;
}

Duration Waited(const Record& record) {
  return WaitBefore(record.job, {record.start, record.end}, record.report.now);
}

}  // namespace drover::sacct
