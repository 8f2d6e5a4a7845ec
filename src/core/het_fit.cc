#include "core/het_fit.h"

#include <algorithm>

#include "core/accountant.h"
#include "core/limit_violation.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

// Those in which it could start by itself.
std::vector<Scheduler::Part> PartsOf(Cluster& cluster, const Job& job) {
  std::vector<Scheduler::Part> parts;
  for (const std::string& name : job.request->partitions) {
    if (cluster.FindPartition(name) != nullptr &&
        cluster.scheduler().Assess(job, name).obstacle == Reason::kNone)
      parts.push_back({&job, name});
  }
  return parts;
}

std::vector<std::vector<Claim>> WaysToClaim(Cluster& cluster, const Job& job) {
  std::vector<std::vector<Claim>> ways;
  for (const Scheduler::Part& part : PartsOf(cluster, job)) {
    ways.push_back(
        cluster.accountant().ClaimsOf(job, *cluster.FindPartition(part.partition),
                                      cluster.scheduler().Assess(job, part.partition).requested));
  }
  return ways;
}

Status CheckLicensesTogether(const Cluster& cluster, const std::vector<Job>& components) {
  for (const auto& [name, total] : cluster.config().scheduling->licenses) {
    uint64_t asked = 0;
    for (const Job& job : components) {
      for (const LicenseCount& license : job.request->resources.licenses)
        asked += license.name == name ? license.count : 0;
    }
    if (asked > total) {
      return Fail(
          "Invalid license specification: the components ask for {} of {} between them, but there "
          "are {}",
          asked, name, total);
    }
  }
  return {};
}

// `total` is what all the components take. As for one job, limits on the number of jobs refuse
// none.
Status CheckLimitsTogether(Cluster& cluster, const Job& job, const PoolAmounts& total,
                           const Companions& companions, bool only_if_denied) {
  const LimitRule* first = nullptr;
  for (const Scheduler::Part& part : PartsOf(cluster, job)) {
    const Partition& partition = *cluster.FindPartition(part.partition);
    const LimitTerms& terms = cluster.accountant().limits().TermsOf(job, partition);
    if (only_if_denied && !terms.denies_on_limit) return {};
    const auto of_pool = std::ranges::find_if(terms.rules, [&](const LimitRule& rule) {
      return rule.is_pool() && rule.kind.measure != Measure::kJobs && rule.Binds(job.exempt) &&
             AmountIn(total, rule.counter->pool) > rule.limit;
    });
    Footprint footprint(cluster, job, partition, job.requested);
    footprint.companions = &companions;
    const LimitRule* breach =
        of_pool != terms.rules.end() ? &*of_pool : FindHopelessBreach(cluster, terms, footprint);
    if (breach == nullptr) return {};
    if (first == nullptr) first = breach;
  }
  return first == nullptr ? Status() : Violation(*first);
}

}  // namespace

std::vector<std::vector<Scheduler::Part>> LineupsOf(Cluster& cluster,
                                                    const std::vector<Shared<Job>>& components,
                                                    const std::string& partition) {
  std::vector<std::vector<Scheduler::Part>> options;
  options.reserve(components.size());
  for (const Shared<Job>& job : components) options.push_back(PartsOf(cluster, *job));
  std::erase_if(options.front(),
                [&](const Scheduler::Part& part) { return part.partition != partition; });
  return Lineups(options);
}

bool FitOnlyApart(Cluster& cluster, const std::vector<Shared<Job>>& components) {
  if (components.size() < 2) return false;
  bool judged = false;
  for (const std::string& partition : components.front()->request->partitions) {
    for (const std::vector<Scheduler::Part>& parts : LineupsOf(cluster, components, partition)) {
      if (cluster.scheduler().FitTogether(parts)) return false;
      judged = true;
    }
  }
  return judged;
}

PoolAmounts ClaimsBeside(Cluster& cluster, const std::vector<Shared<Job>>& components,
                         const Job& job) {
  PoolAmounts sum;
  for (const Shared<Job>& other : components) {
    if (other->id != job.id) AddLeastClaims(WaysToClaim(cluster, *other), sum);
  }
  return sum;
}

Companions CompanionsOf(Cluster& cluster, const std::vector<Shared<Job>>& components,
                        const Job& job) {
  Companions companions;
  for (const Shared<Job>& other : components) {
    const std::vector<Scheduler::Part> parts = PartsOf(cluster, *other);
    if (other->id == job.id || parts.size() != 1) continue;
    const Partition& partition = *cluster.FindPartition(parts.front().partition);
    companions.Add(
        cluster.accountant().limits().TermsOf(*other, partition),
        {cluster, *other, partition, cluster.scheduler().Assess(*other, partition.name).requested});
  }
  return companions;
}

Status CheckTogether(Cluster& cluster, const std::vector<Job>& components, bool test_only) {
  if (components.size() < 2) return {};
  std::vector<Shared<Job>> jobs;
  jobs.reserve(components.size());
  for (const Job& job : components) jobs.push_back(Share(job));
  PoolAmounts total;
  for (const Job& job : components) AddLeastClaims(WaysToClaim(cluster, job), total);
  for (const Job& job : components)
    RETURN_IF_ERROR(
        CheckLimitsTogether(cluster, job, total, CompanionsOf(cluster, jobs, job), !test_only));
  // A held job need not fit yet: its owner may mean to change it first.
  if (components.front().hold != Hold::kNone) return {};
  RETURN_IF_ERROR(CheckLicensesTogether(cluster, components));
  if (!FitOnlyApart(cluster, jobs)) return {};
  return Fail(
      "Requested node configuration is not available: each of the {} components fits by itself, "
      "but no way was found to place them all at once",
      components.size());
}

}  // namespace drover
