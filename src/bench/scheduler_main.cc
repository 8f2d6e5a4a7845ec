// Times the controller's core on a large, full cluster: a submission or a finish, from the request
// to the last decision that follows from it. Nothing is written or sent.
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <ctime>
#include <random>
#include <set>

#include "core/decide.h"
#include "core/lifecycle.h"
#include "core/nodes.h"
#include "model/scheduling_config.h"
#include "scheduler/node_table.h"
#include "simulate/site.h"

namespace drover {
namespace {

using std::chrono::hours;

constexpr Hardware kHardware{64, 1, 2, 32, 1, 512'000, 1'000'000};
constexpr uint64_t kMemorySteps = 8000;
constexpr uint32_t kGpusPerNode = 8;
constexpr uint32_t kUsersPerAccount = 20;
constexpr uint32_t kHabitsPerUser = 10;
constexpr uint32_t kEventsPerUrgentJob = 10;

struct Options {
  uint32_t jobs = 1'000'000;
  uint32_t users = 2000;
  uint32_t nodes = 10'000;
  uint32_t events = 5000;
  uint32_t seed = 1;
  bool distinct = false;
  bool preempt = false;
};

// Of this thread, so that other work on the machine does not count.
double CpuMicroseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

void Report(std::string_view name, std::vector<double> times) {
  if (times.empty()) return;
  std::ranges::sort(times);
  const auto at = [&](size_t percent) { return times[(times.size() - 1) * percent / 100]; };
  fmt::print("{:<34}{:>9}{:>9.0f}{:>9.0f}{:>9.0f}{:>9.0f}\n", name, times.size(), at(50), at(90),
             at(99), at(100));
}

std::string UserName(uint32_t user) { return fmt::format("user{}", user); }

simulate::Site SiteOf(const Options& options) {
  ClusterConfig config;
  config.node_settings.cluster_name = "bench";
  config.node_settings.kill_wait = std::chrono::seconds(30);
  config.gres_types = {std::string(kGpu)};
  config.partitions = {{.name = "gpu", .is_default = true}};
  for (uint32_t i = 0; i < options.nodes; ++i) {
    config.nodes.push_back({.name = fmt::format("n{:05}", i),
                            .hardware = kHardware,
                            .gres = {{std::string(kGpu), "", kGpusPerNode}}});
    config.partitions[0].nodes.push_back(config.nodes.back().name);
  }
  SchedulingConfig scheduling{
      .enforce = {.associations = true, .limits = true},
      .priority = {.age_weight = 1000, .fair_share_weight = 10'000, .size_weight = 1000}};
  if (options.preempt) {
    scheduling.preemption = {PreemptionConfig::Kind::kPartition, PreemptMode::kCancel};
    Partition& urgent = config.partitions.emplace_back(config.partitions[0]);
    urgent.name = "urgent";
    urgent.is_default = false;
    ++urgent.priority_tier;
  }
  config.scheduling = Share(std::move(scheduling));
  simulate::Trace people;
  people.jobs.resize(options.users);
  for (uint32_t user = 0; user < options.users; ++user) {
    people.jobs[user].user = UserName(user);
    people.jobs[user].account = fmt::format("group{}", user / kUsersPerAccount);
  }
  return *simulate::MakeSite(people, {.config = std::move(config)});
}

State StateOf(const simulate::Site& site) {
  State state;
  state.directory = Share(site.directory);
  return state;
}

class Bench {
 public:
  Bench(const Options& options, const simulate::Site& site)
      : options_(options),
        random_(options.seed),
        cluster_(site.config, StateOf(site), Time(hours(500'000))) {
    for (const NodeConfig& node : site.config.nodes)
      RegisterNode(cluster_, {node.name, {node.hardware}, "bench"});
    for (uint32_t i = 0; i < options.users * kHabitsPerUser; ++i)
      habits_.push_back(RandomRequest());
  }

  void Run() {
    while (cluster_.index().unfinished - ends_.size() < options_.jobs) {
      Submit(NextSubmission());
      Settle();
    }
    for (const bool measured : {false, true}) {
      for (uint32_t event = 0; event < options_.events; ++event) {
        FinishAndSubmit();
        if (options_.preempt && event % kEventsPerUrgentJob == 0) Preempt();
      }
      if (!measured) times_ = {};
    }
    uint64_t free_gpus = 0;
    for (const NodeTable::Summary& node : cluster_.scheduler().table().summaries)
      free_gpus += node.free_gpus;
    fmt::print(
        "{} pending and {} running jobs of {} users, {}; {} nodes, with {} of {} GPUs free\n",
        cluster_.index().unfinished - ends_.size(), ends_.size(), options_.users,
        options_.distinct ? "each of a different shape" : "each with ten habits", options_.nodes,
        free_gpus, options_.nodes * kGpusPerNode);
    fmt::print("{:<34}{:>9}{:>9}{:>9}{:>9}{:>9}\n", "CPU time in microseconds", "count", "median",
               "90%", "99%", "most");
    Report("submission, to the first reply", times_.submission.first);
    Report("submission, with all that follows", times_.submission.all);
    Report("finish, to the first reply", times_.finish.first);
    Report("finish, with all that follows", times_.finish.all);
    Report("preemptor, until it has started", times_.preemptor.all);
    Report("timer, with all that follows", times_.timer.all);
    Report("any one slice", times_.slices);
  }

 private:
  struct Samples {
    std::vector<double> first;
    std::vector<double> all;
  };
  struct Times {
    Samples submission;
    Samples finish;
    Samples preemptor;
    Samples timer;
    std::vector<double> slices;
  };

  uint32_t Below(uint32_t count) { return static_cast<uint32_t>(random_() % count); }

  JobRequest RandomRequest() {
    constexpr std::array kGpus{1U, 2U, 4U, 8U, 16U, 32U, 64U, 128U, 512U};
    constexpr std::array kHours{1, 2, 4, 8, 12, 24, 48};
    const uint32_t gpus =
        kGpus[std::discrete_distribution<size_t>({500, 150, 120, 130, 50, 30, 12, 6, 2})(random_)];
    const uint32_t nodes = std::clamp(gpus / kGpusPerNode, 1U, options_.nodes);
    const uint32_t each = std::min(gpus, kGpusPerNode);
    return {.name = "job",
            .resources = {.min_nodes = nodes,
                          .max_nodes = nodes,
                          .tasks_per_node = 1,
                          .cpus_per_task = each * (4U << Below(2)),
                          .memory_per_node_mib = uint64_t{each} * (32'000U << Below(2)),
                          .gres_per_node = {{std::string(kGpu), "", each}}},
            .time_limit = hours(kHours[Below(kHours.size())]),
            .work_dir = "/"};
  }

  std::pair<Caller, SubmitJob> NextSubmission() {
    const uint32_t user = Below(options_.users);
    SubmitJob request{.request = habits_[user * kHabitsPerUser + Below(kHabitsPerUser)],
                      .script = "#!/bin/sh\n"};
    if (options_.distinct) {
      *request.request.resources.memory_per_node_mib -= requests_ % kMemorySteps;
      request.request.resources.tmp_disk_mib = requests_ / kMemorySteps;
    }
    return {Caller{{10'000 + user, 10'000, UserName(user)}}, std::move(request)};
  }

  void Submit(const std::pair<Caller, SubmitJob>& submission) {
    const std::string id = std::to_string(++requests_);
    const Result<Submitted> reply =
        Decide(cluster_,
               {submission.first, id, past_, [](const SubmitJob&) { return BatchContent(); },
                [] { return std::string(); }},
               submission.second);
    if (!reply.ok()) fmt::print(stderr, "{}\n", reply.error().message);
    CHECK(reply.ok());
  }

  // Returns the time of its first slice and of all, from `start`.
  std::pair<double, double> Settle(double start = CpuMicroseconds()) {
    double first = 0;
    double last = start;
    for (bool more = true; more;) {
      more = drover::Settle(cluster_, true);
      const double time = CpuMicroseconds();
      times_.slices.push_back(time - std::exchange(last, time));
      if (first == 0) first = time - start;
    }
    cluster_.TakeTouched();
    const Effects effects = cluster_.TakeEffects();
    for (const Dispatch& dispatch : effects.orders) {
      if (const auto* stop = std::get_if<Stop>(&dispatch.order))
        stopping_.emplace_back(dispatch.node, stop->run);
    }
    for (const Entry& entry : effects.batch.entries) {
      const auto* started = std::get_if<JobStarted>(&entry.event);
      if (started == nullptr) continue;
      const Duration limit = cluster_.FindJob(started->id)->time_limit;
      ends_.emplace(cluster_.now() + limit * (500 + Below(9500)) / 10'000, started->id);
    }
    return {first, last - start};
  }

  void Measure(Samples& samples, const auto& event) {
    const double start = CpuMicroseconds();
    event();
    const auto [first, all] = Settle(start);
    samples.first.push_back(first);
    samples.all.push_back(all);
  }

  void FinishAndSubmit() {
    while (cluster_.NextWake().value_or(Time::max()) <= ends_.begin()->first) {
      cluster_.SetTime(std::max(*cluster_.NextWake(), cluster_.now() + Duration(1)));
      Measure(times_.timer, [] {});
    }
    const auto [time, id] = ends_.extract(ends_.begin()).value();
    cluster_.SetTime(std::max(time, cluster_.now()));
    const Shared<Job> job = cluster_.FindJob(id);
    Measure(times_.finish, [&] {
      NodeExited(cluster_, job->allocation.front().node, {.run = {job->id, 0, StepId::kBatch}});
    });
    const std::pair<Caller, SubmitJob> submission = NextSubmission();
    Measure(times_.submission, [&] { Submit(submission); });
  }

  // Its victims end at once, so this is all the work from its submission to its start.
  void Preempt() {
    std::pair<Caller, SubmitJob> submission = NextSubmission();
    submission.second.request.partitions = {"urgent"};
    const JobId id = cluster_.NextJobId();
    std::set<JobId> victims;
    Measure(times_.preemptor, [&] {
      Submit(submission);
      for (Settle(); !stopping_.empty(); Settle()) {
        for (const auto& [node, run] : std::exchange(stopping_, {})) {
          NodeExited(cluster_, node, {.run = run, .how = Exited::How::kStopped});
          victims.insert(run.job);
        }
      }
    });
    CHECK(HasStarted(*cluster_.FindJob(id)));
    std::erase_if(ends_, [&](const auto& end) { return victims.contains(end.second); });
  }

  Options options_;
  std::mt19937 random_;
  Cluster cluster_;
  PastJobs past_;
  std::vector<JobRequest> habits_;
  std::set<std::pair<Time, JobId>> ends_;
  std::vector<std::pair<std::string, RunKey>> stopping_;
  uint64_t requests_ = 0;
  Times times_;
};

bool ParseOption(std::string_view word, Options& options) {
  const std::pair<std::string_view, uint32_t*> numbers[] = {{"--jobs=", &options.jobs},
                                                            {"--users=", &options.users},
                                                            {"--nodes=", &options.nodes},
                                                            {"--events=", &options.events},
                                                            {"--seed=", &options.seed}};
  for (const auto& [name, value] : numbers) {
    if (!word.starts_with(name)) continue;
    const auto [end, error] =
        std::from_chars(word.data() + name.size(), word.data() + word.size(), *value);
    return error == std::errc() && end == word.data() + word.size() && *value != 0;
  }
  options.distinct = options.distinct || word == "--distinct";
  options.preempt = options.preempt || word == "--preempt";
  return word == "--distinct" || word == "--preempt";
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  drover::Options options;
  for (int i = 1; i < argc; ++i) {
    if (drover::ParseOption(argv[i], options)) continue;
    fmt::print(stderr,
               "usage: {} [--jobs=N] [--users=N] [--nodes=N] [--events=N] [--seed=N] [--distinct] "
               "[--preempt]\n",
               argv[0]);
    return 2;
  }
  drover::Bench(options, drover::SiteOf(options)).Run();
  return 0;
}
