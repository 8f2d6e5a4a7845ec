// Gathers slurm.conf and its companions for other hosts, compares two such sets, and stores one.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/cluster_config.h"
#include "model/config_files.h"

namespace drover {

// They must fit in one message.
inline constexpr size_t kMaxSharedConfigBytes = size_t{15} << 20;

// The file at `path`, the files beside it that nodes read, and all that these include. One that
// can't be read is left out, and named in `notes`. slurmdbd.conf and keys are never among them.
ConfigFiles GatherConfigFiles(const std::string& path, std::vector<std::string>& notes);
size_t SizeOf(const ConfigFiles& files);

// With enable_configless: fails if nodes could not be sent `config.files`, or could not use them.
Status CheckFilesForNodes(const ClusterConfig& config);

// A sentence for each line of the common files that only one side has, up to a limit. Comments and
// blanks do not count.
std::vector<std::string> DescribeDifferences(const ConfigFiles& own,
                                             const ConfigFiles& controllers);

// Makes `folder` hold these files, and none of those that an earlier call put there.
Status StoreConfigFiles(const ConfigFiles& files, const std::string& folder);

}  // namespace drover
