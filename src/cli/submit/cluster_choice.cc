#include "cli/submit/cluster_choice.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cli/common/command.h"
#include "cli/common/members.h"

namespace drover {
namespace {

// Clusters that can start it at once answer with their own clocks, and a moment apart.
constexpr Duration kAsGoodAsNow = std::chrono::seconds(5);

// Lower is better.
std::pair<Duration, bool> RankOfForecast(const Client& client, const Submitted& forecast) {
  const Duration wait =
      IsSet(forecast.start_time) ? forecast.start_time - WallClockNow() : kUnlimited;
  return {std::max(wait, kAsGoodAsNow), client.destination().has_value()};
}

// A job that is sent to no cluster in particular starts on the first member that can start it.
Result<Client> EarliestMember(std::string_view command_name, Client home, const SubmitJob& trial) {
  const Command command{.name = command_name};
  Members members(command, home);
  // Home then says itself what is wrong.
  if (!members.AddSiblings().ok() || !members.federated()) return home;
  Client* best = &home;
  std::optional<std::pair<Duration, bool>> best_rank;
  for (Client* member : members.All()) {
    SubmitJob there = trial;
    there.clusters.names = {member->cluster_name()};
    const Result<Submitted> answer = member->Call(std::move(there));
    if (!answer.ok()) continue;
    const std::pair rank = RankOfForecast(*member, *answer);
    if (best_rank && *best_rank <= rank) continue;
    best = member;
    best_rank = rank;
  }
  return std::move(*best);
}

}  // namespace

Result<Client> EarliestCluster(std::string_view command_name, std::vector<Client> clients,
                               const SubmitJob& submission) {
  if (clients.size() == 1) {
    const bool may_move = submission.clusters.names.empty() && submission.components.empty();
    if (!submission.test_only || !may_move) return std::move(clients.front());
    return EarliestMember(command_name, std::move(clients.front()), submission);
  }
  SubmitJob trial = submission;
  trial.test_only = true;
  Client* best = nullptr;
  std::pair<Duration, bool> best_rank;
  const std::vector<Status> alive = ProbeClusters(clients);
  for (size_t place = 0; place < clients.size(); ++place) {
    Client& client = clients[place];
    client.SetPatience(client.config().message_timeout);
    const Result<Submitted> answer = alive[place].ok() ? client.Call(trial) : alive[place].error();
    client.SetPatience(std::nullopt);
    if (!answer.ok()) {
      ReportError({.name = command_name}, Fail("Problem with submit to cluster {}: {}",
                                               client.cluster_name(), answer.error().message));
      continue;
    }
    const std::pair rank = RankOfForecast(client, *answer);
    if (best != nullptr && best_rank <= rank) continue;
    best = &client;
    best_rank = rank;
  }
  if (best == nullptr) return Fail("Can't run on any of the specified clusters");
  return std::move(*best);
}

}  // namespace drover
