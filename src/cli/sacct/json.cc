#include "cli/sacct/json.h"

#include "cli/json/output.h"
#include "cli/sacct/selection.h"
#include "shapes/history.h"

namespace drover::sacct {

Status PrintJobsAsJson(const Settings& settings, const Arguments& arguments, Client& store,
                       std::span<const std::string> clusters) {
  constexpr std::string_view kTextOptions =
      "brief,delimiter,format,long,noconvert,parsable,parsable2,units,use-local-uid";
  shapes::HistoryWriter::Options options = {.each_task = settings.row_for_each_task};
  if (settings.truncate) options.window = {settings.query.from, settings.query.to};
  const auto write_jobs = [&](shapes::ShapeWriter& out) {
    shapes::HistoryWriter history(out, options);
    RecordFilter filter(settings, clusters);
    Status status;
    for (const std::string& cluster : clusters) {
      status = store.Stream(ListHistory{settings.query, cluster}, [&](HistoryRows& part) {
        filter.Narrow(part.rows);
        history.Write(cluster, part);
      });
      if (!status.ok()) break;
    }
    history.End();
    return status;
  };
  return PrintJson(EnvelopeOf(kSacct, arguments, kTextOptions), store.cluster_name(),
                   settings.jobs_named ? JsonLength::kShort : JsonLength::kLong, write_jobs);
}

}  // namespace drover::sacct
