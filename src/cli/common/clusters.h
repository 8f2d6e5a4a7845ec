// Finds the accounting store, and the clusters that -M names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wire/client.h"

namespace drover {

// For whoever keeps accounts and history: slurmdbd, or else the controller. A request for history
// must name its cluster, which by default is cluster_name().
Result<Client> OpenAccounting();
// Those of a list, which may say "all", in order of name. An empty list is the client's own.
Result<std::vector<std::string>> ClustersOfStore(Client& store, std::string_view list);

// Likewise their controllers. Never empty.
Result<std::vector<Client>> OpenClusters(std::string_view list);
// Fails if the list has more than one.
Result<Client> OpenCluster(std::string_view list);

}  // namespace drover
