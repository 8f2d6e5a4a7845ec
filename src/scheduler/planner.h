// The Scheduler's workings. planner.cc takes in events, pass.cc acts on them, promises.cc makes and
// moves promises, verdicts.cc asks the policy, and outlook.cc answers questions.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "scheduler/seeker.h"

namespace drover {

class Planner {
 public:
  using Placement = Scheduler::Placement;

  Planner(NodeTable table, const std::vector<Partition>& partitions, const ClusterConfig& config,
          std::vector<Reserved> reserved, Policy& policy, const Time& clock);

  // These are Scheduler's.
  const NodeTable& table() const { return nodes_.table(); }
  const std::vector<Reserved>& reserved() const { return reserved_; }
  uint64_t Used(PoolId pool) const { return pools_.Used(pool); }
  void SetInService(NodeIndex node, bool in_service);
  void Occupy(const Shared<Job>& job);
  void Vacate(JobId job);
  void Enqueue(const Shared<Job>& job, Scheduler::Terms terms, Shared<KeptJob> kept,
               bool put_first = false);
  void Dequeue(JobId job);
  void PutFirst(JobId job);
  void Rerank() { reranks_left_ = std::min(reranks_left_ + 1, 2); }
  void NoteRunTime(uint32_t uid, Duration run_time) { queues_.NoteRunTime(uid, run_time); }
  bool has_work() const;
  std::optional<Time> NextDue() const;
  void RunPass(const Scheduler::Start& start, PassCounters& counters);
  Scheduler::Assessment Assess(const Job& job, const std::string& partition);
  WaitReasons Reasons();
  std::vector<Promise> Promises() const;
  std::optional<std::pair<Time, Placement>> Forecast(const Job& job);
  // The first part may name no partition, and then has any of its own.
  std::vector<Placement> PlaceNow(const std::vector<Scheduler::Part>& parts, Sight sight);
  bool FitTogether(const std::vector<Scheduler::Part>& parts);
  Scheduler::Ahead JobsAhead(const Job& job, size_t most);
  JobId StoppedBy(const Job& job);
  std::vector<std::pair<JobId, std::string>> WaitingHeads(size_t most) const;

 private:
  struct Running {
    Shared<Job> job;
    Tenancy tenancy;
    std::vector<NodeIndex> nodes;  // Those that it has not released.
  };

  // A promise. The plan refers to its rank, so it never moves in memory.
  struct Pledge {
    Rank rank;
    Ticket* ticket = nullptr;
    Queue* queue = nullptr;
    // It keeps smaller claims from starving one for a pool, and holds no nodes.
    bool for_pool_only = false;
    bool lost_pool = false;
    Proposal proposal;  // Without berths if it has been displaced and must be made anew.
    std::vector<Shared<Promise>> shown;  // For each berth.
    Shortfall shortfall;
    GainLog::Mark gains_seen = 0;  // When it last tried for an earlier time.
  };

  // A place among the lines that survives changes to them.
  class Cursor {
   public:
    const std::optional<Rank>& rank() const { return rank_; }
    void Set(const std::optional<Rank>& rank) {
      rank_ = rank;
      version_.reset();
    }
    void Pass(const Rank& rank) { rank_ = std::max(*rank_, rank.Next()); }
    // Null at the end.
    const std::pair<const Rank, Line*>* Peek(const Queues& queues);

   private:
    std::optional<Rank> rank_;
    std::optional<uint64_t> version_;
    std::map<Rank, Line*>::const_iterator line_;
  };

  // planner.cc
  Time now() const { return nodes_.now(); }
  Tenancy TenancyOf(const Job& job, const Partition* partition, const Reserved* reservation) const;
  // How many starts the ticket could make, and so how many promises it may hold.
  void UpdateStarts(Ticket& ticket);
  std::vector<Member> MembersOf(const Ticket& ticket, const Queue& queue);
  // Has the pass look again at all from `rank` down.
  void Rewind(const Rank& rank);
  void NoteGain();
  void Displace(const Seeker::Displaced& displaced);
  Pledge& AddPledge(Queue& queue, bool for_pool_only);
  void Book(Pledge& pledge, Proposal proposal);
  void Unbook(Pledge& pledge);
  void Drop(Pledge& pledge);
  // Leaves it no more than `keep` in each of its queues.
  void DropPledges(const Ticket& ticket, uint32_t keep);
  // Returns whether any rank has changed.
  bool RerankPledges();

  // pass.cc
  void KeepTime();
  bool IsReranking() const { return reranks_left_ > 0 && rerank_resumes_ <= now(); }
  void RerankSome();
  // Each returns false if there was nothing left to do.
  bool Step();
  bool StepDeep();
  void Examine(Rank rank, Line& line);
  void Examine(Pledge& pledge);
  // What would keep the job waiting even if nothing ran.
  Reason Obstacle(const Need& need, bool& stuck) const;
  bool IsStuck(const Queue& queue);
  bool MayFit(Shortfall& shortfall, const Demand::Least& least, const Line& line,
              const Pledge* pledge);
  // Without backfill, the nodes that no higher rank waits for.
  std::optional<NodeSet> OpenTo(const Sight& sight) const;
  bool IsBehindAnother(const Rank& rank, const Shape& shape) const;
  // Returns whether the job has started or its queue has changed.
  bool TryStart(Ticket& ticket, Queue& queue, Rank rank, Shortfall& shortfall);

  // verdicts.cc
  std::vector<Placed> PartsOf(const Proposal& proposal) const;
  // What keeps one component from starting wherever it is placed, other than a pool.
  Reason BarOf(const Member& member) const;
  // The policy's last word.
  Reason Judge(const Proposal& proposal, const Rank& rank);
  // Those of the real allocation.
  std::vector<Claim> ClaimsOf(const Berth& berth);
  // The first job above `rank` in the partition that no other may pass, or kNone.
  JobId StopperOf(const Rank& rank, uint32_t partition) const;
  // For when such a job may have gone, or its limit has room.
  void LiftStops();

  // promises.cc
  bool HasPledgeFor(uint32_t partition, const Rank& rank) const;
  Time PlanFrom(const Rank& rank, uint32_t partition) const;
  // Bars the queue if a limit forbids the promise, and returns whether it has.
  bool BarIfLimited(Queue& queue, const Proposal& proposal);
  void MakePledge(Queue& queue);
  void PledgePool(Queue& queue, const Claim& claim);
  void Replan(Pledge& pledge);
  void Improve(Pledge& pledge);

  // outlook.cc
  Placement PlacementOf(Berth berth) const;
  // Whatever else runs.
  bool FitWhenIdle(const std::vector<Member>& members) const;
  // The first few of each partition and QOS, so that a long queue hides no job that may preempt.
  void AddLateHeads(std::map<Rank, const Queue*>& heads) const;
  // Those that no obstacle or bar rules out, with their claims, by rank.
  std::vector<std::pair<Rank, Need>> ProspectsOf(const Job& job);
  // Empty unless the policy and the pools let all of it start.
  std::vector<Placement> Approved(Proposal proposal, Sight sight);

  Shared<SchedulingConfig> config_;
  Duration kill_wait_;
  Policy& policy_;
  std::vector<Reserved> reserved_;
  NodePlan nodes_;
  PoolPlan pools_;
  Shapes shapes_;
  Queues queues_;
  Seeker seeker_;
  std::map<JobId, Running> running_;
  std::map<Rank, Pledge> pledges_;
  std::vector<std::set<Rank>> pledged_;  // By partition, those that hold nodes.

  // Each event has the first lines looked at anew. Those beyond are swept at a steady pace.
  Cursor front_;
  size_t front_left_ = 0;
  Cursor deep_;
  std::optional<Rank> deep_again_;  // Where the next sweep begins.
  size_t deep_left_ = 0;
  Time deep_resumes_;
  // The work that may go into moving promises earlier, and when there is more if it ran out.
  int64_t credit_ = 0;
  Time credit_due_ = kNever;
  int reranks_left_ = 0;
  size_t rerank_slices_ = 0;
  bool rerank_changed_ = false;
  bool has_stopped_ = false;    // A queue may be barred for the sake of a job above it.
  uint64_t epoch_ = 1;          // Changes when what was hopeless may no longer be, or the reverse.
  Time next_boundary_;          // Of a reservation.
  Time first_pledge_ = kNever;  // No promise starts before this.
  Time first_ripening_ = kNever;
  Time last_pass_;
  // During a pass.
  const Scheduler::Start* start_ = nullptr;
  PassCounters* counters_ = nullptr;

  Time rerank_resumes_;  // Very many lines are not ranked anew before this.
};

}  // namespace drover
