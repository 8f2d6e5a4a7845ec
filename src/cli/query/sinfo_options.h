// What sinfo was asked for.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/common/command.h"
#include "cli/query/report.h"

namespace drover {

struct SinfoSettings {
  ReportOptions report;
  std::optional<std::set<std::string>> partitions;
  std::optional<std::set<std::string>> nodes;
  std::optional<std::string> states;
  std::optional<std::string> format;
  std::optional<std::string> inherited_format;
  bool format_has_names = false;
  std::optional<std::string> sort;
  bool all_partitions = false;
  bool future_nodes = false;
  bool only_silent = false;
  bool only_responding = false;
  bool exact = false;
  bool each_node = false;
  bool summary = false;
  bool reasons = false;
  bool reservations = false;
  bool json = false;
};

std::vector<OptionSpec> SinfoSpecs();
Result<SinfoSettings> ReadSinfoSettings(const Arguments& arguments);

}  // namespace drover
