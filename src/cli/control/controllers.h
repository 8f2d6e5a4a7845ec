// scontrol ping and takeover, which speak to each controller and not just to the leader.
#pragma once

#include <vector>

#include "cli/control/session.h"
#include "wire/pings.h"

namespace drover {

void PrintPings(const std::vector<PingOutcome>& outcomes);

Status Ping(Session& session, Words words);
Status AskForTakeOver(Session& session, Words words);

}  // namespace drover
