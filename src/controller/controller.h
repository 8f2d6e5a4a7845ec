// The controller, apart from sockets, threads and clocks, which it is handed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "daemon/peer.h"
#include "model/cluster_config.h"
#include "model/requests.h"
#include "store/disk.h"
#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

class IoLoop;

class HistorySink;
class HookRunner;
class Journal;
struct State;

// What a controller may ask of the process that it leads in.
class Office {
 public:
  virtual ~Office() = default;
  virtual ControllerState state() const = 0;
  // As Leadership::Holds().
  virtual bool Holds() = 0;
  // A channel whose Hello has been read.
  virtual void AcceptWatcher(std::unique_ptr<Channel> channel, const Peer& peer) = 0;
};

// Belongs to its loop's thread. To end it: stop the loop, destroy the workers, then destroy it.
class Controller {
 public:
  struct Surroundings {
    Loop& loop;
    Disk& disk;  // Holds ClusterConfig::controller_files.folder.
    std::string history_path;
    std::string directory_path;
    Worker& query_worker;
    Worker& history_worker;
    Worker& snapshot_worker;
    std::function<std::string(size_t count)> random_bytes;
    std::function<Result<ClusterConfig>()> reload_config;
    // The process must end: it was asked to (ok), or the log can no longer be written.
    std::function<void(const Status& why)> stop;
    // No one user may take more than a part of these.
    size_t descriptors = SIZE_MAX;
    // Optional. Is shown a configuration that is about to take effect, and may refuse it.
    std::function<Status(const ClusterConfig& fresh)> adopt_config;
    // Optional. For SuspendProgram and the like, which must not wait behind other hooks.
    HookRunner* node_hooks = nullptr;
    // `loop` itself, if it is real. Without it, none of the site's programs may be configured.
    IoLoop* host = nullptr;
    // For slurmdbd. Without the first, the controller keeps accounts and history itself.
    std::function<Result<std::unique_ptr<Channel>>(const Endpoint& server)> dial_server;
    std::function<uint16_t()> port;  // On which it listens.
    std::string outbox_path;
    // For the leading controller of another cluster of the federation.
    std::function<Result<std::unique_ptr<Channel>>(const Endpoint& sibling)> dial_sibling;
    // Optional. Without it, the controller has no rival and nobody can watch it.
    Office* office = nullptr;
    // Optional. Fills the state from elsewhere than StateSaveLocation. The history must be up to
    // it.
    std::function<std::unique_ptr<Journal>(const Surroundings&, HistorySink&, State&)> open_journal;
  };

  static Result<std::unique_ptr<Controller>> Start(ClusterConfig config, Surroundings surroundings);
  virtual ~Controller() = default;

  // A command on this host's Unix socket.
  virtual void AcceptCommand(std::unique_ptr<Channel> channel, Caller caller) = 0;
  // An agent, a relay or a command from another host, which has proved to be `peer`.
  virtual void AcceptPeer(std::unique_ptr<Channel> channel, Peer peer) = 0;
  // As `scontrol reconfigure`.
  virtual Status Reload() = 0;
};

ControllerState StateOf(const Controller::Surroundings& surroundings);

// Fails if `fresh` differs from `old` in what only a restart takes up.
Status CheckChangeWithoutRestart(const ClusterConfig& old, const ClusterConfig& fresh);

}  // namespace drover
