// The controller's durable state, and the one function that changes it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/events.h"
#include "core/job_table.h"
#include "core/kept_answers.h"

namespace drover {

struct FederationLedger {
  uint32_t member_id = 0;      // 0 outside a federation.
  uint32_t last_local_id = 0;  // The low bits of the last id that was given out as a member.
  uint64_t last_grant = 0;
  std::vector<GrantSeen> seen;  // One for each origin.
  FIELDS(member_id, last_local_id, last_grant, seen)
};

struct State {
  JobTable jobs;
  uint64_t last_job_id = 0;
  std::map<std::string, Shared<NodeRecord>, std::less<>> nodes;
  std::map<std::string, Partition, std::less<>> changed_partitions;
  KeptAnswers answers;
  std::map<std::string, Reservation, std::less<>> reservations;
  std::map<uint32_t, Shared<Crontab>> crontabs;  // By uid.
  UsageLedger usage;
  Shared<Directory> directory = Share(Directory());
  uint32_t last_reservation_id = 0;
  std::map<std::pair<uint32_t, std::string>, NamedContainer> containers;  // By uid and name.
  Errands errands;
  std::string token_key;
  FederationLedger federation;
};

// What Apply did to jobs, for those who keep something derived from them.
struct Changes {
  struct OfJob {
    Shared<JobRecord> before;  // Null for a new one.
    Shared<JobRecord> after;   // Null for one that was purged.
    bool for_history = false;
    Shared<KeptRecord> kept;  // The later of the two, for those who hold it for long.
  };
  struct OfStep {
    JobId job = JobId::kNone;
    uint32_t attempt = 0;
    Shared<Step> step;
  };
  std::vector<OfJob> jobs;
  std::vector<OfStep> steps;  // Those that started or ended.
};

// Fails only if the entry does not belong to this state, or is of a kind from a later release.
Status Apply(State& state, const Entry& entry, Changes& changes);

// Whether they let the job start.
bool AreFulfilled(const Dependencies& dependencies);
bool CanNeverBeFulfilled(const Dependencies& dependencies);

}  // namespace drover
