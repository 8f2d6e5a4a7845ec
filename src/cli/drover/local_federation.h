// The federation of `drover up --clusters`: personal clusters in one folder, with one key and a
// slurmdbd that keeps its store in a file.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace drover {

// Each member has a folder of its own name in here.
std::string FederationFolder(const std::string& state_folder);
// The folders of all clusters that were ever started there.
std::vector<std::string> MemberFolders(const std::string& federation_folder);

// The value of --clusters.
Result<std::vector<std::string>> ParseMemberNames(std::string_view list);

// Starts slurmdbd unless it runs, adding it to `started`, and returns its port.
Result<uint16_t> EnsureLocalServer(const std::string& federation_folder,
                                   std::vector<pid_t>& started);
// Returns whether it was running.
Result<bool> StopLocalServer(const std::string& federation_folder);

// Makes the running clusters the federation's members, and waits until these have met.
Status FormFederation(const std::string& federation_folder, const std::vector<std::string>& names);

}  // namespace drover
