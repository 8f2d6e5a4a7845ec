// Becoming a job's user, and becoming the user's program.
#pragma once

#include <spawn.h>

#include <string>
#include <vector>

#include "model/environment.h"
#include "step/run_plan.h"

namespace drover {

// For a child of the supervisor. Leaves it with no descriptor of the supervisor's but `kept`, with
// /dev/null as its standard streams, and for good with the ids and groups of the job's owner.
Status BecomeOwner(const RunPlan& plan, std::vector<int> kept);

// As srun looks for it: along PATH, and then in the working folder. `name` if it is in neither.
std::string FindProgram(const std::string& name, const Environment& environment,
                        const std::string& work_dir);

// Runs it with no signal blocked. Returns only on failure, with errno.
int Execute(const std::string& path, const std::vector<std::string>& arguments,
            const std::vector<std::string>& environment);

// Starts `arguments[0]` as a child with no signal blocked or ignored. Returns 0 or an errno.
int SpawnAfresh(const std::vector<std::string>& arguments,
                const std::vector<std::string>& environment,
                const posix_spawn_file_actions_t& actions, pid_t& pid);

}  // namespace drover
