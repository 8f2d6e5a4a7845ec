// drover etcd: shows what the controllers keep in etcd, and moves that back to a folder.
#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/text.h"
#include "cli/drover/commands.h"
#include "config/client_config.h"
#include "controller/etcd_admin.h"
#include "daemon/layout.h"
#include "daemon/own_controller.h"

namespace drover {
namespace {

struct EtcdCommandSettings {
  std::string config_path;
};

constexpr Option<EtcdCommandSettings> kEtcdOptions[] = {
    {{"config", 'f', "FILE", "Read this slurm.conf"},
     [](EtcdCommandSettings& s, std::string_view value) -> Status {
       s.config_path = value;
       return {};
     }},
};

Result<std::string> LeaveEtcdHere(const ClusterConfig& config) {
  const std::optional<uint32_t> index =
      config.failover.hosts.size() < 2 ? 0 : FindOwnController(config.failover);
  if (!index) return Fail("this host is no SlurmctldHost; run it where the controller is to stay");
  umask(022);
  return MoveOutOfEtcd(config, *index);
}

Status RunEtcdCommand(const Arguments& arguments) {
  EtcdCommandSettings settings;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions<EtcdCommandSettings>(kDroverEtcd, kEtcdOptions, arguments,
                                                    Operands::kMixWithOptions, settings));
  if (operands.size() != 1 || (operands.front() != "status" && operands.front() != "leave"))
    return Fail(ErrorCode::kUsage, "say either status or leave");
  if (settings.config_path.empty()) {
    ASSIGN_OR_RETURN(settings.config_path, FindConfigFile());
  }
  ASSIGN_OR_RETURN(const ClusterConfig config, LoadDaemonConfig(settings.config_path, {}));
  if (!config.etcd) return Fail("{} has no DroverEtcdEndpoints", Printable(config.path));
  ASSIGN_OR_RETURN(const std::string text,
                   operands.front() == "status" ? DescribeEtcd(config) : LeaveEtcdHere(config));
  fmt::print("{}", text);
  return {};
}

}  // namespace

const Command kDroverEtcd = {
    .name = "drover etcd",
    .synopsis = "[-f FILE] status|leave",
    .summary = "Show the controllers' state in etcd, or move it back to a folder",
    .details =
        "status shows etcd's members and their space, the leader, the log and the snapshots.\n\n"
        "leave moves the state to this host's StateSaveLocation, for a controller without etcd. "
        "Stop every controller first; running jobs go on. To move a state into etcd, set "
        "DroverEtcdEndpoints and restart the first controller.",
    .options = [] { return SpecsOf<EtcdCommandSettings>(kEtcdOptions); },
    .run =
        [](const Arguments& arguments) {
          return ExitStatusOf(kDroverEtcd, RunEtcdCommand(arguments));
        },
};

}  // namespace drover
