#include "core/usage_upkeep.h"

#include <algorithm>
#include <ctime>
#include <map>

#include "core/accountant.h"
#include "core/lifecycle.h"
#include "core/limit_book.h"
#include "core/priorities.h"

namespace drover {
namespace {

using ResetPeriod = PriorityConfig::ResetPeriod;

// Of the period that `now` is in, by local time. Not set if there are no periods.
Time PeriodStart(ResetPeriod period, Time now) {
  if (period == ResetPeriod::kNone || period == ResetPeriod::kNow) return {};
  const time_t seconds = UnixSeconds(now);
  tm date{};
  localtime_r(&seconds, &date);
  date.tm_sec = date.tm_min = date.tm_hour = 0;
  date.tm_isdst = -1;
  if (period == ResetPeriod::kWeekly) date.tm_mday -= date.tm_wday;
  if (period >= ResetPeriod::kMonthly) date.tm_mday = 1;
  if (period == ResetPeriod::kQuarterly) date.tm_mon -= date.tm_mon % 3;
  if (period == ResetPeriod::kYearly) date.tm_mon = 0;
  return Time(std::chrono::seconds(mktime(&date)));
}

bool HasUsedUp(const LimitRule& rule, const Job& job, Time now) {
  const Measure measure = rule.kind.measure;
  if (!rule.Binds(job.exempt) || (measure != Measure::kTresMinutes && !rule.counts_time()) ||
      measure == Measure::kTresRunMinutes)
    return false;
  const double rate = RateOf(rule, Allocated(job));
  const double used = rule.counter != nullptr
                          ? rule.counter->UsedAt(now)
                          : rate * std::chrono::duration<double>(RunTime(job, now)).count();
  return rate > 0 && used >= 60 * static_cast<double>(rule.limit);
}

}  // namespace

bool AlignLedger(Cluster& cluster) {
  const PriorityConfig& config = cluster.config().scheduling->priority;
  const UsageLedger& ledger = cluster.state().usage;
  if (!IsSet(ledger.period_start)) cluster.Emit(UsageCharged{cluster.now(), config.half_life});
  const Time start = PeriodStart(config.reset_period, cluster.now());
  const bool reset = start > ledger.period_start;
  if (reset) cluster.Emit(UsageCharged{start, ledger.half_life, true});
  if (ledger.half_life != config.half_life)
    cluster.Emit(UsageCharged{cluster.now(), config.half_life});
  return reset;
}

void ResetUsageIfAsked(Cluster& cluster) {
  const PriorityConfig& config = cluster.config().scheduling->priority;
  if (config.reset_period == ResetPeriod::kNow)
    cluster.Emit(UsageCharged{cluster.now(), config.half_life, true});
}

void EndJobsOutOfMinutes(Cluster& cluster) {
  if (cluster.config().scheduling->enforce.safe) return;
  const LimitBook& book = cluster.accountant().limits();
  std::vector<std::pair<JobId, const LimitRule*>> spent;
  for (const JobId id : book.on_the_clock()) {
    const Shared<Job> job = cluster.FindJob(id);
    if (job->state != JobState::kRunning) continue;
    const std::vector<LimitRule>& rules =
        book.TermsOf(*job, *cluster.FindPartition(job->partition)).rules;
    const auto rule = std::ranges::find_if(
        rules, [&](const LimitRule& each) { return HasUsedUp(each, *job, cluster.now()); });
    if (rule != rules.end()) spent.emplace_back(id, &*rule);
  }
  for (const auto& [id, rule] : spent) {
    if (HasEnded(cluster.FindJob(id)->state)) continue;  // With another of its components.
    EndJob(cluster, {.id = id,
                     .state = JobState::kTimeout,
                     .cause = StopCause::kTimeLimit,
                     .reason = Reason::kTimeLimit,
                     .detail = fmt::format(
                         "the {} {}{}minutes of {} of {} {} were used up", rule->limit,
                         rule->resource, rule->resource.empty() ? "" : " ", SettingName(rule->kind),
                         rule->qos != nullptr ? "QOS" : "account",
                         rule->qos != nullptr ? rule->qos->name : rule->association->account)});
  }
}

void LetJobsAccrue(Cluster& cluster) {
  const LimitBook& book = cluster.accountant().limits();
  const Priorities& priorities = *cluster.accountant().priorities();
  if (!priorities.limits_accrual()) return;
  std::map<PoolId, uint64_t> accruing;
  std::vector<Shared<Job>> waiting;
  cluster.state().jobs.ForEach([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (job.state != JobState::kPending || !IsSet(job.eligible_time) ||
        job.eligible_time > cluster.now() || !priorities.IsAccrualLimited(job))
      return;
    if (!HasAccrueTime(job)) return waiting.push_back(JobOf(record));
    for (const LimitRule* rule : book.CountedBy(job, Measure::kAccruingJobs))
      accruing[rule->counter->pool] += JobCount(job);
  });
  for (const Shared<Job>& job : waiting) {
    const std::vector<const LimitRule*> rules = book.CountedBy(*job, Measure::kAccruingJobs);
    if (std::ranges::any_of(rules, [&](const LimitRule* rule) {
          return rule->binding && accruing[rule->counter->pool] >= rule->limit;
        }))
      continue;
    for (const LimitRule* rule : rules) accruing[rule->counter->pool] += JobCount(*job);
    // Room was made at some time since the last calculation.
    cluster.Emit(JobChanged{.id = job->id,
                            .accrue_time = std::max(job->eligible_time, priorities.ages_as_of())});
  }
}

}  // namespace drover
