#include "simulate/summary.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/wording.h"

namespace drover::simulate {
namespace {

using namespace std::chrono_literals;

constexpr double kShortestRunSeconds = 10;
constexpr size_t kPeriods = 180;
constexpr size_t kMaxIdsInRemark = 8;
constexpr Duration kWaitBounds[] = {1s, 1min, 10min, 1h, 4h, 12h, 24h, 72h, 168h, kUnlimited};

double SecondsIn(Duration duration) { return static_cast<double>(duration.count()) / 1000; }

double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

Waits WaitsOf(std::vector<const Fate*> fates) {
  if (fates.empty()) return {};
  std::ranges::sort(fates, {}, &Fate::wait);
  const auto percentile = [&](size_t percent) {
    return SecondsIn(fates[(fates.size() * percent + 99) / 100 - 1]->wait);
  };
  Waits waits{fates.size(), 0, percentile(50), percentile(95), percentile(100)};
  for (const Fate* fate : fates) {
    waits.mean_s += SecondsIn(fate->wait);
    waits.mean_slowdown += std::max(1.0, SecondsIn(fate->wait + fate->run) /
                                             std::max(SecondsIn(fate->run), kShortestRunSeconds));
  }
  waits.mean_s /= static_cast<double>(fates.size());
  waits.mean_slowdown /= static_cast<double>(fates.size());
  return waits;
}

// 0, 1, 2-4, 5-16 and so on.
std::vector<SizeClass> BySize(const Trace& trace, const Outcome& outcome,
                              uint64_t (*size_of)(const TraceJob&)) {
  std::map<uint64_t, std::vector<const Fate*>> groups;
  for (size_t i = 0; i < trace.jobs.size(); ++i) {
    if (!outcome.fates[i].refusal.empty()) continue;
    const uint64_t size = size_of(trace.jobs[i]);
    uint64_t most = std::min<uint64_t>(size, 1);
    while (most < size) most *= 4;
    groups[most].push_back(&outcome.fates[i]);
  }
  std::vector<SizeClass> classes;
  classes.reserve(groups.size());
  for (auto& [most, fates] : groups)
    classes.push_back({most == 0 ? 0 : most / 4 + 1, most, WaitsOf(std::move(fates))});
  return classes;
}

void AddPeriods(const std::vector<Load>& loads, Summary& summary) {
  summary.periods.resize(kPeriods);
  if (summary.span == Duration()) return;
  const auto place = [&](Time time) {
    return SecondsIn(time - summary.start) / SecondsIn(summary.span) * kPeriods;
  };
  for (size_t i = 0; i + 1 < loads.size(); ++i) {
    const Load& load = loads[i];
    const double from = place(load.time);
    const double to = place(loads[i + 1].time);
    for (auto p = static_cast<size_t>(from); p < kPeriods && static_cast<double>(p) < to; ++p) {
      const double part =
          std::min(to, static_cast<double>(p + 1)) - std::max(from, static_cast<double>(p));
      const auto share = [&](uint64_t used, uint64_t all) {
        return part * Ratio(static_cast<double>(used), static_cast<double>(all));
      };
      Period& period = summary.periods[p];
      period.cpu_utilisation += share(load.cpus, summary.cpus);
      period.gpu_utilisation += share(load.gpus, summary.gpus);
      period.waiting += share(load.waiting, 1);
      period.most_waiting = std::max(period.most_waiting, load.waiting);
    }
  }
  for (const Period& period : summary.periods) {
    summary.cpu_utilisation += period.cpu_utilisation / kPeriods;
    summary.gpu_utilisation += period.gpu_utilisation / kPeriods;
  }
}

}  // namespace

Summary Summarize(std::string name, const Trace& trace, const Site& site, const Outcome& outcome) {
  Summary summary{.name = std::move(name),
                  .title = trace.title,
                  .machine = site.machine,
                  .policy = site.policy,
                  .has_dates = trace.has_dates,
                  .start = trace.jobs.front().submit,
                  .cpus = site.cpus,
                  .gpus = site.gpus,
                  .passed_over = trace.passed_over,
                  .notes = trace.notes};
  summary.notes.insert(summary.notes.end(), site.notes.begin(), site.notes.end());
  summary.distribution.reserve(std::size(kWaitBounds));
  for (const Duration bound : kWaitBounds) summary.distribution.push_back({bound});

  std::vector<const Fate*> ran;
  for (size_t i = 0; i < trace.jobs.size(); ++i) {
    const Fate& fate = outcome.fates[i];
    if (!fate.refusal.empty()) {
      summary.never_ran[fate.refusal].push_back(trace.jobs[i].id);
      continue;
    }
    ran.push_back(&fate);
    summary.span =
        std::max(summary.span, trace.jobs[i].submit + fate.wait + fate.run - summary.start);
    summary.preemptions += fate.preemptions;
    summary.cut_short += fate.cut_short ? 1 : 0;
    ++std::ranges::upper_bound(summary.distribution, fate.wait, {}, &WaitClass::below)->jobs;
  }
  summary.waits = WaitsOf(std::move(ran));
  summary.by_cpus = BySize(trace, outcome, [](const TraceJob& job) { return uint64_t{job.cpus}; });
  if (site.gpus != 0)
    summary.by_gpus = BySize(trace, outcome, [](const TraceJob& job) { return job.gpus; });
  if (!summary.by_gpus.empty() && summary.by_gpus.back().most == 0) summary.by_gpus.clear();
  AddPeriods(outcome.loads, summary);
  return summary;
}

std::string LabelOf(const SizeClass& size) {
  if (size.least == size.most) return std::to_string(size.most);
  return fmt::format("{}-{}", size.least, size.most);
}

std::string SpokenSeconds(double seconds) { return Spoken(Duration(std::llround(seconds * 1000))); }

std::vector<std::string> Remarks(const Summary& summary) {
  std::vector<std::string> remarks = summary.notes;
  for (const auto& [why, rows] : summary.passed_over)
    remarks.push_back(fmt::format("Passed over, {}: {}.", why, Grouped(rows)));
  for (const auto& [why, ids] : summary.never_ran) {
    const auto shown = static_cast<ptrdiff_t>(std::min(ids.size(), kMaxIdsInRemark));
    remarks.push_back(fmt::format("{} never ran ({}{}): {}.", Counted(ids.size(), "job"),
                                  Join({ids.begin(), ids.begin() + shown}, ", "),
                                  ids.size() > kMaxIdsInRemark ? ", ..." : "", why));
  }
  if (summary.preemptions != 0)
    remarks.push_back(fmt::format("Preemptions: {}.", Grouped(summary.preemptions)));
  if (summary.cut_short != 0) {
    remarks.push_back(fmt::format("Ended early, by preemption or a limit on time or minutes: {}.",
                                  Counted(summary.cut_short, "job")));
  }
  return remarks;
}

}  // namespace drover::simulate
