// What Drover puts beneath kOwnFolderInside, and what drover-container and drover-inside agree on.
#pragma once

#include "model/container_inside.h"

namespace drover {

inline constexpr const char* kHoldOption = "--hold";

inline constexpr const char* kCommandsInside = "/.drover/bin";  // sbatch and the rest.
inline constexpr const char* kDriverInside = "/.drover/driver";
inline constexpr const char* kSocketsInside = "/.drover/sockets";
inline constexpr const char* kNodeFoldersInside = "/.drover/node";  // Mounts, by number.
// Links into those mounts.
inline constexpr const char* kLoaderInside = "/.drover/loader";
inline constexpr const char* kLibrariesInside = "/.drover/libraries";
inline constexpr const char* kProgramsInside = "/.drover/programs";

}  // namespace drover
