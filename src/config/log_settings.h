// The settings of the daemons' logs, which slurm.conf and slurmdbd.conf share.
#pragma once

#include <string_view>

#include "base/log_style.h"
#include "base/result.h"

namespace drover {

Result<LogTimeFormat> ParseLogTimeFormat(std::string_view value);

}  // namespace drover
