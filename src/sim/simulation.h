// Runs a whole cluster, its users and its faults from one seed, and checks that it kept its
// promises.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace drover::sim {

struct Scenario {
  uint64_t seed = 0;
  std::string history_path;    // A file that does not exist yet. It is left behind.
  bool syncs_late = false;     // So replies leave too soon, to show that the checks can fail.
  bool with_policies = false;  // Accounts, a limit, reservations and preemption.
  bool with_etcd = false;      // And two or three controllers.
  bool etcd_ignores_conditions = false;  // Likewise to show that the checks can fail.
};

// How often what the policies forbid could have happened.
struct PolicyCounts {
  size_t accounts_added = 0;
  size_t starts_under_limit = 0;
  size_t starts_in_reservation = 0;
  size_t preemptions = 0;
};

struct FailoverCounts {
  size_t terms = 0;
  size_t new_disks = 0;  // Of controllers, which then had nothing.
  size_t lost_answers = 0;
};

struct Summary {
  uint64_t fingerprint = 0;  // Of all that was sent, and when.
  size_t accepted_jobs = 0;
  size_t runs = 0;
  size_t controller_starts = 0;
  PolicyCounts policies;
  FailoverCounts failover;
};

// The error gives the seed and the first invariant that broke.
Result<Summary> Simulate(const Scenario& scenario);

}  // namespace drover::sim
