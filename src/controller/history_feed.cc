#include "controller/history_feed.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/log.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

// Long enough that a short job's start and end share a transaction. A query does not wait for it.
constexpr Duration kGatherFor = std::chrono::milliseconds(200);

template <class T>
void MoveOnto(std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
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
  const bool largest = cluster.config().scheduling->priority.bill_largest_resource;
  for (const Partition& partition : cluster.partitions()) {
    for (const std::string& node : partition.nodes) {
      Tres& size = sizes[node];
      const uint64_t billing = WholeBilling(BillingOf(size, partition.billing_weights, largest));
      size.billing = std::max(size.billing.value_or(0), billing);
    }
  }
  return sizes;
}

HistoryChanges::NodeChanges CensusOf(const Cluster& cluster) {
  HistoryChanges::NodeChanges census = {.time = cluster.now(), .is_census = true};
  std::map<std::string_view, Tres> sizes = SizesOfNodes(cluster);
  census.nodes.reserve(cluster.config().nodes.size() + 1);
  for (const NodeConfig& node : cluster.config().nodes) {
    const bool future = node.initial_state == NodeConfig::InitialState::kFuture;
    census.nodes.push_back({node.name,
                            future ? NodeService::kFuture : ServiceOf(cluster.RecordOf(node.name)),
                            std::move(sizes[node.name])});
  }
  census.nodes.push_back({.size = Tres{.licenses = cluster.config().scheduling->licenses}});
  return census;
}

}  // namespace

void AddChanges(const Batch& batch, const Changes& changes, HistoryChanges& to) {
  for (const Entry& entry : batch.entries) {
    if (const auto* changed = std::get_if<NodeChanged>(&entry.event)) {
      to.nodes.push_back({entry.time, {{changed->node.name, ServiceOf(changed->node)}}});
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

HistoryFeed::HistoryFeed(Loop& loop, Worker& worker, std::unique_ptr<History> history,
                         uint64_t log_index)
    : loop_(loop),
      worker_(worker),
      gathered_{.log_index = log_index},
      history_(std::move(history)) {}

void HistoryFeed::Append(uint64_t log_index, const Effects& effects) {
  gathered_.log_index = log_index;
  AddChanges(effects.batch, effects.changes, gathered_);
  Schedule();
}

void HistoryFeed::TakeCensus(const Cluster& cluster) {
  gathered_.nodes.push_back(CensusOf(cluster));
  Schedule();
}

void HistoryFeed::Schedule() {
  if (timer_ != Loop::TimerId::kNone || gathered_.size() == 0) return;
  timer_ = loop_.After(kGatherFor, [this] { CatchUp([](const Status&, History&) {}); });
}

void HistoryFeed::CatchUp(std::function<void(const Status&, History&)> then) {
  loop_.Cancel(std::exchange(timer_, Loop::TimerId::kNone));
  handed_over_ += gathered_.size();
  worker_.Run([this, changes = std::exchange(gathered_, {.log_index = gathered_.log_index}),
               then = std::move(then)]() mutable { then(Record(std::move(changes)), *history_); });
}

Status HistoryFeed::Record(HistoryChanges changes) {
  backlog_.log_index = changes.log_index;
  MoveOnto(changes.jobs, backlog_.jobs);
  MoveOnto(changes.steps, backlog_.steps);
  MoveOnto(changes.nodes, backlog_.nodes);
  MoveOnto(changes.reservations, backlog_.reservations);
  if (backlog_.log_index == recorded_index_ && backlog_.size() == 0) return {};
  Status status = history_->Record(backlog_);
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
