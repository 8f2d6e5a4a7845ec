// The --container-* options, which are pyxis's.
#pragma once

#include <optional>
#include <span>

#include "cli/submit/job_options.h"
#include "model/environment.h"

namespace drover {

std::span<const Option<JobOptions>> ContainerOptionTable();

// Makes paths absolute, and puts the name into the request. Requires the request's folders.
Status SettleContainer(const Command& command, JobOptions& options);

// These two require settled options. The first gives nothing if no container is asked for.
std::optional<Shared<ContainerOptions>> ContainerOf(const JobOptions& options);
// For the sruns of a job, which use its container unless they say otherwise.
void AddContainerVariables(const JobOptions& options, Environment& environment);

}  // namespace drover
