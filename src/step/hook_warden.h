// The process that runs one of a site's hooks for a daemon, and keeps its time limit.
#pragma once

namespace drover {

// The main() of `drover-step --hook`. See daemon/hook_runner.h.
int RunHookWarden();

}  // namespace drover
