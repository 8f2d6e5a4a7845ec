// How a node keeps its jobs apart: what slurm.conf and cgroup.conf ask for, once the agent has seen
// that it can be had.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace drover {

// A hardware thread that the agent may use.
struct Processor {
  uint32_t number = 0;  // The kernel's.
  uint32_t socket = 0;  // These two count from 0 over the host, without gaps.
  uint32_t core = 0;
  uint32_t domain = 0;  // The kernel's number for its NUMA domain.
  FIELDS(number, socket, core, domain)
};

// Where a node keeps its jobs' cgroups in one of the kernel's hierarchies, and what for.
struct CgroupTree {
  std::string folder;  // It exists only while it holds a job.
  bool unified = false;
  bool cores = false;
  bool memory = false;
  bool devices = false;
  FIELDS(folder, unified, cores, memory, devices)
};

// Shares are in millionths.
struct MemoryRules {
  uint64_t allowed_ram = 0;  // These two are of what a job was given.
  uint64_t allowed_swap = 0;
  uint64_t max_ram = 0;  // These two are of the node's memory.
  uint64_t max_swap = 0;
  uint64_t min_ram_mib = 0;
  std::optional<uint32_t> swappiness;
  FIELDS(allowed_ram, allowed_swap, max_ram, max_swap, min_ram_mib, swappiness)
};

// What job_container.conf says for a node: the folders of which each job gets its own.
struct PrivateFolders {
  std::string base_path;  // Empty: there are none.
  std::vector<std::string> folders;
  bool shared = false;  // Mounts that the host makes later reach the job.
  std::string init_script;
  std::string clone_script;
  std::string clone_epilog;
  uint32_t clone_script_seconds = 0;
  uint32_t clone_epilog_seconds = 0;
  FIELDS(base_path, folders, shared, init_script, clone_script, clone_epilog, clone_script_seconds,
         clone_epilog_seconds)
};

struct Isolation {
  bool bind_tasks = false;
  bool constrain_cores = false;
  bool constrain_memory = false;
  bool constrain_swap = false;
  bool constrain_devices = false;  // A run can open only the devices in its StepNode::gres.
  MemoryRules memory;
  std::vector<Processor> processors;  // By socket, core and thread. Empty if nothing needs them.
  std::vector<CgroupTree> trees;      // The first is the one through which a run is killed.
  std::vector<std::string> supervisor_cgroups;  // Empty: supervisors stay in the agent's.
  PrivateFolders private_folders;
  FIELDS(bind_tasks, constrain_cores, constrain_memory, constrain_swap, constrain_devices, memory,
         processors, trees, supervisor_cgroups, private_folders)
};

}  // namespace drover
