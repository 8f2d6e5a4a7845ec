// Slurm's description of a job in JSON, made into a submission or an update.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/request_body.h"
#include "model/requests.h"

namespace drover {

std::vector<FieldSpec> JobDescriptionFields();
// Of the body around one or several descriptions.
std::span<const FieldSpec> SubmissionFields();

// Reads no file and no variable of this process. The errors are kUsage.
Result<SubmitJob> ReadSubmission(const BodyValue& body);

struct JobUpdate {
  std::optional<UpdateJobs> changes;  // Without a filter.
  std::optional<bool> hold;
  std::string job;  // If the description names one.
};

Result<JobUpdate> ReadJobUpdate(const BodyValue& description);

}  // namespace drover
