// A stream of short jobs: how fast it goes, and whether anything grows while it lasts.
#include <algorithm>
#include <array>
#include <ctime>

#include "bench/load/figures.h"
#include "bench/load/parts.h"
#include "bench/load/rig.h"

namespace drover::load {
namespace {

constexpr double kJobsPerCpuSecondTarget = 10'000;
constexpr double kJobsPerSecondTarget = 5000;
constexpr double kHistoryLagTargetSeconds = 1;
constexpr double kSecondsBetweenProbes = 0.5;
constexpr size_t kThroughputWindows = 6;
constexpr size_t kSoakRows = 12;
constexpr double kSecondsBetweenSamples = 0.25;
// The most by which a quantity that has stopped growing may still differ.
constexpr double kSteadyRatio = 1.1;

// Asks the history about the job that ended last. The answer comes once all before it is recorded.
class HistoryProbe {
 public:
  explicit HistoryProbe(Rig& rig) : book_(rig.book()), link_(rig.NewLink(rig.administrator())) {}

  bool busy() const { return link_->busy(); }
  double worst_seconds() const { return worst_seconds_; }

  void AskIfDue() {
    if (!busy() && asked_.seconds() >= kSecondsBetweenProbes && book_.finished() > 0) Ask();
  }

  void Ask() {
    asked_ = {};
    found_ = false;
    const JobId id = book_.last_finished();
    link_->Ask(FrameOf(ListHistory{{.filter = {.jobs = {{id}}}}}),
               [this, id](std::string_view frame, bool more) {
                 const Result<HistoryRows> part = ReplyIn<HistoryRows>(frame);
                 if (!part.ok()) return book_.Fault(part.error());
                 for (const HistoryRow& row : part->rows)
                   found_ = row.job.state == JobState::kCompleted;
                 if (!more && !found_) book_.Fault(Fail("the history lacks the end of job {}", id));
                 worst_seconds_ = std::max(worst_seconds_, asked_.seconds());
               });
  }

 private:
  JobBook& book_;
  const std::unique_ptr<UserLink> link_;
  Stopwatch asked_;
  bool found_ = false;
  double worst_seconds_ = 0;
};

// Submits while `go_on`, which is told how many jobs there have been. Returns when all have
// finished.
Status StreamJobs(Rig& rig, const std::function<bool(uint64_t jobs)>& go_on,
                  const std::function<void()>& watch) {
  const JobBook& book = rig.book();
  return rig.SubmitUntil(
      [&](uint64_t under_way) {
        const uint64_t jobs = book.accepted() + under_way;
        return jobs < book.finished() + rig.options().ahead && go_on(jobs);
      },
      [&] {
        watch();
        return !go_on(book.accepted()) && book.finished() == book.accepted();
      });
}

Status CheckStream(Rig& rig) {
  RETURN_IF_ERROR(rig.CheckHistory());
  fmt::print("  Each of {} jobs ran once, and is in the history.\n", rig.book().finished());
  return {};
}

double OwnCpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

Result<double> MeasureThroughput(const Options& options) {
  fmt::print("throughput: jobs of {} users for {} s, on {} nodes\n", options.users, options.seconds,
             options.nodes);
  ASSIGN_OR_RETURN(const std::unique_ptr<Rig> rig, Rig::Start(options, Duration(options.run_ms)));
  HistoryProbe probe(*rig);
  const double window_seconds = static_cast<double>(options.seconds) / kThroughputWindows;
  std::array<uint64_t, kThroughputWindows> windows{};
  uint64_t counted = 0;
  const double cpu_before = rig->controller().Measure().cpu_seconds;
  const double own_before = OwnCpuSeconds();
  const Stopwatch watch;
  RETURN_IF_ERROR(StreamJobs(
      *rig, [&](uint64_t jobs) { return jobs == 0 || watch.seconds() < options.seconds; },
      [&] {
        probe.AskIfDue();
        const auto window = static_cast<size_t>(watch.seconds() / window_seconds);
        const uint64_t finished = rig->book().finished();
        if (window < windows.size()) windows[window] += finished - std::exchange(counted, finished);
      }));
  const auto answered = [&] { return !probe.busy(); };
  RETURN_IF_ERROR(rig->Until("the history", answered));
  probe.Ask();
  RETURN_IF_ERROR(rig->Until("the history", answered));
  const double seconds = watch.seconds();
  const double cpu_seconds = rig->controller().Measure().cpu_seconds - cpu_before;
  const auto jobs = static_cast<double>(rig->book().finished());
  Show("Jobs for each second of the controller's processor time", jobs / cpu_seconds,
       AtLeast(kJobsPerCpuSecondTarget));
  Show("Jobs a second by the clock", jobs / seconds, AtLeast(kJobsPerSecondTarget));
  Show("  in the slowest sixth of the time",
       static_cast<double>(std::ranges::min(windows)) / window_seconds,
       AtLeast(kJobsPerSecondTarget));
  Show("The history was behind by at most, s", probe.worst_seconds(),
       AtMost(kHistoryLagTargetSeconds));
  Show("The generator's own processor time a job, us", (OwnCpuSeconds() - own_before) * 1e6 / jobs);
  RETURN_IF_ERROR(CheckStream(*rig));
  return cpu_seconds * 1e6 / jobs;
}

Status MeasureSoak(const Options& options) {
  fmt::print("soak: {} jobs of {} users, on {} nodes\n", options.jobs, options.users,
             options.nodes);
  ASSIGN_OR_RETURN(const std::unique_ptr<Rig> rig, Rig::Start(options, Duration(options.run_ms)));
  constexpr std::array kColumns{"Memory, MB", "Descriptors", "On disk, MB"};
  using Peaks = std::array<double, kColumns.size()>;
  std::vector<Peaks> rows;
  Peaks peaks{};
  Stopwatch sampled;
  const Stopwatch watch;
  ControllerProcess& controller = rig->controller();
  fmt::print("  {:>10}{:>10}{:>14}{:>14}{:>14}   (the most since the row before)\n", "Jobs",
             "Seconds", kColumns[0], kColumns[1], kColumns[2]);
  const auto row_is_due = [&] {
    return rig->book().finished() * kSoakRows >= (rows.size() + 1) * options.jobs;
  };
  const auto sample = [&] {
    if (!row_is_due() && sampled.seconds() < kSecondsBetweenSamples) return;
    sampled = {};
    peaks[0] =
        std::max(peaks[0], static_cast<double>(controller.Measure().resident_bytes) / kMegabyte);
    peaks[2] = std::max(peaks[2], static_cast<double>(controller.StateBytes()) / kMegabyte);
    peaks[1] = std::max(peaks[1], static_cast<double>(controller.Descriptors()));
    if (!row_is_due()) return;
    fmt::print("  {:>10}{:>10.0f}{:>14.1f}{:>14.0f}{:>14.1f}\n", rig->book().finished(),
               watch.seconds(), peaks[0], peaks[1], peaks[2]);
    while (row_is_due()) rows.push_back(peaks);
    peaks = {};
  };
  RETURN_IF_ERROR(StreamJobs(*rig, [&](uint64_t jobs) { return jobs < options.jobs; }, sample));
  for (size_t column = 0; column < kColumns.size(); ++column) {
    std::array<double, 3> thirds{};
    for (size_t row = 0; row < kSoakRows; ++row) {
      double& third = thirds[row * thirds.size() / kSoakRows];
      third = std::max(third, rows[row][column]);
    }
    Show(fmt::format("{}: the last third over the middle one", kColumns[column]),
         thirds[2] / thirds[1], AtMost(kSteadyRatio));
  }
  return CheckStream(*rig);
}

}  // namespace drover::load
