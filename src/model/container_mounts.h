// The spelling of --container-mounts, which containers.conf shares.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/container.h"

namespace drover {

inline constexpr std::string_view kTmpfsSource = "tmpfs";

// SRC[:DST[:FLAG+...]],... A relative source is taken from `folder`, or refused if that is empty.
Result<std::vector<ContainerMount>> ParseContainerMounts(std::string_view text,
                                                         const std::string& folder);
std::string FormatContainerMounts(const std::vector<ContainerMount>& mounts);

}  // namespace drover
