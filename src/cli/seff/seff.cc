#include "cli/seff/seff.h"

#include <unistd.h>

#include <optional>
#include <tuple>

#include "base/files.h"
#include "cli/common/clusters.h"
#include "cli/common/members.h"
#include "model/federated_job.h"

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

// Its latest attempt in that cluster's history. Sets `now` to the store's time.
Result<Job> FindInHistory(Client& store, const JobRef& ref, const std::string& cluster, Time& now) {
  std::optional<Job> job;
  const HistoryQuery query{.filter = {.jobs = {ref}}, .with_steps = true};
  RETURN_IF_ERROR(store.Stream(ListHistory{query, cluster}, [&](HistoryRows& part) {
    now = part.now;
    for (HistoryRow& row : part.rows) {
      // An array's id selects all its tasks, and is also the id of one.
      if (ref.tasks.empty() && row.job.id != ref.id) continue;
      if (job) row.job.steps.insert(row.job.steps.end(), job->steps.begin(), job->steps.end());
      job = std::move(row.job);
    }
  }));
  if (!job) return Fail(ErrorCode::kNoSuchJob, "Job not found.");
  return *std::move(job);
}

Result<std::string> OriginInStore(Client& store, JobId id) {
  if (OriginIdOf(id) == 0) return store.cluster_name();
  ASSIGN_OR_RETURN(const std::vector<ClusterEntry> members, FederationOfStore(store));
  for (const ClusterEntry& member : members) {
    if (member.membership.id == OriginIdOf(id)) return member.name;
  }
  return store.cluster_name();
}

Status Run(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const JobRef ref, ReadArguments(arguments));
  ASSIGN_OR_RETURN(Client store, OpenAccounting());
  ASSIGN_OR_RETURN(std::string cluster, OriginInStore(store, ref.id));
  Time now;
  ASSIGN_OR_RETURN(Job job, FindInHistory(store, ref, cluster, now));
  if (ShownState(job) == JobState::kRevoked) {
    cluster = PartOf(job)->holder;
    ASSIGN_OR_RETURN(job, FindInHistory(store, ref, cluster, now));
  }
  return WriteAll(STDOUT_FILENO, EfficiencyReport(job, cluster, now));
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
