// Which clusters' histories sacct reads, and which of a federated job's records it lists.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/sacct/settings.h"
#include "wire/client.h"

namespace drover::sacct {

// A job that is named by an id of a federation is sought in all of it.
Result<std::vector<std::string>> ChooseClusters(Client& store, const Settings& settings);

// Without --duplicates or --sibling, leaves out the origin's record of a job that ran elsewhere,
// and an attempt that was followed by one on another of the clusters. Both arguments must outlive
// it.
class RecordFilter {
 public:
  RecordFilter(const Settings& settings, std::span<const std::string> clusters)
      : settings_(settings), clusters_(clusters) {}

  // Takes a page at a time, since it may cost a question to each origin.
  void Narrow(std::vector<HistoryRow>& rows);

 private:
  bool IsListed(const Job& at_origin) const;
  Status FindLastAttempts(const std::string& origin, std::vector<JobRef> jobs,
                          std::map<JobId, uint32_t>& last_attempts);

  const Settings& settings_;
  const std::span<const std::string> clusters_;
  std::optional<Client> store_;  // Its own, since the caller's is in the middle of an answer.
};

}  // namespace drover::sacct
