// Writes the slurm.conf of a personal cluster.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"

namespace drover {

// Fails if the folder has some other cluster's slurm.conf.
Status CheckPersonalFolder(const std::string& folder);

// A cluster's place in the federation of `drover up --clusters`.
struct PersonalMember {
  std::string name;
  uint32_t place = 0;  // Among `count` clusters, which divide the host's GPUs.
  uint32_t count = 1;
  uint16_t server_port = 0;
};

// The `node_count` that the folder's files were last written with, or 0.
uint32_t WrittenNodeCount(const std::string& folder);

// FOLDER/slurm.conf is written once, and is then the user's to edit. It includes FOLDER/host.conf,
// which is written each time, from this host's hardware. So it is with gres.conf and
// host-gres.conf.
Status WritePersonalConfig(const std::string& folder, uint32_t node_count,
                           const std::optional<PersonalMember>& member = std::nullopt);

}  // namespace drover
