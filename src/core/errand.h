// Work outside the state machine that must be done even if the controller crashes first.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/job.h"

namespace drover {

// How all the tasks of an array have ended.
struct ArraySummary {
  uint32_t least_code = 0;
  uint32_t highest_code = 0;
  uint32_t highest_signal = 0;
  bool any_failed = false;
  bool all_failed = false;
  bool any_requeued = false;
  FIELDS(least_code, highest_code, highest_signal, any_failed, all_failed, any_requeued)
};

struct Errand {
  enum class Kind : uint8_t {
    kProlog,
    kEpilog,
    kMail,
    kCompletion,
    kReservationProlog,
    kReservationEpilog
  };

  uint64_t id = 0;
  Kind kind = Kind::kProlog;
  Time time;
  std::optional<Shared<Job>> job;  // As it was then.
  uint32_t mail_type = 0;          // One bit: see model/mail.h.
  std::optional<ArraySummary> array;
  std::string reservation;
  FIELDS(id, kind, time, job, mail_type, array, reservation)
};

struct Errands {
  uint64_t last_id = 0;
  std::map<uint64_t, Shared<Errand>> waiting;
  std::set<std::string> begun_reservations;  // Those that are owed an epilog.
};

}  // namespace drover
