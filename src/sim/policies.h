// An operator who changes accounts, a limit and reservations while a simulated cluster runs, and
// the audit of those and of preemption. A change whose answer was lost may or may not hold.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "sim/commands.h"
#include "sim/ledger.h"
#include "sim/simulation.h"
#include "sim/timeline.h"

namespace drover::sim {

class Policies {
 public:
  Policies(Timeline& timeline, Ledger& ledger, Commands& commands, const ClusterConfig& config)
      : timeline_(timeline), ledger_(ledger), commands_(commands), config_(config) {}

  // Lines for slurm.conf.
  static std::string ChooseSettings(Timeline& timeline);
  // What must have been done before the users' first job.
  static std::vector<ChangeDirectory> FirstChanges();

  // One command, chosen by chance.
  void Act();
  // May send a job to the higher partition or into a reservation.
  void ChoosePlace(const Caller& user, JobRequest& request);
  void LiftLimit() { SetLimit(kNoLimit); }

  // Once all is quiet. `accounts` has a row for each.
  PolicyCounts Audit(const std::vector<HistoryRow>& history,
                     const std::vector<List<std::string>>& accounts);

 private:
  static constexpr uint32_t kNoLimit = UINT32_MAX;

  // On the CPUs of all jobs together.
  struct Limit {
    uint32_t cpus = kNoLimit;
    Time sent;
    Time confirmed = Time::max();
  };

  struct Booking {
    std::string name;
    std::string node;
    Time start;
    Time end;
    Time confirmed = Time::max();
    Time withdrawn = Time::max();  // When its deletion was first asked for.
  };

  void AddAccount();
  void SetLimit(uint32_t cpus);
  void Reserve();
  void Withdraw();
  uint32_t HighestLimitAt(Time time) const;
  size_t AuditLimits(const std::vector<const Job*>& started);
  size_t AuditReservations(const std::vector<const Job*>& started);
  size_t AuditPreemptions(const std::vector<HistoryRow>& history);

  Timeline& timeline_;
  Ledger& ledger_;
  Commands& commands_;
  const ClusterConfig& config_;
  uint32_t accounts_asked_ = 0;
  std::set<std::string> accounts_;  // Those that were confirmed.
  std::deque<Limit> limits_ = {{.confirmed = Time()}};
  std::deque<Booking> bookings_;
};

}  // namespace drover::sim
