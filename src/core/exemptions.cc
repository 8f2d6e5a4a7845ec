#include "core/exemptions.h"

namespace drover {

Exemptions ExemptionsAfter(const UpdateJobs& update, bool by_operator, const Job& before,
                           const Job& after) {
  const JobRequest& was = *before.request;
  const JobRequest& is = *after.request;
  Exemptions exempt = before.exempt;
  if (by_operator) {
    exempt.time_limit |= after.time_limit != before.time_limit;
    exempt.cpus |= update.cpus && *update.cpus != before.requested.cpus;
    exempt.memory |= is.resources.memory_per_node_mib != was.resources.memory_per_node_mib ||
                     is.resources.memory_per_cpu_mib != was.resources.memory_per_cpu_mib;
    return exempt;
  }
  if (is.partitions != was.partitions || is.account != was.account || is.qos != was.qos) return {};
  // Limits on CPU and memory minutes are lifted too, so more time is more of those.
  if (after.time_limit > before.time_limit) return {};
  if (is.resources != was.resources) exempt.cpus = exempt.memory = false;
  return exempt;
}

}  // namespace drover
