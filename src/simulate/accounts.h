// The simulated site's accounts, users and QOS: those of a sacctmgr dump, and those of the trace.
#pragma once

#include <optional>
#include <string>

#include "simulate/site.h"

namespace drover::simulate {

// Loads the file, if there is one, and adds with one share and no limit what the trace has beyond
// it.
Status FillDirectory(const Trace& trace, const std::optional<AccountsFile>& file, Site& site);

// In lower case, as the directory has them.
std::string UserOf(const TraceJob& job);
std::string AccountOf(const Directory& directory, const TraceJob& job);

}  // namespace drover::simulate
