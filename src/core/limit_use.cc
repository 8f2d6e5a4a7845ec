#include "core/limit_use.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/accountant.h"
#include "core/het_fit.h"
#include "core/het_jobs.h"
#include "core/limit_checks.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

std::vector<Shared<Job>> RunningJobs(const Cluster& cluster) {
  std::set<JobId> ids;
  for (const auto& [node, jobs] : cluster.index().by_node) ids.insert(jobs.begin(), jobs.end());
  std::vector<Shared<Job>> jobs;
  jobs.reserve(ids.size());
  for (const JobId id : ids) jobs.push_back(cluster.FindJob(id));
  return jobs;
}

// In the unit of the rule's limit.
uint64_t HeldBy(const Cluster& cluster, const Job& job, const LimitRule& rule) {
  if (rule.kind.measure == Measure::kJobs) return 1;
  if (!rule.counts_time()) return AmountOf(Allocated(job), rule.resource);
  double seconds = std::max(0.0, SecondsLeft(job, cluster.now()));
  if (rule.kind.measure != Measure::kTresRunMinutes) {
    if (!cluster.config().scheduling->enforce.safe) seconds = 0;
    seconds += std::chrono::duration<double>(RunTime(job, cluster.now())).count();
  }
  return static_cast<uint64_t>(RateOf(rule, Allocated(job)) * job.started.charging.usage_factor *
                               seconds / 60);
}

// Returns how many were new, since a node counts once however many jobs share it.
uint64_t AddNodes(const Job& job, std::set<std::string>& nodes) {
  const size_t before = nodes.size();
  for (const NodeShare& share : job.allocation) nodes.insert(share.node);
  return nodes.size() - before;
}

LimitUse Describe(const LimitRule& rule, const Weighing& weighing) {
  const Measure measure = rule.kind.measure;
  LimitUse use{.reason = rule.reason,
               .setting = std::string(SettingName(rule.kind)),
               .resource = measure == Measure::kJobs   ? "jobs"
                           : measure == Measure::kWall ? "minutes"
                                                       : rule.resource,
               .is_minimum = rule.kind.scope == LimitScope::kQosMinimum,
               .in_minutes = measure >= Measure::kTresMinutes,
               .limit = rule.limit,
               .used = weighing.used,
               .asked = weighing.asked};
  if (rule.qos != nullptr) {
    use.owner = LimitUse::Owner::kQos;
    use.owner_name = rule.qos->name;
  } else if (rule.association->user.empty()) {
    use.owner = LimitUse::Owner::kAccount;
    use.owner_name = rule.association->account;
  } else {
    use.owner = LimitUse::Owner::kUser;
    use.owner_name = rule.association->user;
  }
  return use;
}

class UseSurvey {
 public:
  UseSurvey(Cluster& cluster, const Job& job)
      : cluster_(cluster),
        job_(job),
        book_(cluster.accountant().limits()),
        beside_(ClaimsBeside(cluster, ComponentsOf(cluster, job), job)),
        companions_(CompanionsOf(cluster, ComponentsOf(cluster, job), job)) {}

  void AddRules(const Partition& partition) {
    const LimitTerms& terms = book_.TermsOf(job_, partition);
    if (terms.rules.empty()) return;
    Footprint footprint(cluster_, job_, partition,
                        cluster_.scheduler().Assess(job_, partition.name).requested);
    footprint.companions = &companions_;
    for (const LimitRule& rule : terms.rules) {
      if (!LimitsStarts(rule, footprint)) continue;
      Weighing weighing = Weigh(cluster_, terms, rule, footprint);
      if (rule.is_pool()) weighing.used = cluster_.scheduler().Used(rule.counter->pool);
      if (rule.is_pool() && weighing.asked != 0)
        weighing.asked += AmountIn(beside_, rule.counter->pool);
      if ((rule.is_pool() || rule.counts_nodes()) && weighing.asked != 0)
        weighing.breached = weighing.used + weighing.asked > rule.limit;
      if (!weighing.breached) continue;
      LimitUse use = Describe(rule, weighing);
      if (std::ranges::any_of(uses_, [&](const LimitUse& other) {
            return other.reason == use.reason && other.owner == use.owner &&
                   other.owner_name == use.owner_name && other.resource == use.resource;
          }))
        continue;
      if (rule.counter != nullptr) {
        std::map<std::string, std::set<std::string>> nodes_by_user;
        AddHolders(use, [&](const Job& other) -> uint64_t {
          if (!CountsTowards(other, rule.counter)) return 0;
          if (!rule.counts_nodes()) return HeldBy(cluster_, other, rule);
          return AddNodes(other, nodes_by_user[other.owner.user]);
        });
      }
      uses_.push_back(std::move(use));
    }
  }

  void AddLicenses() {
    const std::vector<LicenseCount>& totals = cluster_.config().scheduling->licenses;
    for (const LicenseCount& license : job_.request->resources.licenses) {
      LimitUse use{.reason = Reason::kLicenses,
                   .setting = "License",
                   .resource = license.name,
                   .asked = license.count};
      if (const std::optional<PoolId> pool = LicensePool(cluster_, license.name)) {
        use.limit = totals[*pool].count;
        use.used = cluster_.scheduler().Used(*pool);
        if (use.asked != 0) use.asked += AmountIn(beside_, *pool);
      }
      if (use.asked == 0 || use.used + use.asked <= use.limit) continue;
      const std::string resource = fmt::format("{}{}", kLicensePrefix, license.name);
      AddHolders(use, [&](const Job& other) { return AmountOf(Allocated(other), resource); });
      uses_.push_back(std::move(use));
    }
  }

  std::vector<LimitUse> Take() { return std::move(uses_); }

 private:
  bool CountsTowards(const Job& other, const LimitCounter* counter) const {
    const Partition* partition = cluster_.FindPartition(other.partition);
    return partition != nullptr && std::ranges::count(book_.TermsOf(other, *partition).rules,
                                                      counter, &LimitRule::counter) != 0;
  }

  void AddHolders(LimitUse& use, const auto& amount_of) {
    if (running_.empty()) running_ = RunningJobs(cluster_);
    for (const Shared<Job>& other : running_) {
      if (const uint64_t amount = amount_of(*other); amount != 0)
        use.holders.emplace_back(other->id, amount);
    }
  }

  Cluster& cluster_;
  const Job& job_;
  const LimitBook& book_;
  PoolAmounts beside_;  // What the other components of its job ask for.
  Companions companions_;
  std::vector<Shared<Job>> running_;
  std::vector<LimitUse> uses_;
};

}  // namespace

std::vector<LimitUse> LimitsInTheWay(Cluster& cluster, const Job& job) {
  UseSurvey inquiry(cluster, job);
  for (const std::string& name : job.request->partitions) {
    if (const Partition* partition = cluster.FindPartition(name)) inquiry.AddRules(*partition);
  }
  inquiry.AddLicenses();
  return inquiry.Take();
}

std::vector<std::string> QosOpenTo(const Cluster& cluster, const Job& job) {
  const DirectoryIndex& directory = *cluster.directory();
  const Association* association =
      directory.ForJob(job.owner.user, job.request->account, job.request->partitions.front());
  return association == nullptr ? std::vector<std::string>()
                                : directory.Effective(*association).qos;
}

}  // namespace drover
