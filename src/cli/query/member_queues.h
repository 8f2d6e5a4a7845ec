// One listing of jobs from the queues of a federation's members.
#pragma once

#include <string>
#include <vector>

#include "cli/common/members.h"

namespace drover {

struct MemberQueue {
  std::string cluster;
  Client* client = nullptr;  // Null for a member that is away: its rows are from their origins.
  JobRows jobs;
};

// Home's comes first. Each job is in one of them, unless `every_copy`.
Result<std::vector<MemberQueue>> FetchQueues(Members& members, ListJobs request, bool every_copy);

// Leaves one row for each job. `queues` are those of the members that answered.
void KeepOneRowOfEachJob(std::vector<MemberQueue>& queues);

}  // namespace drover
