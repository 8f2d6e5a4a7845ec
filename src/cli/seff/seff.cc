#include "cli/seff/seff.h"

#include <unistd.h>

#include <optional>
#include <tuple>

#include "base/files.h"
#include "cli/common/clusters.h"

namespace drover {
namespace {

constexpr int kNotFoundStatus = 2;

struct Settings {};

constexpr Option<Settings> kOptions[] = {
    {{"debug", 'd', "", "sacct --long shows the figures that the report is made from.", "",
      Support::kRefused}},
};

Result<JobRef> ReadArguments(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(
      const Arguments operands,
      ReadOptions<Settings>(kSeff, kOptions, arguments, Operands::kMixWithOptions, settings));
  if (operands.size() != 1) return Fail(ErrorCode::kUsage, "give one job id");
  ASSIGN_OR_RETURN(JobRef ref, ParseJobRef(operands.front()));
  if (ref.step || ref.tasks.size() > 1) return Fail("give one job, or one task of an array");
  return ref;
}

Status Run(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const JobRef ref, ReadArguments(arguments));
  ASSIGN_OR_RETURN(Client client, OpenAccounting());
  std::optional<Job> job;
  Time now;
  const HistoryQuery query{.filter = {.jobs = {ref}}, .with_steps = true};
  RETURN_IF_ERROR(client.Stream(ListHistory{query, client.cluster_name()}, [&](HistoryRows& part) {
    now = part.now;
    for (HistoryRow& row : part.rows) {
      // An array's id selects all its tasks, and is also the id of one.
      if (ref.tasks.empty() && row.job.id != ref.id) continue;
      if (job) row.job.steps.insert(row.job.steps.end(), job->steps.begin(), job->steps.end());
      job = std::move(row.job);
    }
  }));
  if (!job) return Fail(ErrorCode::kNoSuchJob, "Job not found.");
  return WriteAll(STDOUT_FILENO, EfficiencyReport(*job, client.config().cluster_name, now));
}

}  // namespace

const Command kSeff = {
    .name = "seff",
    .synopsis = "JOB",
    .summary = "Show how well a job used its CPUs, memory and GPUs",
    .details =
        "JOB is ID or ID_TASK. The figures come from the history, where a step's usage arrives "
        "when it ends. Memory is that of the step whose tasks' peaks add up to the most.\n\n"
        "The exit status is 2 if the history has no such job.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status status = Run(arguments);
          if (status.ok()) return 0;
          if (status.error().code != ErrorCode::kNoSuchJob)
            return ReportError(kSeff, status.error());
          std::ignore = WriteAll(STDERR_FILENO, status.error().message + "\n");
          return kNotFoundStatus;
        },
};

}  // namespace drover
