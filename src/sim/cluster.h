// The real controller, store, history, agents and relays on fake hosts, and the faults they suffer.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "controller/controller.h"
#include "sim/ledger.h"
#include "sim/network.h"
#include "sim/process.h"
#include "sim/timeline.h"
#include "store/memory_disk.h"

namespace drover::sim {

class EtcdControllers;

// Every fault mends itself within a minute. No event may run once the cluster is destroyed.
class Cluster {
 public:
  // What it shares with other clusters.
  struct Site {
    Network* network = nullptr;
    // Is shown each controller that is about to start, and who that is on the network.
    std::function<void(Controller::Surroundings&, const Network::Party&)> equip;
  };

  Cluster(Timeline& timeline, Ledger& ledger, const ClusterConfig& config, std::string history_path)
      : Cluster(timeline, ledger, config, std::move(history_path), Site()) {}
  Cluster(Timeline& timeline, Ledger& ledger, const ClusterConfig& config, std::string history_path,
          Site site);
  ~Cluster();

  MemoryDisk& disk() { return disk_; }
  // With etcd, these take the place of the one controller and its disk. Otherwise null.
  EtcdControllers* rivals() const { return rivals_.get(); }
  // A command on some host, connected to the daemon there. Null if that is not running.
  std::unique_ptr<Channel> ConnectCommand(const Caller& caller);

  // Another cluster's controller, to this one's.
  Result<std::unique_ptr<Channel>> ConnectPeer(const Network::Party& from);

  void InjectFault();
  // One that costs no job its run: the controller is killed, now or in the middle of a write.
  void InjectControllerFault();
  // A user has just been told that a job is accepted, which is the worst moment for a power cut.
  void OnAccepted();
  // Takes back a kill that is waiting for the controller to write or to answer.
  void Disarm();

  // Whether every daemon is up and no node remembers a run.
  bool IsAtRest() const;
  uint32_t controller_starts() const { return controller_starts_; }
  uint64_t fingerprint() const { return network_.fingerprint(); }

 private:
  struct Node;

  bool ControllerIsUp() const;
  void StartController();
  void KillController(bool power_cut);
  void BuryController();
  void StartAgent(Node& node);
  void KillAgent(Node& node, bool reboot);
  void CutOff(const std::string& host);
  Result<std::unique_ptr<Channel>> Dial(const Node& node);
  void WatchNodes();
  Duration Outage();

  Timeline& timeline_;
  Ledger& ledger_;
  const ClusterConfig& config_;
  const std::string history_path_;
  const Site site_;
  Network own_network_;
  Network& network_;
  MemoryDisk disk_;
  const std::shared_ptr<const Life> commands_life_ = std::make_shared<Life>();
  std::unique_ptr<Process> controller_process_;
  std::unique_ptr<Controller> controller_;
  uint32_t controller_starts_ = 0;
  bool cuts_power_on_acceptance_ = false;
  std::unique_ptr<EtcdControllers> rivals_;
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace drover::sim
