#include "cli/common/finished_jobs.h"

#include <optional>
#include <utility>

#include "cli/common/clusters.h"

namespace drover {

Result<std::vector<Shared<Job>>> FindFinishedJobs(Client& controller, const JobRef& ref) {
  std::optional<Client> server;
  if (controller.config().uses_accounting_server) {
    ASSIGN_OR_RETURN(server, OpenAccounting());
  }
  Client& store = server ? *server : controller;
  std::vector<Shared<Job>> found;
  const auto keep = [&](HistoryRows& part) {
    for (HistoryRow& row : part.rows) {
      if (IsFinished(row.job)) found.push_back(Share(std::move(row.job)));
    }
  };
  RETURN_IF_ERROR(
      store.Stream(ListHistory{{.filter = {.jobs = {ref}}}, controller.cluster_name()}, keep));
  if (!found.empty()) return found;
  return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified: {}", ToString(ref));
}

}  // namespace drover
