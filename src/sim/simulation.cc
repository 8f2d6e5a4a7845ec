#include "sim/simulation.h"

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "config/slurm_conf.h"
#include "sim/cluster.h"
#include "sim/commands.h"
#include "sim/etcd_controllers.h"
#include "sim/ledger.h"
#include "sim/policies.h"
#include "sim/timeline.h"
#include "sim/users.h"

namespace drover::sim {
namespace {

using std::chrono::seconds;

constexpr Duration kStormLength = std::chrono::minutes(3);
constexpr Duration kSettlingLimit = std::chrono::hours(6);
constexpr uint64_t kMostJobIds = 1000;
constexpr Duration kInspectionInterval = seconds(60);

// A long lease, since every look at it takes real time.
std::string ChooseBackups(Timeline& timeline) {
  return fmt::format(R"(
      SlurmctldHost=second
      {}
      DroverEtcdEndpoints=http://e1:2379,http://e2:2379,http://e3:2379
      DroverEtcdParameters=lease_ms=4500)",
                     timeline.OneIn(3) ? "SlurmctldHost=third" : "");
}

Result<ClusterConfig> ChooseConfig(Timeline& timeline, const Scenario& scenario) {
  const std::string backups = scenario.with_etcd ? ChooseBackups(timeline) : "";
  const uint32_t nodes = timeline.Between(3, 5);
  const uint32_t return_to_service = timeline.Between(0, 2);
  const uint32_t min_job_age = timeline.OneIn(2) ? 10 : 100'000;
  return ParseClusterConfig(
      fmt::format(R"(
      ClusterName=sim SlurmctldHost=head StateSaveLocation=/state
      SelectType=select/cons_tres SelectTypeParameters=CR_Core_Memory GresTypes=gpu
      SlurmdTimeout=30 KillWait=5 ReturnToService={} MinJobAge={}
      DependencyParameters=kill_invalid_depend
      NodeName=n[1-{}] CPUs=6 RealMemory=5000 Gres=gpu:2
      PartitionName=all Nodes=ALL Default=YES
      {}
      {})",
                  return_to_service, min_job_age, nodes,
                  scenario.with_policies ? Policies::ChooseSettings(timeline) : "", backups),
      "/simulated/slurm.conf");
}

class Simulation {
 public:
  Simulation(Timeline& timeline, const ClusterConfig& config, const Scenario& scenario)
      : timeline_(timeline),
        ledger_(timeline, config),
        cluster_(timeline, ledger_, config, scenario.history_path),
        commands_(timeline, cluster_),
        policies_(scenario.with_policies
                      ? std::make_unique<Policies>(timeline, ledger_, commands_, config)
                      : nullptr),
        users_(timeline, ledger_, commands_, policies_.get()) {
    if (scenario.syncs_late) cluster_.disk().SyncLate("log");
    if (scenario.etcd_ignores_conditions) cluster_.rivals()->etcd().IgnoreConditions();
  }

  Result<Summary> Run() {
    if (policies_) {
      for (const ChangeDirectory& change : Policies::FirstChanges())
        Collect(change, &DirectoryOutcome::report);
      DuringStorm(seconds(32), [this] { policies_->Act(); });
    }
    // Seeds differ in how rough they are, from a fault every second or so to a handful in all.
    DuringStorm(seconds(1 << timeline_.Between(3, 8)), [this] { cluster_.InjectFault(); });
    DuringStorm(seconds(16), [this] { users_.Act(); });
    Wait(kStormLength);
    cluster_.Disarm();
    Settle();
    // The primary takes the lead back, so what is audited is then a copy of another's history.
    if (cluster_.rivals() != nullptr && cluster_.IsAtRest() && timeline_.OneIn(2)) {
      cluster_.rivals()->LoseDisk(0);
      Settle();
    }
    const std::vector<JobRow> queue = Collect(ListJobs(), &JobRows::rows);
    const std::vector<HistoryRow> history = WholeHistory();
    ledger_.Audit(queue, history);
    PolicyCounts counts;
    if (policies_) {
      counts = policies_->Audit(history, Collect(ListDirectory{.entity = DirectoryEntity::kAccount,
                                                               .columns = {"Account"}},
                                                 &DirectoryRows::rows));
    }
    if (ledger_.violation()) return Fail("{}", *ledger_.violation());
    return Summary{cluster_.fingerprint(),
                   ledger_.accepted_count(),
                   ledger_.run_count(),
                   cluster_.controller_starts(),
                   counts,
                   cluster_.rivals() != nullptr ? cluster_.rivals()->counts() : FailoverCounts()};
  }

 private:
  void DuringStorm(Duration longest_gap, const std::function<void()>& action) {
    timeline_.After(timeline_.UpTo(longest_gap * 2), [this, longest_gap, action] {
      if (timeline_.elapsed() >= kStormLength) return;
      action();
      DuringStorm(longest_gap, action);
    });
  }

  void Wait(Duration length) {
    const Duration end = timeline_.elapsed() + length;
    while (timeline_.elapsed() < end && !ledger_.violation()) timeline_.Step();
  }

  // Asks as the operator, until there is an answer.
  template <class T, class Rows>
  Rows Collect(const T& request, Rows T::Reply::* member) {
    Rows rows;
    while (!ledger_.violation()) {
      std::optional<Result<std::vector<typename T::Reply>>> answer;
      commands_.Ask(Operator(), request, [&](const auto& parts) { answer = parts; });
      while (!answer) timeline_.Step();
      if (answer->ok()) {
        for (const auto& part : **answer) {
          rows.insert(rows.end(), (part.*member).begin(), (part.*member).end());
        }
        break;
      }
      if (answer->error().code != ErrorCode::kUnreachable || IsOverdue()) {
        ledger_.Violated("the operator got no answer: " + answer->error().message);
      }
    }
    return rows;
  }

  // As in Slurm, a job that never became eligible is shown only if it is asked for by id.
  std::vector<HistoryRow> WholeHistory() {
    HistoryQuery query{.with_steps = true, .every_attempt = true};
    for (uint64_t id = 1; id <= kMostJobIds; ++id) query.filter.jobs.push_back({JobId{id}});
    return Collect(ListHistory{query}, &HistoryRows::rows);
  }

  bool IsOverdue() const { return timeline_.elapsed() > kStormLength + kSettlingLimit; }

  // With no more faults, everything must come to an end.
  void Settle() {
    for (int quiet_inspections = 0; quiet_inspections < 2 && !ledger_.violation();) {
      Wait(kInspectionInterval);
      const std::vector<JobRow> jobs = Collect(ListJobs(), &JobRows::rows);
      const std::vector<NodeRow> nodes = Collect(ListNodes(), &ClusterRows::nodes);
      const std::string left = WhatIsLeft(jobs, nodes);
      quiet_inspections = left.empty() ? quiet_inspections + 1 : 0;
      if (IsOverdue()) ledger_.Violated("the cluster never came to rest:" + left);
      users_.Unblock(jobs, nodes);
      if (policies_ && !left.empty()) policies_->LiftLimit();
    }
  }

  std::string WhatIsLeft(const std::vector<JobRow>& jobs, const std::vector<NodeRow>& nodes) const {
    std::string left;
    for (const JobRow& row : jobs) {
      if (IsFinished(*row.job)) continue;
      left += fmt::format(" job {} is {} ({});", DisplayId(*row.job),
                          StateName(ShownState(*row.job)), ReasonName(row.reason));
    }
    for (const NodeRow& node : nodes) {
      if (node.allocated_cpus > 0 || node.allocated_memory_mib > 0 || node.completing) {
        left += fmt::format(" {} is not free;", node.config.name);
      }
    }
    if (!cluster_.IsAtRest()) left += " a node holds a run, or a daemon is away;";
    if (commands_.unanswered_count() > 0) left += " a command is unanswered;";
    return left;
  }

  Timeline& timeline_;
  Ledger ledger_;
  Cluster cluster_;
  Commands commands_;
  std::unique_ptr<Policies> policies_;
  Users users_;
};

}  // namespace

Result<Summary> Simulate(const Scenario& scenario) {
  Timeline timeline(scenario.seed);
  ASSIGN_OR_RETURN(const ClusterConfig config, ChooseConfig(timeline, scenario));
  Result<Summary> summary = Simulation(timeline, config, scenario).Run();
  if (!summary.ok()) return Fail("seed {}, {}", scenario.seed, summary.error().message);
  return summary;
}

}  // namespace drover::sim
