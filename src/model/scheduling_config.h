// What slurm.conf says about who goes first, and who may have how much.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/id_set.h"
#include "base/time.h"
#include "model/cluster_config.h"
#include "model/job_request.h"

namespace drover {

// AccountingStorageEnforce, with what each word implies.
struct Enforcement {
  bool associations = false;
  bool limits = false;
  bool qos = false;
  bool safe = false;
  bool wckeys = false;
};

struct PriorityConfig {
  enum class ResetPeriod : uint8_t { kNone, kNow, kDaily, kWeekly, kMonthly, kQuarterly, kYearly };

  bool multifactor = true;
  uint32_t age_weight = 0;
  uint32_t association_weight = 0;
  uint32_t fair_share_weight = 0;
  uint32_t size_weight = 0;
  uint32_t partition_weight = 0;
  uint32_t qos_weight = 0;
  std::vector<TresWeight> tres_weights;
  Duration max_age = std::chrono::hours(7 * 24);
  Duration half_life = std::chrono::hours(7 * 24);  // Zero: usage does not decay.
  Duration period = std::chrono::minutes(5);        // PriorityCalcPeriod
  ResetPeriod reset_period = ResetPeriod::kNone;
  bool favor_small = false;
  uint32_t dampening = 1;
  // PriorityFlags
  bool fair_tree = true;
  bool depth_oblivious = false;
  bool calculate_running = false;
  bool accrue_always = false;
  bool small_relative_to_time = false;
  BillingRule billing = BillingRule::kSum;
  bool only_rises = false;  // INCR_ONLY
  bool normalize_association = true;
  bool normalize_partition = true;
  bool normalize_qos = true;
  bool normalize_tres = true;
};

struct BackfillConfig {
  enum class Estimate : uint8_t { kLimit, kHistory };

  bool enabled = true;  // False for sched/builtin.
  uint32_t promises = 128;
  uint32_t least_priority = 0;  // For a promise, where no QOS or association says.
  // Among jobs of equal standing, small and short ones go first until one has waited this long.
  std::optional<Duration> small_first;
  Estimate estimate = Estimate::kLimit;  // Of how short a job is, for that order alone.
};

struct PreemptionConfig {
  enum class Kind : uint8_t { kNone, kPartition, kQos };

  Kind kind = Kind::kNone;
  PreemptMode mode = PreemptMode::kOff;
  bool within = false;
  Duration exempt_time{};
  bool youngest_first = false;
  bool send_user_signal = false;
};

struct RequeueConfig {
  IdSet exit_codes;           // RequeueExit
  IdSet hold_exit_codes;      // RequeueExitHold
  uint32_t max_failures = 5;  // MaxBatchRequeue
};

// ScronParameters
struct CronConfig {
  bool enabled = false;
  bool explicit_scancel = false;
};

struct SchedulingConfig {
  Enforcement enforce;
  PriorityConfig priority;
  BackfillConfig backfill;
  PreemptionConfig preemption;
  RequeueConfig requeue;
  CronConfig cron;
  std::vector<LicenseCount> licenses;
  Duration reservation_overrun{};  // ResvOverRun
  // SchedulerParameters
  bool users_may_top = false;
  bool serial_at_end = false;
  bool stops_at_association_limit = false;
  uint32_t max_array_tasks = UINT32_MAX;
  uint32_t max_script_bytes = UINT32_MAX;
};

}  // namespace drover
