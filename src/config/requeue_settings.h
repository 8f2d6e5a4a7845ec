// Readers for the settings about jobs that run again by themselves.
#pragma once

#include <string_view>

#include "config/cluster_settings.h"

namespace drover {

Status SetRequeueExit(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetRequeueExitHold(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMaxBatchRequeue(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetScronParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);

}  // namespace drover
