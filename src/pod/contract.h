// What the operator and the first process of its pods agree on.
#pragma once

#include <string_view>

namespace drover {

// Mounts. The first has the ConfigMap, whose files `drover pod` copies to where they are read.
inline constexpr std::string_view kPodConfigMount = "/etc/drover/config";
inline constexpr std::string_view kPodKeyMount = "/etc/drover/key";
inline constexpr std::string_view kPodEtcdMount = "/etc/drover/etcd";
inline constexpr std::string_view kPodDatabaseMount = "/etc/drover/database";
inline constexpr std::string_view kPodStateMount = "/var/lib/drover";
inline constexpr std::string_view kPodCacheMount = "/var/cache/drover";

inline constexpr std::string_view kPodKeyName = "drover.key";
inline constexpr std::string_view kPodPasswordName = "password";
inline constexpr std::string_view kPodConfigFolder = "/etc/slurm";
// It is no volume, so that a container that is restarted counts as a node that has rebooted.
inline constexpr std::string_view kPodSpoolFolder = "/var/spool/slurmd";

// The operator lifts only drains whose reasons start with this.
inline constexpr std::string_view kOwnDrainPrefix = "operator: ";
inline constexpr std::string_view kStoppingDrain = "operator: its pod is stopping";

}  // namespace drover
