// How commands find the federation of `drover up --clusters`.
#pragma once

#include <string_view>

namespace drover {

// A file in the personal state folder. It holds the path of a slurm.conf, which then goes before
// that folder's own.
inline constexpr std::string_view kChosenConfigNote = "chosen-config";

}  // namespace drover
