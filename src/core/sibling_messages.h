// What the controllers of a federation say to each other: see docs/federation-protocol.md. Each
// dials every other, and speaks on that connection as the origin of its own jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/job_table.h"

namespace drover::sibling {

// From the origin. These two open a connection, after its Hello.

struct Greeting {
  std::string from;
  std::string to;
  FIELDS(from, to)
};

// From the host.
struct Welcome {
  std::string refusal;
  bool wants_content = false;  // In offers, for its JobSubmitPlugins to see.
  FIELDS(refusal, wants_content)
};

// From either.
struct Ping {};

// From the origin.

// It takes the place of any earlier one of that job. Answered with a Verdict.
struct Offer {
  Shared<Job> job;  // With the request as it was submitted.
  Caller caller;
  uint64_t revision = 0;
  std::string script;
  BatchContext context;
  FIELDS(job, caller, revision, script, context)
};

struct TasksLeft {
  JobId job = JobId::kNone;
  IdSet tasks;
  FIELDS(job, tasks)
};

struct Withdrawal {
  JobId job = JobId::kNone;
  FIELDS(job)
};

// With a ticket, it answers that Bid. Without, it asks what has become of an earlier one, and can
// start nothing. Either is answered with a Progress.
struct Grant {
  JobId job = JobId::kNone;  // Of an array, the task's own.
  uint64_t grant = 0;
  std::optional<uint32_t> cancelled_by;
  uint64_t ticket = 0;
  ArrayPart array;
  std::string script;
  BatchContext context;
  FIELDS(job, grant, cancelled_by, ticket, array, script, context)
};

struct Denial {
  uint64_t ticket = 0;
  FIELDS(ticket)
};

// The origin has logged how that grant's run ended, so the host may forget it.
struct Settlement {
  JobId job = JobId::kNone;
  uint64_t grant = 0;
  FIELDS(job, grant)
};

// Every offer and grant that stood when the connection opened has been sent.
struct AllTold {};

// A command's request, to be made in its name. Answered with a Response.
struct Forward {
  uint64_t number = 0;
  Caller caller;
  std::string frame;      // A RequestFrame.
  bool referred = false;  // The host is not to pass it on.
  FIELDS(number, caller, frame, referred)
};

// What some dependency waits for.
struct Watch {
  JobId job = JobId::kNone;
  std::optional<uint32_t> task;
  Dependency::Kind kind = Dependency::Kind::kAfterAny;
  // Of a singleton, `job` is the one that waits, and these are its own.
  uint32_t uid = 0;
  std::string name;
  Time submit_time;
  auto operator<=>(const Watch&) const = default;
  FIELDS(job, task, kind, uid, name, submit_time)
};

// Answered with Sightings.
struct Watches {
  uint64_t number = 0;
  std::vector<Watch> watches;
  FIELDS(number, watches)
};

// From the host.

struct Verdict {
  JobId job = JobId::kNone;
  uint64_t revision = 0;
  std::string refusal;  // Empty: the job is in the host's queue.
  FIELDS(job, revision, refusal)
};

// The host could start the job, or a task of it, now. Answered with a Grant or a Denial.
struct Bid {
  uint64_t ticket = 0;
  JobId job = JobId::kNone;
  uint64_t revision = 0;
  uint64_t last_grant = 0;  // The highest that the host has seen.
  FIELDS(ticket, job, revision, last_grant)
};

struct Progress {
  JobId job = JobId::kNone;
  uint64_t grant = 0;
  std::optional<Shared<Job>> record;  // None: the host does not have it, and never will.
  FIELDS(job, grant, record)
};

struct Response {
  uint64_t number = 0;
  std::string frame;  // A ReplyFrame.
  FIELDS(number, frame)
};

// How far a job, a task or a whole array has got. Of a singleton: that no namesake is in its way.
struct Sighting {
  Watch watch;
  bool finished = false;
  bool known = false;
  bool failed = false;
  Time start_time;  // Not set unless all of it has started.
  IdSet succeeded_tasks;
  IdSet failed_tasks;
  FIELDS(watch, finished, known, failed, start_time, succeeded_tasks, failed_tasks)
};

// Only of those watches that there is news for.
struct Sightings {
  uint64_t number = 0;
  std::vector<Sighting> sightings;
  FIELDS(number, sightings)
};

using Message = std::variant<std::monostate, Greeting, Welcome, Ping, Offer, TasksLeft, Withdrawal,
                             Grant, Denial, Settlement, AllTold, Forward, Watches, Verdict, Bid,
                             Progress, Response, Sightings>;

struct Frame {
  Message message;
  FIELDS(message)
};

std::string Encode(Message message);
Result<Message> Decode(std::string_view bytes);

}  // namespace drover::sibling
