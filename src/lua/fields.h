// A job as job_submit.lua sees it: Slurm's names for its fields, and Slurm's marks for "not given".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "model/requests.h"

namespace drover::lua {

// nil, a number or a string.
using Value = std::variant<std::monostate, double, std::string>;

inline constexpr double kNoValue16 = 0xFFFE;
inline constexpr double kNoValue = 0xFFFFFFFE;
inline constexpr double kInfinite = 0xFFFFFFFF;
inline constexpr double kNoValue64 = 0x1p64;
inline constexpr double kMemoryPerCpu = 0x1p63;
inline constexpr double kNiceOffset = 0x1p31;

// What job_desc stands for.
struct Draft {
  SubmitJob job;  // Without components.
  std::string admin_comment;
  uint32_t min_cpus = 0;  // If the script has set it.
  // For slurm_job_modify: the update, which follows each assignment.
  std::optional<UpdateJobs> update;
};

Draft DraftOf(const UpdateJobs& update);
Draft DraftOf(const Job& job);

// nil for a name that is no field.
Value GetField(const Draft& draft, std::string_view name);
Status SetField(Draft& draft, std::string_view name, const Value& value);
// Once the script has returned: settles what depends on several fields.
void Settle(Draft& draft);

// Of job_rec and slurm.jobs.
Value GetField(const Job& job, std::string_view name);

}  // namespace drover::lua
