// Where a cluster's controllers are, as one Endpoint. Whoever dials that gets the leader.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/directory.h"
#include "model/failover.h"
#include "model/requests.h"

namespace drover {

// So many addresses are dialled at most.
inline constexpr size_t kMaxControllerAddresses = 16;

Endpoint ControllersOf(const FailoverConfig& config, uint16_t port);
Endpoint ControllersOf(const ClusterContact& contact);

// All its addresses with commas between, and back.
std::string SpellAddresses(const Endpoint& endpoint);
Endpoint ReadAddresses(std::string_view addresses, uint16_t port);

}  // namespace drover
