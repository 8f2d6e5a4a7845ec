// Members that several shapes have.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/job.h"
#include "model/tres.h"
#include "shapes/shape_writer.h"

namespace drover::shapes {

// Slurm's number for Fairshare=parent.
inline constexpr uint32_t kSharesOfParent = INT32_MAX;

// In the order of their ids.
inline constexpr auto kFixedTres = std::to_array<std::string_view>(
    {"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"});

void WriteExit(ShapeWriter& out, std::string_view key, ExitStatus exit);

// A list of {"type", "name", "id", "count"}. The ids are those of `sacctmgr show tres`.
void WriteTres(ShapeWriter& out, std::string_view key, std::span<const TresAmount> amounts,
               const std::vector<std::string>& tracked_gres);
// A step is not billed.
std::vector<TresAmount> StepAmounts(const Job& job, const Step& step,
                                    const std::vector<std::string>& tracked_gres);

// A batch job's three files, as typed and as they are opened. Empty for another kind of job.
struct JobFiles {
  std::string_view input;
  std::string_view output;
  std::string_view error;
  std::string input_path;
  std::string output_path;
  std::string error_path;
};
JobFiles FilesOf(const Job& job);

// Whether the record stands for all of an array's tasks that have none of their own.
inline bool StandsForTasks(const Job& job) { return IsArray(job) && !job.array.single; }
Amount TaskIdOf(const Job& job);
std::string_view FailedNodeOf(const Job& job);
std::string_view ImageOf(const JobRequest& request);

}  // namespace drover::shapes
