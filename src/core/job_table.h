// All the controller's jobs, by id. Copy-on-write, so that other threads can read a fixed view.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/id_table.h"
#include "model/job.h"

namespace drover {

// The hashes under which the store keeps a batch job's script and BatchContext.
struct BatchContent {
  std::string script;
  std::string context;
  FIELDS(script, context)
};

struct StepSecret {
  StepId step{};
  std::string secret;
  std::string request_id;  // Of the CreateStep, whose retry gets this step again.
  FIELDS(step, secret, request_id)
};

// A job with the parts that no query shows.
struct JobRecord {
  Job job;
  Shared<BatchContent> content;  // Empty hashes unless it is a batch job.
  std::vector<StepSecret> secrets;
  std::string usage_secret;   // See Launch.
  uint32_t transfers = 0;     // How many it has started.
  std::string output_secret;  // Of a batch job: with it, its owner may read the script's output.
  FIELDS(job, content, secrets, usage_secret, transfers, output_secret)
};

inline JobId IdOf(const JobRecord& record) { return record.job.id; }
inline Shared<Job> JobOf(const Shared<JobRecord>& record) { return {record, &record->job}; }

using JobTable = IdTable<JobId, JobRecord>;

}  // namespace drover
