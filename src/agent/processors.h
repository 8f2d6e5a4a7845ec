// The host's sockets, cores and threads, from hwloc, which is loaded only when this is called.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/cluster_config.h"
#include "model/isolation.h"

namespace drover {

// Those that this process may run on, by socket, core and thread. Never empty.
Result<std::vector<Processor>> LoadProcessors(SocketUnit unit = SocketUnit::kPackage);
// Those of an imagined host, such as "package:2 core:4 pu:2".
Result<std::vector<Processor>> ImagineProcessors(const std::string& description,
                                                 SocketUnit unit = SocketUnit::kPackage);

}  // namespace drover
