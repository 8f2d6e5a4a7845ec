#include "sim/federation.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "config/slurm_conf.h"
#include "model/federated_job.h"
#include "sim/cluster.h"
#include "sim/commands.h"
#include "sim/fake_server.h"
#include "sim/federation_users.h"
#include "sim/users.h"

namespace drover::sim {
namespace {

constexpr Duration kFederationStorm = std::chrono::minutes(2);
constexpr Duration kFederationSettling = std::chrono::hours(1);
constexpr Duration kFederationInspections = std::chrono::seconds(20);
constexpr Duration kLongestPartition = std::chrono::seconds(30);
constexpr uint32_t kMemberCount = 3;

std::string MemberName(uint32_t index) { return {static_cast<char>('a' + index)}; }

// Its controller's host has its name. No node is given up on, so no job has cause to run again.
Result<ClusterConfig> MemberConfig(uint32_t index) {
  // The ids are apart for the jobs that each takes while it is out of the federation.
  return ParseClusterConfig(fmt::format(R"(
      ClusterName={0} SlurmctldHost={0} StateSaveLocation=/state FirstJobId={1}
      SelectType=select/cons_tres SelectTypeParameters=CR_Core_Memory
      SlurmdTimeout=3600 KillWait=5 MinJobAge=10 DependencyParameters=kill_invalid_depend
      AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=server
      NodeName={0}[1-2] CPUs=4 RealMemory=5000 Features={2}
      PartitionName=on-{0} Nodes=ALL Default=YES)",
                                        MemberName(index), 1'000'000 * (index + 1),
                                        index + 1 == kMemberCount ? "big" : "small"),
                            "/simulated/slurm.conf");
}

ClusterEntry ActiveMember(uint32_t index) {
  return {.name = MemberName(index),
          .contact = {MemberName(index), 6817},
          .membership = {"all", index + 1},
          .features = {index == 0 ? "first" : "later"}};
}

Directory FederationDirectory() {
  Directory directory = InitialDirectory(MemberName(0));
  directory.origin = "server";
  directory.clusters.clear();
  for (uint32_t i = 0; i < kMemberCount; ++i) directory.clusters.push_back(Share(ActiveMember(i)));
  directory.federations = {Share(Federation{"all"})};
  return directory;
}

// Not with changes of membership too, since a cluster that has left counts on past the wrap.
bool WrapsIds(const FederationScenario& scenario) { return scenario.seed % 3 == 0; }

class FederationRun {
 public:
  // `all_nodes` is for the ledger.
  FederationRun(const FederationScenario& scenario, const std::vector<ClusterConfig>& configs,
                const ClusterConfig& all_nodes)
      : changes_members_(!WrapsIds(scenario)),
        timeline_(scenario.seed),
        ledger_(timeline_, all_nodes),
        network_(timeline_),
        server_(network_, FederationDirectory()) {
    std::vector<std::string> names;
    std::vector<Commands*> commands;
    for (const ClusterConfig& config : configs) {
      const std::string path = scenario.folder + "/" + config.controller_host;
      clusters_.push_back(std::make_unique<Cluster>(
          timeline_, ledger_, config, path + "-history",
          Cluster::Site{&network_, std::bind_front(&FederationRun::Equip, this, path)}));
      commands_.push_back(std::make_unique<Commands>(timeline_, *clusters_.back()));
      commands.push_back(commands_.back().get());
      names.push_back(config.controller_host);
    }
    users_.emplace(timeline_, ledger_, std::move(names), std::move(commands));
  }

  Result<FederationSummary> Run() {
    Repeat(std::chrono::seconds(1 << timeline_.Between(3, 7)), [this] { InjectFault(); });
    if (changes_members_) Repeat(std::chrono::seconds(128), [this] { ChangeMembership(); });
    Repeat(std::chrono::seconds(12), [this] { users_->Act(); });
    Wait(kFederationStorm);
    for (uint32_t i = 0; i < kMemberCount; ++i) {
      clusters_[i]->Disarm();
      server_.Replace(ActiveMember(i));
    }
    for (int quiet = 0; quiet < 2 && !ledger_.violation();) quiet = Inspect() ? quiet + 1 : 0;
    users_->Audit(server_);
    if (ledger_.violation()) return Fail("{}", *ledger_.violation());
    FederationSummary summary{.runs = ledger_.run_count()};
    // Not the network's fingerprint, since the outboxes' tokens are truly random.
    for (const Ledger::Run& run : ledger_.BatchRuns()) {
      summary.runs_elsewhere += IsGuest(*run.job) ? 1 : 0;
      summary.fingerprint =
          summary.fingerprint * 31 +
          std::hash<std::string>()(
              fmt::format("{} {}", NodeList(*run.job), run.start_time.time_since_epoch().count()));
    }
    for (const auto& cluster : clusters_) summary.controller_starts += cluster->controller_starts();
    return summary;
  }

 private:
  void Equip(const std::string& path, Controller::Surroundings& surroundings,
             const Network::Party& self) {
    surroundings.outbox_path = path + "-outbox";
    surroundings.port = [] { return uint16_t{6817}; };
    surroundings.dial_server = [this, self](const Endpoint&) { return server_.Connect(self); };
    surroundings.dial_sibling = [this, self](const Endpoint& to) {
      return clusters_.at(static_cast<size_t>(to.address.at(0) - 'a'))->ConnectPeer(self);
    };
  }

  void Repeat(Duration longest_gap, const std::function<void()>& action) {
    timeline_.After(timeline_.UpTo(longest_gap), [this, longest_gap, action] {
      if (timeline_.elapsed() >= kFederationStorm) return;
      action();
      Repeat(longest_gap, action);
    });
  }

  void Wait(Duration length) {
    const Duration end = timeline_.elapsed() + length;
    while (timeline_.elapsed() < end && !ledger_.violation()) timeline_.Step();
  }

  void InjectFault() {
    const uint32_t one = timeline_.Between(0, kMemberCount - 1);
    const uint64_t percent = timeline_.Below(100);
    if (percent < 20) return clusters_[one]->InjectControllerFault();
    if (percent < 70) return network_.BreakOne();
    const std::string a = MemberName(one);
    const std::string b = percent < 75 ? "server" : MemberName((one + 1) % kMemberCount);
    network_.Sever(a, b);
    timeline_.After(timeline_.UpTo(kLongestPartition), [this, a, b] { network_.Mend(a, b); });
  }

  void ChangeMembership() {
    ClusterEntry entry = ActiveMember(timeline_.Between(0, kMemberCount - 1));
    const uint64_t choice = timeline_.Below(6);
    if (choice == 0) entry.membership = {};
    if (choice == 1) entry.membership.state = FederationState::kDrain;
    if (choice == 2) entry.membership.state = FederationState::kInactive;
    server_.Replace(std::move(entry));
  }

  // Returns whether nothing is left anywhere, not even the record of a job that has ended.
  bool Inspect() {
    Wait(kFederationInspections);
    std::string left;
    for (uint32_t i = 0; i < kMemberCount; ++i) {
      Commands& commands = *commands_[i];
      if (!clusters_[i]->IsAtRest() || commands.unanswered_count() != 0) left += " one is busy;";
      std::optional<Result<std::vector<JobRows>>> answer;
      commands.Ask(Operator(), ListJobs{.with_revoked = true},
                   [&](const auto& parts) { answer = parts; });
      while (!answer) timeline_.Step();
      if (!answer->ok()) left += " one does not answer;";
      for (const JobRows& part : answer->ok() ? **answer : std::vector<JobRows>()) {
        for (const JobRow& row : part.rows) {
          left += fmt::format(" {} has job {}, {} ({});", MemberName(i), DisplayId(*row.job),
                              StateName(ShownState(*row.job)), ReasonName(row.reason));
          if (row.job->hold == Hold::kNone) continue;
          commands.Tell(Operator(), ControlJobs{ControlJobs::Action::kRelease, {{{row.job->id}}}});
        }
      }
    }
    if (timeline_.elapsed() > kFederationStorm + kFederationSettling)
      ledger_.Violated("the federation never came to rest:" + left);
    return left.empty();
  }

  const bool changes_members_;
  Timeline timeline_;
  Ledger ledger_;
  Network network_;
  FakeServer server_;
  std::vector<std::unique_ptr<Cluster>> clusters_;
  std::vector<std::unique_ptr<Commands>> commands_;
  std::optional<FederationUsers> users_;
};

}  // namespace

Result<FederationSummary> SimulateFederation(const FederationScenario& scenario) {
  std::vector<ClusterConfig> configs;
  for (uint32_t i = 0; i < kMemberCount; ++i) {
    ASSIGN_OR_RETURN(ClusterConfig config, MemberConfig(i));
    configs.push_back(std::move(config));
  }
  if (WrapsIds(scenario)) configs.front().first_job_id = kMaxLocalId - 10;
  ClusterConfig all_nodes = configs.front();
  for (uint32_t i = 1; i < kMemberCount; ++i)
    all_nodes.nodes.insert(all_nodes.nodes.end(), configs[i].nodes.begin(), configs[i].nodes.end());
  Result<FederationSummary> summary = FederationRun(scenario, configs, all_nodes).Run();
  if (!summary.ok()) return Fail("seed {}, {}", scenario.seed, summary.error().message);
  return summary;
}

}  // namespace drover::sim
