#include "cli/interactive/allocation.h"

#include <fmt/core.h>

#include <utility>

#include "base/text.h"
#include "cli/common/members.h"
#include "cli/submit/submission.h"
#include "cli/visit/broadcast.h"
#include "cli/visit/preparation.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

constexpr uint64_t kMaxImmediateSeconds = 365ULL * 24 * 60 * 60;
// Someone who has pressed Ctrl-C does not sit through a controller's outage.
constexpr Duration kPatienceAfterGivingUp = std::chrono::seconds(5);

bool IsSalloc(const Command& command) { return &command == &kSalloc; }

std::string_view FailedAction(const Command& command) {
  return IsSalloc(command) ? "Job submit/allocate failed" : "Unable to allocate resources";
}

// Slurm's words for a wait that other jobs' ending will not end. Empty for any other.
std::string_view Obstacle(Reason reason) {
  switch (reason) {
    case Reason::kJobHeldUser:
    case Reason::kJobHeldAdmin:
      return "Job is in held state, pending scheduler release";
    case Reason::kPartitionDown:
    case Reason::kPartitionInactive:
    case Reason::kPartitionNodeLimit:
    case Reason::kPartitionTimeLimit:
    case Reason::kPartitionConfig:
      return "Requested partition configuration not available now";
    case Reason::kReqNodeNotAvail:
      return "Required node not available (down, drained or reserved)";
    default:
      return "";
  }
}

Error NotAtOnce(const Command& command, const JobRow& row) {
  std::string_view phrase = Obstacle(row.reason);
  if (phrase.empty()) phrase = "Requested nodes are busy";
  if (row.job->hold != Hold::kNone || row.reason == Reason::kBeginTime ||
      row.reason == Reason::kDependency || row.reason == Reason::kDependencyNeverSatisfied) {
    phrase = "Job dependency problem";
  }
  return Fail(ErrorCode::kBusy, "{}: {}", FailedAction(command), phrase);
}

void TellRevoked(const Command& command, const JobOptions& options, JobId id) {
  Tell(command, options,
       fmt::format("Job allocation {} has been revoked{}", id, IsSalloc(command) ? "." : ""));
}

// Cancels the job that could not be waited for, and says why.
Error GiveUp(const Command& command, const InteractiveOptions& options, JobId id,
             const Error& cause, Client& client) {
  client.SetPatience(kPatienceAfterGivingUp);
  Release(command, {.id = id, .cancelled = true}, client);
  if (cause.code == ErrorCode::kBusy) return cause;
  if (cause.code == ErrorCode::kTimedOut && options.immediate) {
    return Fail(ErrorCode::kBusy, "Unable to allocate resources: {}",
                IsSalloc(command) ? "Connection timed out" : "Requested nodes are busy");
  }
  if (cause.code != ErrorCode::kInterrupted) return RequestFailure(FailedAction(command), cause);
  TellRevoked(command, options, id);
  Tell(command, options,
       IsSalloc(command) ? "Job aborted due to signal"
                         : fmt::format("Force Terminated JobId={}", id));
  return {ErrorCode::kInterrupted, ""};
}

// srun waits when it asks for its step.
bool WaitsForPrologs(const JobStatus& status) {
  const Job& job = *status.row.job;
  return !HasEnded(job.state) &&
         (job.stage == JobStage::kControllerProlog ||
          (job.stage == JobStage::kProlog && status.settings.hooks.salloc_waits));
}

bool WaitsForBoot(const JobStatus& status) {
  const Job& job = *status.row.job;
  return job.stage == JobStage::kAwaitingNodes && !HasEnded(job.state);
}

// If the job starts on another cluster of the federation, `client` and this process go there.
Result<JobStatus> AwaitAnywhere(const AwaitJob& request, const HeldSignals& signals,
                                Client& client) {
  ASSIGN_OR_RETURN(JobStatus status, client.Call(request));
  if (!status.moved_to) return status;
  client = ClientOfMember(client.config(), *status.moved_to);
  client.InterruptOn(signals.fd());
  WorkOn(client);
  return client.Call(request);
}

Result<JobStatus> AwaitStart(const Command& command, const InteractiveOptions& options, JobId id,
                             const HeldSignals& signals, Client& client) {
  ASSIGN_OR_RETURN(JobStatus now, AwaitAnywhere({id, AwaitJob::Until::kNow}, signals, client));
  if (now.row.job->state != JobState::kPending) return now;
  if (options.immediate == Duration()) return NotAtOnce(command, now.row);

  if (const std::string_view obstacle = Obstacle(now.row.reason); !obstacle.empty()) {
    Tell(command, options, obstacle);
  }
  if (IsSalloc(command)) Tell(command, options, fmt::format("Pending job allocation {}", id));
  Tell(command, options, fmt::format("job {} queued and waiting for resources", id));
  client.SetPatience(options.immediate);
  ASSIGN_OR_RETURN(JobStatus later,
                   AwaitAnywhere({id, AwaitJob::Until::kStarted}, signals, client));
  client.SetPatience(std::nullopt);
  if (!HasEnded(later.row.job->state)) {
    Tell(command, options, fmt::format("job {} has been allocated resources", id));
  }
  return later;
}

}  // namespace

Result<Duration> ParseImmediate(std::string_view value) {
  if (value.empty()) return Duration();
  ASSIGN_OR_RETURN(const uint64_t seconds, ParseUnsigned(value, kMaxImmediateSeconds));
  // In Slurm, 1 is the default and means at once.
  return Duration(std::chrono::seconds(seconds == 1 ? 0 : seconds));
}

void Tell(const Command& command, const JobOptions& options, std::string_view text) {
  if (!options.quiet) Inform(command, text);
}

Result<Allocation> Allocate(const Command& command, const InteractiveOptions& options,
                            const Components& components, const HeldSignals& signals,
                            Client& client) {
  Result<SubmitJob> submission = BuildSubmission(components);
  if (!submission.ok()) return RequestFailure(FailedAction(command), submission.error());
  client.InterruptOn(signals.fd());
  const Result<Submitted> submitted = client.Call(*std::move(submission));
  if (!submitted.ok()) return RequestFailure(FailedAction(command), submitted.error());

  Result<JobStatus> status = AwaitStart(command, options, submitted->id, signals, client);
  if (status.ok() && IsSalloc(command) && (WaitsForPrologs(*status) || WaitsForBoot(*status)) &&
      options.request.wait_all_nodes.value_or(true)) {
    Tell(command, options, "Waiting for resource configuration");
    if (const Status ready = AwaitPreparation(client, submitted->id); !ready.ok())
      status = ready.error();
  }
  client.InterruptOn(-1);
  if (signals.Pending()) status = Error{ErrorCode::kInterrupted, ""};
  if (!status.ok()) return GiveUp(command, options, submitted->id, status.error(), client);
  if (HasEnded(status->row.job->state)) {
    if (IsSalloc(command)) TellRevoked(command, options, submitted->id);
    const std::string& why = status->row.job->detail;
    Tell(command, options, "Job has been cancelled" + (why.empty() ? "" : ": " + why));
    return Fail("{}: Job/step already completing or completed", FailedAction(command));
  }
  if (components.size() == 1) return Allocation{{status->row.job}, status->settings};
  Result<std::vector<Shared<Job>>> jobs = ListComponents(client, {submitted->id});
  if (!jobs.ok()) return GiveUp(command, options, submitted->id, jobs.error(), client);
  return Allocation{*std::move(jobs), status->settings};
}

void Release(const Command& command, const EndAllocation& end, Client& client) {
  client.InterruptOn(-1);
  const Result<Done> done = client.Call(end);
  if (done.ok() || done.error().code == ErrorCode::kNoSuchJob) return;
  ReportError(command, RequestFailure(fmt::format("Unable to clean up job allocation {}", end.id),
                                      done.error()));
}

int ExitStatusOf(const Command& command, const Result<int>& outcome) {
  if (outcome.ok()) return *outcome;
  const int status = ReportFailure(command, outcome.error());
  return outcome.error().code == ErrorCode::kBusy ? ExitStatusFrom("SLURM_EXIT_IMMEDIATE") : status;
}

}  // namespace drover
