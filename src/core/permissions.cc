#include "core/permissions.h"

#include <algorithm>

namespace drover {
namespace {

struct Table {
  // These go on to heed PrivateData.
  Role operator()(const ListJobs&) const { return Role::kUser; }
  Role operator()(const ListNodes&) const { return Role::kUser; }
  Role operator()(const ListHistory&) const { return Role::kUser; }
  Role operator()(const GetClusterInfo&) const { return Role::kUser; }
  Role operator()(const ListShares&) const { return Role::kUser; }
  Role operator()(const ListLoads&) const { return Role::kUser; }
  Role operator()(const ListPriorities&) const { return Role::kUser; }
  Role operator()(const ListReservations&) const { return Role::kUser; }
  Role operator()(const ListLicenses&) const { return Role::kUser; }
  Role operator()(const Explain&) const { return Role::kUser; }
  Role operator()(const ReportUsage&) const { return Role::kUser; }
  Role operator()(const GetStatistics& request) const {
    return request.reset ? Role::kAdministrator : Role::kUser;
  }
  Role operator()(const FollowFeed&) const { return Role::kUser; }
  Role operator()(const GetMetrics&) const { return Role::kUser; }
  Role operator()(const AwaitJob&) const { return Role::kUser; }
  Role operator()(const AwaitStep&) const { return Role::kUser; }

  // These go on to ask MayManage or MayActAsOwner of each job.
  Role operator()(const EndAllocation&) const { return Role::kUser; }
  Role operator()(const GetScript&) const { return Role::kUser; }
  Role operator()(const CreateStep&) const { return Role::kUser; }
  Role operator()(const GetStepAccess&) const { return Role::kUser; }
  Role operator()(const UpdateJobs& request) const {
    return request.admin_comment ? Role::kAdministrator : Role::kUser;
  }
  Role operator()(const ControlJobs& request) const {
    const bool suspends = request.action == ControlJobs::Action::kSuspend ||
                          request.action == ControlJobs::Action::kResume;
    return suspends ? Role::kOperator : Role::kUser;
  }

  // The directory has rules of its own.
  Role operator()(const ChangeDirectory&) const { return Role::kUser; }
  Role operator()(const ListDirectory&) const { return Role::kUser; }

  Role operator()(const ListEvents&) const { return Role::kUser; }
  Role operator()(const GetFederation&) const { return Role::kUser; }
  Role operator()(const ListClusters&) const { return Role::kUser; }
  Role operator()(const ImportJobs&) const { return Role::kAdministrator; }
  Role operator()(const ControlServer& request) const {
    return request.action == ControlServer::Action::kDescribe ? Role::kUser : Role::kAdministrator;
  }

  Role operator()(const ListContainers&) const { return Role::kUser; }  // Only their own.
  Role operator()(const DescribeCaller&) const { return Role::kUser; }
  Role operator()(const IssueToken&) const { return Role::kUser; }  // Likewise, but for root.
  Role operator()(const SubmitJob&) const { return Role::kUser; }
  // These go on to ask whose table it is.
  Role operator()(const SetCrontab&) const { return Role::kUser; }
  Role operator()(const GetCrontab&) const { return Role::kUser; }

  Role operator()(const UpdateNodes&) const { return Role::kAdministrator; }
  Role operator()(const ChangeInventory&) const { return Role::kAdministrator; }
  Role operator()(const UpdatePartition&) const { return Role::kAdministrator; }
  Role operator()(const ChangeReservation&) const { return Role::kOperator; }
  Role operator()(const Reconfigure&) const { return Role::kAdministrator; }
  Role operator()(const Shutdown&) const { return Role::kAdministrator; }
  Role operator()(const TakeOver&) const { return Role::kAdministrator; }
  Role operator()(const PingController&) const { return Role::kUser; }

  Role operator()(const auto&) const { return Role::kNobody; }
};

}  // namespace

bool RunsCluster(const ClusterConfig& config, const Caller& caller) {
  return caller.owner.uid == 0 || caller.owner.uid == config.slurm_uid;
}

Role RoleOf(const Cluster& cluster, const Caller& caller) {
  if (RunsCluster(cluster.config(), caller)) return Role::kAdministrator;
  const AdminLevel level = cluster.directory()->AdminLevelOf(caller.owner.user);
  if (level == AdminLevel::kAdministrator) return Role::kAdministrator;
  return level == AdminLevel::kOperator ? Role::kOperator : Role::kUser;
}

Privacy HiddenFrom(const Cluster& cluster, const Caller& caller) {
  return RoleOf(cluster, caller) == Role::kUser ? cluster.config().privacy : Privacy();
}

Role LeastRoleFor(const Request& request) { return std::visit(Table(), request); }

bool MayManage(const Cluster& cluster, const Caller& caller, const Job& job) {
  return caller.owner.uid == job.owner.uid || RoleOf(cluster, caller) >= Role::kOperator ||
         cluster.directory()->IsCoordinatorOf(caller.owner.user, job.request->account);
}

bool MayActAsOwner(const Caller& caller, const Job& job) {
  return caller.owner.uid == job.owner.uid || caller.owner.uid == 0;
}

bool MayUse(const ClusterConfig& config, const Caller& caller, const Partition& partition) {
  if (caller.owner.uid == 0 && partition.disable_root_jobs) return false;
  if (RunsCluster(config, caller)) return true;
  if (partition.root_only) return false;
  return partition.allow_groups.empty() ||
         std::ranges::any_of(partition.allow_groups, [&](const std::string& group) {
           return group == caller.owner.group ||
                  std::ranges::find(caller.groups, group) != caller.groups.end();
         });
}

Error Denied(std::string_view why) {
  return Fail(ErrorCode::kDenied, "Access/permission denied{}{}", why.empty() ? "" : ": ", why);
}

}  // namespace drover
