// Reads slurm.conf, and the topology.conf beside it.
#pragma once

#include <string>
#include <string_view>

#include "config/conf_lines.h"
#include "model/cluster_config.h"

namespace drover {

// What a daemon uses where slurm.conf names nothing.
inline constexpr std::string_view kDefaultControllerPidFile = "/var/run/slurmctld.pid";
inline constexpr std::string_view kDefaultAgentPidFile = "/var/run/slurmd.pid";
inline constexpr std::string_view kDefaultStateFolder = "/var/spool/slurmctld";
inline constexpr std::string_view kDefaultSpoolFolder = "/var/spool/slurmd";

// The error has a line for every problem, each with file, line number and remedy.
Result<ClusterConfig> LoadClusterConfig(const std::string& path);
// As if `text` were the file at `path`.
Result<ClusterConfig> ParseClusterConfig(std::string_view text, const std::string& path);

// For those who want all findings. After an error, the result has what could be read.
ClusterConfig ReadClusterConfig(std::string_view text, const std::string& path, Findings& findings);
// Notes each of Slurm's files beside slurm.conf that Drover does not read.
void NoteUnreadFiles(const std::string& path, Findings& findings);

// Applies one Key=Value of a PartitionName line, for `scontrol update`. Refuses what is not yet in
// effect. Nodes=ALL gives the one name "ALL".
Status SetPartitionValue(Partition& partition, std::string_view key, std::string_view value);

}  // namespace drover
