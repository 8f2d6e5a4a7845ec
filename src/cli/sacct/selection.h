// Which clusters' histories sacct reads, and which of a federated job's records it lists.
#pragma once

#include <string>
#include <vector>

#include "cli/sacct/settings.h"
#include "wire/client.h"

namespace drover::sacct {

// A job that is named by an id of a federation is sought in all of it.
Result<std::vector<std::string>> ChooseClusters(Client& store, const Settings& settings);
// The origin's record of a job that ran elsewhere is a duplicate.
bool IsListed(const Settings& settings, const Job& job);

}  // namespace drover::sacct
