#include "directory/properties.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace drover::directory {
namespace {

using A = Association;
using L = LimitSet;

// An abbreviation means the first that it fits.
constexpr auto kProperties = std::to_array<Property>({
    {Key::kAccount, "Account,Accounts,Acct", 3, "Account", 10},
    {Key::kAction, "Action,Actions", 4, "Action", 20},
    {Key::kActor, "Actor,Actors", 4, "Actor", 10},
    {Key::kAdminLevel, "AdminLevel", 2, "Admin", 9},
    {Key::kCluster, "Cluster,Clusters", 2, "Cluster", 10},
    {Key::kCoordinators, "Coordinator,Coordinators", 3, "Coord Accounts", 20},
    {Key::kComment, "Comment", 3, "Comment", 20},
    {Key::kControlHost, "ControlHost", 8, "ControlHost", 15},
    {Key::kControlPort, "ControlPort", 8, "ControlPort", 12},
    {Key::kDefaultAccount, "DefaultAccount", 8, "Def Acct", 10},
    {Key::kDefaultQos, "DefaultQOS,DefQOS", 4, "Def QOS", 9},
    {Key::kDefaultWckey, "DefaultWCKey", 8, "Def WCKey", 10},
    {Key::kDescription, "Description,Descriptions", 3, "Descr", 20},
    {Key::kEnd, "End,EndTime", 1},
    {Key::kFeatures, "Features", 3, "Features", 20},
    {Key::kFederation, "Federation,Federations", 3, "Federation", 10},
    {Key::kFederationState, "FedState", 4, "FedState", 12},
    {Key::kFederationStateRaw, "FedStateRaw", 9, "FedStateRaw", 11},
    {Key::kFlags, "Flags", 2, "Flags", 20},
    {Key::kGraceTime, "GraceTime", 3, "GraceTime", 10},
    {Key::kId, "ID,IDs", 2, "ID", 6},
    {Key::kId, "Index", 3, "ID", 6},
    {Key::kInfo, "Info", 2, "Info", 20},
    {Key::kLimitFactor, "LimitFactor", 3, "LimitFactor", 11},
    {Key::kLineage, "Lineage", 3, "Lineage", -20},
    {Key::kMinPriorityThreshold, "MinPrioThresh,MinPrioThreshold", 4, "MinPrioThres", 12},
    {Key::kName, "Name,Names", 2, "Name", 10},
    {Key::kNewName, "NewName", 3},
    {Key::kOrganization, "Organization,Organizations", 1, "Org", 20},
    {Key::kParent, "Parent,ParentName,Parents", 4, "ParentName", 10},
    {Key::kParentId, "ParentID", 7, "ParentID", 8},
    {Key::kPartition, "Partition,Partitions", 4, "Partition", 10},
    {Key::kPreempt, "Preempt", 7, "Preempt", 10},
    {Key::kPreemptExemptTime, "PreemptExemptTime", 8, "PreemptExemptTime", 19},
    {Key::kPreemptMode, "PreemptMode", 8, "PreemptMode", 11},
    {Key::kPriority, "Priority", 3, "Priority", 10},
    {Key::kQos, "QOS,QOSLevel", 3, "QOS", 20},
    {Key::kQosRaw, "QOSRaw,QOSRawLevel", 4, "QOS_RAW", 10},
    {Key::kRawUsage, "RawUsage", 4},
    {Key::kRpc, "RPC", 3, "RPC", 5},
    {Key::kShares, "Fairshare,Shares", 1, "Share", 9},
    {Key::kStart, "Start,StartTime", 2},
    {Key::kTime, "TimeStamp", 2, "Time", 19},
    {Key::kType, "Type", 2, "Type", 8},
    {Key::kUser, "User,Users", 1, "User", 10},
    {Key::kUsageFactor, "UsageFactor", 6, "UsageFactor", 11},
    {Key::kUsageThreshold, "UsageThreshold", 6, "UsageThres", 10},
    {Key::kWckey, "WCKeys", 2, "WCKeys", 20},
    {Key::kWhere, "Where", 2, "Where", 20},

    {Key::kLimit, "GrpJobs", 4, "GrpJobs", 7, &A::group, &Qos::group, &L::jobs},
    {Key::kLimit, "GrpJobsAccrue", 8, "GrpJobsAccrue", 13, &A::group, &Qos::group,
     &L::accruing_jobs},
    {Key::kLimit, "GrpSubmitJobs", 4, "GrpSubmit", 9, &A::group, &Qos::group, &L::submitted_jobs},
    {Key::kLimit, "GrpTRES", 4, "GrpTRES", 13, &A::group, &Qos::group, nullptr, &L::tres},
    {Key::kLimit, "GrpTRESMins", 8, "GrpTRESMins", 13, &A::group, &Qos::group, nullptr,
     &L::tres_minutes},
    {Key::kLimit, "GrpTRESRunMins", 8, "GrpTRESRunMins", 13, &A::group, &Qos::group, nullptr,
     &L::tres_run_minutes},
    {Key::kLimit, "GrpWall", 4, "GrpWall", 11, &A::group, &Qos::group},
    {Key::kLimit, "GrpCPUs", 4, "GrpCPUs", 8, &A::group, &Qos::group, nullptr, &L::tres, "cpu"},
    {Key::kLimit, "GrpCPUMins", 7, "GrpCPUMins", 11, &A::group, &Qos::group, nullptr,
     &L::tres_minutes, "cpu"},
    {Key::kLimit, "GrpCPURunMins", 7, "GrpCPURunMins", 13, &A::group, &Qos::group, nullptr,
     &L::tres_run_minutes, "cpu"},
    {Key::kLimit, "GrpMemory", 4, "GrpMem", 7, &A::group, &Qos::group, nullptr, &L::tres, "mem"},
    {Key::kLimit, "GrpNodes", 4, "GrpNodes", 8, &A::group, &Qos::group, nullptr, &L::tres, "node"},
    {Key::kLimit, "MaxJobs", 4, "MaxJobs", 7, &A::max, &Qos::per_user, &L::jobs},
    {Key::kLimit, "MaxJobsAccrue", 8, "MaxJobsAccrue", 13, &A::max, &Qos::per_user,
     &L::accruing_jobs},
    {Key::kLimit, "MaxSubmitJobs", 4, "MaxSubmit", 9, &A::max, &Qos::per_user, &L::submitted_jobs},
    {Key::kLimit, "MaxTRESPerJob,MaxTRESPJ", 7, "MaxTRES", 13, &A::max, &Qos::per_job, nullptr,
     &L::tres},
    {Key::kLimit, "MaxTRESPerNode,MaxTRESPN", 9, "MaxTRESPerNode", 14, &A::max, &Qos::per_job,
     nullptr, &L::tres_per_node},
    {Key::kLimit, "MaxTRESMinsPerJob,MaxTRESMinsPJ", 8, "MaxTRESMins", 13, &A::max, &Qos::per_job,
     nullptr, &L::tres_minutes},
    {Key::kLimit, "MaxTRESRunMins,MaxTRESRunMinsPerUser,MaxTRESRunMinsPU", 8, "MaxTRESRunMinsPU",
     15, &A::max, &Qos::per_user, nullptr, &L::tres_run_minutes},
    {Key::kLimit, "MaxWallDurationPerJob", 4, "MaxWall", 11, &A::max, &Qos::per_job},
    {Key::kLimit, "MaxCPUsPerJob", 4, "MaxCPUs", 8, &A::max, &Qos::per_job, nullptr, &L::tres,
     "cpu"},
    {Key::kLimit, "MaxCPUMinsPerJob", 7, "MaxCPUMins", 11, &A::max, &Qos::per_job, nullptr,
     &L::tres_minutes, "cpu"},
    {Key::kLimit, "MaxNodesPerJob", 4, "MaxNodes", 8, &A::max, &Qos::per_job, nullptr, &L::tres,
     "node"},
    {Key::kLimit, "MaxJobsPerUser,MaxJobsPU", 9, "MaxJobsPU", 9, &A::max, &Qos::per_user, &L::jobs},
    {Key::kLimit, "MaxJobsAccruePerUser,MaxJobsAccruePU", 15, "MaxJobsAccruePU", 15, nullptr,
     &Qos::per_user, &L::accruing_jobs},
    {Key::kLimit, "MaxSubmitJobsPerUser,MaxSubmitJobsPU,MaxSubmitPU", 11, "MaxSubmitPU", 11,
     &A::max, &Qos::per_user, &L::submitted_jobs},
    {Key::kLimit, "MaxTRESPerUser,MaxTRESPU", 9, "MaxTRESPU", 13, nullptr, &Qos::per_user, nullptr,
     &L::tres},
    {Key::kLimit, "MaxCPUsPerUser,MaxCPUsPU", 9, "MaxCPUsPU", 9, nullptr, &Qos::per_user, nullptr,
     &L::tres, "cpu"},
    {Key::kLimit, "MaxNodesPerUser,MaxNodesPU", 10, "MaxNodesPU", 10, nullptr, &Qos::per_user,
     nullptr, &L::tres, "node"},
    {Key::kLimit, "MaxJobsPerAccount,MaxJobsPA", 9, "MaxJobsPA", 9, nullptr, &Qos::per_account,
     &L::jobs},
    {Key::kLimit, "MaxJobsAccruePerAccount,MaxJobsAccruePA", 15, "MaxJobsAccruePA", 15, nullptr,
     &Qos::per_account, &L::accruing_jobs},
    {Key::kLimit, "MaxSubmitJobsPerAccount,MaxSubmitJobsPA,MaxSubmitPA", 11, "MaxSubmitPA", 11,
     nullptr, &Qos::per_account, &L::submitted_jobs},
    {Key::kLimit, "MaxTRESPerAccount,MaxTRESPA", 9, "MaxTRESPA", 13, nullptr, &Qos::per_account,
     nullptr, &L::tres},
    {Key::kLimit, "MaxTRESRunMinsPerAccount,MaxTRESRunMinsPA", 16, "MaxTRESRunMinsPA", 15, nullptr,
     &Qos::per_account, nullptr, &L::tres_run_minutes},
    {Key::kLimit, "MinTRESPerJob", 4, "MinTRES", 13, nullptr, &Qos::minimum, nullptr, &L::tres},
    {Key::kLimit, "MinCPUsPerJob", 4, "MinCPUs", 8, nullptr, &Qos::minimum, nullptr, &L::tres,
     "cpu"},
});

bool IsCalled(const Property& property, std::string_view word) {
  if (word.size() < property.least_letters) return false;
  for (std::string_view rest = property.names;;) {
    const size_t comma = rest.find(',');
    if (StartsWithIgnoreCase(rest.substr(0, comma), word)) return true;
    if (comma == std::string_view::npos) return false;
    rest.remove_prefix(comma + 1);
  }
}

}  // namespace

const Property* FindProperty(std::string_view word) {
  const auto* const found = std::ranges::find_if(
      kProperties, [&](const Property& property) { return IsCalled(property, word); });
  return found == kProperties.end() ? nullptr : found;
}

const Property& PropertyNamed(std::string_view name) {
  const Property* property = FindProperty(name);
  CHECK(property != nullptr);
  return *property;
}

Error UnknownOption(std::string_view key, std::string_view value) {
  return Fail(" Unknown option: {}={}\n Use keyword 'where' to modify condition", Printable(key),
              Printable(value));
}

}  // namespace drover::directory
