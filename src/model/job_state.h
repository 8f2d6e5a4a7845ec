// Slurm's job states and reasons, and how programs end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

// Steps use these too.
enum class JobState : uint8_t {
  kPending,
  kRunning,
  kSuspended,
  kCompleted,
  kCancelled,
  kFailed,
  kTimeout,
  kNodeFail,
  kRequeued,    // Only in history, for an attempt that a user ended by requeueing.
  kCompleting,  // Never stored, nor is the next: see ShownState().
  kStopped,
  kOutOfMemory,
  kPreempted,
  kDeadline,
  kSpecialExit,      // Only shown: pending, and held by RequeueExitHold.
  kConfiguring,      // Only shown: running, but not yet ready to launch anything.
  kReservationHold,  // Only shown: pending, and held since its reservation is gone.
  kRevoked           // Only shown: another cluster of the federation runs it, or ran it.
};

inline bool HasEnded(JobState state) {
  return state != JobState::kPending && state != JobState::kRunning &&
         state != JobState::kSuspended && state != JobState::kStopped &&
         state != JobState::kSpecialExit && state != JobState::kConfiguring &&
         state != JobState::kReservationHold;
}

std::string_view StateName(JobState state);  // PENDING
std::string_view StateCode(JobState state);  // PD
// Any of Slurm's names or codes, in any letter case. Empty for a state that no job of Drover's has.
Result<std::optional<JobState>> ParseJobState(std::string_view text);

enum class Reason : uint8_t {
  kNone,
  kPriority,
  kResources,
  kDependency,
  kDependencyNeverSatisfied,
  kBeginTime,
  kJobHeldUser,
  kJobHeldAdmin,
  kJobArrayTaskLimit,
  kPartitionDown,
  kPartitionInactive,
  kPartitionNodeLimit,
  kPartitionTimeLimit,
  kPartitionConfig,
  kReqNodeNotAvail,
  kBadConstraints,
  kNodeDown,
  kNonZeroExitCode,
  kRaisedSignal,
  kTimeLimit,
  kInactiveLimit,
  kJobLaunchFailure,
  kOutOfMemory,
  kLicenses,
  kReservation,
  kReservationDeleted,
  kDeadline,
  kPreempted,
  kInvalidAccount,
  kInvalidQos,
  kAccountNotAllowed,
  kQosNotAllowed,
  kQosUsageThreshold,
  kJobHoldMaxRequeue,
  kProlog,
  kLaunchFailedHeld,
  kFedJobLock
};

// The values from here on are those of accounts' and QOS' limits: see model/limit_reasons.h.
inline constexpr uint8_t kFirstLimitReason = 64;

// Never has a space.
std::string_view ReasonName(Reason reason);

struct ExitStatus {
  uint32_t code = 0;
  uint32_t signal = 0;
  bool operator==(const ExitStatus&) const = default;
  FIELDS(code, signal)
};

inline bool Succeeded(ExitStatus status) { return status == ExitStatus(); }
// As a shell reports it: the code, or 128 plus the signal.
inline int ShellStatus(ExitStatus status) {
  return static_cast<int>(status.signal != 0 ? 128 + status.signal : status.code);
}
inline ExitStatus Worse(ExitStatus a, ExitStatus b) {
  return ShellStatus(b) > ShellStatus(a) ? b : a;
}
ExitStatus FromWaitStatus(int wait_status);
// CODE:SIGNAL
std::string ToString(ExitStatus status);

}  // namespace drover
