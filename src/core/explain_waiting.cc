// What holds a pending job, in the order in which the controller meets it.
#include <algorithm>

#include "base/text.h"
#include "core/coming_preemption.h"
#include "core/dependency_rules.h"
#include "core/explain_parts.h"
#include "core/het_fit.h"
#include "core/het_jobs.h"
#include "core/permissions.h"

namespace drover::explain {
namespace {

constexpr size_t kMaxPartitions = 4;
constexpr size_t kMaxDependencies = 10;

struct Gates {
  int count = 0;
  Remedy remedy;  // For the first.

  void Add(Remedy next) {
    if (count++ == 0) remedy = std::move(next);
  }
};

std::string HoldClause(const Job& job) {
  switch (job.hold) {
    case Hold::kAdmin:
      return "an administrator has held it, and only an administrator can release it";
    case Hold::kTooManyRequeues:
      return "it was requeued for failures more often than MaxBatchRequeue allows, and only an "
             "administrator can release it";
    case Hold::kSpecialExit:
      return "it was requeued and put on hold as SPECIAL_EXIT; its owner can release it";
    case Hold::kReservationDeleted:
      return "it was held when its reservation ended or was deleted; its owner can release it";
    case Hold::kLaunchFailure:
      return fmt::format("it was held because {}; its owner can release it",
                         job.earlier_run ? (*job.earlier_run)->detail : "its launch failed");
    default:
      return "it is on hold, which its owner can release";
  }
}

void ExplainHold(Inquiry& inquiry, const Job& job, const std::string& name, Gates& gates) {
  if (job.hold == Hold::kNone) return;
  const bool by_administrator = job.hold == Hold::kAdmin || job.hold == Hold::kTooManyRequeues;
  inquiry.Cause("hold", HoldClause(job), {FlagFact("owner_may_release", !by_administrator)});
  if (!job.admin_comment.empty()) {
    inquiry.Say("admin_comment", fmt::format("The administrator's comment: {}", job.admin_comment),
                {TextFact("comment", job.admin_comment)});
  }
  gates.Add({"release", by_administrator ? "Ask an administrator to release it" : "Release it",
             "scontrol release " + name});
}

std::string Awaited(const Inquiry& inquiry, const Job& job, const Dependency& dependency) {
  using Kind = Dependency::Kind;
  if (dependency.kind == Kind::kSingleton) {
    return fmt::format("its owner's earlier jobs named {} must end{}", Quoted(job.request->name),
                       HeedsRemoteNamesakes(inquiry.cluster)
                           ? ", and every sibling must be in reach to say that its own have"
                           : "");
  }
  std::string target =
      fmt::format("{} {}", dependency.whole_array ? "array" : "job", dependency.job);
  if (dependency.task) target += fmt::format("_{}", *dependency.task);
  if (dependency.kind == Kind::kAfterCorresponding) target = "the same task of " + target;
  std::string verb = "end";
  if (dependency.kind == Kind::kAfterOk || dependency.kind == Kind::kAfterCorresponding)
    verb = "succeed";
  if (dependency.kind == Kind::kAfterNotOk) verb = "fail";
  if (dependency.kind == Kind::kAfter) verb = "start";
  std::string text = fmt::format("{} must {}", target, verb);
  if (dependency.delay != Duration()) text += " and " + Spoken(dependency.delay) + " pass";

  const Shared<Job> other = inquiry.Visible(dependency.job);
  const bool one_job = other && (!IsArray(*other) || other->array.id != other->id);
  const std::string state = one_job ? ToLower(StateName(ShownState(*other))) : "";
  if (dependency.state == Dependency::State::kFulfilled) return text + ", and has";
  if (dependency.state == Dependency::State::kFailed)
    return text + (one_job ? ", but ended as " + ToUpper(state) : ", but did not");
  if (IsSet(dependency.due))
    return text + ", which is " + FromNow(dependency.due, inquiry.cluster.now());
  return one_job ? text + ", and is " + state : text;
}

void ExplainDependencies(Inquiry& inquiry, const Job& job, const std::string& name, Gates& gates) {
  if (AreFulfilled(job.dependencies)) return;
  const bool never = CanNeverBeFulfilled(job.dependencies);
  std::vector<const Dependency*> items;
  items.reserve(job.dependencies.items.size());
  for (const Dependency& item : job.dependencies.items) items.push_back(&item);
  constexpr int kOrderOfState[] = {1, 2, 0};
  std::ranges::stable_sort(items, {}, [&](const Dependency* item) {
    const bool failed = item->state == Dependency::State::kFailed;
    return failed && !never ? 3 : kOrderOfState[static_cast<size_t>(item->state)];
  });
  const std::string clause = Awaited(inquiry, job, *items.front());
  std::vector<Fact> facts = {FlagFact("never", never), FlagFact("any", job.dependencies.any),
                             NumberFact("count", items.size())};
  if (never) {
    inquiry.Dead("dependency", clause, std::move(facts));
  } else {
    inquiry.Cause("dependency", clause, std::move(facts));
  }
  if (items.size() > 1) {
    inquiry.Say("dependencies", fmt::format("It needs {} of these {}:",
                                            job.dependencies.any ? "one" : "all", items.size()));
    constexpr std::string_view kStates[] = {"unfulfilled", "fulfilled", "failed"};
    items.resize(std::min(items.size(), kMaxDependencies));
    for (const Dependency* item : items) {
      inquiry.Item("depends_on", Awaited(inquiry, job, *item),
                   {NumberFact("job", Number(item->job)),
                    TextFact("state", std::string(kStates[static_cast<size_t>(item->state)]))});
    }
  } else {
    inquiry.answer.findings.back().facts.push_back(NumberFact("job", Number(items[0]->job)));
  }
  gates.Add({"dependency", "Drop the dependency",
             fmt::format("scontrol update JobId={} Dependency=", name)});
}

std::string BeginClause(const Job& job, Duration wait) {
  if (!job.cron_times.empty()) {
    return fmt::format("it recurs by its owner's scrontab ({}), next in {}", job.cron_times,
                       Spoken(wait));
  }
  const bool preempted = job.earlier_run && (*job.earlier_run)->state == JobState::kPreempted;
  const std::string_view past = preempted         ? "it was preempted and requeued, and "
                                : job.attempt > 0 ? "it was requeued, and "
                                                  : "";
  return fmt::format("{}its begin time is in {}", past, Spoken(wait));
}

// What keeps a job from even competing for nodes.
Gates ExplainGates(Inquiry& inquiry, const Job& job) {
  const Cluster& cluster = inquiry.cluster;
  const std::string name =
      job.het.leader == JobId::kNone ? inquiry.answer.job : fmt::format("{}", job.het.leader);
  Gates gates;
  ExplainHold(inquiry, job, name, gates);
  ExplainDependencies(inquiry, job, name, gates);
  if (const Time begin = job.request->begin; begin > cluster.now()) {
    inquiry.Cause("begin_time", BeginClause(job, begin - cluster.now())).time = begin;
    gates.Add({"begin_time", "Let it begin now",
               fmt::format("scontrol update JobId={} StartTime=now", name)});
  }
  if (cluster.throttled_arrays().contains(job.array.id)) {
    const uint32_t most = cluster.FindJob(job.array.id)->array.throttle;
    const uint32_t running = cluster.index().arrays.at(job.array.id).running;
    inquiry.Cause("array_throttle",
                  fmt::format("its array may run {} at a time, and has {} running",
                              Counted(most, "task"), running),
                  {NumberFact("limit", most), NumberFact("running", running)});
    gates.Add(
        {"array_throttle", "Let one more task run",
         fmt::format("scontrol update JobId={} ArrayTaskThrottle={}", job.array.id, running + 1)});
  }
  return gates;
}

enum class Prospect : uint8_t { kOpen, kClosed, kUnfit };

Prospect ExplainPartition(Inquiry& inquiry, const Job& job, const std::string& name, bool quietly) {
  const Partition* partition = inquiry.cluster.FindPartition(name);
  std::vector<Fact> facts = {TextFact("partition", name)};
  if (partition != nullptr && (partition->state == PartitionState::kDown ||
                               partition->state == PartitionState::kInactive)) {
    if (!quietly) {
      inquiry.Cause("partition_down",
                    fmt::format("an administrator has stopped partition {}", name), facts);
    }
    return Prospect::kClosed;
  }
  const Reason obstacle = partition == nullptr
                              ? Reason::kPartitionConfig
                              : inquiry.cluster.scheduler().Assess(job, name).obstacle;
  if (obstacle == Reason::kNone) return Prospect::kOpen;
  if (quietly) return Prospect::kUnfit;
  if (partition == nullptr) {
    inquiry.Dead("partition_gone", fmt::format("partition {} no longer exists", name), facts);
  } else if (obstacle == Reason::kPartitionTimeLimit) {
    facts.push_back(SecondsFact("limit_s", partition->max_time));
    inquiry.Dead(
        "partition_time",
        fmt::format("it asks for {}, but partition {} allows {}",
                    job.time_limit >= kUnlimited ? "unlimited time" : Spoken(job.time_limit), name,
                    Spoken(partition->max_time)),
        facts);
  } else if (obstacle == Reason::kPartitionNodeLimit) {
    const uint64_t most =
        std::min<uint64_t>(partition->max_nodes.value_or(UINT32_MAX), partition->nodes.size());
    facts.push_back(NumberFact("min_nodes", partition->min_nodes));
    facts.push_back(NumberFact("max_nodes", most));
    inquiry.Dead(
        "partition_nodes",
        fmt::format(
            "it needs {}, but partition {} gives a job {} {}", SizeText(job.requested), name,
            partition->min_nodes > 1 ? fmt::format("{} to", partition->min_nodes) : "at most",
            Counted(most, "node")),
        facts);
  } else {
    inquiry.Dead("too_large",
                 fmt::format("it needs {}, which partition {} could not give it even if idle",
                             SizeText(job.requested), name),
                 facts);
    ExplainNodes(inquiry, job, *partition);
  }
  return Prospect::kUnfit;
}

// Returns whether that is for good.
bool ExplainStanding(Inquiry& inquiry, const Job& job, Reason reason) {
  const JobRequest& request = *job.request;
  std::string clause;
  if (reason == Reason::kInvalidAccount) {
    clause = fmt::format("its owner is no longer in account {}", request.account);
  } else if (reason == Reason::kInvalidQos) {
    clause = fmt::format("its owner may no longer use QOS {}", request.qos);
  } else if (reason == Reason::kAccountNotAllowed) {
    clause = fmt::format("its partition does not allow account {}", request.account);
  } else if (reason == Reason::kQosNotAllowed) {
    clause = fmt::format("its partition does not allow QOS {}", request.qos);
  } else if (reason == Reason::kQosUsageThreshold) {
    inquiry.Cause("usage_threshold",
                  fmt::format("account {} has used more of its fair share than QOS {} allows",
                              request.account, request.qos));
  }
  if (!clause.empty()) inquiry.Dead("not_allowed", clause);
  return !clause.empty();
}

// Returns whether it must wait for one.
bool ExplainOwnReservation(Inquiry& inquiry, const Job& job,
                           const std::vector<std::string>& open_partitions) {
  const std::vector<std::string>& names = job.request->resources.reservations;
  if (names.empty()) return false;
  const Time now = inquiry.cluster.now();
  const auto too_small = [&](const Reserved& reserved) {
    return !reserved.any_nodes && !open_partitions.empty() &&
           std::ranges::none_of(open_partitions, [&](const std::string& name) {
             return FitsIn(inquiry, job, *inquiry.cluster.FindPartition(name), reserved.nodes);
           });
  };
  const auto rank = [&](const Reserved& one) { return std::pair(too_small(one), one.start); };
  const Reserved* next = nullptr;
  for (const Reserved& reserved : inquiry.cluster.scheduler().reserved()) {
    if (std::ranges::find(names, reserved.name) == names.end() || reserved.end <= now) continue;
    if (reserved.flexible || reserved.start <= now) return false;
    if (next == nullptr || rank(reserved) < rank(*next)) next = &reserved;
  }
  if (next == nullptr) {
    inquiry.Dead("reservation", fmt::format("its reservation {} is over", names.front()),
                 {TextFact("reservation", names.front())});
    return true;
  }
  if (too_small(*next)) {
    inquiry.Dead(
        "reservation_too_small",
        fmt::format("it needs {}, which its reservation {} of {} will not have",
                    SizeText(job.requested), next->name, Counted(next->nodes.size(), "node")),
        {TextFact("reservation", next->name), NumberFact("count", next->nodes.size())});
    return true;
  }
  inquiry
      .Cause("reservation",
             fmt::format("its reservation {} begins in {}", next->name, Spoken(next->start - now)),
             {TextFact("reservation", next->name)})
      .time = next->start;
  return true;
}

// Enough of a licence or a limit may be free, and yet not for this job.
void ExplainKeptBack(Inquiry& inquiry, Reason reason) {
  if (reason == Reason::kLicenses) {
    inquiry.Cause("license", "the licences that are free are reserved, or promised to jobs ahead");
  } else if (static_cast<uint8_t>(reason) >= kFirstLimitReason) {
    inquiry.Cause(
        "limit",
        fmt::format("a limit ({}) leaves too little for it. Whole cores and exclusive nodes "
                    "count in full, and any jobs ahead come first",
                    ReasonName(reason)));
  }
}

void ExplainStop(Inquiry& inquiry, const Job& job) {
  const JobId stopper = inquiry.cluster.scheduler().StoppedBy(job);
  if (stopper == JobId::kNone) return;
  inquiry.Cause("limit_stop", fmt::format("{} is ahead of it and waits for a limit of its account, "
                                          "and no job may pass such a one (assoc_limit_stop)",
                                          inquiry.Mention(stopper)));
}

void ExplainQueue(Inquiry& inquiry, const Job& job) {
  const Scheduler::Ahead ahead = inquiry.cluster.scheduler().JobsAhead(job, kMaxListed);
  std::vector<std::string> ids;
  std::vector<std::string> mentions;
  for (const JobId id : ahead.first) {
    const Shared<Job> other = inquiry.Visible(id);
    if (!other) continue;
    ids.push_back(ShortId(*other));
    mentions.push_back(fmt::format("{} ({})", ids.back(), other->owner.user));
  }
  if (!ids.empty() && ids.size() < ahead.count) mentions.emplace_back("...");
  inquiry.Say("jobs_ahead",
              ahead.count == 0
                  ? "It is first in line."
                  : fmt::format("{}{} {} ahead of it{}{}{}", ahead.at_least ? "At least " : "",
                                Counted(ahead.count, "job"), ahead.count == 1 ? "is" : "are",
                                ids.empty() ? "" : ": ", Join(mentions, ", "),
                                mentions.size() > ids.size() ? "" : "."),
              {NumberFact("count", ahead.count), FlagFact("at_least", ahead.at_least),
               ListFact("jobs", ids)});
}

// Returns whether they are its trouble.
bool ExplainComponents(Inquiry& inquiry, const Job& job) {
  if (!FitOnlyApart(inquiry.cluster, ComponentsOf(inquiry.cluster, job))) return false;
  inquiry.Dead("components_too_large",
               fmt::format("each of the {} components fits by itself, but no way was found to "
                           "place them all at once, even on idle nodes",
                           job.het.size));
  return true;
}

// "job 7 of ann and 2 more"
std::string MentionAll(const Inquiry& inquiry, const std::vector<JobId>& ids) {
  const std::string first = inquiry.Mention(ids.front());
  return ids.size() == 1 ? first : fmt::format("{} and {} more", first, ids.size() - 1);
}

void ExplainPreempting(Inquiry& inquiry, const Job& job) {
  const Cluster& cluster = inquiry.cluster;
  const JobId preemptor = job.het.leader == JobId::kNone ? job.id : job.het.leader;
  std::vector<JobId> victims;
  Time due;
  for (const JobId id : cluster.index().victims) {
    const Shared<Job> victim = cluster.FindJob(id);
    const Preemption& preemption = victim->preemption;
    if (preemption.by != preemptor || !IsSet(preemption.due) || IsFinished(*victim)) continue;
    victims.push_back(id);
    due = std::max(due, preemption.due);
  }
  if (victims.empty()) return;
  inquiry
      .Cause(
          "preempting",
          fmt::format("it is preempting {}, {}", MentionAll(inquiry, victims),
                      due > cluster.now() ? "whose grace time ends " + FromNow(due, cluster.now())
                                          : "which must stop first"),
          {NumberFact("count", victims.size())})
      .time = due;
}

// Returns whether that starts it before `otherwise`.
bool ExplainComingPreemption(Inquiry& inquiry, const Job& job, std::optional<Time> otherwise) {
  const std::optional<ComingPreemption> coming = ForeseePreemption(inquiry.cluster, job);
  if (!coming || (otherwise && *otherwise <= coming->start)) return false;
  const Time now = inquiry.cluster.now();
  inquiry
      .Say("will_preempt",
           fmt::format("It can preempt {} {}, when PreemptExemptTime is over.",
                       MentionAll(inquiry, coming->victims), FromNow(coming->chosen, now)),
           {NumberFact("count", coming->victims.size())})
      .time = coming->chosen;
  inquiry.answer.expected_start = coming->start;
  inquiry
      .Say("expected_start",
           fmt::format("Unless jobs end early, it should start {}.", FromNow(coming->start, now)),
           {FlagFact("promised", false)})
      .time = coming->start;
  return true;
}

void ExplainStart(Inquiry& inquiry, const Job& job, const Promise* promise) {
  const Time now = inquiry.cluster.now();
  std::optional<Time> start;
  if (promise != nullptr) {
    start = promise->start;
  } else if (const auto forecast = inquiry.cluster.scheduler().Forecast(job)) {
    start = forecast->first;
  }
  if (ExplainComingPreemption(inquiry, job, start)) return;
  // A forecast of now would only say that it does not know what holds the job.
  if (!start || (promise == nullptr && *start <= now)) return;
  if (!IsForeseeable(*start, now)) {
    inquiry.Say("no_expected_start",
                "Nobody can say when it will start: jobs in its way have no time limit.");
    return;
  }
  inquiry.answer.expected_start = std::max(*start, now);
  const bool where = promise != nullptr && !inquiry.hidden.nodes;
  inquiry
      .Say("expected_start",
           promise != nullptr
               ? fmt::format("Unless jobs end early, it should start{} {}.",
                             where ? " on " + Hosts(promise->nodes) : "", FromNow(*start, now))
               : fmt::format("It has no place in the plan yet. A rough guess is a start {}.",
                             FromNow(*start, now)),
           {FlagFact("promised", promise != nullptr)})
      .time = inquiry.answer.expected_start;
}

void OfferToLift(Inquiry& inquiry, Job job, Gates gates) {
  JobRequest request = *job.request;
  request.begin = {};
  job.request = Share(std::move(request));
  job.hold = Hold::kNone;
  job.dependencies = {};
  job.eligible_time = inquiry.cluster.now();
  gates.remedy.starts_now = gates.count == 1 && job.het.leader == JobId::kNone &&
                            inquiry.cluster.scheduler().WouldStartNow(job).has_value();
  inquiry.answer.remedies.push_back(std::move(gates.remedy));
}

void AddCircumstances(Inquiry& inquiry, const Job& job) {
  if (const std::optional<Time> latest = LatestStart(job)) {
    inquiry
        .Say("deadline", fmt::format("To meet its deadline it must start within {}, or it ends.",
                                     Spoken(*latest - inquiry.cluster.now())))
        .time = *latest;
  }
  ExplainRequeues(inquiry, job);
}

}  // namespace

void ExplainWaiting(Inquiry& inquiry, const Job& job, const std::string& name) {
  Cluster& cluster = inquiry.cluster;
  const WaitView waits(cluster);
  const Reason reason = waits.ReasonOf(job);
  inquiry.answer.reason = ReasonName(reason);
  Gates gates = ExplainGates(inquiry, job);

  // While one partition is open to the job, the others are not its trouble.
  std::vector<std::string> partitions = job.request->partitions;
  std::erase_if(partitions, [&](const std::string& partition) {
    return ExplainPartition(inquiry, job, partition, true) != Prospect::kOpen;
  });
  const bool has_partition = !partitions.empty();
  if (!has_partition) partitions = job.request->partitions;
  partitions.resize(std::min(partitions.size(), kMaxPartitions));
  for (const std::string& partition : partitions) ExplainPartition(inquiry, job, partition, false);

  const bool barred = ExplainStanding(inquiry, job, reason);
  const bool too_early =
      ExplainOwnReservation(inquiry, job, has_partition ? partitions : std::vector<std::string>());
  const bool over_limit =
      has_partition && ExplainLimits(inquiry, job, gates.count != 0 || too_early);
  const bool apart = has_partition && ExplainComponents(inquiry, job);
  const bool stuck = !has_partition || barred || over_limit || apart;
  if (!stuck && gates.count == 0 && !too_early) {
    ExplainPreempting(inquiry, job);
    if (inquiry.answer.findings.empty()) {
      ExplainKeptBack(inquiry, reason);
      ExplainStop(inquiry, job);
      for (const std::string& partition : partitions)
        ExplainNodes(inquiry, job, *cluster.FindPartition(partition));
      ExplainQueue(inquiry, job);
    }
    ExplainStart(inquiry, job, waits.queues.PromiseOf(job.id));
  }
  AddCircumstances(inquiry, job);

  if (!MayManage(cluster, inquiry.caller, job)) return;
  if (gates.count != 0) {
    OfferToLift(inquiry, job, std::move(gates));
  } else if (job.het.leader == JobId::kNone) {
    SuggestChanges(inquiry, job, name, stuck);
  }
}

}  // namespace drover::explain
