// Finds what a question is about: of an array or a heterogeneous job, the part that tells most.
#include "core/explain.h"

#include <algorithm>

#include "base/text.h"
#include "core/explain_federated.h"
#include "core/explain_parts.h"
#include "core/permissions.h"
#include "core/selection.h"
#include "model/federated_job.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

using namespace explain;

constexpr size_t kMaxRecordsSearched = 10'000;
constexpr uint32_t kMaxComponentsTried = 16;

bool MeansWholeArray(const JobRef& ref, const Job& job) {
  return ref.tasks.empty() && job.array.id == ref.id;
}

Error NotFound(const JobRef& ref) {
  return Fail(ErrorCode::kNoSuchJob, "there is no job {}, in the queue or in the history",
              ToString(ref));
}

// The lower, the more it is what someone who asks about all of them wants to hear of.
int Interest(const Job& job) {
  if (job.state == JobState::kPending) return 0;
  if (!HasEnded(job.state)) return 1;
  return job.state == JobState::kCompleted ? 4 : job.state == JobState::kCancelled ? 3 : 2;
}

bool TellsMore(const Job& job, const Job& other) {
  const auto rank = [](const Job& j) {
    return std::pair(Interest(j), IsArray(j) ? j.array.tasks.front() : j.het.offset);
  };
  return rank(job) < rank(other);
}

Shared<Job> ChooseTask(const Cluster& cluster, const JobRef& ref, const ArrayIndex& array) {
  std::vector<JobId> ids;
  if (ref.tasks.empty()) {
    const std::set<JobId>& records = array.pending.empty() ? array.records : array.pending;
    ids.resize(std::min(records.size(), kMaxRecordsSearched));
    std::copy_n(records.rbegin(), ids.size(), ids.begin());
  } else {
    ids = RecordsOf(cluster, ref);
  }
  Shared<Job> chosen;
  for (const JobId id : ids) {
    Shared<Job> job = cluster.FindJob(id);
    if (!chosen || TellsMore(*job, *chosen)) chosen = std::move(job);
  }
  return chosen;
}

// Of components that wait, the first that could not start by itself.
Shared<Job> ChooseComponent(Cluster& cluster, const JobRef& ref, const Shared<Job>& leader) {
  const auto component = [&](uint32_t offset) {
    return offset < leader->het.size ? cluster.FindJob(JobId{Number(leader->id) + offset})
                                     : nullptr;
  };
  if (ref.component) return component(*ref.component);
  Shared<Job> chosen = leader;
  for (uint32_t offset = 0; offset < std::min(leader->het.size, kMaxComponentsTried); ++offset) {
    Shared<Job> job = component(offset);
    if (!job) continue;
    if (job->state == JobState::kPending) {
      Job alone = *job;
      alone.het = {};
      if (!IsSet(job->eligible_time) || !cluster.scheduler().WouldStartNow(alone)) return job;
    } else if (TellsMore(*job, *chosen)) {
      chosen = std::move(job);
    }
  }
  return chosen;
}

Shared<Job> Choose(Cluster& cluster, const JobRef& ref) {
  const auto array = cluster.index().arrays.find(ref.id);
  if (array != cluster.index().arrays.end())
    return ref.component ? nullptr : ChooseTask(cluster, ref, array->second);
  Shared<Job> job = cluster.FindJob(ref.id);
  if (!job || !ref.tasks.empty()) return nullptr;
  if (job->het.leader == job->id) return ChooseComponent(cluster, ref, job);
  return ref.component ? nullptr : job;
}

void Name(Explanation& answer, const JobRef& ref, const Job& job) {
  answer.job = ref.tasks.empty() ? ShortId(job) : ToString(ref);
  answer.state = StateName(IsAway(job) ? job.state : ShownState(job));
  answer.reason = ReasonName(job.reason);
}

struct Tally {
  uint64_t waiting = 0;
  uint64_t running = 0;
  uint64_t succeeded = 0;
  IdSet failed;
};

void DescribeArray(Explanation& answer, const Job& job, const Tally& tally) {
  std::vector<std::string> parts;
  for (const auto& [count, word] : {std::pair(tally.waiting, "waiting"),
                                    {tally.running, "running"},
                                    {tally.succeeded, "completed"},
                                    {tally.failed.size(), "failed or cancelled"}}) {
    if (count != 0) parts.push_back(fmt::format("{} {}", Grouped(count), word));
  }
  constexpr size_t kMaxTasksBytes = 60;
  const std::string failed = tally.failed.ToString();
  if (!failed.empty() && failed.size() <= kMaxTasksBytes) parts.back() += " (" + failed + ")";
  Say(answer, "array",
      fmt::format("Array {} has {}: {}.", job.array.id, Counted(job.array.count, "task"),
                  Join(parts, ", ")),
      {NumberFact("tasks", job.array.count), NumberFact("waiting", tally.waiting),
       NumberFact("running", tally.running), NumberFact("completed", tally.succeeded),
       NumberFact("failed", tally.failed.size())});
}

void DescribeComponent(Explanation& answer, const Job& job) {
  if (job.het.leader == JobId::kNone) return;
  Say(answer, "component",
      fmt::format("It is one of the {} components of job {}, which start together.", job.het.size,
                  job.het.leader),
      {NumberFact("leader", Number(job.het.leader)), NumberFact("offset", job.het.offset),
       NumberFact("components", job.het.size)});
}

Explanation Concluded(Explanation answer) {
  answer.summary = answer.findings.front().text;
  answer.cause = answer.findings.front().kind;
  return answer;
}

std::optional<Result<Explanation>> ExplainJob(Inquiry& inquiry, const JobRef& ref) {
  if (ref.step || ref.tasks.size() > 1)
    return Fail("give one job, one task of an array or one component, and no step");
  const Shared<Job> job = Choose(inquiry.cluster, ref);
  // Only the history has the figures of steps that have ended.
  if (!job || !inquiry.audience.MaySee(*job) ||
      (job->state == JobState::kOutOfMemory && IsFinished(*job)))
    return std::nullopt;
  Name(inquiry.answer, ref, *job);
  if (ExplainElsewhere(inquiry, *job)) {
    // This cluster has no more to say.
  } else if (job->state == JobState::kPending) {
    // A change to the whole array would also reach the tasks that run.
    const bool next_task = IsArray(*job) && ref.tasks.empty();
    ExplainWaiting(inquiry, *job,
                   next_task ? fmt::format("{}_{}", job->array.id, job->array.tasks.front())
                             : inquiry.answer.job);
  } else if (HasEnded(job->state)) {
    ExplainEnded(inquiry.answer, *job, inquiry.cluster.now());
  } else {
    ExplainRunning(inquiry, *job);
  }
  MentionSiblings(inquiry, *job);
  if (MeansWholeArray(ref, *job) && !IsGuest(*job)) {
    const ArrayIndex& array = inquiry.cluster.index().arrays.at(ref.id);
    const uint64_t begun = array.running + array.succeeded.size() + array.failed.size();
    DescribeArray(inquiry.answer, *job,
                  {job->array.count - std::min<uint64_t>(begun, job->array.count), array.running,
                   array.succeeded.size(), array.failed});
  }
  DescribeComponent(inquiry.answer, *job);
  return Concluded(std::move(inquiry.answer));
}

}  // namespace

std::optional<Result<Explanation>> Answer(Cluster& cluster, const Caller& caller,
                                          const Explain& request) {
  Inquiry inquiry{cluster, caller, Audience(cluster, caller), HiddenFrom(cluster, caller)};
  if (request.job) return ExplainJob(inquiry, *request.job);
  if (inquiry.hidden.nodes) return Denied("nodes are private on this cluster");
  const std::optional<NodeIndex> node = cluster.scheduler().table().Find(request.node);
  if (!node) return Fail(ErrorCode::kNotFound, "there is no node {}", Quoted(request.node));
  ExplainNode(inquiry, *node);
  return Concluded(std::move(inquiry.answer));
}

Result<Explanation> ExplainFromHistory(const JobRef& ref, const Audience& audience, Time now,
                                       const HistorySearch& search) {
  ASSIGN_OR_RETURN(std::vector<Job> jobs, search({.filter = {.jobs = {ref}}}));
  std::erase_if(jobs, [&](const Job& job) {
    return !audience.MaySee(job) || !HasEnded(job.state) ||
           (ref.component && (job.het.leader != ref.id || job.het.offset != *ref.component));
  });
  if (jobs.empty()) return NotFound(ref);
  Job job = *std::ranges::min_element(jobs, TellsMore);
  const JobRef own = IsArray(job) ? JobRef{job.array.id, job.array.tasks} : JobRef{job.id};
  if (job.state == JobState::kOutOfMemory) {
    ASSIGN_OR_RETURN(const std::vector<Job> parts,
                     search({.filter = {.jobs = {own}}, .with_steps = true}));
    for (const Job& part : parts) {
      if (part.id == job.id)
        job.steps.insert(job.steps.end(), part.steps.begin(), part.steps.end());
    }
  }

  Explanation answer;
  Name(answer, ref, job);
  answer.state = StateName(job.state);
  ExplainEnded(answer, job, now);
  if (MeansWholeArray(ref, job)) {
    Tally tally;
    std::vector<IdSet::Range> failed;
    for (const Job& part : jobs) {
      const bool succeeded = part.state == JobState::kCompleted;
      tally.succeeded += succeeded ? part.array.tasks.size() : 0;
      if (!succeeded) std::ranges::copy(part.array.tasks.ranges(), std::back_inserter(failed));
    }
    tally.failed = IdSet::FromRanges(std::move(failed));
    DescribeArray(answer, job, tally);
  }
  DescribeComponent(answer, job);
  return Concluded(std::move(answer));
}

}  // namespace drover
