#include "core/accountant.h"

#include <algorithm>

#include "core/limit_checks.h"
#include "core/priorities.h"
#include "core/usage_upkeep.h"

namespace drover {
namespace {

constexpr Duration kClockCheckInterval = std::chrono::seconds(10);
constexpr double kLeastRate = 1e-6;  // Sums that jobs have entered and left again are not exact.
constexpr Duration kLeastRerankInterval = std::chrono::seconds(1);
// Added to that for each job and association, so that a large cluster seldom pays for a rerank.
constexpr std::chrono::microseconds kIntervalPerItem(20);

Duration RerankInterval(const Cluster& cluster) {
  const size_t items =
      cluster.index().unfinished + cluster.directory()->directory().associations.size();
  return kLeastRerankInterval +
         std::chrono::duration_cast<Duration>(kIntervalPerItem * static_cast<int64_t>(items));
}

bool HasUsageThreshold(const Qos& qos) {
  return qos.Has(QosFlag::kEnforceUsageThreshold) && qos.usage_threshold;
}

// The longest for which the job stays within a rule on minutes by itself.
Duration LongestWithin(const LimitRule& rule, const Tres& tres) {
  const double rate = RateOf(rule, tres);
  if (rate == 0) return kUnlimited;
  const std::chrono::duration<double, std::ratio<60>> minutes(static_cast<double>(rule.limit) /
                                                              rate);
  return minutes >= kTakenForUnlimited
             ? kUnlimited
             : Duration(std::chrono::floor<std::chrono::minutes>(minutes));
}

}  // namespace

Accountant::Accountant(const Cluster& cluster, const Priorities* earlier)
    : cluster_(cluster),
      limits_(std::make_unique<LimitBook>(cluster)),
      priorities_(std::make_shared<const Priorities>(cluster, earlier)),
      clocks_checked_(cluster.now()) {}

Accountant::~Accountant() = default;

void Accountant::Track(const Job* before, const Job* after) {
  if (before != nullptr) limits_->Count(*before, false);
  if (after != nullptr) limits_->Count(*after, true);
  if (before == nullptr || after == nullptr) return;
  // Promises under such limits must be looked at again. After a start that can wait for the next
  // check of the clocks, which leaves the rerank for an end, where it lets a job start.
  if (HoldsResources(*before) != HoldsResources(*after) && limits_->CountsUnplanned(*after))
    barred_for_now_ = true;
  if (!HoldsResources(*before)) return;
  const bool ended = !HoldsResources(*after);
  if (ended && before->started.charging.association != AssociationId::kNone) usage_grew_ = true;
  if (barred_for_now_ && (ended || after->time_limit < before->time_limit)) bars_are_stale_ = true;
}

Standing Accountant::StandingOf(const Job& job, const Partition& partition) const {
  const LimitTerms& terms = limits_->TermsOf(job, partition);
  const PriorityConfig& config = priorities_->config();
  const uint32_t priority = priorities_->In(job, partition.name);
  // Only the order of small jobs first goes by the priority without age.
  const bool ages = (!config.multifactor || config.age_weight != 0) &&
                    cluster_.config().scheduling->backfill.small_first;
  const bool no_reserve = terms.qos != nullptr && terms.qos->Has(QosFlag::kNoReserve);
  // Without backfill it is a promise that keeps later jobs from passing.
  return {priority, ages ? priorities_->WithoutAge(job, partition.name) : priority,
          !cluster_.config().scheduling->backfill.enabled ||
              (!no_reserve && priority >= terms.least_priority_for_promise)};
}

Reason Accountant::Bar(const Job& job, const Partition& partition, const Tres& tres) const {
  const LimitTerms& terms = limits_->TermsOf(job, partition);
  if (terms.obstacle != Reason::kNone) return terms.obstacle;
  if (terms.qos != nullptr && HasUsageThreshold(*terms.qos) && priorities_->config().multifactor &&
      priorities_->FairShareOf(job, partition.name) < terms.qos->usage_threshold->value())
    return Reason::kQosUsageThreshold;
  if (!terms.rules.empty()) {
    if (const LimitRule* rule = FindBreach(cluster_, terms, {cluster_, job, partition, tres})) {
      barred_for_now_ |= rule->counts_time();
      return rule->reason;
    }
  }
  return CheckLicenses(cluster_, job.request->resources).ok() ? Reason::kNone : Reason::kLicenses;
}

Reason Accountant::BarStart(std::span<const Placed> parts) const {
  Companions earlier;
  for (const Placed& part : parts) {
    const LimitTerms& terms = limits_->TermsOf(part.job, part.partition);
    if (terms.rules.empty()) continue;
    Footprint footprint(cluster_, part.job, part.partition, part.shares, part.time_limit);
    footprint.companions = &earlier;
    if (const LimitRule* rule = FindBreach(cluster_, terms, footprint)) {
      barred_for_now_ = true;  // Other nodes might do.
      return rule->reason;
    }
    if (parts.size() > 1) earlier.Add(terms, footprint);
  }
  return Reason::kNone;
}

// Nodes that are in use now may not be by then, so the job is taken to share none.
Reason Accountant::BarPromise(std::span<const Placed> parts) const {
  std::map<PoolId, std::set<std::string_view>> nodes;
  for (const Placed& part : parts) {
    for (const LimitRule& rule : limits_->TermsOf(part.job, part.partition).rules) {
      if (!rule.counts_nodes()) continue;
      std::set<std::string_view>& own = nodes[rule.counter->pool];
      for (const NodeShare& share : part.shares) own.insert(share.node);
      if (!rule.binding || rule.counter->nodes.size() + own.size() <= rule.limit) continue;
      barred_for_now_ = true;
      return rule.reason;
    }
  }
  return BarStart(parts);
}

// Only while running jobs hold some of the limit, or else it could stop its partition for good.
bool Accountant::StopsOthers(const Job& job, const Partition& partition, const Tres& tres,
                             Reason reason) const {
  const LimitTerms& terms = limits_->TermsOf(job, partition);
  const auto is_cause = [&](const LimitRule& rule) {
    return rule.reason == reason && rule.association != nullptr && rule.counter != nullptr &&
           (rule.is_pool() || !rule.counter->nodes.empty() || rule.counter->rate > kLeastRate);
  };
  return std::ranges::any_of(terms.rules, is_cause) &&
         FindHopelessBreach(cluster_, terms, {cluster_, job, partition, tres}) == nullptr;
}

Bounds Accountant::BoundsOf(const Job& job, const Partition& partition) const {
  const LimitTerms& terms = limits_->TermsOf(job, partition);
  const auto has = [&](QosFlag flag) { return terms.qos != nullptr && terms.qos->Has(flag); };
  Bounds bounds{has(QosFlag::kPartitionTimeLimit), has(QosFlag::kPartitionMaxNodes),
                has(QosFlag::kPartitionMinNodes)};
  bounds.over_partition_time |= job.exempt.time_limit;
  if (!job.exempt.time_limit) bounds.max_time = LongestWall(terms);
  const ResourceRequest& request = job.request->resources;
  for (const LimitRule& rule : terms.rules) {
    if (!rule.Binds(job.exempt)) continue;
    const Measure measure = rule.kind.measure;
    if (measure == Measure::kTres && rule.resource == "node" &&
        rule.kind.scope != LimitScope::kQosMinimum && request.max_nodes > request.min_nodes) {
      bounds.max_nodes = static_cast<uint32_t>(std::min<uint64_t>(
          bounds.max_nodes, std::max<uint64_t>({rule.limit, request.min_nodes, 1})));
    }
    if (request.min_time && (measure == Measure::kTresRunMinutes ||
                             (measure == Measure::kTresMinutes && rule.counter == nullptr))) {
      const Footprint footprint(cluster_, job, partition, job.requested);
      bounds.max_time = std::min(bounds.max_time, LongestWithin(rule, footprint.tres));
    }
  }
  return bounds;
}

std::vector<Claim> Accountant::ClaimsOf(const Job& job, const Partition& partition,
                                        const Tres& tres) {
  std::vector<Claim> claims;
  if (const LimitTerms& terms = limits_->TermsOf(job, partition); !terms.rules.empty()) {
    const Footprint footprint(cluster_, job, partition, tres);
    for (const LimitRule& rule : terms.rules) {
      const uint64_t amount = rule.is_pool() ? Weigh(cluster_, terms, rule, footprint).asked : 0;
      if (amount != 0)
        claims.push_back(
            {rule.counter->pool, amount, rule.Binds(job.exempt) ? rule.limit : UINT64_MAX});
    }
  }
  for (const auto& [name, count] : job.request->resources.licenses) {
    if (const std::optional<PoolId> pool = LicensePool(cluster_, name); pool && count != 0)
      claims.push_back({*pool, count, PoolOf(*pool).capacity});
  }
  return claims;
}

Pool Accountant::PoolOf(PoolId pool) const { return limits_->PoolOf(pool); }

Time Accountant::AgesDue() const {
  return priorities_->ages_as_of() + std::max(priorities_->config().period, kLeastRerankInterval);
}

std::optional<Time> Accountant::SharesDue() const {
  if (!usage_grew_ || !priorities_->config().multifactor) return std::nullopt;
  return priorities_->shares_as_of() + RerankInterval(cluster_);
}

std::optional<Time> Accountant::ClocksDue() const {
  if (limits_->on_the_clock().empty() && !barred_for_now_) return std::nullopt;
  return clocks_checked_ + kClockCheckInterval;
}

std::optional<Time> Accountant::RetryDue() const {
  if (!bars_are_stale_) return std::nullopt;
  return reranked_ + RerankInterval(cluster_);
}

std::optional<Time> Accountant::NextDue() const {
  std::optional<Time> next;
  const UsageLedger& ledger = cluster_.state().usage;
  const PriorityConfig& config = priorities_->config();
  const bool changes =
      config.multifactor && (!ledger.associations.empty() || config.age_weight != 0);
  if (changes && cluster_.index().unfinished != 0) next = AgesDue();
  for (const std::optional<Time>& due : {SharesDue(), ClocksDue(), RetryDue()}) {
    if (due && (!next || *due < *next)) next = due;
  }
  return next;
}

bool Accountant::Recalculate(Cluster& cluster, bool ages_too) {
  auto next = std::make_shared<Priorities>(*priorities_);
  const bool shares_changed = next->Recalculate(cluster.state().usage, cluster.now());
  const PriorityConfig& config = next->config();
  const bool ages_changed = ages_too && config.age_weight != 0;
  if (ages_changed && config.multifactor) LetJobsAccrue(cluster);
  if (ages_too) next->CountAgesUntil(cluster.now());
  priorities_ = next;
  usage_grew_ = false;
  const bool shares_matter =
      config.fair_share_weight != 0 ||
      std::ranges::any_of(cluster.directory()->directory().qos,
                          [](const Shared<Qos>& qos) { return HasUsageThreshold(*qos); });
  return config.multifactor && (ages_changed || (shares_changed && shares_matter));
}

void KeepAccounts(Cluster& cluster) {
  Accountant& accountant = cluster.accountant();
  const Time now = cluster.now();
  const auto has_come = [&](std::optional<Time> due) { return due && *due <= now; };
  // Until a job has started there is nothing to log.
  const bool reset = IsSet(cluster.state().usage.period_start) && AlignLedger(cluster);
  const bool ages_due = reset || has_come(accountant.AgesDue());
  const bool clocks_due = has_come(accountant.ClocksDue());
  if (ages_due || clocks_due) accountant.limits_->RereadUsage();
  if (clocks_due) {
    accountant.clocks_checked_ = now;
    accountant.bars_are_stale_ |= accountant.barred_for_now_;
    EndJobsOutOfMinutes(cluster);
  }
  bool rerank = has_come(accountant.RetryDue());
  if (ages_due || has_come(accountant.SharesDue()))
    rerank |= accountant.Recalculate(cluster, ages_due);
  if (!rerank) return;
  accountant.reranked_ = now;
  accountant.bars_are_stale_ = accountant.barred_for_now_ = false;
  cluster.early_scheduler().Rerank();
}

StartFacts FactsFor(Cluster& cluster, const Job& job, const Partition& partition,
                    const std::vector<NodeShare>& shares) {
  if (!IsSet(cluster.state().usage.period_start)) AlignLedger(cluster);
  const Accountant& accountant = cluster.accountant();
  const LimitTerms& terms = accountant.limits().TermsOf(job, partition);
  const Footprint footprint(cluster, job, partition, shares, job.time_limit);
  const auto id_of = [](const Qos* qos) { return qos == nullptr ? 0 : KeyOf(*qos); };
  return {.priority = accountant.priorities()->In(job, partition.name),
          .billing = footprint.tres.billing,
          .charging = {terms.association == nullptr ? AssociationId::kNone : terms.association->id,
                       id_of(terms.qos), id_of(terms.partition_qos), terms.usage_factor(),
                       footprint.billing}};
}

}  // namespace drover
