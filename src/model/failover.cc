#include "model/failover.h"

#include <algorithm>

namespace drover {

std::vector<std::string> LeaderAddresses(const FailoverConfig& config) {
  std::vector<std::string> addresses;
  const auto add = [&](const std::string& address) {
    if (!address.empty() && std::ranges::find(addresses, address) == addresses.end())
      addresses.push_back(address);
  };
  if (config.hosts.size() > 1 || config.floating_address.empty()) {
    for (const ControllerHost& host : config.hosts) add(host.address);
  }
  add(config.floating_address);
  return addresses;
}

}  // namespace drover
