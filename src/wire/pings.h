// Speaking to each of a cluster's controllers, and not just to the leader.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "wire/client.h"

namespace drover {

// `index` is its place among `config.failover.hosts`.
Client ClientOfController(const ClientConfig& config, size_t index);

struct PingOutcome {
  std::string host;
  std::string mode;  // "primary", "backup", or "backup1" and so on.
  bool up = false;
  bool leads = false;
  std::string trouble;  // Why a standby can't lead.
  std::chrono::microseconds latency{};
};

// One for each controller, the primary first.
std::vector<PingOutcome> PingControllers(Client& client);

}  // namespace drover
