#include "wire/controllers.h"

#include <utility>
#include <vector>

#include "base/text.h"

namespace drover {
namespace {

Endpoint AtAnyOf(std::vector<std::string> addresses, uint16_t port) {
  if (addresses.empty()) return {"", port};
  std::string first = std::move(addresses.front());
  addresses.erase(addresses.begin());
  return {std::move(first), port, std::move(addresses)};
}

}  // namespace

Endpoint ControllersOf(const FailoverConfig& config, uint16_t port) {
  return AtAnyOf(LeaderAddresses(config), port);
}

Endpoint ControllersOf(const ClusterContact& contact) {
  Endpoint endpoint{contact.host, contact.port};
  for (const ControllerAddress& other : contact.others) endpoint.others.push_back(other.host);
  return endpoint;
}

std::string SpellAddresses(const Endpoint& endpoint) {
  if (endpoint.others.empty()) return endpoint.address;
  return fmt::format("{},{}", endpoint.address, Join(endpoint.others, ","));
}

Endpoint ReadAddresses(std::string_view addresses, uint16_t port) {
  return AtAnyOf(SplitList(addresses), port);
}

}  // namespace drover
