// Collects the parts of a listing of jobs.
#pragma once

#include "model/requests.h"
#include "wire/client.h"

namespace drover {

// The whole answer to a ListJobs.
Result<JobRows> FetchJobs(Client& client, ListJobs request);

}  // namespace drover
