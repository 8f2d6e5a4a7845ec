// Fetches what the shapes of jobs, nodes and partitions need to know of the cluster.
#pragma once

#include "shapes/site.h"
#include "wire/client.h"

namespace drover {

inline Result<Shared<shapes::Site>> FetchSiteFacts(Client& controller, const ListNodes& request) {
  ASSIGN_OR_RETURN(ClusterInfo info, controller.Call(GetClusterInfo{.with_settings = true}));
  ASSIGN_OR_RETURN(ClusterRows rows, controller.Call(request));
  return std::make_shared<const shapes::Site>(std::move(info), std::move(rows));
}

}  // namespace drover
