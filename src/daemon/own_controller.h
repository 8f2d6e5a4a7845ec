// Which of a cluster's controllers this host is.
#pragma once

#include <cstdint>
#include <optional>

#include "model/failover.h"

namespace drover {

// The one that has this host's name, or else the only one that has an address of this host's. May
// block, to resolve names.
std::optional<uint32_t> FindOwnController(const FailoverConfig& config);

}  // namespace drover
