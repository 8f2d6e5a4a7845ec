// What this host has, and how busy it is.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/node.h"

namespace drover {

// Counts only the CPUs on which this process may run.
Hardware FindHardware(const std::string& tmp_folder, SocketUnit unit = SocketUnit::kPackage);
// For each of the kernel's CPUs, its core among those of `configured`, numbered socket by socket.
std::map<uint32_t, uint32_t> NumberCores(const Hardware& configured, SocketUnit unit);
// All but the address and the port.
AgentInfo DescribeHost(const std::string& tmp_folder, SocketUnit unit = SocketUnit::kPackage);
NodeLoad MeasureLoad();

}  // namespace drover
