#include "controller/etcd_admin.h"

#include <algorithm>

#include "base/text.h"
#include "controller/etcd_leadership.h"
#include "daemon/service_user.h"

namespace drover {
namespace {

std::string DescribeMembers(EtcdAccess& access) {
  const EtcdConfig& config = access.config();
  const std::unique_ptr<EtcdLine> line = access.OpenLine();
  std::string text;
  for (size_t member = 0; member < config.endpoints.size(); ++member) {
    const Result<EtcdMemberStatus> status = line->Examine(member, config.lease);
    text += fmt::format(
        "Member {}: {}\n", config.endpoints[member],
        status.ok() ? fmt::format("{} of {} MiB in use", status->used_bytes >> 20, config.quota_mib)
                    : Printable(status.error().message));
  }
  return text;
}

// Returns whether the lease of the last leader has run out. Only waiting can tell.
Result<bool> AwaitVacancy(EtcdElection& election, EtcdAccess& access) {
  constexpr int kLooksInLeaseForVacancy = 6;
  ASSIGN_OR_RETURN(Duration left, election.Observe());
  while (left > Duration()) {
    access.Pause(std::min(left, access.config().lease / kLooksInLeaseForVacancy));
    const Duration before = left;
    ASSIGN_OR_RETURN(left, election.Observe());
    if (left >= before) return false;
  }
  return true;
}

}  // namespace

Result<std::string> DescribeEtcd(const ClusterConfig& config) {
  ASSIGN_OR_RETURN(const std::unique_ptr<EtcdAccess> access,
                   OpenEtcdAccess(*config.etcd, config.node_settings.cluster_name));
  EtcdClient client(*access);
  EtcdElection election(client, "");
  ASSIGN_OR_RETURN(const bool vacant, AwaitVacancy(election, *access));
  ASSIGN_OR_RETURN(const EtcdView view, ReadEtcdView(client));
  ASSIGN_OR_RETURN(const auto positions, ReadPositions(client));
  std::string text = DescribeMembers(*access);
  text += vacant ? "Leader: none\n"
                 : fmt::format("Leader: {}, in epoch {}\n", Printable(election.claim().holder),
                               election.claim().epoch);
  if (!view.catalog.left_for.empty())
    return text + fmt::format("State: moved to {}\n", Printable(view.catalog.left_for));
  if (!view.holds_state()) return text + "State: none\n";
  text += fmt::format("State: {}, under {}\nLog: after batch {}, up to {}\n",
                      Printable(view.catalog.identity), Printable(config.etcd->prefix),
                      view.catalog.snapshots.front().index, view.head.last_index);
  for (const EtcdSnapshot& snapshot : view.catalog.snapshots)
    text += fmt::format("Snapshot: at batch {}, {} KiB\n", snapshot.index, snapshot.bytes >> 10);
  for (const auto& [name, position] : positions)
    text += fmt::format("History on {}: synced up to batch {}\n", Printable(name), position);
  return text;
}

Result<std::string> MoveOutOfEtcd(const ClusterConfig& config, uint32_t index) {
  RETURN_IF_ERROR(MakeStateFolder(config.controller_files.folder, config.slurm_uid));
  RETURN_IF_ERROR(BecomeUser(config.slurm_uid));
  ASSIGN_OR_RETURN(const std::unique_ptr<EtcdAccess> access,
                   OpenEtcdAccess(*config.etcd, config.node_settings.cluster_name));
  const std::unique_ptr<Disk> disk = OpenRealDisk();
  EtcdClient client(*access);
  Replica replica(client, PlaceOfController(*disk, config, index, true));
  replica.stored_records().Adopt(config.accounting);
  if (const Status locked = replica.LockFolder(); !locked.ok()) {
    if (locked.error().code != ErrorCode::kBusy) return locked.error();
    return Fail("slurmctld is running on this host; stop every controller first");
  }
  RETURN_IF_ERROR(ReadEtcdView(client));  // Before it claims the key of another cluster.
  EtcdElection election(client, replica.name());
  ASSIGN_OR_RETURN(const bool vacant, AwaitVacancy(election, *access));
  if (!vacant)
    return Fail("{} is leading; stop every controller first", Printable(election.claim().holder));
  ASSIGN_OR_RETURN(const std::shared_ptr<EtcdTerm> term, election.Claim());
  if (!term) return Fail("a controller has just taken over; stop every controller first");
  // It does not pulse: a controller that starts meanwhile takes over, and this then fails.
  const Status left = replica.Leave(term);
  static_cast<void>(Vacate(client, *term));
  RETURN_IF_ERROR(left);
  return fmt::format(
      "The state is now in {}{}.\nRemove DroverEtcdEndpoints, DroverEtcdParameters and the other "
      "controllers from slurm.conf, and start slurmctld here.\n",
      Printable(config.controller_files.folder),
      replica.lacks_history() ? ", but the history there lacks a part of the past" : "");
}

}  // namespace drover
