// What the generator has seen of each job, against which the controller's records are checked.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/node_orders.h"

namespace drover::load {

class JobBook {
 public:
  // Returns the first of `count` new serial numbers.
  uint64_t Open(uint64_t count = 1);
  // A job's start may be seen before the answer to its submission.
  void Accepted(uint64_t serial, JobId id);
  // Returns the job's serial number.
  uint64_t Started(const Launch& launch);
  // The controller has its end on disk.
  void Finished(uint64_t serial);

  // A listing must show each accepted job once: as completed if it has finished here, and else as
  // not ended.
  void BeginListing(std::string what);
  void Listed(const Job& job);
  void EndListing();

  // Only the first is kept.
  void Fault(Error error);
  const Status& status() const { return status_; }

  uint64_t accepted() const { return accepted_; }
  uint64_t started() const { return started_; }
  uint64_t finished() const { return finished_; }
  uint64_t pending() const { return accepted_ > started_ ? accepted_ - started_ : 0; }
  uint64_t gpus_given() const { return gpus_given_; }
  JobId last_finished() const { return last_finished_; }

 private:
  struct Entry {
    JobId id = JobId::kNone;
    JobState state = JobState::kPending;
    bool listed = false;
  };

  // Null, with a fault, unless the serial number is this job's.
  Entry* Match(std::optional<uint64_t> serial, JobId id);

  std::vector<Entry> entries_;
  std::string listing_;
  uint64_t accepted_ = 0;
  uint64_t started_ = 0;
  uint64_t finished_ = 0;
  uint64_t gpus_given_ = 0;
  JobId last_finished_ = JobId::kNone;
  Status status_;
};

}  // namespace drover::load
