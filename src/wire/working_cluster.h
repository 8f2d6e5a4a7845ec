// Another cluster than slurm.conf's, as -M chooses it and as salloc and srun pass it on.
#pragma once

#include <string>

#include "wire/client.h"

namespace drover {

// Its value is NAME:HOST:PORT:PROTOCOL.
inline constexpr const char* kWorkingClusterVariable = "SLURM_WORKING_CLUSTER";

Client ClientFor(ClientConfig config, const std::string& cluster, Endpoint controller);
// The one that the variable names, if it is set.
Result<Client> WorkingClient(ClientConfig config);
// Sets or clears the variable, for this process and its children.
void WorkOn(const Client& client);

}  // namespace drover
