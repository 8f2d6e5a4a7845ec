#include "cli/submit/cluster_choice.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cli/common/command.h"

namespace drover {
namespace {

// Clusters that can start it at once answer with their own clocks, and a moment apart.
constexpr Duration kAsGoodAsNow = std::chrono::seconds(5);

}  // namespace

Result<Client> EarliestCluster(std::string_view command_name, std::vector<Client> clients,
                               const SubmitJob& submission) {
  if (clients.size() == 1) return std::move(clients.front());
  SubmitJob trial = submission;
  trial.test_only = true;
  Client* best = nullptr;
  std::pair<Duration, bool> best_rank;
  for (Client& client : clients) {
    client.SetPatience(client.config().message_timeout);
    const Result<Submitted> answer = client.Call(trial);
    client.SetPatience(std::nullopt);
    if (!answer.ok()) {
      ReportError({.name = command_name}, Fail("Problem with submit to cluster {}: {}",
                                               client.cluster_name(), answer.error().message));
      continue;
    }
    const Duration wait =
        IsSet(answer->start_time) ? answer->start_time - WallClockNow() : kUnlimited;
    const std::pair rank(std::max(wait, kAsGoodAsNow), client.destination().has_value());
    if (best != nullptr && best_rank <= rank) continue;
    best = &client;
    best_rank = rank;
  }
  if (best == nullptr) return Fail("Can't run on any of the specified clusters");
  return std::move(*best);
}

}  // namespace drover
