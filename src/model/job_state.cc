#include "model/job_state.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/limit_reasons.h"

namespace drover {
namespace {

struct StateSpelling {
  std::string_view name;
  std::string_view code;
};

// In the order of JobState, followed by those that only Slurm's jobs have.
constexpr auto kStates = std::to_array<StateSpelling>({
    {"PENDING", "PD"},       {"RUNNING", "R"},     {"SUSPENDED", "S"},     {"COMPLETED", "CD"},
    {"CANCELLED", "CA"},     {"FAILED", "F"},      {"TIMEOUT", "TO"},      {"NODE_FAIL", "NF"},
    {"REQUEUED", "RQ"},      {"COMPLETING", "CG"}, {"STOPPED", "ST"},      {"OUT_OF_MEMORY", "OOM"},
    {"PREEMPTED", "PR"},     {"DEADLINE", "DL"},   {"SPECIAL_EXIT", "SE"}, {"CONFIGURING", "CF"},
    {"RESV_DEL_HOLD", "RD"}, {"REVOKED", "RV"},    {"BOOT_FAIL", "BF"},    {"REQUEUE_FED", "RF"},
    {"REQUEUE_HOLD", "RH"},  {"RESIZING", "RS"},   {"SIGNALING", "SI"},    {"STAGE_OUT", "SO"},
});
constexpr size_t kOwnStates = static_cast<size_t>(JobState::kRevoked) + 1;

// In the order of Reason.
constexpr auto kReasons = std::to_array<std::string_view>({
    "None",
    "Priority",
    "Resources",
    "Dependency",
    "DependencyNeverSatisfied",
    "BeginTime",
    "JobHeldUser",
    "JobHeldAdmin",
    "JobArrayTaskLimit",
    "PartitionDown",
    "PartitionInactive",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "PartitionConfig",
    "ReqNodeNotAvail",
    "BadConstraints",
    "NodeDown",
    "NonZeroExitCode",
    "RaisedSignal",
    "TimeLimit",
    "InactiveLimit",
    "JobLaunchFailure",
    "OutOfMemory",
    "Licenses",
    "Reservation",
    "ReservationDeleted",
    "DeadLine",
    "Preempted",
    "InvalidAccount",
    "InvalidQOS",
    "AccountNotAllowed",
    "QOSNotAllowed",
    "QOSUsageThreshold",
    "JobHoldMaxRequeue",
    "Prolog",
    "launch_failed_requeued_held",
    "FedJobLock",
});
static_assert(kReasons.size() == static_cast<size_t>(Reason::kFedJobLock) + 1);

// A later release's daemon may send a value that this one has no name for.
StateSpelling SpellingOf(JobState state) {
  const auto index = static_cast<size_t>(state);
  return index < kOwnStates ? kStates[index] : StateSpelling{"UNKNOWN", "?"};
}

}  // namespace

std::string_view StateName(JobState state) { return SpellingOf(state).name; }
std::string_view StateCode(JobState state) { return SpellingOf(state).code; }

Result<std::optional<JobState>> ParseJobState(std::string_view text) {
  for (size_t i = 0; i < kStates.size(); ++i) {
    if (!EqualsIgnoreCase(text, kStates[i].name) && !EqualsIgnoreCase(text, kStates[i].code))
      continue;
    return i < kOwnStates ? std::optional(static_cast<JobState>(i)) : std::nullopt;
  }
  return Fail("Invalid job state specified: {}", Printable(text.substr(0, 100)));
}

std::string_view ReasonName(Reason reason) {
  const auto index = static_cast<size_t>(reason);
  if (index >= kFirstLimitReason) return LimitReasonName(reason);
  return kReasons[index < kReasons.size() ? index : 0];
}

ExitStatus FromWaitStatus(int wait_status) {
  if (WIFSIGNALED(wait_status)) return {.signal = static_cast<uint32_t>(WTERMSIG(wait_status))};
  return {.code = static_cast<uint32_t>(WEXITSTATUS(wait_status))};
}

std::string ToString(ExitStatus status) { return fmt::format("{}:{}", status.code, status.signal); }

}  // namespace drover
