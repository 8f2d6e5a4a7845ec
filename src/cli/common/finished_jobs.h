// For commands that wait for a job, which may leave the controller's table before they ask.
#pragma once

#include <vector>

#include "wire/client.h"

namespace drover {

// The finished records of `ref` in the history of `controller`'s cluster. kNoSuchJob if it has
// none.
Result<std::vector<Shared<Job>>> FindFinishedJobs(Client& controller, const JobRef& ref);

}  // namespace drover
