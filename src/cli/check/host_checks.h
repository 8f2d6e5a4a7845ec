// Whether this host can play its part in the cluster. It changes nothing on the host.
#pragma once

#include <string>

#include "config/conf_lines.h"

namespace drover {

// The place of a finding about the host is its topic, such as "clock". An empty `node` means the
// one that has this host's name, if there is one.
void CheckHost(const std::string& node, Findings& of_files, Findings& of_host);

}  // namespace drover
