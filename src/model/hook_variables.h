// What a site's programs are told of a job. None of the job's own variables is among it.
#pragma once

#include <string_view>

#include "model/environment.h"

namespace drover {

// With how the job ended, if it has.
Environment HookVariables(const Job& job, std::string_view cluster_name,
                          std::string_view config_path);

}  // namespace drover
