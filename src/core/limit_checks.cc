#include "core/limit_checks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/text.h"
#include "core/accountant.h"
#include "core/limit_violation.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

using enum Measure;

Tres SumOf(std::span<const NodeShare> shares) {
  Tres total{.nodes = static_cast<uint32_t>(shares.size())};
  for (const NodeShare& share : shares) {
    total.cpus += share.cpus;
    total.memory_mib += share.memory_mib;
    for (const GresGrant& grant : share.gres) total.gres.push_back(grant.gres);
  }
  return total;
}

uint64_t Minutes(double seconds) {
  constexpr double kMost = 1e18;
  return static_cast<uint64_t>(std::min(seconds / 60, kMost));
}

uint64_t MostOnANode(const Footprint& footprint, const std::string& resource) {
  if (footprint.shares == nullptr || resource == "billing" ||
      resource.starts_with(kLicensePrefix)) {
    const uint64_t nodes = std::max(footprint.tres.nodes, 1U);
    return (AmountOf(footprint.tres, resource) + nodes - 1) / nodes;
  }
  uint64_t most = 0;
  for (const NodeShare& share : *footprint.shares)
    most = std::max(most, AmountOf(SumOf({&share, 1}), resource));
  return most;
}

// There is no job that `drover why` could be asked about, so this gives the figures.
Error TooManySubmitted(const LimitRule& rule, uint64_t total) {
  const std::string setter = rule.qos != nullptr ? "QOS " + rule.qos->name
                             : rule.association->user.empty()
                                 ? "account " + rule.association->account
                                 : "the user's own limit";
  return Fail("{}: {} allows {}, and this would make {}", Violation(rule).message, setter,
              rule.limit, total);
}

const Companions::Part& CompanionsIn(const LimitRule& rule, const Footprint& footprint) {
  static const Companions::Part none;
  if (footprint.companions == nullptr) return none;
  const auto found = footprint.companions->by_counter.find(rule.counter->pool);
  return found == footprint.companions->by_counter.end() ? none : found->second;
}

Weighing WeighNodes(const LimitRule& rule, const Footprint& footprint) {
  const auto& in_use = rule.counter->nodes;
  const Companions::Part& others = CompanionsIn(rule, footprint);
  // Until it is placed, it might come to share the nodes that are in use.
  if (footprint.shares == nullptr) {
    const uint64_t asked = footprint.tres.nodes + others.unplaced_nodes;
    return {in_use.size(), asked, asked > rule.limit};
  }
  uint64_t added = 0;
  for (const std::string& node : others.nodes) added += in_use.contains(node) ? 0 : 1;
  for (const NodeShare& share : *footprint.shares)
    added += in_use.contains(share.node) || others.nodes.contains(share.node) ? 0 : 1;
  return {in_use.size(), added, in_use.size() + added > rule.limit};
}

double SecondsAsked(const LimitTerms& terms, const LimitRule& rule, const Footprint& footprint) {
  const bool scaled =
      rule.counter != nullptr && terms.qos != nullptr && terms.qos->Has(QosFlag::kUsageFactorSafe);
  return RateOf(rule, footprint.tres) * (scaled ? terms.usage_factor() : 1) *
         std::chrono::duration<double>(std::min(footprint.time_limit, kTakenForUnlimited)).count();
}

Weighing WeighTime(const Cluster& cluster, const LimitTerms& terms, const LimitRule& rule,
                   const Footprint& footprint) {
  const double rate = RateOf(rule, footprint.tres);
  const double limit = 60 * static_cast<double>(rule.limit);
  double asked = SecondsAsked(terms, rule, footprint);
  if (rule.counter == nullptr) return {0, Minutes(asked), asked > limit};
  if (rate > 0) asked += CompanionsIn(rule, footprint).seconds;
  // Sums that jobs have entered and left again are not exact.
  double used = std::round(rule.counter->LeftAt(cluster.now()));
  if (rule.kind.measure != kTresRunMinutes) {
    const double past = rule.counter->UsedAt(cluster.now());
    if (!cluster.config().scheduling->enforce.safe)
      return {Minutes(past), Minutes(asked), rate > 0 && past >= limit};
    used = std::round(past + rule.counter->LeftAt(cluster.now()));
  }
  return {Minutes(used), Minutes(asked), rate > 0 && used + asked > limit};
}

Status CheckAlone(Cluster& cluster, const Job& job, bool only_if_denied) {
  const LimitRule* first = nullptr;
  for (const std::string& name : job.request->partitions) {
    const Partition* partition = cluster.FindPartition(name);
    if (partition == nullptr) continue;
    const LimitTerms& terms = cluster.accountant().limits().TermsOf(job, *partition);
    if (only_if_denied && !terms.denies_on_limit) return {};
    const LimitRule* breach =
        FindHopelessBreach(cluster, terms, Footprint(cluster, job, *partition, job.requested));
    if (breach == nullptr) return {};
    if (first == nullptr) first = breach;
  }
  return first == nullptr ? Status() : Violation(*first);
}

}  // namespace

Footprint::Footprint(const Cluster& cluster, const Job& job, const Partition& partition,
                     Tres resources)
    : tres(std::move(resources)),
      time_limit(LeavesTimeLimitOpen(job) ? partition.default_time.value_or(partition.max_time)
                                          : job.time_limit),
      exempt(job.exempt) {
  const ResourceRequest& request = job.request->resources;
  time_limit = std::min(time_limit, request.min_time.value_or(kUnlimited));
  tres.licenses = request.licenses;
  billing =
      BillingOf(tres, partition.billing_weights, cluster.config().scheduling->priority.billing);
  tres.billing.reset();
  if (!partition.billing_weights.empty()) tres.billing = WholeBilling(billing);
}

Footprint::Footprint(const Cluster& cluster, const Job& job, const Partition& partition,
                     const std::vector<NodeShare>& placed, Duration limit)
    : Footprint(cluster, job, partition, SumOf(placed)) {
  time_limit = limit;
  shares = &placed;
}

void Companions::Add(const LimitTerms& terms, const Footprint& footprint) {
  for (const LimitRule& rule : terms.rules) {
    if (rule.counts_time())
      by_counter[rule.counter->pool].seconds += SecondsAsked(terms, rule, footprint);
    if (!rule.counts_nodes()) continue;
    Part& part = by_counter[rule.counter->pool];
    if (footprint.shares == nullptr) {
      part.unplaced_nodes += footprint.tres.nodes;
    } else {
      for (const NodeShare& share : *footprint.shares) part.nodes.insert(share.node);
    }
  }
}

bool LimitsStarts(const LimitRule& rule, const Footprint& footprint) {
  return rule.Binds(footprint.exempt) && rule.kind.measure != kSubmittedJobs &&
         rule.kind.measure != kAccruingJobs;
}

Weighing Weigh(const Cluster& cluster, const LimitTerms& terms, const LimitRule& rule,
               const Footprint& footprint) {
  if (rule.counts_nodes()) return WeighNodes(rule, footprint);
  const Measure measure = rule.kind.measure;
  if (measure == kWall || measure >= kTresMinutes)
    return WeighTime(cluster, terms, rule, footprint);
  const uint64_t asked = measure == kJobs   ? 1
                         : measure == kTres ? AmountOf(footprint.tres, rule.resource)
                                            : MostOnANode(footprint, rule.resource);
  const bool is_minimum = rule.kind.scope == LimitScope::kQosMinimum;
  return {0, asked, is_minimum ? asked < rule.limit : asked > rule.limit};
}

const LimitRule* FindBreach(const Cluster& cluster, const LimitTerms& terms,
                            const Footprint& footprint) {
  const auto found = std::ranges::find_if(terms.rules, [&](const LimitRule& rule) {
    return LimitsStarts(rule, footprint) && Weigh(cluster, terms, rule, footprint).breached;
  });
  return found == terms.rules.end() ? nullptr : &*found;
}

const LimitRule* FindHopelessBreach(const Cluster& cluster, const LimitTerms& terms,
                                    const Footprint& footprint) {
  for (const LimitRule& rule : terms.rules) {
    if (!LimitsStarts(rule, footprint) || rule.kind.measure == kJobs) continue;
    const Weighing weighing = Weigh(cluster, terms, rule, footprint);
    if (rule.kind.measure == kTresRunMinutes ? weighing.asked > rule.limit : weighing.breached)
      return &rule;
  }
  return nullptr;
}

Duration LongestWall(const LimitTerms& terms) {
  for (const LimitRule& rule : terms.rules) {
    if (rule.binding && rule.kind.measure == kWall && rule.counter == nullptr)
      return std::min<Duration>(std::chrono::minutes(rule.limit), kUnlimited);
  }
  return kUnlimited;
}

Status CheckCouldStart(Cluster& cluster, const Job& job) { return CheckAlone(cluster, job, false); }
Status CheckDenyOnLimit(Cluster& cluster, const Job& job) { return CheckAlone(cluster, job, true); }

Status CheckSubmitLimits(Cluster& cluster, const Job& job, uint64_t count, const Job* replaced) {
  if (!cluster.config().scheduling->enforce.limits) return {};
  const LimitBook& book = cluster.accountant().limits();
  std::vector<const LimitRule*> earlier;
  if (replaced != nullptr) earlier = book.CountedBy(*replaced, kSubmittedJobs);
  for (const LimitRule* rule : book.CountedBy(job, kSubmittedJobs)) {
    const auto same = std::ranges::find(earlier, rule->counter, &LimitRule::counter);
    const bool counted = same != earlier.end();
    if (!rule->binding || (counted && (*same)->binding)) continue;
    const uint64_t total = rule->counter->submitted + (counted ? 0 : count);
    if (total > rule->limit) return TooManySubmitted(*rule, total);
  }
  return {};
}

Status CheckSubmitLimits(Cluster& cluster, const std::vector<Job>& added,
                         const std::vector<Shared<Job>>& leaving) {
  const LimitBook& book = cluster.accountant().limits();
  std::map<PoolId, int64_t> growth;
  for (const Shared<Job>& job : leaving) {
    for (const LimitRule* rule : book.CountedBy(*job, kSubmittedJobs))
      --growth[rule->counter->pool];
  }
  for (const Job& job : added) {
    for (const LimitRule* rule : book.CountedBy(job, kSubmittedJobs)) {
      const int64_t more = ++growth[rule->counter->pool];
      if (!rule->binding || more <= 0) continue;
      const uint64_t total = rule->counter->submitted + static_cast<uint64_t>(more);
      if (total > rule->limit) return TooManySubmitted(*rule, total);
    }
  }
  return {};
}

std::optional<PoolId> LicensePool(const Cluster& cluster, const std::string& name) {
  const std::vector<LicenseCount>& totals = cluster.config().scheduling->licenses;
  const auto found = std::ranges::find(totals, name, &LicenseCount::name);
  if (found == totals.end()) return std::nullopt;
  return static_cast<PoolId>(found - totals.begin());
}

Status CheckLicenses(const Cluster& cluster, const ResourceRequest& request) {
  for (const auto& [name, count] : request.licenses) {
    const std::optional<PoolId> pool = LicensePool(cluster, name);
    if (!pool) return Fail("Invalid license specification: there is no licence {}", Quoted(name));
    if (const uint64_t total = cluster.config().scheduling->licenses[*pool].count; count > total)
      return Fail("Invalid license specification: there are only {} of {}", total, name);
    if (std::ranges::count(request.licenses, name, &LicenseCount::name) > 1)
      return Fail("Invalid license specification: {} is named twice", name);
  }
  return {};
}

}  // namespace drover
