// The waiting jobs, in order.
//
// Jobs that differ only by age share a queue, and only the queues' heads are ranked. Queues that
// need the same of the nodes share a line: if its first job can't start, nor can the others, so a
// pass looks at lines alone. A queue that waits for a reason of its own gets a line of its own.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/id_table.h"
#include "model/scheduling_config.h"
#include "scheduler/node_plan.h"
#include "scheduler/shapes.h"

namespace drover {

// What a job needs in one partition, and in one of the reservations that it names.
struct Need {
  Shared<Shape> shape;
  uint32_t uid = 0;
  uint32_t lane = 0;
  std::string reservation;
  Duration limit{};
  Duration least_limit{};  // With --time-min, it is less.
  Duration allowance{};
  Time deadline = kNever;
  Time latest_start = kNever;
  uint32_t max_switches = 0;        // Zero unless it still insists on --switches.
  Reason obstacle = Reason::kNone;  // One that lasts as long as the configuration.
  std::vector<Claim> claims;
};

// The part of a queue that queries read, on any thread.
struct QueueFacts {
  Reason obstacle = Reason::kNone;
  std::string reservation;
  std::vector<std::pair<Claim, Reason>> claims;
  std::atomic<Reason> bar = Reason::kNone;
  std::shared_ptr<std::atomic<Reason>> of_nodes;  // Its line's.
};

struct JobFacts {
  std::vector<Shared<QueueFacts>> queues;
};

// How far a job is from starting, so that it is not tried again in vain.
struct Shortfall {
  GainLog::Mark seen = 0;
  uint32_t nodes = 0;
};

struct Line;
struct Queue;

// A queued job.
struct Ticket {
  struct Seat {
    Queue* queue;
    uint32_t promised = 0;
    uint32_t next_turn = 0;
  };
  using Age = std::tuple<Time, JobId, JobId>;

  JobId id() const { return std::get<2>(age); }
  const Shared<Job>& job() const {
    if (!opened) opened = kept->OpenJob();
    return opened;
  }

  // Most jobs are far back in a queue, where nothing reads them, and have only the second.
  mutable Shared<Job> opened;
  Shared<KeptJob> kept;
  Scheduler::Terms terms;
  Age age;
  // How many it could make now. Of a heterogeneous job, only the leader has one.
  uint32_t starts = 0;
  std::vector<Seat> seats;
};

struct Queue {
  // The owner; the shape and limit; the standing; and a job that must have a queue to itself.
  using Key =
      std::tuple<uint32_t, uint64_t, Duration, Duration, uint32_t, uint32_t, int32_t,
                 std::optional<uint32_t>, AssociationId, bool, JobId, std::string, std::string>;

  uint64_t serial = 0;
  const Key* key = nullptr;
  Shared<Job> example;  // It may have left since.
  Need need;
  std::shared_ptr<QueueFacts> facts;
  Shared<JobFacts> of_sole_seat;  // For all its jobs that are in no other queue.
  size_t seats = 0;
  std::map<Ticket::Age, Ticket*> waiting;  // Those with a start that is not promised.
  bool barred = false;
  bool may_hold_promise = true;
  Line* line = nullptr;
  std::optional<Rank> rank;  // Its head's, if it has one and is not barred.
  Time ripens;               // When its head stops being ranked by size, if it is.
};

struct Line {
  // The shape, the limits, --switches, the lane, and a queue that has it to itself.
  using Key = std::tuple<uint64_t, Duration, Duration, uint32_t, uint32_t, uint64_t>;

  // What a pass reads of every line comes first.
  Shortfall shortfall;
  Demand::Least least;
  uint32_t partition = 0;
  uint64_t hopeless_at = 0;  // The planner's epoch in which it could be promised nothing.
  uint64_t judged_at = 0;    // And that of `of_nodes` and `stuck`.
  bool stuck = false;
  std::shared_ptr<std::atomic<Reason>> of_nodes;
  Rank tried;  // Its shortfall holds for this rank and those below.
  std::map<Rank, Queue*> heads;
  size_t queues = 0;
  Key key;
};

// A partition and a QOS. Jobs that agree in these have the same right to preempt or to share CPUs.
using Rights = std::pair<uint32_t, std::string>;
Rights RightsOf(const Queue& queue);

class Queues {
 public:
  Queues(Shapes& shapes, const ClusterConfig& config, Policy& policy, const Time& clock);

  // One for each partition and reservation in which the job may start.
  std::vector<Need> NeedsOf(const Job& job, bool insists_on_switches = false);
  Need NeedOf(const Job& job, uint32_t partition);
  const Partition& PartitionOf(const Need& need) const {
    return shapes_.partitions()[need.shape->partition];
  }
  Rank RankOf(const Job& job, const Need& need, uint32_t turn) const;
  // When a job that is ranked by its size stops being so.
  Time RipensAt(const Job& job) const;

  Ticket* Find(JobId job);
  bool IsPutFirst(JobId job) const { return put_first_.contains(job); }
  // Whether the job would stay in the same places.
  bool IsLike(const Ticket& ticket, const Job& job, const Scheduler::Terms& terms) const;
  // Whether it heads a queue or holds a promise.
  static bool IsInFront(const Ticket& ticket);
  Ticket& Add(const Shared<Job>& job, const Scheduler::Terms& terms, bool put_first);
  // Requires that it holds no promise.
  void Remove(Ticket& ticket);
  void SetStarts(Ticket& ticket, uint32_t starts);
  // Its head's next start leaves the queue, or a start comes back to it.
  void NotePromise(Queue& queue);
  void NotePromiseDropped(Ticket& ticket, Queue& queue, uint32_t turn);

  void SetBar(Queue& queue, Reason bar);
  // Gives it a line of its own. Returns whether it had none.
  bool SetApart(Queue& queue);
  // A node may now be open to this user alone.
  void NoteExclusiveUser(uint32_t uid) { exclusive_users_.insert(uid); }
  void NoteRunTime(uint32_t uid, Duration run_time);
  // Takes the policy's answers anew for up to `most` queues, from where it left off. Returns
  // whether it has come to the end.
  bool Rerank(size_t most);
  // Reranks the head whose time that is.
  void Ripen();
  Time next_ripening() const { return ripening_.empty() ? kNever : ripening_.begin()->first.first; }

  size_t size() const { return size_; }
  const std::map<Queue::Key, Queue>& all() const { return queues_; }
  // By the rank of their first job.
  const std::map<Rank, Line*>& lines() const { return ranked_; }
  // The ranked queues, wherever jobs may preempt or share CPUs.
  const std::map<Rights, std::map<Rank, Queue*>>& by_rights() const { return by_rights_; }
  // The ranks of those that have not been looked at since their first job changed.
  std::set<Rank>& fresh() { return fresh_; }
  const std::set<Rank>& fresh() const { return fresh_; }
  // Changes whenever lines() does.
  uint64_t version() const { return version_; }
  IdTable<JobId, const JobFacts> FreezeFacts() { return facts_.Freeze(); }

 private:
  Rank RankOf(const Job& job, const Need& need, uint32_t turn, const Standing& standing) const;
  Ticket::Age AgeOf(const Job& job) const;
  Queue& QueueOf(const Ticket& ticket, Need need);
  void JoinLine(Queue& queue, bool apart);
  void LeaveLine(Queue& queue);
  // Puts the queue, and so its line, in the place that its head now gives it.
  void Place(Queue& queue);
  void SetRank(Queue& queue, const std::optional<Rank>& rank);
  void Seat(Ticket& ticket, const Ticket::Seat& seat);

  Shapes& shapes_;
  Shared<SchedulingConfig> config_;
  Duration kill_wait_;
  Policy& policy_;
  const Time& clock_;
  IdTable<JobId, Ticket> tickets_;
  size_t size_ = 0;
  IdTable<JobId, const JobFacts> facts_;
  std::map<Queue::Key, Queue> queues_;
  std::map<Line::Key, Line> lines_;
  std::map<Rank, Line*> ranked_;
  std::map<Rights, std::map<Rank, Queue*>> by_rights_;
  std::set<Rank> fresh_;
  std::map<std::pair<Time, uint64_t>, Queue*> ripening_;
  std::set<JobId> put_first_;
  std::set<uint32_t> exclusive_users_;
  std::map<uint32_t, std::array<Duration, 2>> run_times_;  // Each user's last two.
  Queue::Key next_to_rerank_;
  uint64_t serial_ = 0;
  uint64_t version_ = 0;
};

}  // namespace drover
