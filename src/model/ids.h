// Typed ids, and the ways in which users name jobs.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/id_set.h"
#include "base/result.h"

namespace drover {

enum class JobId : uint64_t { kNone = 0 };
// Never used again.
enum class AssociationId : uint32_t { kNone = 0 };
// Numbered from 0 within a job. A transfer is a step that receives a file for sbcast: those are
// numbered apart, and no listing shows them. Nor does one show the steps that run a job's
// Prolog and Epilog. The extern step has no tasks: it holds a job's fences open for logins.
enum class StepId : uint32_t {
  kFirstTransfer = 0x80000000,
  kBatch = 0xFFFFFFFB,
  kExtern,
  kProlog,
  kEpilog
};

inline bool IsTransfer(StepId id) { return id >= StepId::kFirstTransfer && id < StepId::kBatch; }
inline bool IsHook(StepId id) { return id == StepId::kProlog || id == StepId::kEpilog; }
inline bool IsHidden(StepId id) { return IsTransfer(id) || IsHook(id); }
inline bool HasTasks(StepId id) { return id <= StepId::kBatch; }
// One of srun's.
inline bool IsNumbered(StepId id) { return id < StepId::kFirstTransfer; }

inline uint64_t Number(JobId id) { return static_cast<uint64_t>(id); }
inline uint32_t Number(StepId id) { return static_cast<uint32_t>(id); }
inline uint32_t Number(AssociationId id) { return static_cast<uint32_t>(id); }
// Lets fmt print a JobId.
inline uint64_t format_as(JobId id) { return Number(id); }
// "batch", "extern", "prolog", "epilog" or the number.
std::string StepName(StepId id);

// One step of one attempt at a job. On a node, it names the work of one supervisor: a run.
struct RunKey {
  JobId job = JobId::kNone;
  uint32_t attempt = 0;
  StepId step{};
  auto operator<=>(const RunKey&) const = default;
  FIELDS(job, attempt, step)
};

// ID, ID_N, ID_[1-3,7], ID_* or ID+N, each with or without .STEP. An array's own id means all its
// tasks, and the id of a heterogeneous job's leader all its components.
struct JobRef {
  JobId id = JobId::kNone;
  IdSet tasks;  // Empty: no task was named.
  std::optional<StepId> step;
  std::optional<uint32_t> component;  // ID+N, of a heterogeneous job.
  FIELDS(id, tasks, step, component)
};

Result<JobRef> ParseJobRef(std::string_view text);
// Separated by commas that are not inside brackets.
Result<std::vector<JobRef>> ParseJobRefs(std::string_view text);
std::string ToString(const JobRef& ref);

}  // namespace drover
