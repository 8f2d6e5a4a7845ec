#include "wire/pings.h"

#include <optional>

namespace drover {
namespace {

// A leader that takes longer is asked again, as a standby is.
constexpr Duration kPatienceForLeader = std::chrono::seconds(1);

std::string ModeOfController(size_t index, size_t count) {
  if (index == 0) return "primary";
  return count == 2 ? "backup" : fmt::format("backup{}", index);
}

template <class T>
Result<typename T::Reply> TimedCall(Client& client, Duration patience,
                                    std::chrono::microseconds& latency) {
  const auto began = std::chrono::steady_clock::now();
  client.SetPatience(patience);
  Result<typename T::Reply> reply = client.Call(T());
  client.SetPatience(std::nullopt);
  latency = std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() -
                                                                  began);
  return reply;
}

// Also for another cluster, of which only the leader is known.
PingOutcome PingLoneController(Client& client) {
  PingOutcome outcome{.host = client.config().controller_host, .mode = "primary"};
  const Result<ClusterInfo> info =
      TimedCall<GetClusterInfo>(client, client.config().message_timeout, outcome.latency);
  if (info.ok()) outcome.host = info->controller_host;
  outcome.up = outcome.leads = info.ok();
  return outcome;
}

}  // namespace

Client ClientOfController(const ClientConfig& config, size_t index) {
  const ControllerHost& host = config.failover.hosts[index];
  return {config, {"slurm controller " + host.name, {host.address, config.controller_port}}};
}

std::vector<PingOutcome> PingControllers(Client& client) {
  const ClientConfig& config = client.config();
  const std::vector<ControllerHost>& hosts = config.failover.hosts;
  if (hosts.size() < 2 || client.destination()) return {PingLoneController(client)};
  std::chrono::microseconds leaders_latency{};
  const Result<ControllerState> leader =
      TimedCall<PingController>(client, kPatienceForLeader, leaders_latency);
  std::vector<PingOutcome> outcomes;
  for (size_t index = 0; index < hosts.size(); ++index) {
    PingOutcome& outcome = outcomes.emplace_back(
        PingOutcome{.host = hosts[index].name, .mode = ModeOfController(index, hosts.size())});
    if (leader.ok() && leader->index == index) {
      outcome.up = outcome.leads = true;
      outcome.latency = leaders_latency;
      continue;
    }
    // That of `drover up` has no rival, and the file may name another site's hosts.
    if (leader.ok() && leader->epoch == 0) continue;
    Client one = ClientOfController(config, index);
    one.TryOnlyOnce();
    const Result<ControllerState> state =
        TimedCall<PingController>(one, config.message_timeout, outcome.latency);
    if (!state.ok()) continue;
    outcome.up = true;
    outcome.leads = state->leads;
    outcome.trouble = state->trouble;
  }
  return outcomes;
}

}  // namespace drover
