// The words of a mail about a job, and of the record of its completion, as Slurm has them.
#pragma once

#include <string>

#include "core/errand.h"
#include "daemon/hook_runner.h"
#include "model/cluster_config.h"

namespace drover {

// Without its program. Fails if the job's --mail-user is no address.
Result<Hook> MailOf(const Errand& errand, const ClusterConfig& config);

// A line of jobcomp/filetxt, with its end.
std::string CompletionLine(const Job& job, const ClusterConfig& config);
// The environment of jobcomp/script.
std::vector<std::string> CompletionVariables(const Job& job, const ClusterConfig& config);

}  // namespace drover
