#include "wire/working_cluster.h"

#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "wire/controllers.h"
#include "wire/messages.h"

namespace drover {

Client ClientFor(ClientConfig config, const std::string& cluster, Endpoint controller) {
  if (cluster == config.cluster_name) return Client(std::move(config));
  return {std::move(config),
          {"the controller of cluster " + cluster, std::move(controller), cluster}};
}

Result<Client> WorkingClient(ClientConfig config) {
  const char* const value = std::getenv(kWorkingClusterVariable);
  if (value == nullptr || *value == '\0') return Client(std::move(config));
  const std::vector<std::string> parts = Split(value, ':');
  if (parts.front() == config.cluster_name) return Client(std::move(config));
  const Result<uint64_t> port = ParseUnsigned(parts.size() < 4 ? "" : parts.end()[-2], UINT16_MAX);
  if (!port.ok())
    return Fail("{}={} is not NAME:HOST:PORT:PROTOCOL", kWorkingClusterVariable, Quoted(value));
  // An IPv6 address has colons of its own.
  const std::string host = Join({parts.begin() + 1, parts.end() - 2}, ":");
  return ClientFor(std::move(config), parts.front(),
                   ReadAddresses(host, static_cast<uint16_t>(*port)));
}

void WorkOn(const Client& client) {
  const std::optional<Destination>& to = client.destination();
  if (!to) {
    unsetenv(kWorkingClusterVariable);
    return;
  }
  const std::string value = fmt::format("{}:{}:{}:{}", to->cluster, SpellAddresses(to->endpoint),
                                        to->endpoint.port, kProtocolVersion);
  setenv(kWorkingClusterVariable, value.c_str(), 1);
}

}  // namespace drover
