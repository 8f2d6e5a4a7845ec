// What squeue was asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/common/command.h"
#include "cli/query/queue_lines.h"
#include "cli/query/report.h"
#include "model/job_filter.h"

namespace drover {

struct SqueueSettings {
  ReportOptions report;
  JobFilter filter;  // Its states and users are filled in last, from the next two.
  std::optional<std::string> states;
  std::optional<std::string> users;
  std::optional<std::string> jobs;   // Empty if -j had no list attached.
  std::optional<std::string> steps;  // The same for -s.
  bool matches_nothing = false;      // Some list has only items that no job can have.
  std::optional<std::string> letter_format;
  std::optional<std::string> named_format;
  std::optional<std::string> sort;
  ArrayDisplay arrays = ArrayDisplay::kMerged;
  bool json = false;
  bool all_partitions = false;
  bool each_partition = false;
  bool start_times = false;
  bool only_state = false;
  bool convert_units = true;
  bool expand_patterns = false;
};

std::vector<OptionSpec> SqueueOptionSpecs();
Result<SqueueSettings> ReadSqueueSettings(const Arguments& arguments);

}  // namespace drover
