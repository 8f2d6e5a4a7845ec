#include "core/priorities.h"

#include <algorithm>

#include "core/cluster.h"
#include "model/ledger.h"
#include "model/tres.h"
#include "scheduler/fair_share.h"

namespace drover {
namespace {

// With priority/basic, the first job's. Each later one has one less.
constexpr double kTopBasicPriority = 4294901759;
// Keeps priorities far from zero, however many jobs there have been.
constexpr uint64_t kBasicPriorityRange = uint64_t{1} << 31;
// In a federation, the place is the seconds since this time, in 2001.
constexpr int64_t kFederatedEpoch = 1'000'000'000;

uint32_t InRange(double sum) {
  return static_cast<uint32_t>(std::clamp(sum, 1.0, UINT32_MAX - 2.0));
}

double Normalized(double value, double top, bool normalize) {
  if (!normalize) return value;
  return top > 0 ? value / top : 0;
}

bool LimitsAccrual(const Qos& qos) {
  return qos.group.accruing_jobs || qos.per_user.accruing_jobs || qos.per_account.accruing_jobs;
}

// A later peak that is as high makes an earlier one useless. If there are too many, the two that
// are closest become one, which lowers no job's priority.
Shared<std::vector<Priorities::Peak>> WithPeak(const Shared<std::vector<Priorities::Peak>>& old,
                                               const Priorities::Peak& added) {
  constexpr size_t kMaxPeaks = 32;
  std::vector<Priorities::Peak> peaks = old ? *old : std::vector<Priorities::Peak>();
  while (!peaks.empty() && peaks.back().fair_share <= added.fair_share) peaks.pop_back();
  peaks.push_back(added);
  if (peaks.size() > kMaxPeaks) {
    const auto drop = [](auto peak) { return peak->fair_share - (peak + 1)->fair_share; };
    auto closest = peaks.begin();
    for (auto peak = closest; peak + 1 != peaks.end(); ++peak) {
      if (drop(peak) < drop(closest)) closest = peak;
    }
    (closest + 1)->fair_share = closest->fair_share;
    peaks.erase(closest);
  }
  return Share(std::move(peaks));
}

}  // namespace

Priorities::Priorities(const Cluster& cluster, const Priorities* earlier)
    : scheduling_(cluster.config().scheduling),
      directory_(cluster.directory()),
      first_job_id_(cluster.config().first_job_id),
      ages_as_of_(cluster.now()) {
  for (const NodeConfig& node : cluster.config().nodes) {
    cluster_nodes_ += 1;
    cluster_cpus_ += node.hardware.cpus;
  }
  ReadDirectory();
  ReadPartitions(cluster);
  if (earlier != nullptr && config().only_rises) InheritPeaks(*earlier);
  Recalculate(cluster.state().usage, cluster.now());
}

void Priorities::InheritPeaks(const Priorities& earlier) {
  for (Holder& holder : holders_) {
    const auto place = earlier.places_.find(earlier.directory_->Find(holder.association->id));
    if (place == earlier.places_.end()) continue;
    holder.figures = earlier.holders_[place->second].figures;
    holder.peaks = earlier.holders_[place->second].peaks;
  }
}

void Priorities::ReadDirectory() {
  for (const Association* association : directory_->InTreeOrder()) {
    Holder holder{association};
    if (const Association* parent = directory_->ParentOf(*association)) {
      holder.parent = places_.at(parent);
      const Holder& above = holders_[holder.parent];
      holder.priority = above.priority;
      holder.limits_accrual = above.limits_accrual;
    }
    holder.priority = association->priority.value_or(holder.priority);
    holder.limits_accrual |= association->group.accruing_jobs || association->max.accruing_jobs;
    any_accrual_limit_ |= holder.limits_accrual;
    top_association_priority_ = std::max(top_association_priority_, holder.priority);
    places_.emplace(association, holders_.size());
    holders_.push_back(holder);
  }
  for (const Shared<Qos>& qos : directory_->directory().qos) {
    top_qos_priority_ = std::max(top_qos_priority_, qos->priority);
    any_accrual_limit_ |= LimitsAccrual(*qos);
  }
  any_accrual_limit_ &= scheduling_->enforce.limits && !config().accrue_always;
}

void Priorities::ReadPartitions(const Cluster& cluster) {
  uint32_t top = 0;
  for (const Partition& partition : cluster.partitions())
    top = std::max(top, partition.priority_job_factor);
  for (const Partition& partition : cluster.partitions()) {
    PartitionFacts& facts = partitions_[partition.name];
    facts.factor = Normalized(partition.priority_job_factor, top, config().normalize_partition);
    if (config().tres_weights.empty()) continue;
    for (const std::string& name : partition.nodes) {
      if (const NodeConfig* node = cluster.FindNode(name)) AddNode(*node, facts.total);
    }
    facts.total.licenses = scheduling_->licenses;
    facts.billing_weights = partition.billing_weights;
    facts.total.billing =
        WholeBilling(BillingOf(facts.total, facts.billing_weights, config().billing));
  }
}

bool Priorities::Recalculate(const UsageLedger& ledger, Time now) {
  shares_as_of_ = now;
  std::vector<ShareNode> tree;
  tree.reserve(holders_.size());
  for (const Holder& holder : holders_) {
    const Association& association = *holder.association;
    tree.push_back(
        {holder.parent, association.shares, !association.user.empty(),
         SecondsUsed(ledger, ledger.associations, Number(association.id), kRawUsage, now)});
  }
  for (size_t i = tree.size(); i-- > 1;) tree[tree[i].parent].usage += tree[i].usage;
  const std::vector<ShareFigures> figures = ComputeFairShare(tree, config());
  bool changed = false;
  for (size_t i = 0; i < tree.size(); ++i) {
    changed |= figures[i].fair_share != holders_[i].figures.fair_share;
    if (const double was = holders_[i].figures.fair_share.value_or(0);
        config().only_rises && figures[i].fair_share.value_or(0) < was)
      holders_[i].peaks = WithPeak(holders_[i].peaks, {was, now, ages_as_of_});
    holders_[i].figures = figures[i];
    holders_[i].raw_usage = tree[i].usage;
  }
  return changed;
}

uint32_t Priorities::Of(const Job& job) const {
  if (job.hold != Hold::kNone) return 0;
  if (job.state == JobState::kPending) return In(job, job.request->partitions.front());
  return OfStarted(job);
}

uint32_t Priorities::OfStarted(const Job& job) const {
  if (IsRecalculated(job)) return In(job, job.partition);
  return job.request->priority.value_or(job.started.priority);
}

bool Priorities::IsRecalculated(const Job& job) const {
  return config().multifactor && config().calculate_running && HasStarted(job) &&
         !HasEnded(job.state);
}

uint32_t Priorities::In(const Job& job, const std::string& partition) const {
  return job.request->priority ? *job.request->priority : InRange(Sum(job, partition));
}

uint32_t Priorities::WithoutAge(const Job& job, const std::string& partition) const {
  return job.request->priority ? *job.request->priority : InRange(Sum(job, partition, false));
}

double Priorities::Sum(const Job& job, const std::string& partition, bool with_age) const {
  const PriorityConfig& weights = config();
  const double nice = job.request->nice;
  if (!weights.multifactor) {
    const uint64_t id = Number(IsArray(job) ? job.array.id : job.id);
    // Ids tell the order only within one origin.
    const uint64_t order =
        job.federated ? static_cast<uint64_t>(UnixSeconds(job.submit_time) - kFederatedEpoch)
                      : id - std::min(id, first_job_id_);
    const uint64_t place = with_age ? order % kBasicPriorityRange : 0;
    return kTopBasicPriority - static_cast<double>(place) - nice;
  }
  const PriorityParts factors = FactorsOf(job, partition);
  double sum = (with_age ? factors.age * weights.age_weight : 0) +
               factors.association * weights.association_weight +
               factors.fair_share * weights.fair_share_weight + factors.size * weights.size_weight +
               factors.partition * weights.partition_weight + factors.qos * weights.qos_weight;
  for (size_t i = 0; i < factors.tres.size(); ++i)
    sum += factors.tres[i].value * weights.tres_weights[i].weight;
  return sum - nice;
}

PriorityParts Priorities::FactorsOf(const Job& job, const std::string& partition) const {
  const PriorityConfig& weights = config();
  PriorityParts factors;
  if (weights.age_weight != 0) factors.age = AgeFactor(job, ages_as_of_);
  if (weights.size_weight != 0) factors.size = SizeFactor(job);
  const bool by_association = weights.association_weight != 0 || weights.fair_share_weight != 0;
  if (const Holder* holder = by_association ? HolderOf(job, partition) : nullptr) {
    if (weights.fair_share_weight != 0) factors.fair_share = holder->figures.fair_share.value_or(0);
    if (holder->peaks) KeepPeak(job, *holder, factors);
    if (weights.association_weight != 0) {
      factors.association =
          Normalized(holder->priority, top_association_priority_, weights.normalize_association);
    }
  }
  if (const Qos* qos = weights.qos_weight != 0 ? directory_->FindQos(job.request->qos) : nullptr)
    factors.qos = Normalized(qos->priority, top_qos_priority_, weights.normalize_qos);

  const auto found = partitions_.find(partition);
  if (found == partitions_.end()) return factors;
  const PartitionFacts& facts = found->second;
  if (weights.partition_weight != 0) factors.partition = facts.factor;
  if (weights.tres_weights.empty()) return factors;
  Tres asked = job.requested;
  asked.licenses = job.request->resources.licenses;
  asked.billing = WholeBilling(BillingOf(asked, facts.billing_weights, weights.billing));
  factors.tres.reserve(weights.tres_weights.size());
  for (const auto& [name, weight] : weights.tres_weights) {
    factors.tres.push_back({name, Normalized(static_cast<double>(AmountOf(asked, name)),
                                             static_cast<double>(AmountOf(facts.total, name)),
                                             weights.normalize_tres)});
  }
  return factors;
}

PriorityParts Priorities::Weights() const {
  const PriorityConfig& c = config();
  const auto real = [](uint32_t weight) { return static_cast<double>(weight); };
  PriorityParts weights{real(c.age_weight),  real(c.association_weight), real(c.fair_share_weight),
                        real(c.size_weight), real(c.partition_weight),   real(c.qos_weight)};
  weights.tres.reserve(c.tres_weights.size());
  for (const auto& [name, weight] : c.tres_weights) weights.tres.push_back({name, weight});
  return weights;
}

double Priorities::FairShareOf(const Job& job, const std::string& partition) const {
  const Holder* holder = HolderOf(job, partition);
  return holder == nullptr ? 0 : holder->figures.fair_share.value_or(0);
}

bool Priorities::IsAccrualLimited(const Job& job) const {
  if (!any_accrual_limit_) return false;
  const Holder* holder = HolderOf(job, job.request->partitions.front());
  const Qos* qos = directory_->FindQos(job.request->qos);
  return (holder != nullptr && holder->limits_accrual) || (qos != nullptr && LimitsAccrual(*qos));
}

const Priorities::Holder* Priorities::HolderOf(const Job& job, const std::string& partition) const {
  const auto place =
      places_.find(directory_->ForJob(job.owner.user, job.request->account, partition));
  return place == places_.end() ? nullptr : &holders_[place->second];
}

void Priorities::KeepPeak(const Job& job, const Holder& holder, PriorityParts& factors) const {
  const PriorityConfig& weights = config();
  if (!IsSet(job.eligible_time)) return;
  for (const Peak& peak : *holder.peaks) {
    if (peak.until < job.eligible_time) continue;
    const double age = weights.age_weight == 0 ? 0 : AgeFactor(job, peak.ages_as_of);
    if ((peak.fair_share - factors.fair_share) * weights.fair_share_weight <=
        (factors.age - age) * weights.age_weight)
      continue;
    factors.age = age;
    factors.fair_share = peak.fair_share;
  }
}

double Priorities::AgeFactor(const Job& job, Time as_of) const {
  const Time eligible =
      config().accrue_always ? std::max(job.submit_time, job.request->begin) : job.eligible_time;
  if (!IsSet(eligible) || (!HasAccrueTime(job) && IsAccrualLimited(job))) return 0;
  const Duration age = as_of - std::max(eligible, job.accrue_time);
  if (age <= Duration()) return 0;
  return age >= config().max_age ? 1 : std::chrono::duration<double>(age) / config().max_age;
}

double Priorities::SizeFactor(const Job& job) const {
  if (cluster_cpus_ == 0) return 0;
  const double of_nodes = job.requested.nodes / cluster_nodes_;
  const double of_cpus = job.requested.cpus / cluster_cpus_;
  double size = (of_nodes + of_cpus) / 2;
  if (config().small_relative_to_time) {
    const double minutes = std::chrono::duration<double, std::ratio<60>>(job.time_limit).count();
    size = std::max(of_nodes, of_cpus) / std::max(minutes, 1.0);
  }
  return std::clamp(config().favor_small ? 1 - size : size, 0.0, 1.0);
}

}  // namespace drover
