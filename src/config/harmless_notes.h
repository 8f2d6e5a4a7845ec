// Reasons why a setting of slurm.conf means nothing to Drover, each of which several settings
// share.
#pragma once

#include <string_view>

namespace drover {

inline constexpr std::string_view kOnlySlurmdbd = "only slurmdbd talks to a database server";
inline constexpr std::string_view kOwnProtocol = "Drover has a protocol of its own";
inline constexpr std::string_view kNoSchedulerLog =
    "the scheduler keeps no trace; `drover why` explains its choices";
inline constexpr std::string_view kFreshGroups = "groups are looked up when they are needed";
inline constexpr std::string_view kNoFabric =
    "jobs use the network as it is, and Drover sets up nothing on it";
inline constexpr std::string_view kNoCompletionServer =
    "records of completion go to a file or a script";
inline constexpr std::string_view kNoPlugins = "Drover loads no plugins";

}  // namespace drover
