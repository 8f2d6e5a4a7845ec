// The settings of slurm.conf that say where accounts and history are kept.
#pragma once

#include <string_view>

#include "config/cluster_settings.h"

namespace drover {

Status SetStorageType(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetStorageHost(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetStoragePort(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetStoragePass(ClusterDraft& draft, std::string_view value, Remarks& remarks);

}  // namespace drover
