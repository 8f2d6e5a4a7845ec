// The table of the fields of a job's description. Most stand for an option of sbatch's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/submit/sbatch_options.h"
#include "gateway/request_body.h"
#include "model/requests.h"

namespace drover {

// One description, as far as it has been read.
struct DescribedJob : SbatchOptions {
  std::vector<GivenField> fields;
};

struct JobField {
  enum class Use : uint8_t { kSubmission, kUpdate };

  FieldSpec spec;
  // The option that takes its text. A kBool gives it if true.
  std::string_view option;
  // Copies it into an update. Null if it can't be changed.
  void (*change)(const DescribedJob& job, UpdateJobs& update) = nullptr;
  // For a field that is not simply one option.
  Status (*read)(DescribedJob& job, const GivenField& field) = nullptr;

  bool Serves(Use use) const {
    if (use == Use::kUpdate) return change != nullptr;
    return !option.empty() || read != nullptr;
  }
};

std::span<const JobField> JobFieldTable();

// As if sbatch had been given that option.
Status GiveOption(DescribedJob& job, std::string_view option, const std::string& value);

}  // namespace drover
