#include "config/retired_settings.h"

#include <string_view>

#include "config/cluster_values.h"
#include "config/harmless_notes.h"

namespace drover {
namespace {

using Retired = Setting<ClusterDraft>;

constexpr std::string_view kStorageDefault =
    "As the AccountingStorage setting of that name, where that is not set";

// By the setting that it stands in for.
Status ReadElsewhere(ClusterDraft& /*draft*/, std::string_view /*value*/, Remarks& /*remarks*/) {
  return {};
}

constexpr Retired kRetiredSettings[] = {
    Retired::Honoured("FastSchedule", SetFastSchedule,
                      "2 is read as SlurmdParameters=config_overrides")
        .Hidden(),
    Retired::Honoured("BackupController", SetBackupController, "As a further SlurmctldHost")
        .Hidden(),
    Retired::Honoured("BackupAddr", SetBackupAddress, "The address of BackupController").Hidden(),
    Retired::Honoured("ControlAddr", SetPrimaryAddress, "The address of the first SlurmctldHost")
        .Hidden(),
    Retired::NotYet("CheckpointType").Hidden(),
    Retired::NotYet("ChosLoc").Hidden(),
    Retired::NotYet("CoreSpecPlugin").Hidden(),
    Retired::NotYet("ExtSensorsFreq").Hidden(),
    Retired::NotYet("ExtSensorsType").Hidden(),
    Retired::NotYet("Layouts").Hidden(),
    Retired::NotYet("MemLimitEnforce").Hidden(),
    Retired::NotYet("PowerParameters").Hidden(),
    Retired::NotYet("PowerPlugin").Hidden(),
    Retired::Honoured("SallocDefaultCommand",
                      [](ClusterDraft& d, std::string_view v, Remarks&) -> Status {
                        d.config.node_settings.salloc_command = v;
                        return {};
                      })
        .Hidden(),
    Retired::NotYet("SlurmctldPlugstack").Hidden(),
    Retired::NotYet("SlurmdPlugstack").Hidden(),
    Retired::Harmless("AccountingStorageLoc",
                      "the history is in StateSaveLocation, or with slurmdbd")
        .Hidden(),
    Retired::Honoured("AccountingStoreJobComment",
                      [](ClusterDraft& d, std::string_view v, Remarks&) {
                        return SetFlag(d.config.accounting.stores_comments, v);
                      })
        .Hidden(),
    Retired::Honoured("DefaultStorageHost", ReadElsewhere, kStorageDefault).Hidden(),
    Retired::Honoured("DefaultStoragePort", ReadElsewhere, kStorageDefault).Hidden(),
    Retired::Honoured("DefaultStorageType", ReadElsewhere, kStorageDefault).Hidden(),
    Retired::Harmless("DefaultStorageLoc", kOnlySlurmdbd).Hidden(),
    Retired::Harmless("DefaultStoragePass", kOnlySlurmdbd).Hidden(),
    Retired::Harmless("DefaultStorageUser", kOnlySlurmdbd).Hidden(),
    Retired::Harmless("JobCredentialPrivateKey", kOwnProtocol).Hidden(),
    Retired::Harmless("JobCredentialPublicCertificate", kOwnProtocol).Hidden(),
    Retired::Harmless("KeepAliveTime", kOwnProtocol).Hidden(),
    Retired::Harmless("LaunchType", kOwnProtocol).Hidden(),
    Retired::Harmless("MsgAggregationParams", kOwnProtocol).Hidden(),
    Retired::Harmless("RoutePlugin", kOwnProtocol).Hidden(),
    Retired::Harmless("CacheGroups", kFreshGroups).Hidden(),
    Retired::Harmless("JobCheckpointDir", "there are no checkpoints to keep").Hidden(),
    Retired::NotYet("SbcastParameters").Hidden(),
    Retired::Harmless("SchedulerAuth", "only an external scheduler would use it").Hidden(),
    Retired::Harmless("SchedulerPort", "only an external scheduler would use it").Hidden(),
    Retired::Harmless("SchedulerRootFilter", "only an external scheduler would use it").Hidden(),
    Retired::Refused("FrontendName", "each node runs its own agent"),
};

}  // namespace

std::span<const Setting<ClusterDraft>> RetiredSettings() { return kRetiredSettings; }

}  // namespace drover
