#include "agent/private_folder_upkeep.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/files.h"
#include "base/log.h"
#include "base/paths.h"
#include "config/job_container_conf.h"
#include "daemon/layout.h"
#include "model/container.h"
#include "step/private_folders.h"

namespace drover {
namespace {

// An epilog that is coming has been launched by then.
constexpr Duration kSweepPause{2000};

std::string Resolved(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(path.c_str(), nullptr),
                                                         std::free);
  return real ? real.get() : path;
}

Status CheckHidesNothing(const std::string& folder, const ClusterConfig& config,
                         const NodeConfig& node) {
  const auto& containers = config.node_settings.containers;
  const std::pair<const char*, std::string> needed[] = {
      {"SlurmdSpoolDir", config.agent_files.folder},
      {"slurm.conf", config.path},
      {"DroverSocketDir", config.socket_folder},
      {"CacheFolder", containers ? (*containers)->cache_folder : ""}};
  for (const auto& [name, pattern] : needed) {
    const std::string path = ExpandNodePath(pattern, node);
    if (IsWithin(path, folder) || IsWithin(Resolved(path), Resolved(folder))) {
      return Fail("jobs need {}, which their own {} would hide; move it out", name, folder);
    }
  }
  return {};
}

Status Check(const JobContainerConf::Rules& rules, const ClusterConfig& config,
             const NodeConfig& node) {
  const PrivateFolders& folders = rules.folders;
  if (geteuid() != 0) return Fail("the agent does not run as root");
  if (rules.auto_base_path) RETURN_IF_ERROR(MakeFolders(folders.base_path, 0755));
  // InitScript may make what is missing.
  const bool must_exist = folders.init_script.empty();
  if (must_exist && !IsFolder(folders.base_path)) {
    return Fail("BasePath {} is not a folder; make it, or set AutoBasePath=true",
                folders.base_path);
  }
  for (const std::string& folder : folders.folders) {
    if (must_exist && !IsFolder(folder)) return Fail("{}, in Dirs, is not a folder", folder);
    RETURN_IF_ERROR(CheckHidesNothing(folder, config, node));
  }
  return {};
}

}  // namespace

Result<PrivateFolders> PreparePrivateFolders(const ClusterConfig& config, const NodeConfig& node) {
  if (!config.private_folders) return PrivateFolders();
  Findings findings;
  JobContainerConf::Rules rules = LoadJobContainerConf(config.path, findings).For(node.name);
  RETURN_IF_ERROR(findings.ToStatus());
  for (const std::string& note : findings.notes()) LogWarning("{}", note);
  if (rules.folders.base_path.empty()) {
    LogInfo("jobs share this node's /tmp, since job_container.conf gives it no BasePath");
    return PrivateFolders();
  }
  rules.folders.base_path = ExpandNodePath(rules.folders.base_path, node);
  if (const Status checked = Check(rules, config, node); !checked.ok()) {
    return Fail("job_container/tmpfs cannot be enforced: {}", checked.error().message);
  }
  return rules.folders;
}

PrivateFolderSweeper::PrivateFolderSweeper(IoLoop& loop, const NodeContext& context)
    : loop_(loop), context_(context) {
  OnRunForgotten();
}

void PrivateFolderSweeper::OnRunForgotten() {
  if (timer_ != Loop::TimerId::kNone) return;
  timer_ = loop_.After(kSweepPause, [this] {
    timer_ = Loop::TimerId::kNone;
    if (!HasPrivateFolders(context_.spool_folder, context_.node)) return;
    // Nothing waits for it: the agent may stop at any time, and the next one sweeps again.
    std::thread(SweepPrivateFolders, context_.spool_folder, context_.node).detach();
  });
}

}  // namespace drover
