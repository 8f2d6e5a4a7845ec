#include "daemon/own_controller.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/users.h"
#include "wire/sockets.h"

namespace drover {
namespace {

std::vector<std::string> InterfaceAddresses() {
  std::vector<std::string> addresses;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return addresses;
  for (const ifaddrs* one = list; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr == nullptr) continue;
    const bool is_v4 = one->ifa_addr->sa_family == AF_INET;
    if (!is_v4 && one->ifa_addr->sa_family != AF_INET6) continue;
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(one->ifa_addr, is_v4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6), text.data(),
                    text.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  freeifaddrs(list);
  return addresses;
}

}  // namespace

std::optional<uint32_t> FindOwnController(const FailoverConfig& config) {
  const std::string own_name = ShortHostName();
  for (uint32_t index = 0; index < config.hosts.size(); ++index) {
    const std::string& name = config.hosts[index].name;
    if (EqualsIgnoreCase(name.substr(0, name.find('.')), own_name)) return index;
  }
  const std::vector<std::string> own_addresses = InterfaceAddresses();
  std::optional<uint32_t> found;
  for (uint32_t index = 0; index < config.hosts.size(); ++index) {
    const Result<std::string> address = ResolveAddress(config.hosts[index].address);
    if (!address.ok() || !IsListed(own_addresses, *address)) continue;
    if (found) return std::nullopt;
    found = index;
  }
  return found;
}

}  // namespace drover
