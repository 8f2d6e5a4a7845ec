// etcd's v3 interface, through the JSON gateway that each member serves on its client port.
#pragma once

#include <memory>

#include "etcd/access.h"

namespace drover {

Result<std::unique_ptr<EtcdLine>> OpenGatewayLine(const EtcdConfig& config);

}  // namespace drover
