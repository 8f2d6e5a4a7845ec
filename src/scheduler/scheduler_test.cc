// Random jobs come and go, and after each event the scheduler is checked against slow, obvious
// ones.
#include "scheduler/scheduler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "model/scheduling_config.h"
#include "scheduler/node_table.h"
#include "scheduler/plain_policy.h"

namespace drover {
namespace {

using std::chrono::minutes;

constexpr uint64_t kLicenses = 5;
constexpr Time kEpoch{std::chrono::hours(400'000)};

uint64_t LicensesOf(const Job& job) {
  const std::vector<LicenseCount>& licenses = job.request->resources.licenses;
  return licenses.empty() ? 0 : licenses.front().count;
}

class LicensePolicy : public PlainPolicy {
  std::vector<Claim> ClaimsOf(const Job& job, const Partition&, const Tres&) override {
    if (LicensesOf(job) == 0) return {};
    return {{0, LicensesOf(job), kLicenses}};
  }
  Pool PoolOf(PoolId) const override { return {kLicenses, Reason::kLicenses}; }
};

// CPUs, GPUs and MiB.
using Amounts = std::array<uint64_t, 3>;

// A job on its nodes, from its start or its promise.
struct Stay {
  const Job* job;
  Time start;
  std::vector<std::string> nodes;
  Time end() const { return start + job->time_limit; }
};

class PlanTest : public testing::Test {
 protected:
  uint32_t Below(uint32_t count) { return static_cast<uint32_t>(random_() % count); }

  void MakeCluster(uint32_t seed, uint32_t nodes, const Amounts& size, uint32_t promises) {
    random_.seed(seed);
    size_ = size;
    nodes_.clear();
    Partition partition{.name = "p"};
    const auto cpus = static_cast<uint32_t>(size[0]);
    for (uint32_t i = 0; i < nodes; ++i) {
      nodes_.push_back({.name = std::to_string(i),
                        .hardware = {cpus, 1, 1, cpus, 1, size[2]},
                        .features = {i % 2 == 0 ? "even" : "odd"}});
      if (size[1] != 0) nodes_.back().gres = {{"gpu", "", size[1]}};
      partition.nodes.push_back(nodes_.back().name);
    }
    ClusterConfig config;
    config.node_settings.kill_wait = {};
    config.scheduling = Share(SchedulingConfig{.backfill = {.promises = promises}});
    now_ = kEpoch;
    pending_.clear();
    running_.clear();
    ends_.clear();
    down_.clear();
    scheduler_ = std::make_unique<Scheduler>(NodeTable(nodes_, config), std::vector{partition},
                                             config, std::vector<Reserved>(), policy_, now_);
    for (NodeIndex node = 0; node < nodes; ++node) scheduler_->SetInService(node, true);
  }

  void Submit(uint32_t nodes, const Amounts& each, ResourceRequest request, int32_t nice) {
    request.min_nodes = request.max_nodes = nodes;
    request.tasks_per_node = 1;
    request.cpus_per_task = static_cast<uint32_t>(each[0]);
    if (each[1] != 0) request.gres_per_node = {{"gpu", "", each[1]}};
    request.memory_per_node_mib = each[2];
    const Job job{.id = JobId{++last_id_},
                  .owner = {Below(3)},
                  .request = Share(JobRequest{
                      .partitions = {"p"}, .resources = std::move(request), .nice = nice}),
                  .time_limit = minutes(10 << Below(4)),
                  .eligible_time = now_};
    pending_[{nice, job.id}] = job;
    scheduler_->Enqueue(Share(job), {});
  }

  // Returns the jobs that start.
  std::vector<JobId> Settle() {
    std::vector<JobId> started;
    const auto start = [&](std::vector<Scheduler::Placement> placements) {
      const auto entry = std::ranges::find(pending_, placements[0].job,
                                           [](const auto& one) { return one.second.id; });
      Job& job = running_[entry->second.id] = entry->second;
      pending_.erase(entry);
      job.state = JobState::kRunning;
      job.start_time = now_;
      job.partition = "p";
      job.allocation = std::move(placements[0].shares);
      scheduler_->Occupy(Share(job));
      ends_.emplace(now_ + (Below(3) == 0 ? job.time_limit : job.time_limit * (1 + Below(9)) / 10),
                    job.id);
      started.push_back(job.id);
    };
    for (PassCounters counters; scheduler_->has_work();) scheduler_->RunPass(start, counters);
    return started;
  }

  // Goes on to `time`, or to the first end before that.
  void Advance(Time time) {
    now_ = ends_.empty() ? time : std::min(time, ends_.begin()->first);
    while (!ends_.empty() && ends_.begin()->first == now_) {
      const JobId id = ends_.extract(ends_.begin()).value().second;
      scheduler_->Vacate(id);
      running_.erase(id);
    }
  }

  static Amounts AmountsOf(const Job& job) {
    const ResourceRequest& want = job.request->resources;
    return {want.cpus_per_task, want.gres_per_node.empty() ? 0 : want.gres_per_node[0].count,
            *want.memory_per_node_mib};
  }

  std::vector<Stay> RunningStays() const {
    std::vector<Stay> stays;
    for (const auto& [id, job] : running_) {
      stays.push_back({&job, job.start_time});
      for (const NodeShare& share : job.allocation) stays.back().nodes.push_back(share.node);
    }
    return stays;
  }

  std::map<JobId, Promise> Promises() const {
    std::map<JobId, Promise> promises;
    for (const Promise& promise : scheduler_->Promises()) promises[promise.job] = promise;
    return promises;
  }

  bool HasRoom(const Job& job, const std::string& node, Time start,
               const std::vector<Stay>& stays) const {
    std::vector<const Stay*> here;
    std::set<Time> moments{start};
    for (const Stay& stay : stays) {
      if (std::ranges::find(stay.nodes, node) == stay.nodes.end()) continue;
      here.push_back(&stay);
      if (stay.start > start && stay.start < start + job.time_limit) moments.insert(stay.start);
    }
    for (const Time moment : moments) {
      Amounts used = AmountsOf(job);
      for (const Stay* stay : here) {
        if (stay->start > moment || stay->end() <= moment) continue;
        for (size_t i = 0; i < used.size(); ++i) used[i] += AmountsOf(*stay->job)[i];
      }
      if (used[0] > size_[0] || used[1] > size_[1] || used[2] > size_[2]) return false;
    }
    return !down_.contains(node);
  }

  // Tries every time at which anything ends.
  std::optional<Time> SlowEarliest(const Job& job, const std::vector<Stay>& stays) const {
    const ResourceRequest& want = job.request->resources;
    std::set<Time> times{now_};
    for (const Stay& stay : stays) times.insert(stay.end());
    for (const Time time : times) {
      const auto suits = [&](const NodeConfig& node) {
        return (want.constraint.empty() || want.constraint == node.features[0]) &&
               HasRoom(job, node.name, time, stays);
      };
      if (std::ranges::count_if(nodes_, suits) >= want.min_nodes) return time;
    }
    return std::nullopt;
  }

  // The textbook's, which counts processors and knows no nodes.
  std::vector<JobId> SlowEasy() const {
    auto free = static_cast<int64_t>(nodes_.size());
    std::map<Time, int64_t> ends;
    std::vector<JobId> starts;
    const auto run = [&](const Job& job, Time start) {
      free -= job.request->resources.min_nodes;
      ends[start + job.time_limit] += job.request->resources.min_nodes;
    };
    for (const auto& [id, job] : running_) run(job, job.start_time);
    std::optional<Time> shadow;
    int64_t extra = 0;
    for (const auto& [rank, job] : pending_) {
      const int64_t nodes = job.request->resources.min_nodes;
      const bool in_time = !shadow || now_ + job.time_limit <= *shadow;
      if (nodes <= free && (in_time || nodes <= extra)) {
        if (!in_time) extra -= nodes;
        run(job, now_);
        starts.push_back(job.id);
      } else if (!shadow) {
        extra = free - nodes;
        for (auto end = ends.begin(); extra < 0; ++end) {
          extra += end->second;
          shadow = end->first;
        }
      }
    }
    return starts;
  }

  void CheckNothingIsGivenTwice() const {
    std::set<std::tuple<std::string, bool, uint32_t>> given;
    for (const auto& [id, job] : running_) {
      for (const NodeShare& share : job.allocation) {
        for (const uint32_t cpu : share.cpu_ids.ToVector())
          ASSERT_TRUE(given.emplace(share.node, false, cpu).second);
        for (const GresGrant& grant : share.gres) {
          for (const uint32_t gpu : grant.devices.ToVector())
            ASSERT_TRUE(given.emplace(share.node, true, gpu).second);
        }
      }
    }
  }

  // Now, and at each time that is promised.
  void CheckNothingIsOvercommitted() const {
    std::vector<Stay> stays = RunningStays();
    const std::map<JobId, Promise> promises = Promises();
    for (const auto& [rank, job] : pending_) {
      if (const auto found = promises.find(job.id); found != promises.end())
        stays.push_back({&job, found->second.start, found->second.nodes});
    }
    for (size_t i = 0; i < stays.size(); ++i) {
      std::vector<Stay> others = stays;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      const Stay& stay = stays[i];
      for (const std::string& node : stay.nodes) {
        if (HasStarted(*stay.job) && down_.contains(node)) continue;
        ASSERT_TRUE(HasRoom(*stay.job, node, stay.start, others)) << "job " << Number(stay.job->id);
      }
      uint64_t licenses = 0;
      for (const Stay& other : stays) {
        if (other.start <= stay.start && stay.start < other.end())
          licenses += LicensesOf(*other.job);
      }
      ASSERT_LE(licenses, kLicenses);
    }
  }

  // Going down the ranks, nothing gets worse before something has changed above.
  void CheckNoDelayFromBelow(const std::map<JobId, Promise>& before,
                             const std::vector<JobId>& started) {
    std::map<std::pair<int32_t, JobId>, Job> jobs = pending_;
    for (const JobId id : started) jobs[{running_.at(id).request->nice, id}] = running_.at(id);
    const std::map<JobId, Promise> after = Promises();
    bool license_wanted = false;
    for (const auto& [rank, job] : jobs) {
      const auto was = before.find(job.id);
      const auto is = after.find(job.id);
      if (HasStarted(job) || (license_wanted && LicensesOf(job) != 0 && was != before.end()))
        return;
      license_wanted = license_wanted || (LicensesOf(job) != 0 && is == after.end());
      if (was == before.end() && is != after.end()) return;
      if (was == before.end()) continue;
      ASSERT_TRUE(is != after.end() && is->second.start <= was->second.start)
          << "job " << Number(job.id);
      ++promises_kept_;
      if (is->second.start != was->second.start || is->second.nodes != was->second.nodes) return;
    }
  }

  // The first `count` jobs are promised the earliest time that those above leave, and no job that
  // could start is left waiting.
  void CheckAgainstSlowPlan(size_t count) {
    std::vector<Stay> stays = RunningStays();
    const std::map<JobId, Promise> promises = Promises();
    for (const auto& [rank, job] : pending_) {
      const std::optional<Time> earliest = SlowEarliest(job, stays);
      ASSERT_NE(earliest, now_) << "job " << Number(job.id);
      const auto promise = promises.find(job.id);
      ASSERT_EQ(promise != promises.end(), count > 0 && earliest) << "job " << Number(job.id);
      if (promise == promises.end()) continue;
      ASSERT_EQ(promise->second.start, *earliest) << "job " << Number(job.id);
      stays.push_back({&job, promise->second.start, promise->second.nodes});
      --count;
    }
  }

  // Returns whether it may rightly delay promises.
  bool RandomEvent(const std::function<void()>& submit) {
    const uint32_t kind = Below(40);
    if (kind == 0) {
      const NodeIndex node = Below(2);
      const bool mended = down_.erase(nodes_[node].name) != 0;
      if (!mended) down_.insert(nodes_[node].name);
      scheduler_->SetInService(node, mended);
      return !mended;
    }
    if (kind < 3 && !pending_.empty()) {
      const auto job = std::next(pending_.begin(), Below(static_cast<uint32_t>(pending_.size())));
      scheduler_->Dequeue(job->second.id);
      pending_.erase(job);
    } else if (kind < 22 && pending_.size() < 12) {
      submit();
    } else {
      Advance(now_ + minutes(1 + Below(20)));
    }
    return false;
  }

  std::string RandomFeature() { return std::array{"", "", "odd", "even"}[Below(4)]; }

  std::mt19937 random_{std::random_device()()};
  LicensePolicy policy_;
  Time now_;
  Amounts size_{};
  std::vector<NodeConfig> nodes_;
  std::set<std::string> down_;
  std::unique_ptr<Scheduler> scheduler_;
  uint64_t last_id_ = 0;
  std::map<std::pair<int32_t, JobId>, Job> pending_;  // By rank.
  std::map<JobId, Job> running_;
  std::set<std::pair<Time, JobId>> ends_;
  size_t promises_kept_ = 0;
};

TEST_F(PlanTest, OnePromiseOnOneCoreNodesIsExactlyEasyBackfill) {
  size_t starts = 0;
  for (uint32_t seed = 0; seed < 10; ++seed) {
    MakeCluster(seed, 16, {1, 0, 100}, 1);
    for (int event = 0; event < 300; ++event) {
      if (Below(2) == 0 && pending_.size() < 12) {
        Submit(1 + Below(1U << Below(5)), {1, 0, 1}, {}, 0);
      } else {
        Advance(now_ + minutes(1 + Below(20)));
      }
      const std::vector<JobId> expected = SlowEasy();
      ASSERT_EQ(Settle(), expected) << "seed " << seed << ", event " << event;
      starts += expected.size();
    }
  }
  EXPECT_GT(starts, 800);
}

TEST_F(PlanTest, WholeNodesArePlannedAsTheSlowSchedulerPlansThem) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    const uint32_t promises = 1 + seed % 5;
    MakeCluster(seed, 6, {4, 0, 100}, promises);
    for (int event = 0; event < 200 && !HasFailure(); ++event) {
      SCOPED_TRACE(fmt::format("seed {}, event {}", seed, event));
      const std::map<JobId, Promise> before = Promises();
      const bool may_delay = RandomEvent([&] {
        Submit(1 + Below(3), size_, {.constraint = RandomFeature()},
               static_cast<int32_t>(Below(2)));
      });
      const std::vector<JobId> started = Settle();
      if (!may_delay) CheckNoDelayFromBelow(before, started);
      CheckNothingIsOvercommitted();
      CheckAgainstSlowPlan(promises);
    }
  }
  EXPECT_GT(promises_kept_, 1000);
}

TEST_F(PlanTest, SharedNodesAndLicensesAreNeverOvercommittedNorPromisesDelayed) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    MakeCluster(seed, 4, {8, 4, 8000}, seed % 2 == 0 ? 128 : 3);
    for (int event = 0; event < 200 && !HasFailure(); ++event) {
      SCOPED_TRACE(fmt::format("seed {}, event {}", seed, event));
      const std::map<JobId, Promise> before = Promises();
      const bool may_delay = RandomEvent([&] {
        ResourceRequest request{.constraint = RandomFeature()};
        if (Below(4) == 0) request.licenses = {{"solver", 1 + Below(4)}};
        Submit(1 + Below(2), {1 + Below(8), Below(5), 1000 + 1000 * uint64_t{Below(6)}}, request,
               static_cast<int32_t>(Below(2)));
      });
      const std::vector<JobId> started = Settle();
      if (!may_delay) CheckNoDelayFromBelow(before, started);
      CheckNothingIsGivenTwice();
      CheckNothingIsOvercommitted();
      // With no promise above it, counting is enough to know the first job's time.
      if (pending_.empty() || LicensesOf(pending_.begin()->second) != 0) continue;
      const Job& first = pending_.begin()->second;
      if (const std::optional<Time> earliest = SlowEarliest(first, RunningStays())) {
        ASSERT_EQ(Promises()[first.id].start, *earliest);
      }
    }
  }
  EXPECT_GT(promises_kept_, 1000);
}

// It takes the paths that a small cluster never does: sampled searches, and the deep sweep.
TEST_F(PlanTest, ALargeClusterFindsTheOneJobThatFitsBehindThousands) {
  MakeCluster(1, 600, {3, 0, 10'000}, 2);
  for (int i = 0; i < 10; ++i) Submit(60, {2, 0, 1}, {}, 0);
  Submit(600, {1, 0, 1}, {}, 0);
  const JobId filler{last_id_};
  ASSERT_EQ(Settle().size(), 11);
  Submit(300, {3, 0, 1}, {}, 0);
  for (uint32_t i = 0; i < 1100; ++i) Submit(1, {2, 0, 1 + uint64_t{i}}, {}, 0);
  Submit(1, {1, 0, 1}, {}, 0);
  EXPECT_TRUE(Settle().empty());
  scheduler_->Vacate(filler);
  running_.erase(filler);
  EXPECT_EQ(Settle(), std::vector{JobId{last_id_}});
  const Job& first = pending_.begin()->second;
  EXPECT_EQ(Promises()[first.id].start, SlowEarliest(first, RunningStays()));
}

// Wide jobs leave many nodes free at the same time, and narrow ones few.
TEST_F(PlanTest, ALargeClusterPromisesTheEarliestTimeHoweverFarItMustLook) {
  constexpr uint32_t kNodes = 2600;
  MakeCluster(1, kNodes, {1, 0, 100}, 1);
  for (uint32_t left = kNodes; left > 0;) {
    const uint32_t width = std::min(left, 1 + Below(Below(20) == 0 ? 600 : 8));
    Submit(width, size_, {}, 0);
    Settle();
    left -= width;
    now_ += std::chrono::seconds(1);
  }
  for (int round = 0; round < 60; ++round) {
    const std::string feature = RandomFeature();
    std::vector<Time> ends;
    for (const Stay& stay : RunningStays()) {
      for (const std::string& node : stay.nodes) {
        if (feature.empty() || nodes_[std::stoul(node)].features[0] == feature)
          ends.push_back(stay.end());
      }
    }
    std::ranges::sort(ends);
    const uint32_t width = 1 + Below(1U << Below(11));
    Submit(width, size_, {.constraint = feature}, 0);
    ASSERT_TRUE(Settle().empty());
    EXPECT_EQ(Promises()[JobId{last_id_}].start, ends[width - 1]) << width << " " << feature;
    scheduler_->Dequeue(JobId{last_id_});
    pending_.clear();
    // The job that would end first is extended, so the columns' least times must follow.
    Job& first = running_.at(std::ranges::min(RunningStays(), {}, &Stay::end).job->id);
    first.time_limit += minutes(Below(30));
    scheduler_->Occupy(Share(first));
  }
}

}  // namespace
}  // namespace drover
