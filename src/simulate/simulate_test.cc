#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "model/scheduling_config.h"
#include "simulate/summary.h"

namespace drover::simulate {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

struct Work {
  int64_t submit, run, cpus, limit;
  int user = 1;
};

std::string Swf(const std::vector<Work>& jobs) {
  std::string text;
  int id = 0;
  for (const Work& job : jobs) {
    text += fmt::format("{} {} -1 {} -1 -1 -1 {} {} -1 1 {} 1 -1 -1 -1 -1 -1\n", ++id, job.submit,
                        job.run, job.cpus, job.limit, job.user);
  }
  return text;
}

Trace Parsed(std::string_view text) {
  Result<Trace> trace = ParseTrace(text, "log");
  if (!trace.ok()) throw std::runtime_error(trace.error().message);
  return *std::move(trace);
}

std::string ErrorOf(std::string_view text) {
  const Result<Trace> trace = ParseTrace(text, "log");
  return trace.ok() ? "no error" : trace.error().message;
}

std::vector<int64_t> WaitsIn(const Trace& trace, Choices choices) {
  const Outcome outcome = Replay(trace, *MakeSite(trace, std::move(choices)));
  std::vector<int64_t> waits;
  waits.reserve(outcome.fates.size());
  for (const Fate& fate : outcome.fates)
    waits.push_back(fate.refusal.empty() ? fate.wait.count() / 1000 : -1);
  return waits;
}

ClusterConfig OneGpuNode() {
  ClusterConfig config;
  config.node_settings.cluster_name = "lab";
  config.nodes = {{.name = "g1", .hardware = {8, 1, 1, 8, 1, 8000}, .gres = {{"gpu", "a100", 2}}}};
  config.partitions = {{.name = "p",
                        .nodes = {"g1"},
                        .is_default = true,
                        .max_time = 2h,
                        .memory = {.default_per_cpu_mib = 100}}};
  config.gres_types = {"gpu"};
  return config;
}

Choices WithAccounts(std::string text) {
  ClusterConfig config = OneGpuNode();
  config.scheduling = Share(
      SchedulingConfig{.enforce = {true, true, true}, .priority = {.fair_share_weight = 1000}});
  return {.config = std::move(config), .accounts = AccountsFile{"dump", std::move(text)}};
}

// Each job runs for 100 s, and all are submitted at once.
Trace JobsOf(const std::vector<std::string>& rows) {
  std::string text = "JobID|User|Account|QOS|AllocCPUS|Submit|ElapsedRaw|TimelimitRaw\n";
  int id = 0;
  for (const std::string& row : rows)
    text += fmt::format("{}|{}|2025-01-01T00:00:00|100|10\n", ++id, row);
  return Parsed(text);
}

TEST(Accounts, LimitsOfADumpHold) {
  const Trace trace = JobsOf(
      {"Ann|physics||1", "ann|||1", "bob|physics|short|1", "eve|physics||3", "bob|physics|high|1"});
  const Choices choices = WithAccounts(
      "\xef\xbb\xbfQOS - 'short':MaxWall=5\r\nCluster - 'elsewhere':QOS='normal,high,short'  \r\n"
      "Parent - 'root'\r\nAccount - 'physics':GrpTRES=cpu=4\r\nParent - 'physics'\r\n"
      "User - 'ann':MaxJobs=1\r\nUser - 'bob'");
  EXPECT_THAT(WaitsIn(trace, choices), ElementsAre(0, 100, -1, 0, 100));
  EXPECT_THAT(MakeSite(trace, choices)->notes,
              ElementsAre(HasSubstr("no line for QOS high,"), HasSubstr("each: eve in physics.")));
}

TEST(Accounts, SharesOfADumpOrderTheJobs) {
  const Trace trace = JobsOf({"ann|a||8", "bob|b||8", "ann|a||8", "bob|b||8"});
  const auto waits = [&](int shares_of_a) {
    return WaitsIn(trace, WithAccounts(fmt::format(
                              "Cluster - lab\nAccount - a:Fairshare={}\nAccount - b:Fairshare=10\n",
                              shares_of_a)));
  };
  EXPECT_THAT(waits(100), ElementsAre(0, 100, 200, 300));
  EXPECT_THAT(waits(1), ElementsAre(0, 100, 300, 200));
}

TEST(Accounts, TheLastJobStartsOnceItsAccountsUsageHasFaded) {
  Trace trace = JobsOf({"ann|a||1", "ann|a||1"});
  trace.jobs[1].submit += 200s;
  Choices choices = WithAccounts("Cluster - lab\nAccount - a:GrpTRESMins=cpu=11");
  choices.config->scheduling =
      Share(SchedulingConfig{.enforce = {true, true, true, true}, .priority = {.half_life = 1h}});
  // Its ten minutes fit once the first job's 100 s have faded to 60.
  EXPECT_THAT(WaitsIn(trace, choices),
              ElementsAre(0, testing::AllOf(testing::Gt(2400), testing::Lt(2600))));
}

TEST(Accounts, ABadDumpIsRefusedByItsLine) {
  const Trace trace = JobsOf({"ann|a||1"});
  EXPECT_THAT(
      MakeSite(trace, WithAccounts("Cluster - lab\nAccount - a:MaxJobs=many")).error().message,
      HasSubstr("dump: Problem with line(2)"));
  EXPECT_THAT(MakeSite(trace, {.processors = 1, .accounts = AccountsFile()}).error().message,
              HasSubstr("needs --config"));
}

TEST(Swf, CutsRunsToLimitsAndPassesOverWhatIsNotPositive) {
  const Trace trace =
      Parsed("\xef\xbb\xbf; MaxProcs: 16\r\n\r\n" +
             Swf({{9, 50, 2, 20}, {0, 0, 1, 9}, {0, 5, -1, 9}, {1, 5, 1, -1}, {3, 5, 1, 9}}));
  EXPECT_EQ(trace.processors, 16);
  ASSERT_EQ(trace.jobs.size(), 2);
  EXPECT_EQ(trace.jobs[0].id, "5");
  EXPECT_EQ(trace.jobs[1].run, 20s);
  EXPECT_EQ(trace.jobs[1].submit - trace.jobs[0].submit, 6s);
  EXPECT_THAT(trace.passed_over, ElementsAre(Pair(testing::_, 3)));
}

TEST(Swf, ErrorsNameTheLine) {
  const std::string good = Swf({{0, 5, 1, 9}});
  EXPECT_THAT(ErrorOf(good + "2 0 0 5 1 1 1 1 9\n"), HasSubstr("log:2: it has 9 fields"));
  EXPECT_THAT(ErrorOf(";\n1 0 0 5x 1 1 1 1 9"), HasSubstr("log:2: field 4 is"));
  EXPECT_THAT(ErrorOf("1 1e300 0 5 1 1 1 1 9"), HasSubstr("out of range"));
  EXPECT_THAT(ErrorOf("1 nan 0 5 1 1 1 1 9"), HasSubstr("no number"));
  EXPECT_THAT(ErrorOf("time,gpus\n1,2\n"), HasSubstr("log:1: this is neither"));
  EXPECT_THAT(ErrorOf(""), HasSubstr("has no job"));
}

TEST(SacctOutput, FindsColumnsByNameAndCountsWhatItPassesOver) {
  const Trace trace = Parsed(
      "State|JobName|JobID|AllocTRES|Timelimit|Submit|Start|End|User|Account|QOS|Partition\n"
      "TIMEOUT|a|b|7_1|cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=1.50G,node=2|00:01:00|100|200|290|"
      "ann|Lab|high|p\n"
      "FAILED|batch|7_1.batch|cpu=4||200|200|290||lab||\n"
      "CANCELLED by 1|x|8||00:01:00|100|None|150|ann|lab|normal|p\n"
      "RUNNING|x|9|cpu=1|00:01:00|100|110|Unknown|ann|lab|normal|p\n"
      "COMPLETED|x|10|cpu=1|UNLIMITED|120|120|120|bob|lab|normal|p\n");
  ASSERT_EQ(trace.jobs.size(), 2);
  const TraceJob& job = trace.jobs[0];
  EXPECT_EQ(fmt::format("{} {} {} {} {} {} {} {} {}", job.id, job.cpus, job.nodes, job.gpus,
                        job.gpu_type, job.memory_mib, job.user, job.account, job.qos),
            "7_1 8 2 2 a100 1536 ann lab high");
  EXPECT_EQ(job.run, 60s);
  EXPECT_EQ(trace.jobs[1].run, 1s);
  EXPECT_THAT(trace.passed_over, ElementsAre(Pair("jobs that have not ended", 1),
                                             Pair("jobs that never ran", 1), Pair("steps", 1)));
}

TEST(SacctOutput, ReadsASpreadsheetsCopyAndOldSpellings) {
  const Trace trace = Parsed(
      "JobID,Submit,Elapsed,NCPUS,ReqMem,ReqTRES\n"
      "1,2024-01-02 03:04:05,1-00:00:00,1K,2Gc,\"billing=1,node=4\"\n");
  EXPECT_EQ(FormatTime(trace.jobs[0].submit), "2024-01-02T03:04:05");
  EXPECT_EQ(trace.jobs[0].run, 24h);
  EXPECT_EQ(trace.jobs[0].nodes, 4);
  EXPECT_EQ(trace.jobs[0].memory_mib, 2048 * 1024);
}

TEST(SacctOutput, ErrorsNameTheLine) {
  EXPECT_THAT(ErrorOf("JobID|AllocCPUS|Elapsed\n"), HasSubstr("log:1: the header lacks Submit"));
  const std::string header = "JobID|Submit|Elapsed|NCPUS\n";
  EXPECT_THAT(ErrorOf(header + "1|01/02/24|00:01:00|1"), HasSubstr("log:2: Submit is"));
  EXPECT_THAT(ErrorOf(header + "1|5|60|1"), HasSubstr("log:2: Elapsed is"));
  EXPECT_THAT(ErrorOf(header + "1|5|00:01:00"), HasSubstr("log:2: it has 3 columns"));
}

TEST(Replay, GivesTheFiguresOfASmallCase) {
  const Trace trace = Parsed(Swf({{0, 100, 4, 100}, {0, 5, 9, 9}, {10, 5, 2, 60}}));
  const Site site = *MakeSite(trace, {.processors = 4});
  const Summary summary = Summarize("log", trace, site, Replay(trace, site));
  EXPECT_EQ(summary.waits.jobs, 2);
  EXPECT_EQ(summary.waits.mean_s, 45);
  EXPECT_EQ(summary.waits.max_s, 90);
  EXPECT_EQ(summary.waits.mean_slowdown, (1 + 9.5) / 2);
  EXPECT_NEAR(summary.cpu_utilisation, 410.0 / 420, 1e-9);
  EXPECT_THAT(summary.never_ran, ElementsAre(Pair(testing::_, ElementsAre("2"))));
}

TEST(Replay, CountsGpusAndMemoryAndEndsThoughAJobCannotStart) {
  const Trace trace = Parsed(
      "JobID|Submit|ElapsedRaw|TimelimitRaw|AllocTRES|Partition|User|Account|QOS\n"
      "1|100|60|1|cpu=1,gres/gpu=2,node=1|p|ann|lab|high\n"
      "2|100|60|1|cpu=1,gres/gpu=1,mem=5000M,node=1|gone|root|root|\n"
      "3|200|60|1|cpu=1,mem=5000M,node=1|p|ann|other|\n"
      "4|200|60|1|cpu=1,gres/gpu=3,node=1|p|bob|lab|\n"
      "5|200|60|999|cpu=1|p|bob|lab|\n"
      "6|200|60|1|cpu=1|off|bob|lab|\n");
  ClusterConfig config = OneGpuNode();
  config.nodes.push_back({.name = "h1",
                          .hardware = config.nodes[0].hardware,
                          .initial_state = NodeConfig::InitialState::kDown});
  config.partitions.push_back({.name = "off", .nodes = {"h1"}});
  EXPECT_THAT(WaitsIn(trace, {config}), ElementsAre(0, 60, 20, -1, -1, -1));
}

TEST(Replay, FairShareFavoursWhoHasUsedLess) {
  const Trace trace = Parsed(Swf({{0, 3600, 8, 3600}, {1, 60, 8, 60}, {2, 60, 8, 60, 2}}));
  ClusterConfig config = OneGpuNode();
  config.scheduling = Share(SchedulingConfig{.priority = {.fair_share_weight = 1000}});
  EXPECT_THAT(WaitsIn(trace, {config}), ElementsAre(0, 3659, 3598));
  EXPECT_THAT(WaitsIn(trace, {config, 0, PolicyChoice::kEasy}), ElementsAre(0, 3599, 3658));
}

TEST(Replay, WhatAPreemptionWastesCountsAsWaiting) {
  const Trace trace =
      Parsed("JobID|Submit|ElapsedRaw|NCPUS|Partition\n1|100|600|8|p\n2|200|50|8|urgent\n");
  ClusterConfig config = OneGpuNode();
  config.partitions.push_back(config.partitions[0]);
  config.partitions[1].name = "urgent";
  config.partitions[1].is_default = false;
  config.partitions[1].priority_tier = 2;
  for (const auto& [mode, wait] :
       {std::pair(PreemptMode::kRequeue, 150), {PreemptMode::kSuspend, 50}}) {
    config.scheduling =
        Share(SchedulingConfig{.preemption = {PreemptionConfig::Kind::kPartition, mode}});
    EXPECT_THAT(WaitsIn(trace, {config}), ElementsAre(wait, 0));
  }
}

// EASY backfill as it is published: processors are only counted.
std::vector<int64_t> EasyWaits(const std::vector<Work>& jobs, int64_t processors) {
  std::vector<int64_t> waits(jobs.size(), -1);
  for (int64_t now = 0; std::ranges::count(waits, -1) != 0; ++now) {
    std::multimap<int64_t, int64_t> returns;  // Processors, by when a limit frees them.
    int64_t idle = processors;
    const auto occupy = [&](size_t i) {
      returns.emplace(jobs[i].submit + waits[i] + jobs[i].limit, jobs[i].cpus);
      idle -= jobs[i].cpus;
    };
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (waits[i] >= 0 && jobs[i].submit + waits[i] + jobs[i].run > now) occupy(i);
    }
    std::optional<int64_t> promised;
    int64_t spare = 0;
    for (size_t i = 0; i < jobs.size() && jobs[i].submit <= now; ++i) {
      if (waits[i] >= 0) continue;
      const bool outlasts = promised && now + jobs[i].limit > *promised;
      if (jobs[i].cpus <= idle && (!outlasts || jobs[i].cpus <= spare)) {
        waits[i] = now - jobs[i].submit;
        spare -= outlasts ? jobs[i].cpus : 0;
        occupy(i);
      } else if (!promised) {
        spare = idle - jobs[i].cpus;
        for (const auto& [time, cpus] : returns) {
          if (spare >= 0 && time != promised) break;
          promised = time;
          spare += cpus;
        }
      }
    }
  }
  return waits;
}

TEST(Replay, EasyIsCloseToTheTextbook) {
  std::mt19937 random(7);
  std::vector<Work> jobs(400);
  int64_t now = 0;
  for (Work& job : jobs) {
    const auto below = [&](int64_t bound) { return static_cast<int64_t>(random()) % bound; };
    const int64_t run = 1 + below(int64_t{8} << below(6));
    job = {now += below(36), run, 1 + below(int64_t{2} << below(4)), run * (1 + below(3))};
  }
  const auto total = [](const std::vector<int64_t>& waits) {
    return static_cast<double>(std::accumulate(waits.begin(), waits.end(), int64_t{0}));
  };
  const Trace trace = Parsed(Swf(jobs));
  const double textbook = total(EasyWaits(jobs, 16));
  EXPECT_NEAR(total(WaitsIn(trace, {{}, 16, PolicyChoice::kEasy})), textbook, textbook / 10);
}

TEST(Replay, BestLetsShortJobsPassUntilOneHasWaitedADay) {
  const auto waits = [](int64_t first_run) {
    const int64_t late = first_run - 10;
    return WaitsIn(Parsed(Swf({{0, first_run, 2, first_run}, {1, 600, 2, 600}, {late, 60, 2, 60}})),
                   {{}, 2, PolicyChoice::kBest});
  };
  EXPECT_THAT(waits(1000), ElementsAre(0, 1059, 10));
  EXPECT_THAT(waits(100'000), ElementsAre(0, 99'999, 610));
}

}  // namespace
}  // namespace drover::simulate
