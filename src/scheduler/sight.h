// Who ranks above whom, and so which parts of the plan a job must respect, and for how long.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <vector>

#include "scheduler/node_set.h"
#include "scheduler/scheduler.h"

namespace drover {

inline constexpr Time kNever{Duration(int64_t{1} << 60)};
inline constexpr Duration kInstant{1};
// How long a job without a limit is expected to run, as in Slurm.
inline constexpr Duration kYear = std::chrono::hours(365 * 24);

// The lower goes first. The default is above every job's.
struct Rank {
  enum class Precedence : uint8_t { kTop, kPutFirst, kInReservation, kPlain };

  auto operator<=>(const Rank&) const = default;
  // The highest that is below this one.
  Rank Next() const {
    Rank next = *this;
    ++next.turn;
    return next;
  }

  Precedence precedence = Precedence::kTop;
  int32_t negated_tier = 0;
  int64_t negated_priority = 0;
  int32_t nice = 0;   // It counts even where no weight turns it into priority.
  uint64_t size = 0;  // Zero unless small jobs go first and this one has not yet waited long.
  Time since;         // Not set unless waiting raises a job's rank.
  JobId array = JobId::kNone;  // An array's tasks all have the array's age.
  JobId job = JobId::kNone;
  uint32_t lane = 0;  // Orders one job's partitions and reservations.
  uint32_t turn = 0;  // Orders the tasks of an array's record.
};

// The time for which a job needs its resources.
struct Window {
  Time start;
  Time limit_end;
  Time end;  // With the time that it may take to die.
};

struct Term {
  Window From(Time start) const {
    const Time limit_end = std::min(start + limit, std::max(cutoff, start + kInstant));
    return {start, limit_end, limit_end + allowance};
  }
  // What it books. A job without a limit must not start ahead of any promise, however late, yet
  // those that wait for it need a time.
  Window Booked(Time start) const {
    return Term{limit >= kUnlimited ? kYear : limit, allowance, cutoff}.From(start);
  }

  Duration limit{};
  Duration allowance{};
  Time cutoff = kNever;  // The end of its reservation, or its deadline.
};

// The plan as one job sees it.
struct Sight {
  // Of a promise. One without a rank is tentative, and seen by all.
  bool Sees(const Rank* other, JobId job) const {
    if (other == nullptr) return true;
    return job != own && other != moving && (rank == nullptr || *other < *rank) &&
           (may_delay == nullptr || !(*may_delay)(job));
  }
  const Scheduler::Absent* AbsenceOf(JobId job) const {
    if (absent == nullptr) return nullptr;
    const auto found =
        std::ranges::lower_bound(*absent, job, {}, [](const auto& one) { return one.job->id; });
    return found == absent->end() || found->job->id != job ? nullptr : &*found;
  }
  bool YieldsTo(const Reserved& other) const {
    return reservation == nullptr || reservation->YieldsTo(other);
  }

  const Rank* rank = nullptr;    // Null: below all.
  JobId own = JobId::kNone;      // Its promises don't count.
  const Rank* moving = nullptr;  // Nor does this one.
  uint32_t uid = 0;
  bool excludes_other_users = false;
  const Reserved* reservation = nullptr;
  const std::vector<Scheduler::Absent>* absent = nullptr;  // By ascending id.
  const NodeSet* vacated = nullptr;                        // The nodes of those.
  const std::function<bool(JobId)>* may_delay = nullptr;
};

}  // namespace drover
