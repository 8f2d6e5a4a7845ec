#include "controller/history_feed.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/log.h"
#include "core/node_billing.h"
#include "model/federated_job.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

// Long enough that a short job's submission, start and end share a transaction. A query does not
// wait for it.
constexpr Duration kGatherFor = std::chrono::milliseconds(400);

HistoryChanges::Outage OutageOf(const NodeCondition& condition) {
  if (!condition.down && !condition.drain) return {};
  uint32_t state = condition.down ? ClusterEvent::kDown : ClusterEvent::kIdle;
  if (condition.drain) state |= condition.fail ? ClusterEvent::kFail : ClusterEvent::kDrain;
  if (condition.cause == NodeCondition::Cause::kSilence) state |= ClusterEvent::kSilent;
  return {state, condition.reason, condition.reason_uid};
}

// A node that is powered down is out of service by plan, as a FUTURE one is.
NodeService ServiceOf(const NodeRecord& record) {
  if (record.condition.down) return NodeService::kDown;
  if (record.condition.drain) return NodeService::kDrain;
  return record.power.phase == NodePower::Phase::kOff ? NodeService::kFuture : NodeService::kUp;
}

// A node bills what it would in the dearest of its partitions.
std::map<std::string_view, Tres> SizesOfNodes(const Cluster& cluster) {
  std::map<std::string_view, Tres> sizes;
  for (const NodeConfig& node : cluster.config().nodes)
    sizes[node.name] = {1, node.hardware.cpus, node.hardware.memory_mib, node.gres};
  for (const auto& [node, billing] : BillingOfNodes(cluster, [](const Partition&) { return true; }))
    sizes[node].billing = WholeBilling(billing);
  return sizes;
}

HistoryChanges::NodeChanges CensusOf(const Cluster& cluster) {
  HistoryChanges::NodeChanges census = {.time = cluster.now(), .is_census = true};
  std::map<std::string_view, Tres> sizes = SizesOfNodes(cluster);
  census.nodes.reserve(cluster.config().nodes.size() + 1);
  for (const NodeConfig& node : cluster.config().nodes) {
    const bool future = node.initial_state == NodeConfig::InitialState::kFuture;
    const NodeRecord record = cluster.RecordOf(node.name);
    census.nodes.push_back({node.name, future ? NodeService::kFuture : ServiceOf(record),
                            std::move(sizes[node.name]), OutageOf(record.condition)});
  }
  census.nodes.push_back({.size = Tres{.licenses = cluster.config().scheduling->licenses}});
  return census;
}

}  // namespace

void AddChanges(const Batch& batch, const Changes& changes, HistoryChanges& to) {
  for (const Entry& entry : batch.entries) {
    if (const auto* changed = std::get_if<NodeChanged>(&entry.event)) {
      const NodeRecord& node = changed->node;
      to.nodes.push_back(
          {entry.time, {{node.name, ServiceOf(node), {}, OutageOf(node.condition)}}});
    } else if (const auto* reserved = std::get_if<ReservationChanged>(&entry.event)) {
      to.reservations.push_back({entry.time, *reserved});
    }
  }
  for (const Changes::OfJob& change : changes.jobs) {
    if (change.for_history) to.jobs.push_back(JobOf(change.after));
  }
  for (const Changes::OfStep& change : changes.steps)
    to.steps.push_back({change.job, change.attempt, change.step});
}

void AddState(const State& state, HistoryChanges& to) {
  std::vector<JobId>& present = to.roll_call.emplace().items;
  state.jobs.ForEach([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (IsGuest(job) && job.state == JobState::kPending) return;
    present.push_back(job.id);
    if (!job.requeue_when_stopped) to.jobs.push_back(JobOf(record));
    for (const Shared<Step>& step : job.steps) {
      if (!IsHidden(step->id)) to.steps.push_back({job.id, job.attempt, step});
    }
  });
  for (const auto& [name, reservation] : state.reservations)
    to.reservations.push_back({reservation.start, {reservation}});
}

HistoryFeed::HistoryFeed(Loop& loop, Worker& worker, HistorySink& sink, uint64_t log_index)
    : loop_(loop), worker_(worker), gathered_{.log_index = log_index}, sink_(sink) {}

void HistoryFeed::Append(uint64_t log_index, const Effects& effects) {
  gathered_.log_index = log_index;
  asides_.clear();
  AddChanges(effects.batch, effects.changes, gathered_);
  Schedule();
}

void HistoryFeed::TakeCensus(const Cluster& cluster) {
  gathered_.nodes.push_back(CensusOf(cluster));
  if (keeps_asides_) Share({Aside::Kind::kCensus, {.nodes = {gathered_.nodes.back()}}});
  Schedule();
}

void HistoryFeed::Share(const Aside& aside) {
  if (keeps_asides_) asides_.push_back(EncodeAside(aside));
}

void HistoryFeed::Restate(const Cluster& cluster) {
  AddState(cluster.state(), gathered_);
  TakeCensus(cluster);
}

void HistoryFeed::Schedule() {
  if (timer_ != Loop::TimerId::kNone || gathered_.size() == 0) return;
  timer_ = loop_.After(kGatherFor, [this] { CatchUp([](const Status&) {}); });
}

void HistoryFeed::CatchUp(std::function<void(const Status&)> then) {
  loop_.Cancel(std::exchange(timer_, Loop::TimerId::kNone));
  handed_over_ += gathered_.size();
  worker_.Run([this, changes = std::exchange(gathered_, {.log_index = gathered_.log_index}),
               then = std::move(then)]() mutable { then(Record(std::move(changes))); });
}

Status HistoryFeed::Record(HistoryChanges changes) {
  drover::Append(std::move(changes), backlog_);
  if (backlog_.log_index == recorded_index_ && backlog_.size() == 0) return {};
  Status status = sink_.Record(backlog_);
  if (status.ok()) {
    if (failing_) LogInfo("the history has caught up");
    recorded_index_ = backlog_.log_index;
    handed_over_ -= backlog_.size();
    backlog_ = {};
  } else if (!failing_) {
    LogError("the history falls behind until it can be written: {}", status.error().message);
  }
  failing_ = !status.ok();
  return status;
}

}  // namespace drover
