// Jobs' priorities and associations' fair shares, as of one calculation.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/directory_index.h"
#include "model/job.h"
#include "model/scheduling_config.h"
#include "model/shares.h"

namespace drover {

class Cluster;

inline constexpr int32_t kMostNice = INT32_MAX - 2;  // Either way.

// Never changes once it is shared, so any thread may read it.
class Priorities {
 public:
  // A fair-share factor that has since fallen.
  struct Peak {
    double fair_share = 0;
    Time until;
    Time ages_as_of;
  };

  struct Holder {
    const Association* association = nullptr;
    size_t parent = 0;  // Its place among the holders.
    uint32_t priority = 0;
    bool limits_accrual = false;
    double raw_usage = 0;
    ShareFigures figures;
    Shared<std::vector<Peak>> peaks;  // Only with INCR_ONLY. The oldest and highest is first.
  };

  // `earlier`, which may be null, is of another directory or configuration.
  Priorities(const Cluster& cluster, const Priorities* earlier);
  // Returns whether any fair-share factor has changed.
  bool Recalculate(const UsageLedger& ledger, Time now);
  void CountAgesUntil(Time now) { ages_as_of_ = now; }

  // As squeue shows it, in any state.
  uint32_t Of(const Job& job) const;
  uint32_t OfStarted(const Job& job) const;  // Held or not.
  // Whether it has started, and its priority still changes: CALCULATE_RUNNING.
  bool IsRecalculated(const Job& job) const;
  // These are for a pending job, held or not.
  uint32_t In(const Job& job, const std::string& partition) const;
  uint32_t WithoutAge(const Job& job, const std::string& partition) const;
  // Before it is brought into range, and whatever priority has been set.
  double Sum(const Job& job, const std::string& partition, bool with_age = true) const;
  PriorityParts FactorsOf(const Job& job, const std::string& partition) const;
  PriorityParts Weights() const;
  double FairShareOf(const Job& job, const std::string& partition) const;
  // Whether it gains priority by age only once it has been given an accrue time.
  bool IsAccrualLimited(const Job& job) const;

  const PriorityConfig& config() const { return scheduling_->priority; }
  const DirectoryIndex& directory() const { return *directory_; }
  // Each before those beneath it.
  const std::vector<Holder>& holders() const { return holders_; }
  Time shares_as_of() const { return shares_as_of_; }
  Time ages_as_of() const { return ages_as_of_; }
  bool limits_accrual() const { return any_accrual_limit_; }

 private:
  struct PartitionFacts {
    double factor = 0;
    Tres total;
    std::vector<TresWeight> billing_weights;
  };

  void ReadDirectory();
  void ReadPartitions(const Cluster& cluster);
  const Holder* HolderOf(const Job& job, const std::string& partition) const;
  void InheritPeaks(const Priorities& earlier);
  // Gives it the age and the fair share with which it has stood highest.
  void KeepPeak(const Job& job, const Holder& holder, PriorityParts& factors) const;
  double AgeFactor(const Job& job, Time as_of) const;
  double SizeFactor(const Job& job) const;

  Shared<SchedulingConfig> scheduling_;
  Shared<DirectoryIndex> directory_;
  uint64_t first_job_id_;
  Time shares_as_of_;
  Time ages_as_of_;
  std::vector<Holder> holders_;
  std::unordered_map<const Association*, size_t> places_;  // Never iterated.
  std::map<std::string, PartitionFacts, std::less<>> partitions_;
  uint32_t top_association_priority_ = 0;
  uint32_t top_qos_priority_ = 0;
  bool any_accrual_limit_ = false;
  double cluster_nodes_ = 0;
  double cluster_cpus_ = 0;
};

inline bool HasAccrueTime(const Job& job) {
  return IsSet(job.accrue_time) && job.accrue_time >= job.eligible_time;
}

}  // namespace drover
