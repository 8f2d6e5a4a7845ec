// Readers for the settings that say how tasks are started, bound and measured.
#pragma once

#include <optional>
#include <string_view>

#include "config/cluster_settings.h"

namespace drover {

Status SetTaskPlugins(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetTaskParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetLaunchParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetProcessTracking(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMpiDefault(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMpiParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSampleInterval(ClusterDraft& draft, std::string_view value, Remarks& remarks);

// SECONDS or TYPE=SECONDS,... as in JobAcctGatherFrequency and --acctg-freq. Returns the interval
// for tasks, if it is given. The other types pace profiling, which is refused elsewhere.
Result<std::optional<Duration>> ParseSampleInterval(std::string_view text);

}  // namespace drover
