// Supervisors whose run is over wait a moment for another, since making and ending a process costs
// more than a short job does. A supervisor's memory keeps traces of its runs, so it serves one
// user.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/time.h"
#include "step/descriptors.h"

namespace drover {

// Only runs of the same kind may follow each other in a supervisor.
struct RunKind {
  uint32_t uid = 0;
  uint32_t home = 0;  // Changes when the spawner moves to other cgroups.
  bool operator==(const RunKind&) const = default;
};

// The spawner's side. Destroying it sends away all that wait, and any that come later.
class IdleSupervisors {
 public:
  static Result<IdleSupervisors> Create();

  // Says whether one has got the parcel, which it is then sure to read unless it is killed.
  bool Assign(const RunKind& kind, std::string_view bytes, const std::vector<int>& descriptors);
  // For a newly forked supervisor: what AwaitAssignment() needs.
  Fd TakeDoor() && { return std::move(door_); }

 private:
  struct Offer {
    RunKind kind;
    Fd socket;
  };

  IdleSupervisors(Fd inbox, Fd door);
  void ReadOffers();

  Fd inbox_;
  Fd door_;
  size_t max_offers_ = 0;
  std::deque<Offer> offers_;  // Oldest first.
};

// The supervisor's side. The parcel is empty if none came within `patience`.
Parcel AwaitAssignment(const Fd& door, const RunKind& kind, Duration patience, size_t max_bytes);

}  // namespace drover
