#include "cli/sacct/selection.h"

#include "cli/common/clusters.h"
#include "cli/common/members.h"

namespace drover::sacct {

Result<std::vector<std::string>> ChooseClusters(Client& store, const Settings& settings) {
  const ViewOptions view = {settings.federation || NamesFederatedJob(settings.query.filter.jobs),
                            settings.local};
  std::vector<std::string> names;
  if (ShowsFederation(view, settings.clusters, store.config())) {
    ASSIGN_OR_RETURN(const std::vector<ClusterEntry> members, FederationOfStore(store));
    for (const ClusterEntry& member : members) names.push_back(member.name);
  }
  return names.empty() ? ClustersOfStore(store, settings.clusters) : names;
}

bool IsListed(const Settings& settings, const Job& job) {
  return settings.query.every_attempt || ShownState(job) != JobState::kRevoked;
}

}  // namespace drover::sacct
