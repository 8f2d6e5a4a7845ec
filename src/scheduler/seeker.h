// Finds a time and a place at which all that a job needs comes together: nodes, pools, its
// reservation, and the other components of a heterogeneous job.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scheduler/node_search.h"
#include "scheduler/pool_plan.h"
#include "scheduler/queues.h"

namespace drover {

// A job, or one of those that must start together.
struct Member {
  Shared<Job> job;
  const Need* need;
  std::vector<const Need*> others;  // What a later component may have instead.
};

struct Berth {
  Member member;
  const Reserved* reservation = nullptr;
  Term term;
  Fit fit;
  std::vector<Claim> claims;
};

struct Proposal {
  Time start;
  std::vector<Berth> berths;  // The leader's first.
  bool contested = false;     // It may displace a promise of lower rank.
  bool waits_for_pool = false;
};

// Only Book and Unbook leave the plan changed.
class Seeker {
 public:
  Seeker(NodePlan& nodes, PoolPlan& pools, const std::vector<Reserved>& reserved, Duration overrun)
      : nodes_(nodes), pools_(pools), reserved_(reserved), overrun_(overrun) {}

  // The occurrence in which a job that names it may start now, or null.
  const Reserved* InForce(const std::string& name) const;
  // When a job in it is ended.
  Time CutoffOf(const Reserved* reservation) const;
  // For its shortest limit. `sight` gains what follows from the need.
  NodeQuery QueryOf(const Need& need, const Reserved* reservation, Sight sight) const;

  // `within` may be null. `lacking` is as for FitNow, or zero if nodes were not the trouble.
  std::optional<Proposal> StartNow(std::span<const Member> members, const Sight& sight,
                                   const NodeSet* within, uint32_t& lacking);
  std::optional<Proposal> Earliest(std::span<const Member> members, const Sight& sight,
                                   const NodeSet* within, Time from, Time until);

  struct Displaced {
    std::vector<Rank> from_nodes;
    std::vector<Rank> from_pools;
  };
  // Without a rank it is tentative.
  void Book(const Berth& berth, Time start, Time shown_start, const Rank* rank,
            Displaced& displaced);
  void Unbook(const Berth& berth, const Rank* rank);

 private:
  // These two go by each member's `need` alone.
  std::optional<Proposal> StartTogether(std::span<const Member> members, const Sight& sight,
                                        const NodeSet* within, uint32_t& lacking);
  std::optional<Proposal> EarliestTogether(std::span<const Member> members, const Sight& sight,
                                           const NodeSet* within, Time from, Time until);
  std::optional<Proposal> StartInTurn(std::span<const Member> members, const Sight& sight,
                                      const NodeSet* within, bool keep_apart, uint32_t& lacking);
  std::optional<Proposal> EarliestInTurn(std::span<const Member> members, const Sight& sight,
                                         const NodeSet* within, Time from, Time until);
  std::optional<Berth> StartOne(const Member& member, const Sight& sight, const NodeSet* within,
                                uint32_t& lacking) const;
  // Lengthens a limit that was cut to --time-min as far as the plan allows.
  void Stretch(Berth& berth, const Sight& sight, Duration most) const;
  std::optional<Proposal> EarliestIn(const Member& member, const Reserved* reservation,
                                     const Sight& sight, const NodeSet* within, Time from,
                                     Time until) const;
  std::optional<Proposal> EarliestOne(const Member& member, const Sight& sight,
                                      const NodeSet* within, Time from, Time until) const;
  void Pencil(const Berth& berth, Time start);

  NodePlan& nodes_;
  PoolPlan& pools_;
  const std::vector<Reserved>& reserved_;
  Duration overrun_;
};

}  // namespace drover
