// What happens to a container after its step's last process: it is saved, or removed, or both.
#pragma once

#include <string>
#include <vector>

#include "image/containers.h"

namespace drover {

// Leaves that work, if there is any, on the control socket. The container's leases travel with it,
// so its files stay whatever becomes of the keeper, until the supervisor has gone too.
Status LeaveEnding(int socket, const ImageCache& cache, const StoredContainer& container,
                   const std::string& save_path, const std::vector<std::string>& environment,
                   uint32_t job_umask);

// Does the work that waits on `socket`.
Status EndContainer(int socket, bool may_save);

}  // namespace drover
