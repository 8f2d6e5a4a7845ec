// The environment of tasks in a container.
#pragma once

#include <string>
#include <vector>

#include "model/environment.h"

namespace drover {

// The image's variables go on top of the job's, but for those named in `kept` and those that say
// what the job has been given. The job's locale is dropped, since the image may lack it.
Environment MergeVariables(Environment job, const std::vector<std::string>& image,
                           const std::vector<std::string>& kept);

// Leads programs to the commands, and to the driver if there is one. Harmless to repeat.
void AddOwnPaths(bool has_driver, Environment& environment);

}  // namespace drover
