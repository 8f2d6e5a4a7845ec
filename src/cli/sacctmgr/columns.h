// The lines of sacctmgr's tables.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/sacctmgr/sacctmgr.h"

namespace drover::sacctmgr {

struct Column {
  std::string_view heading;
  int width = 0;         // Negative: to the left.
  bool is_text = false;  // Numbers and times are never cut short.
};

// From an item of format=, which may end in %WIDTH.
Status TakeWidth(const std::string& item, Column& column);
void PrintHeader(const Run& run, const std::vector<Column>& columns);
void PrintRow(const Run& run, const std::vector<Column>& columns,
              const std::vector<std::string>& cells);

}  // namespace drover::sacctmgr
