// scontrol ping and takeover, which speak to each controller and not just to the leader.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/control/session.h"

namespace drover {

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
void PrintPings(const std::vector<PingOutcome>& outcomes);

Status Ping(Session& session, Words words);
Status AskForTakeOver(Session& session, Words words);

}  // namespace drover
