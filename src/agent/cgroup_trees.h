// Finds where on this host a node may make its jobs' cgroups.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "config/cgroup_conf.h"
#include "model/isolation.h"

namespace drover {

// A mounted hierarchy, and a process's cgroup in it.
struct Hierarchy {
  bool unified = false;
  std::string controllers;  // Comma-separated. Empty if unified.
  std::string folder;
};

// From the texts of /proc/PID/mountinfo and /proc/PID/cgroup: those at or beneath `mount_point`.
std::vector<Hierarchy> ParseHierarchies(std::string_view mounts, std::string_view memberships,
                                        const std::string& mount_point);

// The systemd scope that an agent has made or joined. It keeps it for life.
struct HeldScope {
  pid_t holder = 0;
  std::string slice;
};

// Fills in `trees` and `supervisor_cgroups`, for a node whose cgroups are called `name`. On version
// 2 this may move the agent, and whatever shares its cgroup, into a child of that cgroup.
Status PlantTrees(const CgroupConfig& config, const std::string& name, HeldScope& scope,
                  Isolation& isolation);

// Says which version PlantTrees would use, or what it would lack, and changes nothing.
Result<int> FindCgroupVersion(const CgroupConfig& config);

}  // namespace drover
