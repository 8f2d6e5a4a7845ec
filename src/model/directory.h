// The directory: clusters, federations, accounts, users, associations, QOS and wckeys, as sacctmgr
// keeps them.
// Names are in lower case, but for those of users who are spelled otherwise on the system.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "model/ids.h"

namespace drover {

// Never used again.
enum class QosId : uint32_t { kNone = 0 };

inline uint32_t Number(QosId id) { return static_cast<uint32_t>(id); }

inline constexpr std::string_view kRootName = "root";  // The top account, and its user.
inline constexpr std::string_view kNormalQos = "normal";

// A real number that is not negative.
struct Factor {
  static constexpr uint64_t kOne = 1'000'000;
  uint64_t millionths = 0;
  double value() const { return static_cast<double>(millionths) / kOne; }
  auto operator<=>(const Factor&) const = default;
  FIELDS(millionths)
};

struct TresLimit {
  std::string name;    // cpu, mem, node, billing, gres/gpu, gres/gpu:a100, license/x
  uint64_t count = 0;  // Of "mem", in MiB. Zero is a limit too.
  bool operator==(const TresLimit&) const = default;
  FIELDS(name, count)
};

// Sorted by name. A resource that is not listed has no limit.
using TresLimits = std::vector<TresLimit>;
std::optional<uint64_t> FindLimit(const TresLimits& limits, std::string_view name);

// One group of limits. What is unset does not limit. Each use says which members it has.
struct LimitSet {
  std::optional<uint32_t> jobs;            // Running.
  std::optional<uint32_t> accruing_jobs;   // Pending, and gaining priority by age.
  std::optional<uint32_t> submitted_jobs;  // Pending or running.
  std::optional<Duration> wall;            // Whole minutes.
  TresLimits tres;
  TresLimits tres_per_node;
  TresLimits tres_minutes;
  TresLimits tres_run_minutes;  // What running jobs have left of their time limits.
  bool operator==(const LimitSet&) const = default;
  FIELDS(jobs, accruing_jobs, submitted_jobs, wall, tres, tres_per_node, tres_minutes,
         tres_run_minutes)
};

struct ControllerAddress {
  std::string host;
  uint16_t port = 0;
  bool operator==(const ControllerAddress&) const = default;
  FIELDS(host, port)
};

// What a controller tells the store of its cluster.
struct ClusterContact {
  std::string host;  // Empty if none has yet.
  uint16_t port = 0;
  uint32_t protocol = 0;
  std::vector<std::string> tracked_gres;  // As in ClusterConfig, as is the next.
  std::vector<std::string> gres_types;
  std::vector<std::string> licenses;
  std::vector<ControllerAddress> others;  // The cluster's other controllers, which may take over.
  bool operator==(const ClusterContact&) const = default;
  FIELDS(host, port, protocol, tracked_gres, gres_types, licenses, others)
};

inline constexpr uint32_t kMaxFederatedClusters = 63;

enum class FederationState : uint8_t {
  kActive,       // Accepts jobs and schedules them.
  kInactive,     // Does neither.
  kDrain,        // Accepts none, and schedules those that it has.
  kDrainRemove,  // Likewise, and leaves the federation once it has none.
  kDrained,      // Was kDrain, and has no federated job left.
};

// As sacctmgr and scontrol print it.
std::string_view NameOf(FederationState state);

// A cluster's place in a federation.
struct Membership {
  std::string federation;  // Empty: it is in none, and the rest is zero.
  uint32_t id = 0;         // From 1 to kMaxFederatedClusters.
  FederationState state = FederationState::kActive;
  bool operator==(const Membership&) const = default;
  FIELDS(federation, id, state)
};

// Its members are the clusters that name it.
struct Federation {
  std::string name;
  bool operator==(const Federation&) const = default;
  FIELDS(name)
};

struct ClusterEntry {
  std::string name;
  bool added = false;  // By an administrator, and not just by its controller's first start.
  ClusterContact contact;
  Membership membership;
  std::vector<std::string> features;  // Sorted. For --cluster-constraint.
  bool operator==(const ClusterEntry&) const = default;
  FIELDS(name, added, contact, membership, features)
};

struct Account {
  std::string name;
  std::string description;
  std::string organization;
  bool operator==(const Account&) const = default;
  FIELDS(name, description, organization)
};

enum class AdminLevel : uint8_t { kNone, kOperator, kAdministrator };

struct UserDefaults {
  std::string cluster;
  std::string account;
  std::string wckey;
  bool operator==(const UserDefaults&) const = default;
  FIELDS(cluster, account, wckey)
};

struct User {
  std::string name;
  AdminLevel admin_level = AdminLevel::kNone;
  std::vector<UserDefaults> defaults;       // At most one for each cluster.
  std::vector<std::string> coordinator_of;  // Sorted. The accounts beneath these are implied.
  bool operator==(const User&) const = default;
  FIELDS(name, admin_level, defaults, coordinator_of)
};

// Empty strings if the user has none on that cluster.
UserDefaults DefaultsOn(const User& user, std::string_view cluster);

// A list of QOS names, or changes to the parent's. Each is sorted.
struct QosChoice {
  std::vector<std::string> own;  // If there are any, the other two are empty.
  std::vector<std::string> added;
  std::vector<std::string> removed;
  bool operator==(const QosChoice&) const = default;
  FIELDS(own, added, removed)
};

// A node of a cluster's tree: an account, or a user in an account, who is a leaf.
struct Association {
  AssociationId id = AssociationId::kNone;
  AssociationId parent = AssociationId::kNone;  // kNone only for the account root.
  std::string cluster;
  std::string account;
  std::string user;       // Empty for the account's own.
  std::string partition;  // Only with a user. Empty: any that has no association of its own.
  std::optional<uint32_t> shares = 1;  // Unset: Fairshare=parent.
  // Grp*: on the sum of this association and all beneath it. All but tres_per_node. Not inherited.
  LimitSet group;

  // The rest is inherited where it is unset: see DirectoryIndex::Effective.
  // Max*: the counts of jobs and tres_run_minutes hold for each user's association, the other
  // members for each job.
  LimitSet max;
  std::optional<uint32_t> priority;
  std::optional<uint32_t> min_priority_threshold;  // Below it, a job gets no promise.
  QosChoice qos;
  std::string default_qos;

  uint32_t usage_resets = 0;  // Each RawUsage=0 adds one, here and in all beneath.
  std::string comment;        // Not inherited.
  bool operator==(const Association&) const = default;
  FIELDS(id, parent, cluster, account, user, partition, shares, group, max, priority,
         min_priority_threshold, qos, default_qos, usage_resets, comment)
};

// The number of a bit in Qos::flags.
enum class QosFlag : uint8_t {
  kDenyOnLimit,
  kEnforceUsageThreshold,
  kNoReserve,
  kPartitionMaxNodes,
  kPartitionMinNodes,
  kOverPartQos,
  kPartitionTimeLimit,
  kRequiresReservation,
  kNoDecay,
  kUsageFactorSafe,
  kRelative,  // Its limits on resources are percentages.
};

enum class QosPreemptMode : uint8_t { kCluster, kCancel, kRequeue, kSuspend };

struct Qos {
  QosId id = QosId::kNone;
  std::string name;
  std::string description;
  uint32_t priority = 0;
  uint32_t flags = 0;
  LimitSet group;        // Grp*: all but tres_per_node.
  LimitSet per_user;     // Max*PU: the counts of jobs, tres and tres_run_minutes.
  LimitSet per_account;  // Max*PA: likewise.
  LimitSet per_job;      // MaxWall, MaxTRES, MaxTRESPerNode, MaxTRESMins.
  LimitSet minimum;      // MinTRES, of each job: only tres.
  std::optional<uint32_t> min_priority_threshold;
  Factor usage_factor{Factor::kOne};
  std::optional<Factor> usage_threshold;
  std::optional<Factor> limit_factor;  // Scales the association's GrpTRES and MaxTRES.
  Duration grace_time{};
  std::vector<std::string> preempts;  // Sorted names of QOS. There are no loops.
  QosPreemptMode preempt_mode = QosPreemptMode::kCluster;  // How its own jobs are preempted.
  bool preempts_within = false;                            // PreemptMode=WITHIN.
  std::optional<Duration> preempt_exempt_time;
  uint32_t usage_resets = 0;  // Each RawUsage=0 adds one.

  bool Has(QosFlag flag) const { return (flags >> static_cast<uint32_t>(flag) & 1) != 0; }
  bool operator==(const Qos&) const = default;
  FIELDS(id, name, description, priority, flags, group, per_user, per_account, per_job, minimum,
         min_priority_threshold, usage_factor, usage_threshold, limit_factor, grace_time, preempts,
         preempt_mode, preempts_within, preempt_exempt_time, usage_resets)
};

struct Wckey {
  uint32_t id = 0;
  std::string cluster;
  std::string user;
  std::string name;
  bool operator==(const Wckey&) const = default;
  FIELDS(id, cluster, user, name)
};

// Each table is sorted by KeyOf. Versions share the rows that are the same in them, so a row has
// changed only if its pointer has.
struct Directory {
  uint64_t version = 0;  // 0: empty, and not yet set up.
  uint32_t last_association_id = 0;
  uint32_t last_qos_id = 0;
  uint32_t last_wckey_id = 0;
  std::vector<Shared<ClusterEntry>> clusters;
  std::vector<Shared<Account>> accounts;
  std::vector<Shared<User>> users;
  std::vector<Shared<Association>> associations;
  std::vector<Shared<Qos>> qos;
  std::vector<Shared<Wckey>> wckeys;
  // Tells one store's directory from another's, whose versions and ids mean something else.
  std::string origin;
  std::vector<Shared<Federation>> federations;
  FIELDS(version, last_association_id, last_qos_id, last_wckey_id, clusters, accounts, users,
         associations, qos, wckeys, origin, federations)
};

// Null if there is none. The name may be in any letter case.
const ClusterEntry* FindCluster(const Directory& directory, std::string_view name);
// The clusters of that cluster's federation, itself among them, by id. Empty if it is in none.
std::vector<Shared<ClusterEntry>> FederationOf(const Directory& directory,
                                               std::string_view cluster);

inline const std::string& KeyOf(const ClusterEntry& row) { return row.name; }
inline const std::string& KeyOf(const Federation& row) { return row.name; }
inline const std::string& KeyOf(const Account& row) { return row.name; }
inline const std::string& KeyOf(const User& row) { return row.name; }
inline uint32_t KeyOf(const Association& row) { return Number(row.id); }
inline uint32_t KeyOf(const Qos& row) { return Number(row.id); }
inline uint32_t KeyOf(const Wckey& row) { return row.id; }

// Calls `visit` once for each table, with that table of each of the directories.
void ForEachTable(const auto& visit, auto&... directories) {
  visit(directories.clusters...);
  visit(directories.accounts...);
  visit(directories.users...);
  visit(directories.associations...);
  visit(directories.qos...);
  visit(directories.wckeys...);
  visit(directories.federations...);
}

// What leads from one version to another.
struct DirectoryChange {
  Directory put;      // The new version and last ids, with the rows that are new or changed.
  Directory removed;  // Only rows.
  FIELDS(put, removed)
};

// Both take time in proportion to the number of rows, but copy none.
DirectoryChange Difference(const Directory& from, const Directory& to);
Directory Changed(const Directory& directory, const DirectoryChange& change);

// Version 1: the cluster, the account root, the user root, who is an administrator, and QOS normal.
Directory InitialDirectory(std::string_view cluster);

}  // namespace drover
