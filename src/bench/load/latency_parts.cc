// How long real commands take while others keep the controller busy.
#include <algorithm>
#include <list>

#include "base/text.h"
#include "bench/load/figures.h"
#include "bench/load/parts.h"
#include "bench/load/repeated_command.h"
#include "bench/load/rig.h"

namespace drover::load {
namespace {

constexpr Duration kSubmissionInterval{20};
constexpr Duration kWatcherInterval = std::chrono::seconds(1);
constexpr Duration kVictimInterval{100};
constexpr double kSlowdownTarget = 2;
constexpr double kLockedOutMilliseconds = 1000;

// Milliseconds.
struct Timings {
  std::vector<double> sbatch;
  std::vector<double> squeue;
};

RepeatedCommand::Plan PlanSbatch(Rig& rig, uint64_t first_serial, uint64_t count,
                                 Duration interval) {
  return {.words =
              [program = rig.options().bin + "/sbatch", first_serial](uint64_t round) {
                const std::string name = fmt::format("probe-{}", first_serial + round);
                return std::vector<std::string>{
                    program,        "--parsable", "--job-name=" + name,
                    "--gres=gpu:8", "--time=60",  "--wrap=echo " + name};
              },
          .config_path = rig.controller().config_path(),
          .interval = interval,
          .most_rounds = count};
}

RepeatedCommand::Plan PlanSqueue(Rig& rig, uint32_t user, Duration delay, Duration interval) {
  std::vector<std::string> words = {rig.options().bin + "/squeue", "-u",
                                    std::to_string(UserNumbered(user).owner.uid)};
  return {[words](uint64_t) { return words; }, rig.controller().config_path(), delay, interval};
}

// Runs sbatch at that interval, beside the given runs of squeue.
Result<Timings> TimeCommands(
    Rig& rig, double seconds, Duration interval, const std::vector<RepeatedCommand::Plan>& listings,
    const std::function<void()>& meanwhile = [] {}) {
  const auto count = 1 + static_cast<uint64_t>(seconds * 1e3) / interval.count();
  uint64_t serial = rig.book().Open(count);
  std::list<RepeatedCommand> commands(listings.begin(), listings.end());
  RepeatedCommand& sbatch = commands.emplace_back(PlanSbatch(rig, serial, count, interval));
  const Stopwatch watch;
  RETURN_IF_ERROR(rig.Until("the commands", [&] {
    meanwhile();
    if (watch.seconds() < seconds) return false;
    for (RepeatedCommand& command : commands) command.Stop();
    return std::ranges::all_of(commands, &RepeatedCommand::stopped);
  }));
  Timings timings;
  for (RepeatedCommand& command : commands) {
    for (const RepeatedCommand::Run& run : command.Finish()) {
      RETURN_IF_ERROR(run.output);
      (&command == &sbatch ? timings.sbatch : timings.squeue).push_back(run.milliseconds);
      if (&command != &sbatch) continue;
      ASSIGN_OR_RETURN(const uint64_t id, ParseUnsigned(Trim(*run.output)));
      rig.book().Accepted(serial++, JobId{id});
    }
  }
  return timings;
}

void ShowTimes(std::string_view name, const std::vector<double>& times, Target target = {}) {
  Show(fmt::format("{}: median of {}, ms", name, times.size()), Percentile(times, 50));
  Show("  99th percentile, ms", Percentile(times, 99), target);
}

Status CheckWaitingJobs(Rig& rig) {
  RETURN_IF_ERROR(rig.CheckQueue());
  fmt::print("  No command failed, and all {} jobs are in the queue.\n", rig.book().accepted());
  return {};
}

// One user, who asks again on each of many connections as soon as it is answered.
class Flood {
 public:
  // Without a request, it submits jobs.
  Flood(Rig& rig, std::optional<Request> request) : rig_(rig), request_(std::move(request)) {
    for (uint32_t i = 0; i < rig.options().flood; ++i) {
      links_.push_back(rig.NewLink(UserNumbered(0)));
      Ask(*links_.back());
    }
  }

  // A submission that was dropped might become a job unseen. Listings are not waited for.
  Status End() {
    ended_ = true;
    return rig_.Until("the flood to end", [this] {
      return request_ ||
             std::ranges::none_of(links_, [](const auto& link) { return link->busy(); });
    });
  }

  uint64_t answered() const { return answered_; }

 private:
  void Ask(UserLink& link) {
    if (ended_) return;
    const auto again = [this, &link] {
      ++answered_;
      Ask(link);
    };
    if (!request_) return rig_.Submit(link, 0, again);
    link.Ask(FrameOf(*request_), [this, again](std::string_view frame, bool more) {
      if (const Status status = ErrorIn(frame); !status.ok()) rig_.book().Fault(status.error());
      if (!more) again();
    });
  }

  Rig& rig_;
  const std::optional<Request> request_;
  std::vector<std::unique_ptr<UserLink>> links_;
  uint64_t answered_ = 0;
  bool ended_ = false;
};

// An ordinary user on a link like the flood's, who submits a job and lists their own in turn.
class Bystander {
 public:
  Bystander(Rig& rig, uint32_t user)
      : rig_(rig), user_(user), link_(rig.NewLink(UserNumbered(user))) {}

  void AskIfDue() {
    if (link_->busy() || asked_.seconds() * 1e3 < static_cast<double>(kVictimInterval.count()))
      return;
    asked_ = {};
    if (timings_.sbatch.size() == timings_.squeue.size())
      return rig_.Submit(*link_, user_, [this] { Note(timings_.sbatch); });
    ListJobs own;
    own.filter.users = {UserNumbered(user_).owner.uid};
    link_->Ask(FrameOf(own), [this](std::string_view frame, bool more) {
      if (const Status status = ErrorIn(frame); !status.ok()) rig_.book().Fault(status.error());
      if (!more) Note(timings_.squeue);
    });
  }

  Result<Timings> Finish() {
    RETURN_IF_ERROR(rig_.Until("the other user", [this] {
      if (timings_.squeue.empty()) AskIfDue();
      return !timings_.squeue.empty() && !link_->busy();
    }));
    return timings_;
  }

 private:
  void Note(std::vector<double>& times) { times.push_back(asked_.seconds() * 1e3); }

  Rig& rig_;
  const uint32_t user_;
  const std::unique_ptr<UserLink> link_;
  Stopwatch asked_;
  Timings timings_;
};

}  // namespace

Status MeasureLatency(const Options& options) {
  fmt::print("latency: {} pending jobs on {} full nodes, and {} runs of `squeue -u` a second\n",
             options.queued, options.nodes, options.watchers);
  ASSIGN_OR_RETURN(const std::unique_ptr<Rig> rig, Rig::Start(options, kUnlimited));
  RETURN_IF_ERROR(rig->FillQueue(options.queued));
  std::vector<RepeatedCommand::Plan> watchers;
  watchers.reserve(options.watchers);
  for (uint32_t i = 0; i < options.watchers; ++i) {
    watchers.push_back(PlanSqueue(*rig, i % options.users, kWatcherInterval * i / options.watchers,
                                  kWatcherInterval));
  }
  // The queue grows a little, which counts against the second half.
  const double seconds = options.seconds / 2.0;
  ASSIGN_OR_RETURN(const Timings alone, TimeCommands(*rig, seconds, kSubmissionInterval, {}));
  ASSIGN_OR_RETURN(const Timings watched,
                   TimeCommands(*rig, seconds, kSubmissionInterval, watchers));
  ShowTimes("sbatch alone", alone.sbatch);
  ShowTimes("sbatch beside squeue", watched.sbatch);
  Show("  over that of sbatch alone", Percentile(watched.sbatch, 99) / Percentile(alone.sbatch, 99),
       AtMost(kSlowdownTarget));
  ShowTimes("squeue -u", watched.squeue);
  return CheckWaitingJobs(*rig);
}

Status MeasureFlood(const Options& options) {
  fmt::print("flood: {} pending jobs on {} full nodes, and one user with {} connections\n",
             options.queued, options.nodes, options.flood);
  ASSIGN_OR_RETURN(const std::unique_ptr<Rig> rig, Rig::Start(options, kUnlimited));
  RETURN_IF_ERROR(rig->FillQueue(options.queued));
  const std::vector<std::pair<std::string_view, std::optional<Request>>> floods = {
      {"squeue", ListJobs()}, {"sacct", ListHistory()}, {"sinfo", ListNodes()}, {"sbatch", {}}};
  for (const auto& [name, request] : floods) {
    Flood flood(*rig, request);
    const double seconds =
        static_cast<double>(options.seconds) / 2 / static_cast<double>(floods.size());
    Bystander bystander(*rig, options.users - 1);
    ASSIGN_OR_RETURN(const Timings local,
                     TimeCommands(*rig, seconds, kVictimInterval,
                                  {PlanSqueue(*rig, options.users - 1, {}, kVictimInterval)},
                                  [&] { bystander.AskIfDue(); }));
    ASSIGN_OR_RETURN(const Timings relayed, bystander.Finish());
    Show(fmt::format("A flood of {}: requests answered", name),
         static_cast<double>(flood.answered()));
    for (const auto& [what, times] : {std::pair("another user's submission", relayed.sbatch),
                                      std::pair("another user's listing", relayed.squeue),
                                      std::pair("SlurmUser's sbatch", local.sbatch),
                                      std::pair("SlurmUser's squeue -u", local.squeue)}) {
      Show(fmt::format("  {}: median, ms", what), Percentile(times, 50));
      Show("    slowest, ms", Percentile(times, 100), AtMost(kLockedOutMilliseconds));
    }
    RETURN_IF_ERROR(flood.End());
  }
  return CheckWaitingJobs(*rig);
}

}  // namespace drover::load
