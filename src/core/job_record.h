// All that the controller keeps of one job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/requests.h"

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

// What a sibling needs in order to admit a job by its own rules and with its own defaults.
struct AsSubmitted {
  JobRequest request;  // With later updates.
  Caller caller;
  FIELDS(request, caller)
};

// A job with the parts that no query shows.
struct JobRecord {
  Job job;
  Shared<BatchContent> content;  // Empty hashes unless it is a batch job.
  std::vector<StepSecret> secrets;
  std::string usage_secret;   // See Launch.
  uint32_t transfers = 0;     // How many it has started.
  std::string output_secret;  // Of a batch job: with it, its owner may read the script's output.
  std::optional<Shared<AsSubmitted>> submitted;  // At its origin, if siblings may run it.
  FIELDS(job, content, secrets, usage_secret, transfers, output_secret, submitted)
};

inline Shared<Job> JobOf(const Shared<JobRecord>& record) { return {record, &record->job}; }

}  // namespace drover
