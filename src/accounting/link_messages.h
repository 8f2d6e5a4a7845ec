// What a controller and slurmdbd say to each other. The controller dials, says Hello, and enrols.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "model/directory.h"
#include "model/history.h"

namespace drover::uplink {

// slurmdbd sends something this often. Each side gives up on one that is silent for three times
// that.
inline constexpr Duration kPingInterval = std::chrono::seconds(20);
// A controller does so this often, so that a federation's silent member is soon noticed.
inline constexpr Duration kBeatInterval = std::chrono::seconds(1);

struct Ping {};

// Answered with Welcome, once the database allows.
struct Enrolment {
  ClusterEntry cluster;
  Directory copy;
  FIELDS(cluster, copy)
};

struct Welcome {
  Directory directory;
  uint64_t token = 0;  // Of the last part of the outbox that the history has.
  FIELDS(directory, token)
};

// One at a time. Answered with Stored, once the database allows.
struct Delivery {
  uint64_t after_token = 0;
  uint64_t token = 0;
  std::vector<std::string> images;  // Of HistoryChanges.
  FIELDS(after_token, token, images)
};

struct Stored {};

// The database fails. slurmdbd goes on trying what it has been sent.
struct Trouble {
  std::string message;
  FIELDS(message)
};

// Answered with Done once all that the controller has accepted so far is stored.
struct Flush {
  uint64_t id = 0;
  FIELDS(id)
};

// Answered with Done once it is in force.
struct News {
  uint64_t id = 0;
  DirectoryChange change;
  FIELDS(id, change)
};

struct Done {
  uint64_t id = 0;
  std::string failure;
  FIELDS(id, failure)
};

struct PastQuestion {
  uint64_t id = 0;
  std::vector<JobId> jobs;
  FIELDS(id, jobs)
};

struct PastAnswer {
  struct Part {
    JobId asked = JobId::kNone;
    JobId id = JobId::kNone;
    JobId array_id = JobId::kNone;
    IdSet tasks;
    JobState state = JobState::kPending;
    Time start_time;
    FIELDS(asked, id, array_id, tasks, state, start_time)
  };
  uint64_t id = 0;
  std::vector<Part> parts;
  std::string failure;
  FIELDS(id, parts, failure)
};

// The cluster is draining under this version of the directory, and has no federated job left. It
// is repeated until News changes that.
struct Drained {
  uint64_t version = 0;
  FIELDS(version)
};

using Message = std::variant<std::monostate, Ping, Enrolment, Welcome, Delivery, Stored, Trouble,
                             Flush, News, Done, PastQuestion, PastAnswer, Drained>;

// A message may be larger than a frame, so each frame starts with a byte that says if more follows.
void Send(const Message& message, const std::function<void(std::string_view frame)>& send);

class Receiver {
 public:
  // Nothing until the message is whole.
  Result<std::optional<Message>> Take(std::string_view frame);

 private:
  std::string bytes_;
};

}  // namespace drover::uplink
