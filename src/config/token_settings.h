// AuthAltTypes and AuthAltParameters.
#pragma once

#include <string_view>

#include "config/cluster_settings.h"

namespace drover {

Status SetAltAuthTypes(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetAltAuthParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);

}  // namespace drover
