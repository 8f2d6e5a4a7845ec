// What the history is told. With slurmdbd it is also stored and sent.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/reservation.h"

namespace drover {

// Stored, so only ever appended to. A node that drains counts as down once its jobs have ended.
enum class NodeService : uint8_t { kUp, kDrain, kDown, kFuture };

// What some batches of the log changed, in order.
struct HistoryChanges {
  struct StepChange {
    JobId job = JobId::kNone;
    uint32_t attempt = 0;
    Shared<Step> step;
    FIELDS(job, attempt, step)
  };
  // Why a node is out of service.
  struct Outage {
    uint32_t state = 0;  // As in ClusterEvent. Zero: it is not.
    std::string reason;
    uint32_t reason_uid = 0;
    bool operator==(const Outage&) const = default;
    FIELDS(state, reason, reason_uid)
  };
  struct NodeChange {
    std::string name;  // Empty for what belongs to no node: the licences.
    NodeService state = NodeService::kUp;
    std::optional<Tres> size;  // Only in a census.
    Outage outage;
    FIELDS(name, state, size, outage)
  };
  struct NodeChanges {
    Time time;
    std::vector<NodeChange> nodes;
    // It lists all that the configuration has, which is not in the log.
    bool is_census = false;
    FIELDS(time, nodes, is_census)
  };
  struct ReservationChange {
    Time time;
    ReservationChanged event;
    FIELDS(time, event)
  };
  // An attempt from another history.
  struct WholeJob {
    Shared<Job> job;  // With all its steps.
    Reason blocked_by = Reason::kNone;
    FIELDS(job, blocked_by)
  };
  // A row from another history, of a table that nothing refers to. See accounting/moving.h.
  struct PlainRow {
    enum class Table : uint8_t { kNodeSpans, kEvents, kReservationSpans, kTransactions };
    Table table = Table::kNodeSpans;
    std::vector<int64_t> numbers;
    std::vector<std::string> texts;
    FIELDS(table, numbers, texts)
  };

  size_t size() const {
    return jobs.size() + steps.size() + nodes.size() + reservations.size() + whole_jobs.size() +
           plain_rows.size() + (roll_call ? 1 : 0);
  }

  uint64_t log_index = 0;         // Of the last batch.
  std::vector<Shared<Job>> jobs;  // Job::steps is passed over.
  std::vector<StepChange> steps;
  std::vector<NodeChanges> nodes;
  std::vector<ReservationChange> reservations;
  std::vector<WholeJob> whole_jobs;
  std::vector<PlainRow> plain_rows;
  // After a loss on either side: the jobs that the controller has. Any other will never be reported
  // to end, so the history ends it.
  std::optional<List<JobId>> roll_call;
  FIELDS(log_index, jobs, steps, nodes, reservations, whole_jobs, plain_rows, roll_call)
};

// Moves `later` to the end of `changes`.
void Append(HistoryChanges later, HistoryChanges& changes);
// The hold, dependency or begin time that keeps the job back, if any.
Reason BlockedBy(const Job& job);
// Parts of at most `most` records that, recorded in turn, have the same effect. They leave out the
// images of a job that a later one makes needless.
std::vector<HistoryChanges> Divide(const HistoryChanges& changes, size_t most);

// Where a controller's changes go: its own history, or the outbox for slurmdbd.
class HistorySink {
 public:
  virtual ~HistorySink() = default;
  // The log index up to which changes are committed.
  virtual Result<uint64_t> Position() = 0;
  // One transaction, which survives the process but perhaps not a power cut until Sync().
  virtual Status Record(const HistoryChanges& changes) = 0;
  virtual Status Sync() = 0;
  // For any thread. A log index up to which slurmdbd is known to have everything.
  virtual uint64_t DeliveredThrough() { return 0; }
};

}  // namespace drover
