// scontrol update of nodes, and scontrol reboot.
#include <algorithm>

#include "base/text.h"
#include "core/decide.h"
#include "core/node_power.h"
#include "core/nodes.h"
#include "core/request_limits.h"
#include "core/reserved_nodes.h"
#include "model/limits.h"

namespace drover {
namespace {

using Asked = UpdateNodes::State;
using Phase = NodePower::Phase;

constexpr size_t kMaxAddressBytes = 255;

bool IsFuture(const Cluster& cluster, const NodeRecord& record) {
  return cluster.FindNode(record.name)->initial_state == NodeConfig::InitialState::kFuture;
}

bool ConcernsPower(Asked state) {
  return state >= Asked::kPowerUp && state <= Asked::kCancelReboot;
}

bool CanResume(const Cluster& cluster, const NodeRecord& record) {
  const NodePower& power = record.power;
  return record.condition.down || record.condition.drain || IsFuture(cluster, record) ||
         power.wish != NodePower::Wish::kNone || power.phase == Phase::kRebooting ||
         power.phase == Phase::kPoweringDown || HasFaultyDevice(cluster, record);
}

void Resume(const Cluster& cluster, NodeRecord& record) {
  EndWish(cluster, record, false);
  record.condition = {};
  if (IsFuture(cluster, record)) record.future = false;
  if (record.power.phase == Phase::kPoweringDown) NotePoweredDown(cluster, record);
  if (record.power.phase == Phase::kRebooting) record.power = {.since = cluster.now()};
}

Status MakeFuture(const Cluster& cluster, NodeRecord& record) {
  if (cluster.index().by_node.contains(record.name))
    return Fail("Requested nodes are busy: {} has jobs", record.name);
  record.condition = {};
  record.future = true;
  if (!std::exchange(record.claimed, false)) return {};
  record.address.clear();
  record.hostname.clear();
  return {};
}

Status ChangeCondition(const Cluster& cluster, const Caller& caller, const UpdateNodes& request,
                       NodeRecord& record) {
  if (ConcernsPower(request.state)) return ChangeWish(cluster, caller, request, record);
  NodeCondition& condition = record.condition;
  switch (request.state) {
    case Asked::kFail:
    case Asked::kDrain:
    case Asked::kDown:
      if (request.reason.value_or("").empty())
        return Fail("You must specify a reason when DOWNING or DRAINING a node. Request denied");
      (request.state == Asked::kDown ? condition.down : condition.drain) = true;
      if (request.state != Asked::kDown) condition.fail = request.state == Asked::kFail;
      break;
    case Asked::kResume:
      if (!CanResume(cluster, record)) return Fail("Invalid node state specified");
      Resume(cluster, record);
      break;
    case Asked::kIdle:
      condition = {};
      if (IsFuture(cluster, record)) record.future = false;
      break;
    case Asked::kUndrain:
      condition.drain = condition.fail = false;
      if (!condition.down) condition = {};
      break;
    case Asked::kFuture:
      return MakeFuture(cluster, record);
    case Asked::kUnchanged:
      break;
    default:
      return Fail("Invalid node state specified");
  }
  // Resumed, it would run jobs without the isolation that was asked for.
  if (!record.agent.fault.empty() && !condition.drain && !condition.down &&
      !IsAsleep(record.power.phase)) {
    return Fail(
        "Invalid node state specified: node {} can run no job until this is mended and "
        "`scontrol reconfigure` is run: {}",
        record.name, record.agent.fault);
  }
  if (request.reason && (condition.down || condition.drain)) {
    SetReason(cluster, condition, NodeCondition::Cause::kAdministrator, *request.reason,
              caller.owner.uid);
  }
  return {};
}

Status CheckUpdate(const UpdateNodes& request) {
  for (const auto* text : {&request.reason, &request.comment, &request.extra}) {
    RETURN_IF_ERROR(CheckLength("the text", text->value_or(""), kMaxTextBytes));
  }
  for (const auto* list : {&request.addresses, &request.hostnames}) {
    if (!list->empty() && list->size() != request.nodes.size()) {
      return Fail("Invalid node name specified: {} names or addresses for {} nodes", list->size(),
                  request.nodes.size());
    }
    for (const std::string& item : *list) {
      if (item.size() > kMaxAddressBytes || item != Printable(item) ||
          item.find(' ') != std::string::npos)
        return Fail("Invalid node name specified: {} is no name or address", Quoted(item));
    }
  }
  return {};
}

// A dynamic node has no line in slurm.conf to go back to, so its changes last.
void ChangeTraits(const UpdateNodes& request, size_t place, NodeRecord& record) {
  record.comment = request.comment.value_or(record.comment);
  record.extra = request.extra.value_or(record.extra);
  if (!request.addresses.empty()) record.address = request.addresses[place];
  if (!request.hostnames.empty()) record.hostname = request.hostnames[place];
  if (request.weight) record.weight = request.weight;
  if (request.features) record.features = request.features;
  if (!record.definition) return;
  if (record.weight) record.definition->weight = *record.weight;
  if (record.features) record.definition->features = record.features->items;
  record.weight.reset();
  record.features.reset();
}

}  // namespace

Result<Done> Decide(Cluster& cluster, const RequestContext& context, const UpdateNodes& request) {
  if (EarlierAnswer(cluster, context) != nullptr) return Done();
  RETURN_IF_ERROR(CheckUpdate(request));
  // Of several nodes, those that are not in a state for the change are passed over.
  std::vector<NodeRecord> records;
  Status refusal;
  for (size_t place = 0; place < request.nodes.size(); ++place) {
    const std::string& name = request.nodes[place];
    if (cluster.FindNode(name) == nullptr)
      return Fail("Invalid node name specified: there is no node {}", Quoted(name));
    NodeRecord record = cluster.RecordOf(name);
    if (request.expected_reason && *request.expected_reason != record.condition.reason) continue;
    if (const Status status = ChangeCondition(cluster, context.caller, request, record);
        !status.ok()) {
      refusal = status;
      continue;
    }
    ChangeTraits(request, place, record);
    records.push_back(std::move(record));
  }
  if (records.empty()) RETURN_IF_ERROR(refusal);
  for (const NodeRecord& record : records) cluster.Emit(NodeChanged{record});
  for (const NodeRecord& record : records) {
    if (record.condition.down) FailJobsOn(cluster, record.name, "was set down");
    if (request.state == Asked::kPowerDownForce)
      FailJobsOn(cluster, record.name, "was powered down");
    if (request.state == Asked::kResume || request.state == Asked::kCancelReboot)
      ReleaseWaitingJobs(cluster, record.name);
    if (request.state == Asked::kResume && !record.agent.devices.empty())
      cluster.Send(record.name, CheckDevices{.forget_faults = true});
  }
  ReviewReservedNodes(cluster);
  cluster.Emit(Answered{context.request_id, context.caller.owner.uid});
  return Done();
}

}  // namespace drover
