// scrontab: a user's table of jobs that recur.
#pragma once

#include "cli/common/command.h"

namespace drover {

extern const Command kScrontab;

}  // namespace drover
