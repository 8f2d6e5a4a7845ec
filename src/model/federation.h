// What a job of a federation has beyond others. docs/federation-protocol.md tells how it moves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "model/ids.h"

namespace drover {

// A job's id has that of its origin, the cluster that it was submitted to, above this many bits.
inline constexpr uint32_t kLocalIdBits = 26;
inline constexpr uint32_t kMaxLocalId = (uint32_t{1} << kLocalIdBits) - 1;

// 0 for an id that no federation gives out.
inline uint32_t OriginIdOf(JobId id) {
  return Number(id) >> 32 != 0 ? 0 : static_cast<uint32_t>(Number(id) >> kLocalIdBits);
}

// Where the user lets a job run.
struct ClusterChoice {
  std::vector<std::string> names;  // -M. Empty: any.
  std::string constraint;          // "a,b": with any of these features. "!a,b": with none.
  bool operator==(const ClusterChoice&) const = default;
  FIELDS(names, constraint)
};

struct ClusterRefusal {
  std::string cluster;
  std::string why;
  bool by_user = false;  // scancel --sibling. The cluster is not asked again.
  bool operator==(const ClusterRefusal&) const = default;
  FIELDS(cluster, why, by_user)
};

struct FederatedPart {
  enum class Standing : uint8_t {
    // At its origin.
    kHome,  // It may start here, or has.
    kAway,  // `holder` has the right to run it, and this record follows what that reports.
    // At a sibling.
    kOffered,  // A copy, with which the sibling may bid for that right.
    kGranted,
    kSettled,  // The origin knows how it ended.
  };

  std::string origin;
  uint32_t origin_id = 0;
  Standing standing = Standing::kHome;
  ClusterChoice choice;
  std::vector<std::string> viable;       // The members that the choice and their states allow.
  std::vector<ClusterRefusal> refusals;  // The origin may be one of them.
  std::string holder;                    // Empty while it is kHome or kOffered.
  uint64_t grant = 0;                    // The origin numbers its grants in ascending order.
  uint32_t granted_attempt = 0;
  std::optional<uint32_t> cancelled_by;  // While kAway: the holder is to end it.
  bool operator==(const FederatedPart&) const = default;
  FIELDS(origin, origin_id, standing, choice, viable, refusals, holder, grant, granted_attempt,
         cancelled_by)
};

}  // namespace drover
