// DroverEtcdEndpoints and DroverEtcdParameters.
#pragma once

#include <string_view>

#include "config/cluster_settings.h"

namespace drover {

// Requires that ClusterName has been applied.
Status SetEtcdEndpoints(ClusterDraft& draft, std::string_view value, Remarks& remarks);
// Requires that the endpoints have been applied.
Status SetEtcdParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);

}  // namespace drover
