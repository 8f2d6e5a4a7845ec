#include "core/state.h"

#include <algorithm>

#include "core/renumbering.h"
#include "model/federated_job.h"
#include "model/ledger.h"

namespace drover {
namespace {

size_t CountIn(const Dependencies& dependencies, Dependency::State state) {
  return static_cast<size_t>(std::ranges::count(dependencies.items, state, &Dependency::state));
}

void UpdateEligibility(Job& job, Time now) {
  if (job.state != JobState::kPending) return;
  if (job.hold != Hold::kNone || !AreFulfilled(job.dependencies)) {
    job.eligible_time = {};
  } else if (!IsSet(job.eligible_time) || job.eligible_time > now || job.request->begin > now) {
    job.eligible_time = std::max(now, job.request->begin);
  }
}

// An ended job gives back each node as soon as it has no processes there.
void ReleaseIdleShares(Job& job) {
  if (!HasEnded(job.state)) return;
  std::vector<std::string_view> busy;
  for (const Shared<Step>& step : job.steps) {
    for (const StepNode& part : step->nodes) {
      if (!part.ended) busy.push_back(part.node);
    }
  }
  std::ranges::sort(busy);
  for (NodeShare& share : job.allocation) {
    if (!std::ranges::binary_search(busy, std::string_view(share.node))) share.released = true;
  }
}

void MarkStopping(Shared<Step>& step, StopCause cause, std::optional<uint32_t> cancelled_by = {}) {
  if (step->stop != StopCause::kNone || IsHook(step->id)) return;
  Step stopping = *step;
  stopping.stop = cause;
  stopping.cancelled_by = cancelled_by;
  step = Share(std::move(stopping));
}

// Slurm derives a job's status from those of wait(), in which any code outranks any signal.
ExitStatus HigherWaitStatus(ExitStatus a, ExitStatus b) {
  return std::pair(b.code, b.signal) > std::pair(a.code, a.signal) ? b : a;
}

void EndSuspension(Job& job, Time now) {
  if (job.state != JobState::kSuspended) return;
  job.suspended_for += std::max(now - job.suspend_time, Duration());
  job.suspend_time = now;
}

// A sibling's history hears of a job only once it has started there, or ended there in its stead.
bool IsHistorical(const Job& job) {
  return !IsGuest(job) || (!IsOffered(job) && job.state != JobState::kPending);
}

// At its origin, a job that is requeued is open to all clusters again.
std::optional<Shared<FederatedPart>> PartAfterRequeue(const Job& job) {
  if (!IsAway(job)) return job.federated;
  FederatedPart part = *PartOf(job);
  part.standing = FederatedPart::Standing::kHome;
  part.holder.clear();
  part.cancelled_by.reset();
  return Share(std::move(part));
}

class Applier {
 public:
  Applier(State& state, Time now, Changes& changes) : state_(state), now_(now), changes_(changes) {}

  Status operator()(std::monostate) {
    return Fail("the event is of a kind that a later release wrote");
  }

  Status operator()(const JobSubmitted& event) {
    JobRecord record = *event.record;
    UpdateEligibility(record.job, now_);
    return Add(std::move(record));
  }

  Status operator()(const TasksSplit& event) {
    if (event.to == event.from) {
      return Change(event.from, true, [](JobRecord& record) { record.job.array.single = true; });
    }
    JobRecord part;
    RETURN_IF_ERROR(Change(event.from, true, [&](JobRecord& record) {
      IdSet rest = record.job.array.tasks.Without(event.tasks);
      record.job.array.tasks = event.tasks;
      part = record;
      record.job.array.tasks = std::move(rest);
    }));
    part.job.id = event.to;
    part.job.array.single = event.tasks.size() == 1;
    return Add(std::move(part));
  }

  Status operator()(const JobChanged& event) {
    return Change(event.id, true, [&](JobRecord& record) {
      Job& job = record.job;
      if (event.request) job.request = *event.request;
      if (event.requested) job.requested = *event.requested;
      if (event.hold) job.hold = *event.hold;
      if (event.dependencies) job.dependencies = *event.dependencies;
      if (event.time_limit) job.time_limit = *event.time_limit;
      if (event.throttle) job.array.throttle = *event.throttle;
      if (event.admin_comment) job.admin_comment = *event.admin_comment;
      if (event.warned) job.warned = *event.warned;
      if (event.stopped) job.stopped = *event.stopped;
      if (event.association) job.association = *event.association;
      if (event.accrue_time) job.accrue_time = *event.accrue_time;
      if (event.preemption) job.preemption = *event.preemption;
      if (event.stage) job.stage = *event.stage;
      if (event.mailed) job.mailed = *event.mailed;
      if (event.exempt) job.exempt = *event.exempt;
      UpdateEligibility(job, now_);
    });
  }

  Status operator()(const JobStarted& event) {
    return Change(event.id, true, [&](JobRecord& record) {
      record.job.state = JobState::kRunning;
      record.job.start_time = now_;
      record.job.partition = event.partition;
      record.job.allocation = event.allocation;
      record.job.started = event.facts;
      record.job.association = event.facts.charging.association;
    });
  }

  Status operator()(const JobConfigured& event) {
    return Change(event.id, true, [&](JobRecord& record) { record.job.start_time = now_; });
  }

  Status operator()(const JobSuspended& event) {
    return Change(event.id, true, [&](JobRecord& record) {
      EndSuspension(record.job, now_);
      record.job.suspend_time = now_;
      record.job.stopped = false;
      record.job.state = event.suspended ? JobState::kSuspended : JobState::kRunning;
    });
  }

  Status operator()(const JobEnded& event) {
    return Change(event.id, true, [&](JobRecord& record) {
      Job& job = record.job;
      if (!HasEnded(job.state)) {
        job.end_time = std::max(IsSet(event.time) ? event.time : now_, job.start_time);
        EndSuspension(job, now_);
      }
      if (!HasStarted(job)) job.start_time = job.end_time;
      job.state = event.state;
      job.reason = event.reason;
      job.exit = event.exit;
      job.cancelled_by = event.cancelled_by;
      job.detail = event.detail;
      job.requeue_when_stopped = event.requeue;
      for (Shared<Step>& step : job.steps) MarkStopping(step, event.cause);
      ReleaseIdleShares(job);
    });
  }

  Status operator()(const JobRequeued& event) {
    const Shared<JobRecord> old = state_.jobs.Find(event.id);
    if (old && old->job.requeue_when_stopped) {
      RETURN_IF_ERROR(Change(event.id, true,
                             [](JobRecord& record) { record.job.requeue_when_stopped = false; }));
    }
    return Change(event.id, true, [&](JobRecord& record) {
      const Job& ended = record.job;
      JobRequest request = *ended.request;
      request.begin = event.begin;
      const Exemptions exempt = ended.exempt;
      std::string cron_times = ended.cron_times;
      std::optional<Shared<FederatedPart>> federated = PartAfterRequeue(ended);
      EarlierRun run{ended.state,         ended.reason, ended.exit,    ended.end_time,
                     ended.preemption.by, ended.detail, event.failures};
      record.job = Job{.id = ended.id,
                       .attempt = ended.attempt + 1,
                       .owner = ended.owner,
                       .submit_host = ended.submit_host,
                       .request = Share(std::move(request)),
                       .array = ended.array,
                       .dependencies = ended.dependencies,
                       .hold = ended.hold,
                       .time_limit = event.time_limit.value_or(ended.time_limit),
                       .requested = ended.requested,
                       .submit_time = std::max(now_, ended.submit_time),
                       .admin_comment = ended.admin_comment,
                       .association = ended.association,
                       .het = ended.het,
                       .started = {.priority = ended.started.priority}};
      record.job.exempt = exempt;
      record.job.federated = std::move(federated);
      record.job.earlier_run = Share(std::move(run));
      record.job.cron_times = std::move(cron_times);
      UpdateEligibility(record.job, now_);
    });
  }

  Status operator()(const JobsPurged& event) {
    for (const JobId id : event.ids) {
      if (!state_.jobs.Contains(id)) return NoSuchJob(id);
      changes_.jobs.push_back({.before = state_.jobs.Find(id), .kept = state_.jobs.FindKept(id)});
      state_.jobs.Erase(id);
    }
    return {};
  }

  Status operator()(const StepStarted& event) {
    return Change(event.job, false, [&](JobRecord& record) {
      record.job.steps.push_back(event.step);
      const StepId id = event.step->id;
      if (id < StepId::kBatch) record.secrets.push_back(event.secret);
      if (IsTransfer(id)) ++record.transfers;
      if (!IsHidden(id)) changes_.steps.push_back({event.job, record.job.attempt, event.step});
      if (IsNumbered(id)) record.job.next_step = Number(id) + 1;
    });
  }

  Status operator()(const StepStopping& event) {
    return Change(event.job, false, [&](JobRecord& record) {
      for (Shared<Step>& step : record.job.steps) {
        if (step->id == event.step) MarkStopping(step, event.cause, event.cancelled_by);
      }
    });
  }

  Status operator()(const RunEnded& event) {
    return Change(event.job, false, [&](JobRecord& record) {
      Job& job = record.job;
      const auto place = std::ranges::find(job.steps, event.step,
                                           [](const Shared<Step>& step) { return step->id; });
      if (place == job.steps.end()) return;
      *place = Share(WithRunEnded(**place, event));
      if (!HasEnded((*place)->state)) return ReleaseIdleShares(job);
      if (!IsHidden(event.step)) changes_.steps.push_back({job.id, job.attempt, *place});
      // As in Slurm, history keeps the status that the job had when it ended. A script that went
      // with its node has none, and must not pass for a success.
      if (event.step == StepId::kBatch && HasEnded(job.state) && !job.requeue_when_stopped &&
          job.state != JobState::kNodeFail) {
        job.exit = (*place)->exit;
      }
      if (IsNumbered(event.step))
        job.derived_exit = HigherWaitStatus(job.derived_exit, (*place)->exit);
      job.steps.erase(place);
      std::erase_if(record.secrets,
                    [&](const StepSecret& secret) { return secret.step == event.step; });
      ReleaseIdleShares(job);
    });
  }

  Status operator()(const ShareFailed& event) {
    return Change(event.job, false, [&](JobRecord& record) {
      for (NodeShare& share : record.job.allocation) {
        if (share.node == event.node) share.failed = share.released = true;
      }
    });
  }

  Status operator()(const NodeChanged& event) {
    state_.nodes[event.node.name] = Share(event.node);
    return {};
  }

  Status operator()(const NodesDeleted& event) {
    for (const std::string& name : event.names) state_.nodes.erase(name);
    return {};
  }

  Status operator()(const ReservationChanged& event) {
    state_.last_reservation_id = std::max(state_.last_reservation_id, event.reservation.id);
    state_.reservations.erase(event.reservation.name);
    if (!event.deleted) state_.reservations.emplace(event.reservation.name, event.reservation);
    return {};
  }

  Status operator()(const DirectoryChange& event) {
    const Shared<Directory> before = state_.directory;
    state_.directory = Share(Changed(*before, event));
    if (before->origin == state_.directory->origin) {
      AdoptDirectory(state_.usage, *before, *state_.directory, now_);
      return {};
    }
    const Renumbering renumbering(*before, *state_.directory);
    renumbering.ApplyTo(state_.usage);
    AdoptDirectory(state_.usage, {}, *state_.directory, now_);
    std::vector<JobId> changed;
    state_.jobs.ForEach([&](const Shared<JobRecord>& record) {
      if (renumbering.Changes(record->job)) changed.push_back(record->job.id);
    });
    for (const JobId id : changed)
      RETURN_IF_ERROR(
          Change(id, true, [&](JobRecord& record) { renumbering.ApplyTo(record.job); }));
    return {};
  }

  Status operator()(const CrontabChanged& event) {
    state_.crontabs.erase(event.crontab->uid);
    if (!event.crontab->text.empty()) state_.crontabs.emplace(event.crontab->uid, event.crontab);
    return {};
  }

  Status operator()(const ContainerRemembered& event) {
    const std::pair key(event.uid, event.container.name);
    state_.containers.erase(key);
    if (!event.container.nodes.empty()) state_.containers.emplace(key, event.container);
    return {};
  }

  Status operator()(const TokenKeyMade& event) {
    state_.token_key = event.key;
    return {};
  }

  Status operator()(const UsageCharged& event) {
    Charge(state_.usage, event);
    return {};
  }

  Status operator()(const PartitionChanged& event) {
    state_.changed_partitions[event.partition.name] = event.partition;
    return {};
  }

  Status operator()(OverridesDropped) {
    state_.changed_partitions.clear();
    for (auto& [name, node] : state_.nodes) {
      NodeRecord plain = *node;
      plain.weight.reset();
      plain.features.reset();
      node = Share(std::move(plain));
    }
    return {};
  }

  Status operator()(const Answered& event) {
    state_.answers.Add(now_, event);
    return {};
  }

  Status operator()(const AnswersExpired& event) {
    state_.answers.DropOldest(event.count);
    return {};
  }

  Status operator()(const ErrandAdded& event) {
    Errands& errands = state_.errands;
    const Errand& errand = *event.errand;
    errands.last_id = errand.id;
    errands.waiting[errand.id] = event.errand;
    if (errand.kind == Errand::Kind::kReservationProlog)
      errands.begun_reservations.insert(errand.reservation);
    if (errand.kind == Errand::Kind::kReservationEpilog)
      errands.begun_reservations.erase(errand.reservation);
    return {};
  }

  Status operator()(const ErrandsDone& event) {
    for (const uint64_t id : event.ids) state_.errands.waiting.erase(id);
    return {};
  }

  Status operator()(const MemberIdChanged& event) {
    FederationLedger& ledger = state_.federation;
    if (ledger.member_id != 0)
      state_.last_job_id = std::max<uint64_t>(state_.last_job_id, ledger.last_local_id);
    ledger.member_id = event.id;
    ledger.last_local_id = event.last_local_id;
    return {};
  }

  Status operator()(const FederatedJobChanged& event) {
    return Change(event.id, true, [&](JobRecord& record) {
      if (event.part) record.job.federated = event.part;
      if (event.submitted) record.submitted = event.submitted;
      if (event.tasks) record.job.array.tasks = *event.tasks;
      uint64_t& last_grant = state_.federation.last_grant;
      if (IsAway(record.job)) last_grant = std::max(last_grant, PartOf(record.job)->grant);
    });
  }

  Status operator()(const JobMirrored& event) {
    return Change(event.id, true, [&](JobRecord& record) {
      Job& job = record.job;
      job.state = event.state;
      job.reason = event.reason;
      job.exit = event.exit;
      job.derived_exit = event.derived_exit;
      job.start_time = event.start_time;
      job.end_time = event.end_time;
      job.cancelled_by = event.cancelled_by;
      job.detail = event.detail;
    });
  }

  Status operator()(const GrantSeen& event) {
    std::vector<GrantSeen>& seen = state_.federation.seen;
    std::erase_if(seen, [&](const GrantSeen& other) { return other.origin == event.origin; });
    seen.push_back(event);
    return {};
  }

 private:
  static Error NoSuchJob(JobId id) {
    return Fail("the event is about job {}, which does not exist", id);
  }

  static Step WithRunEnded(Step step, const RunEnded& event) {
    for (StepNode& part : step.nodes) part.ended = part.ended || part.node == event.node;
    step.exit = Worse(step.exit, event.exit);
    drover::Add(step.usage, event.usage);
    if (std::ranges::all_of(step.nodes, &StepNode::ended)) {
      step.state = event.step_state;
      step.end_time = std::max(event.time, step.start_time);
    }
    return step;
  }

  Status Add(JobRecord record) {
    if (state_.jobs.Contains(record.job.id)) return Fail("job {} exists already", record.job.id);
    const uint64_t id = Number(record.job.id);
    if (!IsGuest(record.job)) {
      if (state_.federation.member_id != 0) state_.federation.last_local_id = id & kMaxLocalId;
      if (state_.federation.member_id == 0) state_.last_job_id = std::max(state_.last_job_id, id);
    }
    const bool for_history = IsHistorical(record.job);
    const Shared<JobRecord> added = Share(std::move(record));
    changes_.jobs.push_back({nullptr, added, for_history, state_.jobs.Put(added)});
    return {};
  }

  Status Change(JobId id, bool for_history, const auto& edit) {
    const Shared<JobRecord> before = state_.jobs.Find(id);
    if (!before) return NoSuchJob(id);
    auto after = std::make_shared<JobRecord>(*before);
    edit(*after);
    TrackUsage(state_.usage, before->job, after->job, now_);
    // Tools take an ended row as final, so one that is to be requeued waits for its successor's.
    changes_.jobs.push_back(
        {before, after, for_history && !after->job.requeue_when_stopped && IsHistorical(after->job),
         state_.jobs.Put(after)});
    return {};
  }

  State& state_;
  Time now_;
  Changes& changes_;
};

}  // namespace

Status Apply(State& state, const Entry& entry, Changes& changes) {
  return std::visit(Applier(state, entry.time, changes), entry.event);
}

bool AreFulfilled(const Dependencies& dependencies) {
  const size_t fulfilled = CountIn(dependencies, Dependency::State::kFulfilled);
  return fulfilled == dependencies.items.size() || (dependencies.any && fulfilled > 0);
}

bool CanNeverBeFulfilled(const Dependencies& dependencies) {
  const size_t failed = CountIn(dependencies, Dependency::State::kFailed);
  return failed > 0 && (!dependencies.any || failed == dependencies.items.size());
}

}  // namespace drover
