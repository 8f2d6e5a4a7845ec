// sacct --json.
#pragma once

#include <span>
#include <string>

#include "cli/sacct/settings.h"
#include "wire/client.h"

namespace drover::sacct {

// One document, with the jobs of all these clusters.
Status PrintJobsAsJson(const Settings& settings, const Arguments& arguments, Client& store,
                       std::span<const std::string> clusters);

}  // namespace drover::sacct
