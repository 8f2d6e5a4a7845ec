#include "core/preemption_rules.h"

#include <algorithm>

#include "model/scheduling_config.h"

namespace drover {
namespace {

using PreemptionKind = PreemptionConfig::Kind;

PreemptMode ModeOf(const Qos& qos, PreemptMode usual) {
  switch (qos.preempt_mode) {
    case QosPreemptMode::kCancel:
      return PreemptMode::kCancel;
    case QosPreemptMode::kRequeue:
      return PreemptMode::kRequeue;
    case QosPreemptMode::kSuspend:
      return PreemptMode::kSuspend;
    case QosPreemptMode::kCluster:
      break;
  }
  return usual;
}

bool PreemptsWithin(const Cluster& cluster, const Qos& qos) {
  return qos.preempts_within || cluster.config().scheduling->preemption.within;
}

}  // namespace

Caste::Caste(const Cluster& cluster, const Job& job, const std::string& partition_name)
    : Caste(cluster.config().scheduling->preemption, *cluster.directory(), job,
            cluster.FindPartition(partition_name)) {}

Caste::Caste(const PreemptionConfig& config, const DirectoryIndex& directory, const Job& job,
             const Partition* its_partition)
    : partition(its_partition) {
  if (config.kind == PreemptionKind::kNone || partition == nullptr) return;
  const Qos* own = directory.FindQos(job.request->qos);
  if (config.kind == PreemptionKind::kPartition) {
    mode = partition->preempt_mode.value_or(config.mode);
    grace_time = partition->grace_time;
  } else if (own != nullptr) {
    qos = own;
    mode = ModeOf(*own, config.mode);
    grace_time = own->grace_time;
  }
  // The components of a heterogeneous job cannot be suspended one by one.
  if (mode == PreemptMode::kSuspend && job.het.leader != JobId::kNone) mode = PreemptMode::kOff;
  if (mode == PreemptMode::kSuspend) return;
  const Qos* first = partition->qos.empty() ? nullptr : directory.FindQos(partition->qos);
  if (own != nullptr && own->Has(QosFlag::kOverPartQos)) std::swap(first, own);
  exempt_time = config.exempt_time;
  for (const Qos* one : {own, first}) {
    if (one != nullptr) exempt_time = one->preempt_exempt_time.value_or(exempt_time);
  }
}

bool HasInferiors(const Cluster& cluster, const Caste& caste) {
  if (caste.qos != nullptr)
    return !caste.qos->preempts.empty() || PreemptsWithin(cluster, *caste.qos);
  return cluster.config().scheduling->preemption.kind == PreemptionKind::kPartition &&
         caste.partition != nullptr &&
         std::ranges::any_of(cluster.partitions(), [&](const Partition& other) {
           return other.priority_tier < caste.partition->priority_tier;
         });
}

bool Outranks(const Caste& preemptor, const Caste& victim) {
  if (victim.mode == PreemptMode::kOff || preemptor.partition == nullptr) return false;
  if (victim.qos == nullptr)
    return preemptor.partition->priority_tier > victim.partition->priority_tier;
  return preemptor.qos != nullptr &&
         std::ranges::binary_search(preemptor.qos->preempts, victim.qos->name);
}

bool PreemptsByPriority(const Cluster& cluster, const Caste& preemptor, const Caste& victim) {
  return victim.mode != PreemptMode::kOff && victim.qos != nullptr && victim.qos == preemptor.qos &&
         PreemptsWithin(cluster, *victim.qos);
}

}  // namespace drover
