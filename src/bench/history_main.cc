// Writes made-up jobs to a history through the controller's own recording code: a year of them for
// bench/history to ask about, or a flood of short ones, to time their recording.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <deque>
#include <random>

#include "accounting/history.h"
#include "base/text.h"

namespace drover {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

constexpr uint32_t kUsers = 2000;
constexpr uint32_t kUsersInAccount = 20;
constexpr uint32_t kFirstUid = 70'000;
constexpr uint32_t kNodes = 10'000;
constexpr size_t kJobsInFillTransaction = 5000;
// As at 5,000 jobs a second.
constexpr size_t kJobsInFloodTransaction = 2000;
constexpr Duration kFloodInterval{400};

class JobMaker {
 public:
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  // Small numbers are the likeliest, and each doubling is as likely as any other.
  uint64_t Skewed(double least, double limit) {
    const double share = std::uniform_real_distribution()(random_);
    return static_cast<uint64_t>(least * std::pow(limit / least, share));
  }

  // It has no id yet.
  Job Submitted(uint32_t user, Time now) {
    const std::string name = fmt::format("user{}", user);
    const std::string account = fmt::format("group{}", user / kUsersInAccount);
    const std::string script = fmt::format("train{}.sh", Below(100));
    const std::string folder = fmt::format("/home/{}/project{}", name, Below(5));
    Tres size = {1, 1U << Below(6), uint64_t{1000} << Below(7)};
    if (user % 3 == 0) size.gres = {{std::string(kGpu), "", 1U << Below(4)}};
    return {.owner = {kFirstUid + user, kFirstUid + user / kUsersInAccount, name, account},
            .submit_host = "login1",
            .request = Share(JobRequest{.name = script,
                                        .partitions = {size.gres.empty() ? "cpu" : "gpu"},
                                        .account = account,
                                        .qos = "normal",
                                        .resources = {.cpus_per_task = size.cpus,
                                                      .memory_per_node_mib = size.memory_mib,
                                                      .gres_per_node = size.gres},
                                        .time_limit = hours(24),
                                        .requeue = true,
                                        .work_dir = folder,
                                        .submit_dir = folder,
                                        .command = fmt::format("{}/{}", folder, script),
                                        .submit_line = "sbatch " + script}),
            .time_limit = hours(24),
            .requested = size,
            .submit_time = now,
            .eligible_time = now,
            .association = AssociationId{user + 1}};
  }

  void Start(Job& job, Time now) {
    const Tres& size = job.requested;
    job.state = JobState::kRunning;
    job.start_time = now;
    job.partition = job.request->partitions.front();
    job.allocation = {{.node = fmt::format("n{:05}", Below(kNodes)),
                       .cpus = size.cpus,
                       .tasks = 1,
                       .memory_mib = size.memory_mib,
                       .cpu_ids = IdSet::FromRanges({{0, size.cpus - 1}})}};
    for (const Gres& gres : size.gres) job.allocation.front().gres.push_back({gres});
    job.started = {.priority = static_cast<uint32_t>(Below(10'000)),
                   .charging = {job.association, 1, 0, 1, static_cast<double>(size.cpus)}};
  }

  void End(Job& job, Time now) {
    const bool fails = Below(10) == 0;
    job.state = fails ? JobState::kFailed : JobState::kCompleted;
    job.exit.code = fails ? 1 : 0;
    job.end_time = now;
    job.allocation.front().released = true;
  }

  // It lasts as long as its job.
  HistoryChanges::StepChange StepOf(const Job& job, StepId id) {
    const NodeShare& share = job.allocation.front();
    Step step = {.id = id,
                 .name = id == StepId::kBatch ? "batch" : "python",
                 .nodes = {{share.node, {0}, share.cpus, 0, share.gres, false, share.cpu_ids}},
                 .time_limit = kUnlimited,
                 .start_time = job.start_time,
                 .end_time = job.end_time,
                 .state = job.state,
                 .exit = job.exit};
    if (HasEnded(job.state)) {
      Usage& usage = step.usage;
      usage.user_cpu = job.end_time - job.start_time;
      usage.cpu_ms = FigureOf(0, static_cast<uint64_t>(usage.user_cpu.count()));
      for (Figure* bytes :
           {&usage.resident_bytes, &usage.virtual_bytes, &usage.read_bytes, &usage.written_bytes})
        *bytes = FigureOf(0, Below(share.memory_mib << 20));
    }
    return {job.id, job.attempt, Share(std::move(step))};
  }

 private:
  std::mt19937_64 random_{1};
};

// Users submit bursts of like jobs, some of them as arrays. User 0 has about one job in 60, and
// user 200 about one in 1,000.
Status Fill(History& history, uint64_t jobs) {
  constexpr Duration kYear = hours(24 * 365);
  JobMaker maker;
  const Time now = WallClockNow();
  HistoryChanges changes;
  for (uint64_t made = 0; made < jobs;) {
    const double part = static_cast<double>(made) / static_cast<double>(jobs);
    const Job like =
        maker.Submitted(static_cast<uint32_t>(maker.Skewed(10, kUsers + 10) - 10),
                        now - std::chrono::duration_cast<Duration>(kYear * (1 - part)));
    const auto burst = static_cast<uint32_t>(std::min(maker.Skewed(1, 60), jobs - made));
    const JobId array = burst > 8 && maker.Below(2) == 0 ? JobId{made + burst} : JobId::kNone;
    const Duration length = seconds(maker.Skewed(10, 40'000));
    const bool uses_srun = maker.Below(3) == 0;
    for (uint32_t i = 0; i < burst; ++i) {
      Job job = like;
      job.id = JobId{++made};
      if (array != JobId::kNone)
        job.array = {array, IdSet::FromRanges({{i, i}}), true, 0, burst, 0, burst - 1, 1};
      maker.Start(job, std::min(now, job.submit_time + Duration(maker.Skewed(100, 4e6))));
      maker.End(job, std::min(now, job.start_time + length + Duration(maker.Below(60'000))));
      changes.steps.push_back(maker.StepOf(job, StepId::kBatch));
      if (uses_srun) changes.steps.push_back(maker.StepOf(job, StepId{0}));
      changes.jobs.push_back(Share(std::move(job)));
    }
    if (changes.jobs.size() >= kJobsInFillTransaction || made == jobs)
      RETURN_IF_ERROR(history.Record(std::exchange(changes, {})));
  }
  return {};
}

double ProcessorMicroseconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

// Each job is in that many transactions: as ended, before that as pending, and between as running.
Status Flood(History& history, uint64_t jobs, uint32_t users, size_t writes, uint64_t& made) {
  JobMaker maker;
  std::deque<std::vector<Job>> live(writes - 1);  // The newest first.
  const uint64_t last = made + jobs;
  double spent = 0;
  for (size_t left = live.size() + 1; left > 0; left -= made == last ? 1 : 0) {
    const Time now = Time(hours(500'000)) +
                     kFloodInterval * static_cast<int64_t>(made / kJobsInFloodTransaction);
    HistoryChanges changes;
    std::vector<Job>& fresh = live.emplace_front();
    while (fresh.size() < kJobsInFloodTransaction && made < last) {
      fresh.push_back(maker.Submitted(static_cast<uint32_t>(maker.Below(users)), now));
      fresh.back().id = JobId{++made};
      changes.jobs.push_back(Share(fresh.back()));
    }
    const auto note = [&](const Job& job) {
      changes.jobs.push_back(Share(job));
      changes.steps.push_back(maker.StepOf(job, StepId::kBatch));
    };
    for (Job& job : live[std::min<size_t>(writes - 1, 1)]) {
      maker.Start(job, now);
      note(job);
    }
    for (Job& job : live.back()) {
      maker.End(job, now + Duration(maker.Below(20)));
      note(job);
    }
    live.pop_back();
    spent -= ProcessorMicroseconds();
    RETURN_IF_ERROR(history.Record(changes));
    spent += ProcessorMicroseconds();
  }
  fmt::print("{:>8}{:>8}{:>12.1f}\n", users, writes, spent / static_cast<double>(jobs));
  return {};
}

Status Run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 3 || (arguments[0] != "fill" && arguments[0] != "flood"))
    return Fail("usage: bench-history fill|flood NEW_FILE JOBS");
  ASSIGN_OR_RETURN(const uint64_t jobs, ParseUnsigned(arguments[2], UINT32_MAX));
  if (jobs == 0) return Fail("give at least one job");
  ASSIGN_OR_RETURN(const std::unique_ptr<History> history, History::Open(arguments[1]));
  if (arguments[0] == "fill") return Fill(*history, jobs);
  fmt::print("{:>8}{:>8}{:>12}\n", "users", "writes", "us a job");
  uint64_t made = 0;
  for (const uint32_t users : {20U, kUsers}) {
    for (size_t writes = 1; writes <= 3; ++writes)
      RETURN_IF_ERROR(Flood(*history, jobs, users, writes, made));
  }
  return {};
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  const drover::Status status = drover::Run({argv + 1, argv + argc});
  if (!status.ok()) fmt::print(stderr, "bench-history: {}\n", status.error().message);
  return status.ok() ? 0 : 1;
}
