// A cluster's controllers, of which one leads and the others stand by.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace drover {

// A SlurmctldHost.
struct ControllerHost {
  std::string name;
  std::string address;
  bool operator==(const ControllerHost&) const = default;
};

struct FailoverConfig {
  std::vector<ControllerHost> hosts;  // The primary, and then the backups.
  std::string floating_address;       // SlurmctldAddr, which the site moves to the leader.
  Duration timeout = std::chrono::seconds(120);  // SlurmctldTimeout
  std::string primary_on_program;
  std::string primary_off_program;
};

// Every address at which the leader may be, the primary's first. Just one without a backup.
std::vector<std::string> LeaderAddresses(const FailoverConfig& config);

// What a controller says of itself: when asked, and to those who watch it.
struct ControllerState {
  uint32_t index = 0;  // Among FailoverConfig::hosts.
  bool leads = false;
  uint64_t epoch = 0;   // Of its term. Zero for a controller that has no rival.
  std::string trouble;  // Why it can't lead now.
  Duration beat{};      // It repeats this to a watcher so often.
  // The rest is for the other controllers.
  bool wants_lead = false;
  uint32_t successor = 0;  // One more than the index of the one that it is making way for.
  uint32_t reloads = 0;    // How often it has read its configuration again in this term.
  bool shuts_down = false;
  FIELDS(index, leads, epoch, trouble, beat, wants_lead, successor, reloads, shuts_down)
};

// A standby answers this and the next, and no other request.
struct PingController {
  using Reply = ControllerState;
};

// Has the controller that is asked lead. Until it does, the answer is kUnreachable.
struct TakeOver {
  using Reply = ControllerState;
};

}  // namespace drover
