// From job options to a request for the controller, and how its refusal is reported.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/submit/components.h"
#include "model/requests.h"
#include "wire/client.h"

namespace drover {

// Settles what depends on several options, with Slurm's warnings, and fills in the folders and the
// submit line. Afterwards `required_nodes` and `excluded_nodes` are plain host lists, with repeats
// only for an arbitrary distribution.
Status SettleOptions(const Command& command, const Arguments& arguments, JobOptions& options);

// Requires settled options. Errors are those of a submission.
Result<SubmitJob> BuildSubmission(const Components& components);

// For srun and salloc: the cluster that -M chooses, on which their children then work too.
Result<Client> OpenCluster(const Command& command, const Components& components);

// The error of a request that failed, laid out as Slurm does: any explanation on a line of its
// own, and then "ACTION: PHRASE".
Error RequestFailure(std::string_view action, const Error& error);

// Prints the answer to --test-only and returns the exit status.
int ReportTrial(const Command& command, const Result<Submitted>& trial);

// Prints the error and returns Slurm's exit status for it: 255 for an option that can't be read,
// else SLURM_EXIT_ERROR or 1.
int ReportFailure(const Command& command, const Error& error);
// The number in that variable, or 1.
int ExitStatusFrom(const char* variable);

}  // namespace drover
