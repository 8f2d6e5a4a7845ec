// Each node's timeline: until when its jobs run, what is promised on it, and when it is reserved.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "scheduler/demand.h"
#include "scheduler/node_set.h"
#include "scheduler/node_table.h"
#include "scheduler/sight.h"
#include "scheduler/time_column.h"

namespace drover {

// The nodes on which something has lately become free, so that a job which did not fit need look
// only at those.
class GainLog {
 public:
  using Mark = uint64_t;  // Zero is before all.

  Mark end() const { return first_ + nodes_.size(); }
  void Add(NodeIndex node);
  void AddAll();
  // Nothing if they are too many to tell.
  std::optional<std::span<const NodeIndex>> Since(Mark mark) const;

 private:
  Mark first_ = 1;
  std::vector<NodeIndex> nodes_;
};

class NodePlan {
 public:
  // A promise's hold on its nodes.
  struct Booking {
    const Rank* rank = nullptr;  // Names the promise. Null: it is tentative.
    JobId job = JobId::kNone;
    uint32_t uid = 0;
    bool excludes_other_users = false;
    bool whole_nodes = false;
    Window window;
    Time shown_end;
  };

  // At least as much as is free on a node throughout a window. Quick to find.
  struct Room {
    bool Has(const Demand::Least& least) const {
      return open && cpus >= least.cpus && gpus >= least.gpus && memory_mib >= least.memory_mib &&
             (idle || !least.idle);
    }

    int64_t cpus = 0;
    int64_t gpus = 0;
    int64_t memory_mib = 0;
    bool open = true;  // No reservation or other user keeps the job out.
    bool idle = true;
    bool contested = false;  // A promise that the job does not see is in the window.
    Time next_promise = kNever;
    // The first later start for which there may be more, and the first for which there may be less.
    Time grows = kNever;
    Time shrinks = kNever;
  };

  NodePlan(NodeTable table, const std::vector<Reserved>& reserved, const Time& clock);

  const NodeTable& table() const { return table_; }
  Time now() const { return clock_; }
  const NodeSet& in_service() const { return in_service_; }
  const NodeSet& NodesOf(const Reserved& reserved) const;
  // Nodes in service that have, as far as sets can tell, so much free now.
  const NodeSet& FreeNow(const Demand::Least& least) const;
  // Those with neither a job nor a promise.
  const NodeSet& untouched() const { return untouched_; }
  // Two columns by node. The later of their times is the earliest at which it may have `least`.
  std::pair<const TimeColumn&, const TimeColumn&> Readiness(const Demand::Least& least) const;
  // `start`, unless the job would run into a promise that leaves nothing of the node: then that
  // promise's end. Most promised nodes can be passed over by this alone.
  Time PastWall(NodeIndex node, Time start, const Term& term, const Demand::Least& least,
                const Sight& sight) const {
    const Wall& wall = walls_[node];
    const bool hits = start < wall.end && (wall.takes_cpus || least.gpus != 0) &&
                      wall.start < term.From(start).end;
    return hits && sight.Sees(wall.rank, wall.rank->job) ? wall.end : start;
  }
  // Of what is free now, and of what is free at any time.
  const GainLog& present_gains() const { return present_gains_; }
  const GainLog& gains() const { return gains_; }
  void GainAll();

  // These three add to `displaced` the promises that can no longer be kept.
  void SetInService(NodeIndex node, bool in_service, std::vector<Rank>& displaced);
  // Returns the nodes that it takes.
  std::vector<NodeIndex> Occupy(const std::vector<NodeShare>& shares, const Tenancy& tenancy,
                                std::vector<Rank>& displaced);
  void Book(NodeIndex node, const NodeShare& share, const Booking& booking,
            std::vector<Rank>& displaced);
  void Vacate(const std::vector<NodeIndex>& nodes, JobId job);
  void Unbook(NodeIndex node, const Rank* rank);

  Room RoomOver(NodeIndex node, const Term& term, Time start, const Sight& sight) const;
  Resources FreeOver(NodeIndex node, const Window& window, const Sight& sight) const;
  bool Holds(NodeIndex node, const NodeShare& share, const Term& term, Time start,
             const Sight& sight) const;
  // The first time at which any node gains anything.
  Time NextEnd(Time after, const Sight& sight) const;
  // When a job would start if those that it follows at `start` took no time to die.
  Time ShownStart(const std::vector<NodeIndex>& nodes, Time start, const Sight& sight) const;

  // Counts what has been done, in units of about the time that one Room takes.
  void Spend(uint64_t work) const { work_ += work; }
  uint64_t work() const { return work_; }

 private:
  // A running job's or a promise's part of one node.
  struct Span {
    Time start;  // Not set for a running job.
    Time end;
    const Rank* rank = nullptr;
    JobId job = JobId::kNone;
    int64_t memory_mib = 0;
    // Running jobs may overlap, so each counts only what none that ends later has.
    int32_t cpus = 0;
    int32_t gpus = 0;
    uint32_t uid = 0;
    bool excludes_other_users = false;
    bool whole_node = false;
    bool has_counts = false;
    Time shown_end;
    std::unique_ptr<Resources> claim;
    std::unique_ptr<Resources> held;  // What of the claim it uses itself, if it has counts.
  };

  struct Line {
    std::vector<Span> spans;  // The running jobs, the last to end first; then the promises.
    uint32_t running = 0;
    int32_t cpus = 0;
    int32_t gpus = 0;
    int64_t memory_mib = 0;
    std::vector<const Reserved*> reserved;
  };

  // A node's first promise of all its CPUs or all its GPUs.
  struct Wall {
    Time start = kNever;
    Time end;
    const Rank* rank = nullptr;
    bool takes_cpus = false;
  };

  // Columns are for 1, 2, 4 and so on.
  static constexpr size_t kCpuColumns = 9;
  static constexpr size_t kGpuColumns = 5;

  Span SpanOf(NodeIndex node, const Resources& held) const;
  // A job that is overdue is given as long again.
  Time EndOf(const Span& span) const {
    return IsSet(span.start) || span.end > clock_ ? span.end
                                                  : clock_ + kInstant + (clock_ - span.end);
  }
  void Recount(NodeIndex node);
  void Gain(NodeIndex node);
  void FindWall(NodeIndex node);
  void AddReservations(const Line& line, const Term& term, const Window& window, const Sight& sight,
                       Room& room) const;
  // Sets what of `free` is not in named pieces to the least that `spans` ever leave.
  void SubtractPeaks(const std::vector<const Span*>& spans, Time start, Resources& free) const;
  void FindDisplaced(NodeIndex node, const Span& added, std::vector<Rank>& displaced) const;

  NodeTable table_;
  const std::vector<Reserved>& reserved_;
  const Time& clock_;
  std::vector<Line> lines_;
  std::vector<NodeSet> reserved_nodes_;
  NodeSet in_service_;
  NodeSet with_cpus_;
  NodeSet with_gpus_;
  NodeSet idle_;
  NodeSet untouched_;
  std::array<TimeColumn, kCpuColumns> cpus_ready_;
  std::array<TimeColumn, kGpuColumns> gpus_ready_;
  TimeColumn idle_at_;
  std::vector<Wall> walls_;
  GainLog present_gains_;
  GainLog gains_;
  mutable uint64_t work_ = 0;
};

}  // namespace drover
