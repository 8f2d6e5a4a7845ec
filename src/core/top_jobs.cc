#include "core/top_jobs.h"

#include <algorithm>
#include <cmath>

#include "core/accountant.h"
#include "core/permissions.h"
#include "core/priorities.h"

namespace drover {
namespace {

// Each costs a look at every job.
constexpr size_t kMaxRaisedAtOnce = 100;

bool IsMovable(const Job& job) {
  return job.state == JobState::kPending && job.hold == Hold::kNone && !job.request->priority &&
         job.request->partitions.size() == 1;
}

void AddNice(Cluster& cluster, const Job& job, double change) {
  JobRequest request = *job.request;
  request.nice =
      static_cast<int32_t>(std::clamp<double>(request.nice + change, -kMostNice, kMostNice));
  cluster.Emit(JobChanged{.id = job.id, .request = Share(std::move(request))});
}

}  // namespace

std::vector<Shared<Job>> JobRaiser::PeersOf(const Cluster& cluster, const Job& job) const {
  std::vector<Shared<Job>> peers;
  cluster.state().jobs.ForEachOfUser(job.owner.uid, [&](const Shared<JobRecord>& record) {
    const Job& other = record->job;
    if (IsMovable(other) && !raised_.contains(other.id) &&
        other.request->partitions == job.request->partitions &&
        other.request->account == job.request->account && other.request->qos == job.request->qos)
      peers.push_back(JobOf(record));
  });
  return peers;
}

Status JobRaiser::Raise(Cluster& cluster, const Target& target) {
  if (!by_operator_ && !cluster.config().scheduling->users_may_top) return Denied();
  if (target.job->state != JobState::kPending)
    return Fail(ErrorCode::kJobFinished, "Job is no longer pending execution");
  if (target.job->hold != Hold::kNone)
    return Fail("Job is in held state, pending scheduler release");
  if (!IsMovable(*target.job)) {
    return Fail(
        "Requested operation not supported on this system: the job has a set priority or several "
        "partitions");
  }
  if (raised_.size() == kMaxRaisedAtOnce)
    return Fail("at most {} jobs can be moved to the top at once", kMaxRaisedAtOnce);

  const Shared<Job> job = target.Isolate(cluster);
  raised_.insert(job->id);
  const std::vector<Shared<Job>> peers = PeersOf(cluster, *job);
  if (peers.empty()) return {};
  const Shared<Priorities> priorities = cluster.accountant().priorities();
  const std::string& partition = job->request->partitions.front();
  // Not the priorities, which stop at 1: below that, nice values alone give the order.
  const auto standing = [&](const Shared<Job>& of) {
    return std::floor(priorities->Sum(*of, partition));
  };
  const double gain = standing(std::ranges::max(peers, {}, standing)) - standing(job);
  if (gain < 0) return {};
  AddNice(cluster, *job, -gain);
  const double loss = std::max(1.0, std::ceil(gain / static_cast<double>(peers.size())));
  for (const Shared<Job>& peer : peers) AddNice(cluster, *peer, loss);
  return {};
}

}  // namespace drover
