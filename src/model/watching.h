// What the gateway, `drover events` and Prometheus ask of the controller.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/job_filter.h"

namespace drover {

struct CallerFacts {
  Owner owner;
  bool is_operator = false;  // True of administrators too.
  bool is_administrator = false;
  Time expires;  // Of the request's token, if it has one.
  std::string cluster_name;
  FIELDS(owner, is_operator, is_administrator, expires, cluster_name)
};

// Whom the controller takes the caller for.
struct DescribeCaller {
  using Reply = CallerFacts;
};

// A place in the log, so it means the same to a restarted controller and to its successor.
struct FeedPosition {
  uint64_t batch = 0;
  uint32_t item = 0;
  auto operator<=>(const FeedPosition&) const = default;
  FIELDS(batch, item)
};

struct FeedEvent {
  enum class Kind : uint8_t {
    kJobSubmitted,
    kJobStarted,
    kJobChanged,  // Also a task of an array that gets a record of its own.
    kJobEnded,    // IsFinished().
    kJobRequeued,
    kJobRemoved,  // It has left the queue, after MinJobAge.
    kNodeChanged,
    kNodeRemoved,
    kPartitionChanged,
    kPartitionRemoved,
    kReservationChanged,
    kReservationRemoved,
  };

  FeedPosition position;
  Time time;
  Kind kind = Kind::kJobSubmitted;
  std::optional<Shared<Job>> job;  // As the change left it.
  std::string name;                // Of the node, partition or reservation.
  std::string state;               // Of a node or a partition: UP, DOWN, DRAIN and the like.
  std::string reason;              // Of a node's state.
  FIELDS(position, time, kind, job, name, state, reason)
};

struct FeedPage {
  std::vector<FeedEvent> events;
  FeedPosition next;  // What to ask for as `after` next time.
  bool gap = false;   // Events between `after` and these are no longer kept. List afresh.
  FIELDS(events, next, gap)
};

// Answered when there are events, or after `wait` without any. PrivateData holds.
struct FollowFeed {
  using Reply = FeedPage;
  std::optional<FeedPosition> after;  // Not set: the answer comes at once, with only `next`.
  JobFilter filter;
  bool jobs = true;
  bool others = true;  // Nodes, partitions and reservations.
  Duration wait{};     // Keep it well under MessageTimeout.
  FIELDS(after, filter, jobs, others, wait)
};

struct Histogram {
  std::vector<double> bounds;  // In seconds, ascending.
  std::vector<uint64_t>
      counts;  // Of those up to each bound and above the one before, and the rest.
  double sum = 0;
  FIELDS(bounds, counts, sum)
};

// The jobs that are alike in partition, state and reason. Each task of an array counts.
struct JobCensus {
  std::string partition;  // Comma-separated while there are several to choose from.
  JobState state = JobState::kPending;
  Reason reason = Reason::kNone;  // Of pending jobs.
  uint64_t jobs = 0;
  uint64_t cpus = 0;  // Held, or asked for by those that wait. So are the next two.
  uint64_t gpus = 0;
  uint64_t memory_mib = 0;
  Duration longest_wait{};  // Of pending jobs, since they became eligible.
  FIELDS(partition, state, reason, jobs, cpus, gpus, memory_mib, longest_wait)
};

struct EndCount {
  JobState state = JobState::kCompleted;
  uint64_t jobs = 0;
  FIELDS(state, jobs)
};

// Totals that name no job and no user. What counts up does so from the controller's start.
struct Metrics {
  Time now;
  Time start_time;
  std::vector<JobCensus> census;  // Of jobs that have not finished.
  uint64_t submitted = 0;
  uint64_t started = 0;
  uint64_t backfilled = 0;
  std::vector<EndCount> ended;
  Histogram waits;    // From eligible to started.
  Histogram passes;   // Of the scheduler.
  Histogram commits;  // Of a batch to the log.
  uint64_t last_batch = 0;
  uint64_t history_backlog = 0;
  uint64_t connections = 0;
  uint64_t followers = 0;
  FIELDS(now, start_time, census, submitted, started, backfilled, ended, waits, passes, commits,
         last_batch, history_backlog, connections, followers)
};

// The census reads every job, on the query thread.
struct GetMetrics {
  using Reply = Metrics;
};

}  // namespace drover
