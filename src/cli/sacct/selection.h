// Which clusters' histories sacct reads, and which of a federated job's records it lists.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/sacct/settings.h"
#include "wire/client.h"

namespace drover::sacct {

// A job that is named by an id of a federation is sought in all of it.
Result<std::vector<std::string>> ChooseClusters(Client& store, const Settings& settings);

// Without --duplicates, leaves out the origin's record of a job that ran elsewhere, and an attempt
// that was followed by one on another of the clusters.
class RecordFilter {
 public:
  RecordFilter(const Settings& settings, size_t cluster_count)
      : settings_(settings),
        every_record_(settings.query.every_attempt),
        only_latest_(cluster_count > 1 && !settings.states_named) {}

  bool Lists(const Job& job);

 private:
  Result<bool> HasLaterAttempt(const Job& guest);

  const Settings& settings_;
  const bool every_record_;
  const bool only_latest_;
  std::optional<Client> store_;  // Its own, since the caller's is in the middle of an answer.
  // Of the named jobs that were requeued, by origin.
  std::map<std::string, std::map<JobId, uint32_t>> last_attempts_;
};

}  // namespace drover::sacct
