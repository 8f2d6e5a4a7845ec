// The one table of the words that sacctmgr takes as conditions, settings and columns.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.h"
#include "model/directory.h"

namespace drover::directory {

enum class Key : uint8_t {
  kLimit,  // Property says which.
  kAccount,
  kAction,
  kActor,
  kAdminLevel,
  kCluster,
  kComment,
  kControlHost,
  kControlPort,
  kCoordinators,
  kDefaultAccount,
  kDefaultQos,
  kDefaultWckey,
  kDescription,
  kEnd,
  kFeatures,
  kFederation,
  kFederationState,
  kFederationStateRaw,
  kFlags,
  kGraceTime,
  kId,
  kInfo,
  kLimitFactor,
  kLineage,
  kMinPriorityThreshold,
  kName,
  kNewName,
  kOrganization,
  kParent,
  kParentId,
  kPartition,
  kPreempt,
  kPreemptExemptTime,
  kPreemptMode,
  kPriority,
  kQos,
  kQosRaw,
  kRawUsage,
  kRpc,
  kShares,
  kStart,
  kTime,
  kType,
  kUsageFactor,
  kUsageThreshold,
  kUser,
  kWckey,
  kWhere,
};

struct Property {
  Key key = Key::kLimit;
  std::string_view names;  // Comma-separated. The first is the one in flat files.
  size_t least_letters = 0;
  std::string_view heading;  // Empty: it is no column.
  int width = 0;

  // Where a limit is kept, in those that have it.
  LimitSet Association::* of_association = nullptr;
  LimitSet Qos::* of_qos = nullptr;
  // One of these, or neither for the wall time.
  std::optional<uint32_t> LimitSet::* count = nullptr;
  TresLimits LimitSet::* tres = nullptr;
  std::string_view resource;  // For older words such as GrpCPUs: the one resource meant.

  std::string_view name() const { return names.substr(0, names.find(',')); }
};

// By any of its names or their abbreviations, in any letter case. Null if there is none.
const Property* FindProperty(std::string_view word);
// Requires that there is one.
const Property& PropertyNamed(std::string_view name);

Error UnknownOption(std::string_view key, std::string_view value);

}  // namespace drover::directory
