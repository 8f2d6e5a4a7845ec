// Where slurmd and sackd get their configuration: this host's own files, or the controller's.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/dial.h"
#include "daemon/layout.h"
#include "model/node_orders.h"
#include "wire/loop.h"

namespace drover {

// --conf-server, and how to reach it before there is a slurm.conf to say.
struct ConfigServer {
  std::vector<Endpoint> endpoints;  // None: the host has files of its own.
  std::string folder = "/run/slurm/conf";
  AuthConfig auth;
};

// HOST[:PORT] or [ADDRESS][:PORT], or several with commas between.
Result<std::vector<Endpoint>> ParseConfigServers(std::string_view text);

class ConfigSource {
 public:
  // `path` is of this host's own slurm.conf, and counts only without a server.
  ConfigSource(std::string path, ConfigServer server, DaemonOptions options);

  bool is_fetched() const { return !server_.endpoints.empty(); }
  const DaemonOptions& options() const { return options_; }

  // Blocks until there are files to load. With the controller away, an earlier copy will do.
  Status Fetch() const;
  Status Store(const ConfigFiles& files) const;
  // As LoadDaemonConfig.
  Result<ClusterConfig> Load() const;
  // That by which the controller tells whether `config` is current.
  std::string DigestOf(const ClusterConfig& config) const;

 private:
  Status FetchOnce() const;

  std::string path_;
  ConfigServer server_;
  DaemonOptions options_;
};

// Sends one report that takes the place of Register, and blocks until the answer. Fails with
// kUnreachable only if trying again may help.
Result<Welcome> AskController(const AuthConfig& auth, const Endpoint& controller,
                              const Report& question);

// Hears of each new configuration, for a daemon that is no node's agent.
class ConfigFollower {
 public:
  struct Handlers {
    DialController dial;
    std::function<std::string()> digest;
    std::function<void(const ConfigFiles&)> on_files;
  };

  ConfigFollower(Loop& loop, Handlers handlers);
  ConfigFollower(const ConfigFollower&) = delete;
  ConfigFollower& operator=(const ConfigFollower&) = delete;
  ~ConfigFollower() { loop_.Cancel(timer_); }

 private:
  void Dial();
  void OnFrame(std::string_view frame);
  void DialAfter(Duration delay);

  Loop& loop_;
  const Handlers handlers_;
  std::unique_ptr<Channel> link_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
};

}  // namespace drover
