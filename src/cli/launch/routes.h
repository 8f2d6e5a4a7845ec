// What srun has for reaching supervisors: the sockets of its own host's agents, and TLS.
#pragma once

#include "config/client_config.h"
#include "wire/tls_on_demand.h"

namespace drover {

struct Routes {
  ClientConfig host;  // Of this host's own cluster, which need not be the step's.
  TlsOnDemand tls{Tls::Rehearsal::kNo};
};

}  // namespace drover
