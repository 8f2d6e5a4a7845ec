// The files from which a command learns of the container that it runs in.
#pragma once

namespace drover {

inline constexpr const char* kConfigInside = "/.drover/slurm.conf";
// For each mount, its place inside and its place on the node, each followed by a NUL.
inline constexpr const char* kMountsInside = "/.drover/mounts";
// It is there if the container has a network of its own.
inline constexpr const char* kNoNetworkInside = "/.drover/no-network";

}  // namespace drover
