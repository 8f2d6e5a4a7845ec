// Turns the rows of sacct -P into jobs and steps, as the history keeps them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/job.h"
#include "simulate/sacct_table.h"

namespace drover {

// The error names the columns that are missing.
Status CheckPastColumns(const simulate::SacctTable& table);
bool IsStepRow(const simulate::SacctTable& row);

class PastJobReader {
 public:
  // Nothing for a job that has not ended.
  Result<std::optional<Job>> ReadJob(const simulate::SacctTable& row);
  // Adds the row to the steps of `job`, which must be that of the last job's row.
  Status ReadStep(const simulate::SacctTable& row, Job& job) const;
  // As the last job's row has it.
  const std::string& last_name() const { return last_name_; }

 private:
  Result<Owner> ReadOwner(const simulate::SacctTable& row);

  std::map<std::string, Owner> local_users_;
  std::map<JobId, uint32_t> next_attempts_;  // Of the jobs that may have run again.
  std::string last_name_;
};

}  // namespace drover
