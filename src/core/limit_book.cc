#include "core/limit_book.h"

#include <algorithm>

#include "core/cluster.h"
#include "core/job_accounts.h"
#include "core/relative_limits.h"
#include "model/ledger.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

using enum LimitScope;
using enum Measure;

// Without enforcement, users can name any number of accounts.
constexpr size_t kMaxTerms = 100'000;

double Seconds(Duration length) { return std::chrono::duration<double>(length).count(); }

bool IsGroup(LimitScope scope) { return scope == kAssociationGroup || scope == kQosGroup; }

bool IsOnEachJob(LimitKind kind) {
  if (kind.scope == kAssociationMax) return kind.measure >= kWall && kind.measure <= kTresMinutes;
  return kind.scope == kQosJob || kind.scope == kQosMinimum;
}

// Calls `visit` with the measure, the resource and the limit of each that is set.
void ForEachLimit(const LimitSet& set, const auto& visit) {
  const std::string none;
  if (set.jobs) visit(kJobs, none, *set.jobs);
  if (set.accruing_jobs) visit(kAccruingJobs, none, *set.accruing_jobs);
  if (set.submitted_jobs) visit(kSubmittedJobs, none, *set.submitted_jobs);
  if (set.wall) visit(kWall, none, static_cast<uint64_t>(*set.wall / std::chrono::minutes(1)));
  for (const auto& [name, count] : set.tres) visit(kTres, name, count);
  for (const auto& [name, count] : set.tres_per_node) visit(kTresPerNode, name, count);
  for (const auto& [name, count] : set.tres_minutes) visit(kTresMinutes, name, count);
  for (const auto& [name, count] : set.tres_run_minutes) visit(kTresRunMinutes, name, count);
}

// Whether a limit that comes earlier in Slurm's order stands in the place of a later one.
bool Overrides(const LimitRule& earlier, const LimitRule& later) {
  if (earlier.kind.measure != later.kind.measure || earlier.resource != later.resource)
    return false;
  const LimitScope scope = earlier.kind.scope;
  switch (later.kind.scope) {
    case kAssociationGroup:
      return scope == kQosGroup;
    case kAssociationMax:
      return IsOnEachJob(later.kind) ? scope == kQosJob : scope == kQosUser || scope == kQosAccount;
    default:
      return scope == later.kind.scope;
  }
}

double SecondsUsedBeneath(const DirectoryIndex& directory, const Association& top,
                          const UsageLedger& ledger, std::string_view resource, Time now) {
  double sum = SecondsUsed(ledger, ledger.associations, Number(top.id), resource, now);
  for (const Association* child : directory.ChildrenOf(top))
    sum += SecondsUsedBeneath(directory, *child, ledger, resource, now);
  return sum;
}

// No other limit counts jobs that wait.
bool LimitsSubmissions(const Directory& directory) {
  const auto in_association = [](const Shared<Association>& one) {
    return one->group.submitted_jobs || one->max.submitted_jobs;
  };
  const auto in_qos = [](const Shared<Qos>& qos) {
    return qos->group.submitted_jobs || qos->per_account.submitted_jobs ||
           qos->per_user.submitted_jobs;
  };
  return std::ranges::any_of(directory.associations, in_association) ||
         std::ranges::any_of(directory.qos, in_qos);
}

void Advance(LimitCounter& counter, Time now) {
  const double passed = counter.rate * Seconds(now - counter.as_of);
  counter.used += passed;
  counter.left -= passed;
  counter.as_of = now;
}

}  // namespace

double LimitCounter::UsedAt(Time now) const {
  return std::max(0.0, used + rate * Seconds(now - as_of));
}
double LimitCounter::LeftAt(Time now) const {
  return std::max(0.0, left - rate * Seconds(now - as_of));
}

bool LimitRule::counts_nodes() const {
  return counter != nullptr && kind.measure == kTres && resource == "node";
}
bool LimitRule::is_pool() const {
  return counter != nullptr && (kind.measure == kJobs || kind.measure == kTres) && !counts_nodes();
}
bool LimitRule::counts_time() const {
  return counter != nullptr && (kind.measure == kWall || kind.measure >= kTresMinutes);
}

bool LimitRule::Binds(const Exemptions& exempt) const {
  if (kind.measure == kWall && counter == nullptr) return binding && !exempt.time_limit;
  return binding && !(exempt.cpus && resource == "cpu") && !(exempt.memory && resource == "mem");
}

// Lists a job's rules, those that take precedence first.
class LimitBook::Drafter {
 public:
  Drafter(const LimitBook& book, const Job& job, LimitTerms& terms)
      : book_(book), job_(job), terms_(terms) {}

  void AddQos(const Qos& qos) {
    terms_.denies_on_limit |= qos.Has(QosFlag::kDenyOnLimit);
    Add(kQosGroup, qos.group, {.qos = &qos});
    Add(kQosAccount, qos.per_account, {.qos = &qos});
    Add(kQosUser, qos.per_user, {.qos = &qos});
    Add(kQosJob, qos.per_job, {.qos = &qos});
    Add(kQosMinimum, qos.minimum, {.qos = &qos});
  }

  void AddAssociations() {
    for (const Association* association = terms_.association; association != nullptr;
         association = book_.directory_->ParentOf(*association)) {
      Add(kAssociationGroup, association->group, {.association = association});
      Add(kAssociationMax, association->max, {.association = association});
    }
  }

 private:
  void Add(LimitScope scope, const LimitSet& set, const LimitRule& origin) {
    ForEachLimit(set, [&](Measure measure, const std::string& resource, uint64_t limit) {
      LimitRule rule = origin;
      rule.kind = {scope, measure};
      rule.resource = resource;
      rule.limit = limit;
      rule.reason = ReasonFor(rule.kind, resource);
      Add(std::move(rule));
    });
  }

  void Add(LimitRule rule) {
    if (rule.kind.measure == kAccruingJobs && rule.qos != nullptr &&
        (terms_.qos == nullptr || rule.qos->id != terms_.qos->id))
      return;
    for (const LimitRule& earlier : terms_.rules) {
      // The nearest association's Max limit is the one that is inherited.
      if (rule.kind.scope == kAssociationMax && earlier.kind == rule.kind &&
          earlier.resource == rule.resource)
        return;
      if (Overrides(earlier, rule)) rule.binding = false;
    }
    if (!IsOnEachJob(rule.kind)) rule.counter = &book_.CounterFor(rule, job_, terms_);
    const bool scaled = rule.association != nullptr && terms_.qos != nullptr &&
                        (rule.kind.measure == kTres || rule.kind.measure == kTresPerNode);
    if (scaled && terms_.qos->limit_factor && terms_.qos->limit_factor->millionths != 0) {
      constexpr double kMost = 1e18;
      rule.limit = static_cast<uint64_t>(std::min(
          kMost, static_cast<double>(rule.limit) *
                     static_cast<double>(terms_.qos->limit_factor->millionths) / Factor::kOne));
    }
    terms_.rules.push_back(std::move(rule));
  }

  const LimitBook& book_;
  const Job& job_;
  LimitTerms& terms_;
};

LimitBook::LimitBook(const Cluster& cluster) : cluster_(cluster), directory_(cluster.directory()) {
  if (!cluster.config().scheduling->enforce.limits) return;
  const auto count = [&](const Shared<JobRecord>& record) { Count(record->job, true); };
  const JobTable& jobs = cluster.state().jobs;
  LimitsSubmissions(directory_->directory()) ? jobs.ForEachByUser(count)
                                             : jobs.ForEachUnderWay(count);
}

const LimitTerms& LimitBook::TermsOf(const Job& job, const Partition& partition) const {
  const JobRequest& request = *job.request;
  const auto key = std::tie(job.owner.uid, request.account, request.qos, partition.name);
  if (const auto found = terms_.find(key); found != terms_.end()) return found->second;

  const Enforcement& enforce = cluster_.config().scheduling->enforce;
  if (terms_.size() >= kMaxTerms && !enforce.limits) terms_.clear();
  LimitTerms& terms = terms_[TermsKey(key)];
  terms.association = directory_->ForJob(job.owner.user, request.account, partition.name);
  terms.qos = directory_->FindQos(request.qos);
  if (const Qos* qos = directory_->FindQos(partition.qos); qos != terms.qos)
    terms.partition_qos = qos;
  terms.obstacle = AccessObstacle(cluster_, job.owner.user, request, partition);

  std::vector<const Qos*> order = {terms.partition_qos, terms.qos};
  if (terms.qos != nullptr && terms.qos->Has(QosFlag::kOverPartQos)) std::swap(order[0], order[1]);
  std::erase(order, nullptr);
  std::optional<uint32_t> threshold;
  for (const Qos* qos : order) threshold = threshold ? threshold : qos->min_priority_threshold;
  if (!threshold && terms.association != nullptr)
    threshold = directory_->Effective(*terms.association).min_priority_threshold;
  terms.least_priority_for_promise =
      threshold.value_or(cluster_.config().scheduling->backfill.least_priority);
  if (!enforce.limits) return terms;

  Drafter drafter(*this, job, terms);
  for (const Qos* qos : order) drafter.AddQos(*InCounts(qos));
  drafter.AddAssociations();
  // Slurm looks at the number of jobs before it looks at their resources.
  std::ranges::stable_partition(terms.rules,
                                [](const LimitRule& rule) { return rule.kind.measure <= kWall; });
  return terms;
}

LimitCounter& LimitBook::CounterFor(const LimitRule& rule, const Job& job,
                                    const LimitTerms& terms) const {
  const LimitScope scope = rule.kind.scope;
  const Association* association = scope == kAssociationMax ? terms.association : rule.association;
  const uint32_t owner = rule.qos != nullptr ? KeyOf(*rule.qos) : KeyOf(*association);
  std::string subject;
  if (scope == kQosUser) subject = std::to_string(job.owner.uid);
  if (scope == kQosAccount && terms.association != nullptr) subject = terms.association->account;
  LimitCounter*& counter = counter_index_[{rule.kind, owner, subject, rule.resource}];
  if (counter != nullptr) return *counter;
  const size_t pool = cluster_.config().scheduling->licenses.size() + counters_.size();
  counter = &counters_.emplace_back(LimitCounter{.kind = rule.kind,
                                                 .resource = rule.resource,
                                                 .owner = owner,
                                                 .pool = static_cast<PoolId>(pool),
                                                 .as_pool = {rule.limit, rule.reason},
                                                 .as_of = cluster_.now()});
  ReadUsage(*counter);
  return *counter;
}

const Qos* LimitBook::InCounts(const Qos* qos) const {
  if (!qos->Has(QosFlag::kRelative)) return qos;
  const auto [entry, is_new] = relative_.try_emplace(qos->id);
  if (is_new) entry->second = WithCountedLimits(cluster_, *qos);
  return &entry->second;
}

void LimitBook::ReadUsage(LimitCounter& counter) const {
  const auto [scope, measure] = counter.kind;
  if (!IsGroup(scope) || (measure != kWall && measure != kTresMinutes)) return;
  const UsageLedger& ledger = cluster_.state().usage;
  const std::string_view resource = measure == kWall ? kWallUsage : counter.resource;
  const Time now = cluster_.now();
  Advance(counter, now);
  counter.used =
      scope == kQosGroup
          ? SecondsUsed(ledger, ledger.qos, counter.owner, resource, now)
          : SecondsUsedBeneath(*directory_, *directory_->Find(AssociationId{counter.owner}), ledger,
                               resource, now);
}

void LimitBook::RereadUsage() {
  for (LimitCounter& counter : counters_) ReadUsage(counter);
}

Pool LimitBook::PoolOf(PoolId pool) const {
  const std::vector<LicenseCount>& licenses = cluster_.config().scheduling->licenses;
  if (pool < licenses.size()) return {licenses[pool].count, Reason::kLicenses};
  return counters_.at(pool - licenses.size()).as_pool;
}

std::vector<const LimitRule*> LimitBook::CountedBy(const Job& job, Measure measure) const {
  std::vector<const LimitRule*> rules;
  for (const std::string& name : job.request->partitions) {
    const Partition* partition = cluster_.FindPartition(name);
    if (partition == nullptr || (HasStarted(job) && name != job.partition)) continue;
    for (const LimitRule& rule : TermsOf(job, *partition).rules) {
      if (rule.kind.measure != measure) continue;
      const auto same = std::ranges::find(rules, rule.counter, &LimitRule::counter);
      if (same == rules.end()) {
        rules.push_back(&rule);
      } else if (rule.binding) {
        *same = &rule;
      }
    }
  }
  return rules;
}

bool LimitBook::CountsUnplanned(const Job& job) const {
  if (!cluster_.config().scheduling->enforce.limits) return false;
  const Partition* partition = cluster_.FindPartition(job.partition);
  return partition != nullptr &&
         std::ranges::any_of(TermsOf(job, *partition).rules, [](const LimitRule& rule) {
           return rule.counts_nodes() || rule.counts_time();
         });
}

void LimitBook::Count(const Job& job, bool in) {
  if (!cluster_.config().scheduling->enforce.limits) return;
  if (!HasEnded(job.state) || job.requeue_when_stopped) {
    for (const LimitRule* rule : CountedBy(job, kSubmittedJobs))
      rule->counter->submitted += in ? JobCount(job) : -JobCount(job);
  }
  const Partition* partition = cluster_.FindPartition(job.partition);
  if (HoldsResources(job) && partition != nullptr) CountRunning(job, TermsOf(job, *partition), in);
}

void LimitBook::CountRunning(const Job& job, const LimitTerms& terms, bool in) {
  if (!in) on_the_clock_.erase(job.id);
  for (const LimitRule& rule : terms.rules) {
    if (in && (rule.kind.measure == kTresMinutes || rule.counts_time()))
      on_the_clock_.insert(job.id);
    if (rule.counts_nodes()) {
      for (const NodeShare& share : job.allocation) {
        uint32_t& jobs = rule.counter->nodes[share.node];
        jobs = in ? jobs + 1 : jobs - 1;
        if (jobs == 0) rule.counter->nodes.erase(share.node);
      }
    } else if (rule.counts_time()) {
      const double rate =
          (in ? 1 : -1) * RateOf(rule, Allocated(job)) * job.started.charging.usage_factor;
      Advance(*rule.counter, cluster_.now());
      rule.counter->left += rate * SecondsLeft(job, cluster_.now());
      if (job.state == JobState::kRunning) rule.counter->rate += rate;
    }
  }
}

uint64_t JobCount(const Job& job) { return IsArray(job) ? job.array.tasks.size() : 1; }

double SecondsLeft(const Job& job, Time now) {
  return Seconds(std::min(job.time_limit, kTakenForUnlimited) - RunTime(job, now));
}

double RateOf(const LimitRule& rule, const Tres& tres) {
  return rule.kind.measure == kWall ? 1 : static_cast<double>(AmountOf(tres, rule.resource));
}

}  // namespace drover
