// One listing of jobs from the queues of a federation's members.
#pragma once

#include <functional>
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

// The same rows, each of which lasts only for its visit. One cluster's are passed on as they come;
// a federation's only once all members have answered.
using QueueVisitor = std::function<void(const std::string& cluster, Time now, const JobRow& row)>;
Status VisitQueues(Members& members, ListJobs request, bool every_copy, const QueueVisitor& visit);

// Leaves one row for each job. `queues` are those of the members that answered.
void KeepOneRowOfEachJob(std::vector<MemberQueue>& queues);

}  // namespace drover
