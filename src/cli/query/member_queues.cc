#include "cli/query/member_queues.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <utility>

#include "base/delta.h"
#include "cli/query/fetch_jobs.h"
#include "model/federated_job.h"

namespace drover {
namespace {

using JobsSeen = std::set<std::pair<uint32_t, JobId>>;

// Members answer at different moments, so a job that has just moved may seem to be in two places,
// or in none. Of its rows, the first in this order is shown.
enum class Claim : uint8_t { kRunsHere, kWaitsAtOrigin, kCopy, kRevoked };

Claim ClaimOf(const Job& job) {
  if (IsPrincipal(job)) return IsGuest(job) ? Claim::kRunsHere : Claim::kWaitsAtOrigin;
  return IsGuest(job) ? Claim::kCopy : Claim::kRevoked;
}

// The origin's record, as the member that holds the job would show it.
JobRow AsAtHolder(JobRow row) {
  FederatedPart part = *PartOf(*row.job);
  part.standing = FederatedPart::Standing::kGranted;
  Job job = *row.job;
  job.federated = Share(std::move(part));
  row.job = Share(std::move(job));
  return row;
}

// A job whose cluster is away must not seem to have ended.
void AddJobsOfAbsent(std::vector<MemberQueue>& queues, const std::vector<JobRow>& revoked) {
  for (const JobRow& row : revoked) {
    const std::string& holder = PartOf(*row.job)->holder;
    auto queue = std::ranges::find(queues, holder, &MemberQueue::cluster);
    if (queue == queues.end())
      queue = queues.insert(queue, {holder, nullptr, {.now = queues.front().jobs.now}});
    if (queue->client == nullptr) queue->jobs.rows.push_back(AsAtHolder(row));
  }
}

// A member keeps the record of a run that ended there, though the job has been requeued since.
void DropEarlierAttempts(std::vector<MemberQueue>& queues) {
  std::map<JobsSeen::value_type, uint32_t> latest;
  for (const MemberQueue& queue : queues) {
    for (const JobRow& row : queue.jobs.rows) {
      if (PartOf(*row.job) == nullptr || row.job->attempt == 0) continue;
      uint32_t& attempt = latest[{PartOf(*row.job)->origin_id, row.job->id}];
      attempt = std::max(attempt, row.job->attempt);
    }
  }
  const auto is_earlier = [&](const JobRow& row) {
    if (!IsGuest(*row.job)) return false;
    const auto found = latest.find({PartOf(*row.job)->origin_id, row.job->id});
    return found != latest.end() && row.job->attempt < found->second;
  };
  for (MemberQueue& queue : queues) std::erase_if(queue.jobs.rows, is_earlier);
}

// A revoked record is asked for by its shown state, and then chosen by its real one.
class RevokedRows {
 public:
  RevokedRows(ListJobs& request, bool federated) : states_(request.filter.states) {
    request.with_revoked = request.with_revoked || named() || federated;
    if (request.with_revoked && !IsWanted(JobState::kRevoked))
      request.filter.states.push_back(JobState::kRevoked);
  }

  bool named() const { return !states_.empty() && IsWanted(JobState::kRevoked); }

  bool IsUnwanted(const JobRow& row) const {
    return ShownState(*row.job) == JobState::kRevoked && !named() && !IsWanted(row.job->state);
  }

 private:
  bool IsWanted(JobState state) const {
    return states_.empty() || std::ranges::count(states_, state) != 0;
  }

  std::vector<JobState> states_;
};

}  // namespace

void KeepOneRowOfEachJob(std::vector<MemberQueue>& queues) {
  DropEarlierAttempts(queues);
  JobsSeen seen;
  std::set<JobId> arrays_at_origin;
  std::vector<JobRow> revoked;
  const auto is_surplus = [&](const JobRow& row, Claim turn) {
    const Job& job = *row.job;
    if (PartOf(job) == nullptr || ClaimOf(job) != turn) return false;
    if (turn == Claim::kWaitsAtOrigin && IsArray(job)) arrays_at_origin.insert(job.array.id);
    if (turn == Claim::kCopy && arrays_at_origin.contains(job.array.id)) return true;
    const bool is_first = seen.emplace(PartOf(job)->origin_id, job.id).second;
    if (is_first && turn == Claim::kRevoked) revoked.push_back(row);
    return !is_first || turn == Claim::kRevoked;
  };
  for (const Claim turn :
       {Claim::kRunsHere, Claim::kWaitsAtOrigin, Claim::kCopy, Claim::kRevoked}) {
    for (MemberQueue& queue : queues)
      std::erase_if(queue.jobs.rows, [&](const JobRow& row) { return is_surplus(row, turn); });
  }
  AddJobsOfAbsent(queues, revoked);
}

Result<std::vector<MemberQueue>> FetchQueues(Members& members, ListJobs request, bool every_copy) {
  const RevokedRows revoked(request, members.federated());
  std::atomic<size_t> unknown = 0;
  ASSIGN_OR_RETURN(auto answers, members.Ask<JobRows>([&](Client& client) -> Result<JobRows> {
    Result<JobRows> jobs = FetchJobs(client, request);
    if (jobs.ok() || jobs.error().code != ErrorCode::kNoSuchJob) return jobs;
    ++unknown;
    return JobRows{.now = WallClockNow()};
  }));
  if (unknown == answers.size()) return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified");

  std::vector<MemberQueue> queues;
  for (auto& [client, jobs] : answers) {
    std::erase_if(jobs.rows, [&](const JobRow& row) { return revoked.IsUnwanted(row); });
    queues.push_back({client->cluster_name(), client, std::move(jobs)});
  }
  if (members.federated() && !every_copy && !revoked.named()) KeepOneRowOfEachJob(queues);
  return queues;
}

Status VisitQueues(Members& members, ListJobs request, bool every_copy, const QueueVisitor& visit) {
  if (members.federated()) {
    ASSIGN_OR_RETURN(std::vector<MemberQueue> queues,
                     FetchQueues(members, std::move(request), every_copy));
    for (const MemberQueue& queue : queues) {
      for (const JobRow& row : queue.jobs.rows) visit(queue.cluster, queue.jobs.now, row);
    }
    return {};
  }
  const RevokedRows revoked(request, false);
  Client& home = *members.All().front();
  request.chained = true;
  Status read;
  RETURN_IF_ERROR(home.Stream(std::move(request), [&](JobRows& part) {
    if (!read.ok()) return;
    read = ReadChain<JobRow>(part.chain, [&](const JobRow& row) {
      if (!revoked.IsUnwanted(row)) visit(home.cluster_name(), part.now, row);
    });
  }));
  return read;
}

}  // namespace drover
