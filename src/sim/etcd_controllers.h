// Several real controllers on fake hosts around a fake etcd, and the faults they suffer.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/leader_finder.h"
#include "etcd/memory_etcd.h"
#include "sim/ledger.h"
#include "sim/network.h"
#include "sim/simulation.h"

namespace drover::sim {

// Every fault mends itself within a minute. No event may run once they are destroyed.
class EtcdControllers {
 public:
  // Each host's books are real files, whose names begin with `books_path`.
  EtcdControllers(Timeline& timeline, Network& network, Ledger& ledger, const ClusterConfig& config,
                  std::string books_path);
  ~EtcdControllers();

  MemoryEtcd& etcd() { return etcd_; }
  // For a daemon on that host.
  std::shared_ptr<LeaderFinder> MakeFinder(Process& process, const std::string& host);
  // A command on some controller's host. Null if that one is not running.
  std::unique_ptr<Channel> ConnectCommand(const Caller& caller,
                                          const std::shared_ptr<const Life>& life);

  void InjectFault();
  // The host is back at once, with nothing. Requires IsAtRest().
  void LoseDisk(uint32_t index);
  // Takes back the kills that are waiting for a controller to write.
  void Disarm();

  bool HasLeader() const { return FindLeader() != nullptr; }
  bool LeaderIsCutOff() const;
  // Whether all are up and whole, and no fault lasts.
  bool IsAtRest() const;
  FailoverCounts counts() const;

 private:
  struct Host;
  class HostAccess;
  class HostTerm;

  Host* FindLeader() const;
  bool AreAllWhole() const;
  Result<std::unique_ptr<Channel>> Connect(const Network::Party& from, const Endpoint& to);
  bool Reaches(Host& host, size_t member);
  void Start(Host& host);
  void Kill(Host& host, bool power_cut);
  void Bury(Host& host);
  void Pause(Host& host);
  void ReplaceDisk(Host& host);
  void InjectEtcdFault();
  // Sets the flag, unless it is set, and clears it after an outage.
  void Afflict(bool& flag, const std::function<void()>& on_change = nullptr);
  void DeliverLateTries();
  Duration Outage();

  Timeline& timeline_;
  Network& network_;
  Ledger& ledger_;
  const ClusterConfig& config_;
  const std::string books_path_;
  MemoryEtcd etcd_;
  std::array<bool, 3> member_down_ = {};
  bool lossy_ = false;
  int lasting_faults_ = 0;
  FailoverCounts counts_;
  std::vector<std::unique_ptr<Host>> hosts_;
};

}  // namespace drover::sim
