// The part of job_submit.lua's surroundings that is itself Lua.
#pragma once

#include <string_view>

namespace drover::lua {

// A chunk that takes the table of script.cc's functions, defines the global `slurm`, and returns
// the function that calls the site's. Errors are raised here, where no C++ frame is in their way.
std::string_view Prelude();

}  // namespace drover::lua
