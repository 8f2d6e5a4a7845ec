// Batches and snapshots as the bytes that the store keeps.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/state.h"

namespace drover {

// Jobs as the table keeps them, so that they are neither opened nor packed on the way.
struct JobFamily {
  Shared<JobRecord> model;  // Not itself in the table, unless a member's delta is empty.
  struct Member {
    JobId id = JobId::kNone;
    std::string delta;
    FIELDS(id, delta)
  };
  std::vector<Member> members;
  FIELDS(model, members)
};

// A snapshot is a sequence of these, each with a bounded part of the state.
struct SnapshotRecord {
  uint64_t last_job_id = 0;
  std::vector<JobFamily> jobs;
  std::vector<Shared<NodeRecord>> nodes;
  std::vector<Partition> changed_partitions;
  std::vector<KeptAnswer> answers;  // Oldest first.
  std::vector<Reservation> reservations;
  std::optional<UsageLedger> usage;
  std::optional<Shared<Directory>> directory;
  uint32_t last_reservation_id = 0;  // In the last record.
  std::vector<Shared<Crontab>> crontabs;
  std::vector<Shared<Errand>> errands;  // By ascending id.
  std::vector<std::string> begun_reservations;
  std::vector<ContainerRemembered> containers;
  std::string token_key;        // In the last record.
  FederationLedger federation;  // In the last record.
  FIELDS(last_job_id, jobs, nodes, changed_partitions, answers, reservations, usage, directory,
         last_reservation_id, crontabs, errands, begun_reservations, containers, token_key,
         federation)
};

std::string EncodeBatch(const Batch& batch);
Result<Batch> DecodeBatch(std::string_view bytes);

Status WriteSnapshot(const State& state, const std::function<Status(std::string_view)>& add_record);
Status ReadSnapshotRecord(std::string_view bytes, State& state);

std::string EncodeContext(const BatchContext& context);
Result<BatchContext> DecodeContext(std::string_view bytes);

}  // namespace drover
