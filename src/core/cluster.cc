#include "core/cluster.h"

#include <algorithm>

#include "base/host_list.h"
#include "core/accountant.h"
#include "core/federation_desk.h"
#include "core/inventory.h"
#include "core/job_news.h"
#include "core/node_devices.h"
#include "core/node_power.h"
#include "core/preemption.h"
#include "core/reservations.h"
#include "core/usage_upkeep.h"
#include "model/federated_job.h"
#include "scheduler/deadline.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

constexpr Duration kTick{1};

void KeepEarlier(std::optional<Time>& earliest, std::optional<Time> time) {
  if (time && (!earliest || *time < *earliest)) earliest = time;
}

NodeConfig AsRecorded(const NodeConfig& configured, const NodeRecord& record) {
  using InitialState = NodeConfig::InitialState;
  NodeConfig node = configured.dynamic && record.definition ? *record.definition : configured;
  if (record.future && *record.future != (node.initial_state == InitialState::kFuture))
    node.initial_state = *record.future ? InitialState::kFuture : InitialState::kUp;
  return node;
}

// Whatever their weights, nodes that are up come before those that would have to be woken.
uint32_t WeightWhenAsleep(uint32_t weight) {
  constexpr uint32_t kHalf = uint32_t{1} << 31;
  return kHalf + std::min(weight, kHalf - 1);
}

// Making a scheduler takes time, of which a large cluster would have none left while its nodes
// first tell of their devices one by one. A small cluster gets no pause.
Duration PauseBetweenSchedulers(size_t nodes, uint64_t jobs) {
  constexpr Duration kUnit{100};
  return kUnit * static_cast<int64_t>(nodes / 1000 + jobs / 5000);
}

bool HasProgressed(const Job& before, const Job& after) {
  return (before.state == JobState::kPending) != (after.state == JobState::kPending) ||
         IsFinished(before) != IsFinished(after) ||
         (before.request != after.request && before.request->name != after.request->name);
}

}  // namespace

std::optional<Time> LatestStart(const Job& job) {
  const ResourceRequest& request = job.request->resources;
  if (job.state != JobState::kPending || !IsSet(request.deadline) || IsAway(job) || IsGuest(job))
    return std::nullopt;
  return request.deadline - LeastTimeToRun(job);
}

std::optional<Time> WarningTime(const Job& job) {
  const WarningSignal& warning = job.request->warning;
  if (warning.signal == 0 || job.warned || job.time_limit >= kUnlimited ||
      job.stage == JobStage::kAwaitingNodes)
    return std::nullopt;
  // A job that has only just started has not yet installed its handler.
  constexpr Duration kLeastRunTime = std::chrono::seconds(10);
  return job.start_time + job.suspended_for +
         std::max(job.time_limit - warning.before_end, kLeastRunTime);
}

std::optional<Time> TimeoutTime(const Cluster& cluster, const Job& job) {
  const Partition* partition = cluster.FindPartition(job.partition);
  const Duration limit =
      job.time_limit + (partition == nullptr ? Duration() : partition->over_time_limit);
  if (limit >= kUnlimited || job.stage == JobStage::kAwaitingNodes) return std::nullopt;
  const Time end = job.start_time + job.suspended_for + limit;
  // Without SlurmdTimeout, nothing else would end the job of a node that never returns.
  if (end > cluster.now() || job.request->kind != JobKind::kBatch || job.allocation.empty() ||
      cluster.config().node_settings.silence_limit == Duration())
    return end;
  constexpr Duration kTimeToReport = std::chrono::seconds(2);
  const NodePresence& presence = cluster.PresenceOf(job.allocation.front().node);
  if (!presence.connected) return cluster.now() + kTimeToReport;
  return presence.connected_at > end ? presence.connected_at + kTimeToReport : end;
}

std::optional<Time> TimeoutTime(const Step& step) {
  if (step.time_limit >= kUnlimited || step.stop != StopCause::kNone) return std::nullopt;
  return step.start_time + step.time_limit;
}

Cluster::Cluster(ClusterConfig config, State state, Time now)
    : config_(std::move(config)),
      state_(std::move(state)),
      now_(now),
      federation_(std::make_shared<FederationDesk>(*this)) {
  IndexDirectory();
  IndexNodes();
  Rebuild([this](const Job& job) {
    index_.Replace(nullptr, &job, state_.jobs);
    federation_->Track(nullptr, &job);
  });
  for (const auto& [id, array] : index_.arrays) UpdateThrottle(id);
  ResetUsageIfAsked(*this);
}

void Cluster::SetConfig(ClusterConfig config) {
  config_ = std::move(config);
  IndexDirectory();
  IndexNodes();
  Rebuild();
  ResetUsageIfAsked(*this);
}

void Cluster::IndexDirectory() {
  const std::string& name = config_.node_settings.cluster_name;
  const bool set_up = state_.directory && state_.directory->version != 0;
  directory_ = std::make_shared<const DirectoryIndex>(
      set_up ? state_.directory : Share(InitialDirectory(name)), name);
  federation_->Reread();
}

void Cluster::IndexNodes() {
  std::vector<NodeConfig>& nodes = config_.nodes;
  std::erase_if(nodes, [](const NodeConfig& node) { return node.dynamic; });
  const auto stated = static_cast<ptrdiff_t>(nodes.size());
  for (const auto& [name, record] : state_.nodes) {
    if (record.definition && !std::ranges::binary_search(nodes.begin(), nodes.begin() + stated,
                                                         name, HostLess, &NodeConfig::name))
      nodes.push_back(*record.definition);
  }
  if (std::ssize(nodes) != stated) {
    std::ranges::sort(nodes.begin() + stated, nodes.end(), HostLess, &NodeConfig::name);
    std::ranges::inplace_merge(nodes, nodes.begin() + stated, HostLess, &NodeConfig::name);
  }
  node_places_.clear();
  for (size_t i = 0; i < nodes.size(); ++i) {
    node_places_[nodes[i].name] = i;
    const auto record = state_.nodes.find(nodes[i].name);
    if (record != state_.nodes.end()) nodes[i] = AsRecorded(nodes[i], record->second);
  }
}

void Cluster::FollowNodeChange(const NodeRecord& record) {
  const auto place = node_places_.find(record.name);
  if (place == node_places_.end() && !record.definition) return;
  if (place == node_places_.end()) {
    const auto next =
        std::ranges::upper_bound(config_.nodes, record.name, HostLess, &NodeConfig::name);
    const auto number = static_cast<size_t>(next - config_.nodes.begin());
    config_.nodes.insert(next, AsRecorded(*record.definition, record));
    for (auto& [name, other] : node_places_) other += other >= number ? 1 : 0;
    node_places_[record.name] = number;
  } else if (NodeConfig node = AsRecorded(config_.nodes[place->second], record);
             node != config_.nodes[place->second]) {
    config_.nodes[place->second] = std::move(node);
  } else {
    if (!scheduler_) return;
    const NodeConfig& was = scheduler_->table().nodes[place->second];
    if (const NodeConfig now = EffectiveConfig(node); now != was) {
      const bool may_wait = now_ < next_scheduler_ && now.features == was.features &&
                            now.weight == was.weight && !PresenceOf(record.name).connected &&
                            !index_.by_node.contains(record.name);
      if (may_wait) {
        outdated_nodes_.insert(record.name);
        LookAgainAt(next_scheduler_);
      } else {
        scheduler_ = nullptr;
      }
    }
    return UpdateService(record.name);
  }
  partitions_ = MergePartitions(*this);
  DropScheduler();
}

void Cluster::Rebuild(const std::function<void(const Job&)>& first) {
  partitions_ = MergePartitions(*this);
  DropScheduler();
  wakes_.clear();
  std::vector<JobId> ahead_of_clock;
  state_.jobs.ForEachByUser([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (first) first(job);
    Revisit(job);
    if (job.state == JobState::kPending && job.eligible_time > std::max(now_, job.request->begin))
      ahead_of_clock.push_back(job.id);
  });
  // They became eligible before the clock was set back. Any change makes them so as of now.
  for (const JobId id : ahead_of_clock) Emit(JobChanged{.id = id});
}

void Cluster::DropScheduler() {
  scheduler_ = nullptr;
  if (accountant_) last_priorities_ = accountant_->priorities();
  accountant_ = nullptr;
}

void Cluster::SetTime(Time now) {
  // The plan and the wakes count on time going on, and a small step back is cheaper to sit out.
  const bool set_back = now < now_ - std::chrono::seconds(1);
  now_ = set_back ? now : std::max(now, now_);
  if (set_back) Rebuild();
  if (!outdated_nodes_.empty() && now_ >= next_scheduler_) scheduler_ = nullptr;
  looks_.erase(looks_.begin(), looks_.upper_bound(now));
}

Accountant& Cluster::accountant() {
  if (!accountant_)
    accountant_ = std::make_shared<Accountant>(*this, std::exchange(last_priorities_, {}).get());
  return *accountant_;
}

Scheduler& Cluster::scheduler() {
  while (!FillScheduler()) {
  }
  return *scheduler_;
}

Scheduler& Cluster::early_scheduler() {
  if (scheduler_) return *scheduler_;
  federation_->host().ForgetPlaces();
  outdated_nodes_.clear();
  next_scheduler_ = now_ + PauseBetweenSchedulers(config_.nodes.size(), index_.unfinished);
  std::vector<NodeConfig> nodes;
  nodes.reserve(config_.nodes.size());
  for (const NodeConfig& node : config_.nodes) nodes.push_back(EffectiveConfig(node));
  scheduler_ = std::make_unique<Scheduler>(NodeTable(std::move(nodes), config_), partitions_,
                                           config_, Occurrences(*this), accountant(), now_);
  for (const NodeConfig& node : config_.nodes) UpdateService(node.name);
  state_.jobs.ForEachUnderWay(
      [&](const Shared<JobRecord>& record) { UpdateTenancy(JobOf(record)); });
  // Now, since a victim may end before the filling reaches its preemptor.
  for (const JobId id : index_.victims) {
    const Shared<Job> victim = FindJob(id);
    if (!IsDoomed(*victim)) continue;
    UpdateQueues(victim->preemption.by);
    scheduler_->PutFirst(victim->preemption.by);
  }
  // Changes that kept on coming could otherwise keep any job from starting.
  const bool last_was_cut_short = std::exchange(unqueued_from_, JobId::kNone).has_value();
  return last_was_cut_short ? scheduler() : *scheduler_;
}

bool Cluster::FillScheduler(uint64_t jobs) {
  early_scheduler();
  if (!unqueued_from_) return true;
  unqueued_from_ =
      state_.jobs.ForSomeByUser(*unqueued_from_, jobs, [&](const Shared<JobRecord>& record) {
        const Shared<Job> job = JobOf(record);
        federation_->origin().Note(job->id);
        if (job->state == JobState::kPending) UpdatePlace(job);
        if (IsFinished(*job)) UpdateTenancy(job);
      });
  if (unqueued_from_) return false;
  // Their commands' questions were put off meanwhile.
  touched_.insert(index_.interactive.begin(), index_.interactive.end());
  return true;
}

NodeConfig Cluster::EffectiveConfig(const NodeConfig& configured) const {
  NodeConfig node = configured;
  const auto found = state_.nodes.find(node.name);
  if (found != state_.nodes.end()) node.weight = found->second.weight.value_or(node.weight);
  if (IsAsleep(PhaseOf(*this, node))) node.weight = WeightWhenAsleep(node.weight);
  if (found == state_.nodes.end()) return node;
  const NodeRecord& record = found->second;
  if (record.features) node.features = record.features->items;
  AdoptDevices(record.agent.devices, node);
  const bool drained_for_it =
      record.condition.drain && record.condition.cause == NodeCondition::Cause::kHardware;
  if (!config_.config_overrides && !record.incarnation.empty() && !drained_for_it) {
    node.hardware.memory_mib = std::min(node.hardware.memory_mib, record.agent.hardware.memory_mib);
  }
  return node;
}

Shared<Job> Cluster::FindJob(JobId id) const {
  const Shared<JobRecord> record = state_.jobs.Find(id);
  return record ? JobOf(record) : nullptr;
}

JobId Cluster::NextJobId(uint32_t count) const {
  const FederationLedger& ledger = state_.federation;
  const uint64_t base = uint64_t{ledger.member_id} << kLocalIdBits;
  uint64_t next = base != 0 ? ledger.last_local_id + uint64_t{1}
                            : std::max(state_.last_job_id + 1, config_.first_job_id);
  for (uint32_t free = 0; free < count;) {
    if (base != 0 && next + count - 1 > kMaxLocalId) next = 1;
    const JobId id{base + next + free};
    if (state_.jobs.Contains(id) || index_.arrays.contains(id)) {
      next += std::exchange(free, 0) + 1;
    } else {
      ++free;
    }
  }
  return JobId{base + next};
}

const Partition* Cluster::FindPartition(std::string_view name) const {
  const auto found = std::ranges::find(partitions_, name, &Partition::name);
  return found == partitions_.end() ? nullptr : &*found;
}

const NodeConfig* Cluster::FindNode(std::string_view name) const {
  const auto place = node_places_.find(name);
  return place == node_places_.end() ? nullptr : &config_.nodes[place->second];
}

NodeRecord Cluster::RecordOf(std::string_view node) const {
  if (const auto found = state_.nodes.find(node); found != state_.nodes.end()) return found->second;
  NodeRecord record{.name = std::string(node)};
  if (const NodeConfig* config = FindNode(node)) {
    record.condition.down = config->initial_state == NodeConfig::InitialState::kDown;
    record.condition.drain = config->initial_state == NodeConfig::InitialState::kDrain;
    record.condition.reason = config->initial_reason;
    record.condition.reason_uid = config_.slurm_uid;
    record.power.phase = PhaseOf(*this, *config);
  }
  return record;
}

const NodePresence& Cluster::PresenceOf(std::string_view node) const {
  const auto found = presence_.find(node);
  return found == presence_.end() ? absent_ : found->second;
}

void Cluster::ChangePresence(const std::string& node,
                             const std::function<void(NodePresence&)>& change) {
  NodePresence& presence = presence_[node];
  change(presence);
  if (!presence.connected && !node_places_.contains(node)) presence_.erase(node);
  UpdateService(node);
}

void Cluster::UpdateService(std::string_view node) {
  const auto place = node_places_.find(node);
  if (!scheduler_ || place == node_places_.end()) return;
  scheduler_->SetInService(
      static_cast<NodeIndex>(place->second),
      !outdated_nodes_.contains(node) && IsInService(*this, config_.nodes[place->second]));
}

void Cluster::Emit(Event event) {
  // It may renumber jobs' associations, which the accountant must not see.
  if (std::holds_alternative<DirectoryChange>(event)) DropScheduler();
  const Entry& entry = effects_.batch.entries.emplace_back(Entry{now_, std::move(event)});
  const size_t first = effects_.changes.jobs.size();
  CHECK(Apply(state_, entry, effects_.changes).ok());
  for (size_t i = first; i < effects_.changes.jobs.size(); ++i) Track(effects_.changes.jobs[i]);

  if (const auto* changed = std::get_if<NodeChanged>(&entry.event)) {
    FollowNodeChange(changed->node);
  } else if (const auto* deleted = std::get_if<NodesDeleted>(&entry.event)) {
    for (const std::string& name : deleted->names) presence_.erase(name);
    IndexNodes();
    partitions_ = MergePartitions(*this);
    DropScheduler();
  } else if (std::holds_alternative<DirectoryChange>(entry.event)) {
    IndexDirectory();
    DropScheduler();
  } else if (std::holds_alternative<ReservationChanged>(entry.event)) {
    scheduler_ = nullptr;
  } else if (std::holds_alternative<PartitionChanged>(entry.event) ||
             std::holds_alternative<OverridesDropped>(entry.event)) {
    Rebuild();
  }
}

void Cluster::Track(const Changes::OfJob& change) {
  const Job* before = change.before ? &change.before->job : nullptr;
  const Job* after = change.after ? &change.after->job : nullptr;
  const Job& job = after != nullptr ? *after : *before;
  index_.Replace(before, after, state_.jobs);
  if (accountant_) accountant_->Track(before, after);
  federation_->Track(before, after);
  touched_.insert(job.id);
  if (before != nullptr) {
    if (const std::optional<Time> wake = WakeOf(*before)) wakes_.erase({*wake, job.id});
    if (const std::optional<Time> last = LatestStart(*before))
      wakes_.erase({*last + kTick, job.id});
    if (const std::optional<Time> end = SwitchWaitEnd(*before)) wakes_.erase({*end, job.id});
    for (const NodeShare& share : before->allocation) {
      if (!share.released) presence_[share.node].last_busy = now_;
    }
  }
  if (after == nullptr) {
    UpdateQueues(job.id);
  } else {
    if (before == nullptr || !IsFinished(*before)) UpdateTenancy(JobOf(change.after));
    Revisit(*after);
    if (before != nullptr && HasProgressed(*before, *after))
      progressed_.push_back(JobOf(change.before));
  }
  if (IsArray(job)) {
    touched_.insert(job.array.id);
    UpdateThrottle(job.array.id);
  }
}

void Cluster::UpdateThrottle(JobId array_id) {
  const auto array = index_.arrays.find(array_id);
  const Shared<JobRecord> first = state_.jobs.Find(array_id);
  const uint32_t throttle = first && array != index_.arrays.end() ? first->job.array.throttle : 0;
  const bool full = throttle != 0 && array->second.running >= throttle;
  if (full == throttled_.contains(array_id)) {
    if (throttle != 0) UpdateQueues(array_id);
    return;
  }
  if (full) {
    throttled_.insert(array_id);
  } else {
    throttled_.erase(array_id);
  }
  if (!first) return;
  for (const JobId id : array->second.pending) UpdateQueues(id);
}

void Cluster::UpdateQueues(JobId id) {
  federation_->origin().Note(id);
  if (!scheduler_) return;
  const Shared<Job> job = FindJob(id);
  job && job->state == JobState::kPending ? UpdatePlace(job) : scheduler_->Dequeue(id);
}

void Cluster::UpdatePlace(const Shared<Job>& job) {
  const JobId id = job->id;
  if (!IsSet(job->eligible_time) || job->eligible_time > now_ ||
      throttled_.contains(job->array.id) || !MayQueueHere(*job)) {
    return scheduler_->Dequeue(id);
  }
  Scheduler::Terms terms{.insists_on_switches = SwitchWaitEnd(*job) > now_};
  if (const uint32_t throttle = job->array.throttle; throttle != 0 && job->array.id == id)
    terms.most_starts = throttle - std::min(throttle - 1, index_.arrays.at(id).running);
  if (const uint32_t bids = federation_->host().BidsFor(id); bids != 0) {
    if (bids >= job->array.tasks.size()) return scheduler_->Dequeue(id);
    terms.most_starts = static_cast<uint32_t>(job->array.tasks.size()) - bids;
  }
  scheduler_->Enqueue(job, terms, state_.jobs.FindKept(id));
}

void Cluster::UpdateTenancy(const Shared<Job>& job) {
  if (!scheduler_) return;
  if (HasStarted(*job) && !IsFinished(*job)) return scheduler_->Occupy(job);
  scheduler_->Vacate(job->id);
  if (HasStarted(*job)) scheduler_->NoteRunTime(job->owner.uid, RunTime(*job, now_));
}

std::optional<Time> Cluster::SwitchWaitEnd(const Job& job) const {
  const ResourceRequest& request = job.request->resources;
  if (request.max_switches == 0 || config_.topology.form != Topology::Form::kTree ||
      job.state != JobState::kPending || !IsSet(job.eligible_time))
    return std::nullopt;
  return job.eligible_time + request.switch_wait.value_or(Duration());
}

std::optional<Time> Cluster::WakeOf(const Job& job) const {
  std::optional<Time> wake;
  if (job.state == JobState::kPending) {
    if (IsSet(job.eligible_time)) return job.eligible_time;
    for (const Dependency& dependency : job.dependencies.items) {
      if (dependency.state == Dependency::State::kUnfulfilled && IsSet(dependency.due))
        KeepEarlier(wake, dependency.due);
    }
  } else if (job.state == JobState::kRunning && !IsAway(job)) {
    wake = TimeoutTime(*this, job);
    KeepEarlier(wake, WarningTime(job));
    KeepEarlier(wake, NextMailTime(job));
    for (const Shared<Step>& step : job.steps) KeepEarlier(wake, TimeoutTime(*step));
  } else if (IsFinished(job) && config_.min_job_age > Duration() &&
             (IsGuest(job) ? Stands(job, FederatedPart::Standing::kSettled)
                           : !IsArray(job) || job.array.id == job.id)) {
    wake = job.end_time + config_.min_job_age;
  }
  if (IsDoomed(job) && !HasEnded(job.state)) KeepEarlier(wake, job.preemption.due);
  return wake;
}

void Cluster::Revisit(const Job& job) {
  UpdateQueues(job.id);
  std::optional<Time> wake = WakeOf(job);
  // News of its end may be older than MinJobAge, and sbatch --wait is yet to hear it.
  if (wake && IsAway(job)) wake = std::max(*wake, now_ + kTick);
  const bool eligible_already =
      job.state == JobState::kPending && IsSet(job.eligible_time) && job.eligible_time <= now_;
  if (wake && !eligible_already) wakes_.emplace(*wake, job.id);
  if (const std::optional<Time> last = LatestStart(job)) wakes_.emplace(*last + kTick, job.id);
  if (const std::optional<Time> end = SwitchWaitEnd(job); end > now_) wakes_.emplace(*end, job.id);
}

std::optional<Time> Cluster::NextWake() const {
  std::optional<Time> wake;
  if (!wakes_.empty()) wake = wakes_.begin()->first;
  if (!looks_.empty()) KeepEarlier(wake, *looks_.begin());
  if (scheduler_) KeepEarlier(wake, scheduler_->NextDue());
  if (accountant_) KeepEarlier(wake, accountant_->NextDue());
  return wake;
}

std::optional<JobId> Cluster::TakeDueJob() {
  if (wakes_.empty() || wakes_.begin()->first > now_) return std::nullopt;
  return wakes_.extract(wakes_.begin()).value().second;
}

void Cluster::Send(const std::string& node, Order order, Shared<BatchContent> content) {
  effects_.orders.push_back({node, std::move(order), std::move(content)});
}

State Cluster::FreezeState() {
  // These two have quicker ways than a plain copy, and so step aside for it.
  JobTable jobs = std::exchange(state_.jobs, {});
  KeptAnswers answers = std::exchange(state_.answers, {});
  State copy = state_;
  copy.jobs = jobs.Freeze();
  copy.answers = answers.WithoutIndex();
  state_.jobs = std::move(jobs);
  state_.answers = std::move(answers);
  return copy;
}

}  // namespace drover
