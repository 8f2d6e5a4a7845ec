// The lines of squeue's output: which there are, and the fields that each can show.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/query/line_store.h"
#include "model/requests.h"

namespace drover {

// What is the same for every line.
struct QueueContext {
  Time now;
  std::string cluster_name;
  std::vector<std::string> tracked_gres;
  bool convert_units = true;
  bool expand_patterns = false;
  FederationInfo federation;  // Only if a field needs it.
};

// It points into the rows and the context that it was made from, as does StepLine.
struct JobLine {
  const QueueContext* context = nullptr;
  const JobRow* row = nullptr;
  const Job* job = nullptr;
  std::string partition;
  std::string tasks;  // The array's tasks that the line stands for. Empty: it is no array.
  uint32_t first_task = 0;
  bool one_task = false;        // It is shown without brackets.
  uint32_t partition_tier = 0;  // Set only by SplitByPartition().
};

struct StepLine {
  const QueueContext* context = nullptr;
  const Job* job = nullptr;
  const Step* step = nullptr;
};

enum class ArrayDisplay : uint8_t {
  kMerged,    // Tasks that wait for the same reason share a line.
  kAsKept,    // One line for each of the controller's records.
  kEachTask,  // One line for each task.
};

// The rows for which this holds must go to MakeJobLines all at once.
bool MayShareLine(const JobRow& row);
std::vector<JobLine> MakeJobLines(const QueueContext& context, std::span<const JobRow> rows,
                                  const JobFilter& filter, ArrayDisplay arrays);
// One line for each partition that a job waits in and that the filter allows.
std::vector<JobLine> SplitByPartition(const std::vector<JobLine>& lines, const JobFilter& filter,
                                      const std::vector<Partition>& partitions);

// Grows with the job's id, and within an array with the task's.
int64_t IdRank(const JobLine& line);
// The order that Slurm gives to lines whose sort keys are equal.
LineStore::Rank TieRank(const JobLine& line, size_t cluster_number);

std::span<const Field<JobLine>> JobFields();
std::span<const Field<StepLine>> StepFields();

}  // namespace drover
