#include "agent/cgroup_trees.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "agent/systemd_scope.h"
#include "base/files.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "config/setting_table.h"
#include "step/cgroup.h"

namespace drover {
namespace {

constexpr size_t kMaxProcFileBytes = size_t{64} << 20;
constexpr int kMaxAttempts = 20;
// In version 2, a cgroup whose children have limits can hold no process. They go here.
constexpr std::string_view kLeaf = "drover-daemons";

// mountinfo writes blanks and backslashes as \ooo.
std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 3 < text.size()) {
      plain +=
          static_cast<char>((text[i + 1] & 7) << 6 | (text[i + 2] & 7) << 3 | (text[i + 3] & 7));
      i += 3;
    } else {
      plain += text[i];
    }
  }
  return plain;
}

Result<std::vector<Hierarchy>> HierarchiesOf(pid_t pid, const std::string& mount_point) {
  ASSIGN_OR_RETURN(const std::string mounts, ReadFile("/proc/self/mountinfo", kMaxProcFileBytes));
  ASSIGN_OR_RETURN(const std::string memberships,
                   ReadFile(fmt::format("/proc/{}/cgroup", pid == 0 ? "self" : std::to_string(pid)),
                            kMaxProcFileBytes));
  std::vector<Hierarchy> found = ParseHierarchies(mounts, memberships, mount_point);
  // Another mount may cover it.
  std::erase_if(found, [](const Hierarchy& h) { return !Cgroup(h.folder).Has("cgroup.procs"); });
  return found;
}

// An empty `controller` finds version 2's.
const Hierarchy* Find(const std::vector<Hierarchy>& all, std::string_view controller) {
  const auto found = std::find_if(all.begin(), all.end(), [&](const Hierarchy& hierarchy) {
    return controller.empty() ? hierarchy.unified : ListHas(hierarchy.controllers, controller);
  });
  return found == all.end() ? nullptr : &*found;
}

Cgroup BaseOf(const Hierarchy& hierarchy) {
  const Cgroup own(hierarchy.folder);
  return hierarchy.unified && BaseName(own.path()) == kLeaf ? own.Parent() : own;
}

// They stay under the limits of `base`.
Status MoveProcessesToLeaf(const Cgroup& base) {
  const Cgroup leaf = base.Child(kLeaf);
  RETURN_IF_ERROR(leaf.Make());
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const std::vector<std::string> processes = base.Processes();
    if (processes.empty()) break;
    // One may have ended meanwhile. If one stays, enabling a controller says so.
    for (const std::string& pid : processes) std::ignore = leaf.Write("cgroup.procs", pid);
  }
  return {};
}

Result<std::vector<std::string>> ControllersFor(const Cgroup& base, const CgroupTree& tree) {
  std::vector<std::string> wanted;
  if (tree.memory) wanted.emplace_back("memory");
  if (tree.cores) wanted.emplace_back("cpuset");
  const std::string available = Join(Split(base.Read("cgroup.controllers"), ' '), ",");
  for (const std::string& controller : wanted) {
    if (ListHas(available, controller)) continue;
    return Fail("the {} controller is not available in {}; enable it in the cgroups above",
                controller, base.path());
  }
  return wanted;
}

Status EnableControllers(const Cgroup& base, const CgroupTree& tree) {
  ASSIGN_OR_RETURN(const std::vector<std::string> wanted, ControllersFor(base, tree));
  const bool is_root = !base.Has("cgroup.type");
  if (!wanted.empty() && !is_root) RETURN_IF_ERROR(MoveProcessesToLeaf(base));
  for (const std::string& controller : wanted) {
    RETURN_IF_ERROR(base.Write("cgroup.subtree_control", "+" + controller));
  }
  return {};
}

Status PlantUnified(const std::vector<Hierarchy>& all, const CgroupConfig& config,
                    const std::string& name, Isolation& isolation) {
  const Hierarchy* unified = Find(all, "");
  if (unified == nullptr) return Fail("cgroup v2 is not mounted at {}", config.mount_point);
  const Cgroup base = BaseOf(*unified);
  isolation.trees = {{.folder = base.Child(name).path(),
                      .unified = true,
                      .cores = isolation.constrain_cores,
                      .memory = isolation.constrain_memory || isolation.constrain_swap,
                      .devices = isolation.constrain_devices}};
  return EnableControllers(base, isolation.trees.front());
}

Status PlantSeparate(const std::vector<Hierarchy>& all, const CgroupConfig& config,
                     const std::string& name, Isolation& isolation) {
  const auto tree_in = [&](const Hierarchy& hierarchy) -> CgroupTree& {
    const std::string folder = BaseOf(hierarchy).Child(name).path();
    for (CgroupTree& tree : isolation.trees) {
      if (tree.folder == folder) return tree;
    }
    return isolation.trees.emplace_back(CgroupTree{folder, hierarchy.unified});
  };
  // Either can kill a job that forks without end, and the first needs no move to get in.
  for (const Hierarchy* killer : {Find(all, ""), Find(all, "freezer")}) {
    if (killer == nullptr || access(killer->folder.c_str(), W_OK) != 0) continue;
    tree_in(*killer);
    break;
  }
  const bool memory = isolation.constrain_memory || isolation.constrain_swap;
  for (const auto& [wanted, controller, use] :
       {std::tuple(isolation.constrain_cores, "cpuset", &CgroupTree::cores),
        std::tuple(memory, "memory", &CgroupTree::memory),
        std::tuple(isolation.constrain_devices, "devices", &CgroupTree::devices)}) {
    if (!wanted) continue;
    const Hierarchy* hierarchy = Find(all, controller);
    if (hierarchy == nullptr) {
      return Fail("the {} controller of cgroup v1 is not mounted under {}", controller,
                  config.mount_point);
    }
    tree_in(*hierarchy).*use = true;
  }
  if (isolation.trees.empty()) return Fail("no cgroup under {} is writable", config.mount_point);
  return {};
}

Result<bool> ChoosesUnified(const std::vector<Hierarchy>& all, const CgroupConfig& config) {
  if (all.empty()) return Fail("no cgroups are mounted at {}", config.mount_point);
  const bool only_unified = std::all_of(all.begin(), all.end(), [](const Hierarchy& hierarchy) {
    return hierarchy.unified || hierarchy.controllers.starts_with("name=");
  });
  return config.plugin == CgroupConfig::Plugin::kV2 ||
         (config.plugin == CgroupConfig::Plugin::kAutodetect && only_unified);
}

// Where systemd keeps the scope, if it is running: a-b.slice lies in a.slice.
Cgroup ScopeIn(const Hierarchy& of_systemd, const std::string& slice, const std::string& unit) {
  Cgroup cgroup(of_systemd.folder);
  if (BaseName(cgroup.path()) == "init.scope") cgroup = cgroup.Parent();
  for (size_t dash = slice.find('-'); dash != std::string::npos; dash = slice.find('-', dash + 1)) {
    cgroup = cgroup.Child(slice.substr(0, dash) + ".slice");
  }
  return cgroup.Child(slice).Child(unit);
}

// Returns a process that is in the scope for as long as the agent lives. An earlier agent's jobs
// may be keeping the scope alive, and then it is joined.
Result<pid_t> HoldScope(const CgroupConfig& config, const std::string& name) {
  const std::string unit = name + ".scope";
  Result<pid_t> started = StartScope(unit, config.slice);
  if (started.ok()) return started;
  ASSIGN_OR_RETURN(const std::vector<Hierarchy> of_systemd, HierarchiesOf(1, config.mount_point));
  std::vector<Cgroup> homes;
  for (const Hierarchy& hierarchy : of_systemd) {
    const Cgroup scope = ScopeIn(hierarchy, config.slice, unit);
    if (scope.Has("cgroup.procs")) homes.push_back(scope.Has(kLeaf) ? scope.Child(kLeaf) : scope);
  }
  // Its last job may have ended just now.
  if (homes.empty()) return StartScope(unit, config.slice);
  ASSIGN_OR_RETURN(const pid_t holder, StartHolder());
  for (const Cgroup& home : homes) {
    if (!home.Write("cgroup.procs", std::to_string(holder)).ok()) {
      return StartScope(unit, config.slice);
    }
  }
  return holder;
}

}  // namespace

std::vector<Hierarchy> ParseHierarchies(std::string_view mounts, std::string_view memberships,
                                        const std::string& mount_point) {
  std::vector<Hierarchy> found;
  for (const std::string& line : Split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS
    const std::vector<std::string> fields = Split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    const std::string root = fields[3] == "/" ? "" : Unescape(fields[3]);
    const std::string place = Unescape(fields[4]);
    if ((type != "cgroup" && type != "cgroup2") || !IsWithin(place, mount_point)) continue;
    for (const std::string& membership : Split(memberships, '\n')) {
      // ID:CONTROLLERS:PATH
      const size_t first = membership.find(':');
      const size_t second = membership.find(':', first + 1);
      if (second == std::string::npos) continue;
      const std::string controllers = membership.substr(first + 1, second - first - 1);
      std::string path = membership.substr(second + 1);
      if (path == "/") path.clear();
      const bool matches = controllers.empty()
                               ? type == "cgroup2"
                               : ListHas(fields.back(), Split(controllers, ',').front());
      if (!matches || !IsWithin(path, root) || IsWithin(path.substr(root.size()), "/..")) continue;
      // A later mount covers an earlier one.
      found.insert(found.begin(),
                   {controllers.empty(), controllers, place + path.substr(root.size())});
    }
  }
  return found;
}

Result<int> FindCgroupVersion(const CgroupConfig& config) {
  ASSIGN_OR_RETURN(const std::vector<Hierarchy> all, HierarchiesOf(0, config.mount_point));
  ASSIGN_OR_RETURN(const bool unified, ChoosesUnified(all, config));
  Isolation isolation{.constrain_cores = config.constrain_cores,
                      .constrain_memory = config.constrain_memory || config.constrain_swap,
                      .constrain_devices = config.constrain_devices};
  if (!unified) {
    RETURN_IF_ERROR(PlantSeparate(all, config, "drover", isolation));
    return 1;
  }
  if (Find(all, "") == nullptr) return Fail("cgroup v2 is not mounted at {}", config.mount_point);
  // The agent's cgroup will not be this process's, so only the top tells anything.
  RETURN_IF_ERROR(
      ControllersFor(Cgroup(config.mount_point),
                     {.cores = isolation.constrain_cores, .memory = isolation.constrain_memory}));
  return 2;
}

Status PlantTrees(const CgroupConfig& config, const std::string& name, HeldScope& scope,
                  Isolation& isolation) {
  if (!config.ignore_systemd && scope.holder == 0 && SystemdIsRunning()) {
    if (const Result<pid_t> held = HoldScope(config, name); held.ok()) {
      scope = {*held, config.slice};
    } else if (config.ignore_systemd_on_failure) {
      LogWarning("{}; jobs stay in the agent's own cgroup", held.error().message);
    } else {
      return Fail("{}; IgnoreSystemd=yes does without", held.error().message);
    }
  }
  const pid_t holder = config.ignore_systemd ? 0 : scope.holder;
  if (holder != 0 && scope.slice != config.slice) {
    LogWarning("CgroupSlice={} is not in effect until the agent restarts with no job",
               config.slice);
  }
  ASSIGN_OR_RETURN(const std::vector<Hierarchy> all, HierarchiesOf(holder, config.mount_point));
  ASSIGN_OR_RETURN(const bool unified, ChoosesUnified(all, config));
  RETURN_IF_ERROR((unified ? PlantUnified : PlantSeparate)(all, config, name, isolation));
  if (holder == 0) return {};
  ASSIGN_OR_RETURN(const std::vector<Hierarchy> homes, HierarchiesOf(holder, config.mount_point));
  for (const Hierarchy& home : homes) isolation.supervisor_cgroups.push_back(home.folder);
  return {};
}

}  // namespace drover
