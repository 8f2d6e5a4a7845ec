// Which of the clusters that -M names gets a job.
#pragma once

#include <string_view>
#include <vector>

#include "wire/client.h"

namespace drover {

// The one that would start it first; of equals, this host's own and then the first. One that
// refuses the job is reported and passed over. With only one, nothing is asked.
Result<Client> EarliestCluster(std::string_view command_name, std::vector<Client> clients,
                               const SubmitJob& submission);

}  // namespace drover
