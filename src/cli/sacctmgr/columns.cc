#include "cli/sacctmgr/columns.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "cli/query/report.h"

namespace drover::sacctmgr {
namespace {

constexpr int kMaxWidth = 10'000;

std::string Aligned(const Column& column, std::string text, bool is_heading) {
  const auto width = static_cast<size_t>(std::abs(column.width));
  if (text.size() > width && (is_heading || column.is_text)) {
    size_t kept = is_heading ? width : width - 1;
    while (kept > 0 && (static_cast<uint8_t>(text[kept]) & 0xC0U) == 0x80) --kept;
    text.erase(kept);
    if (!is_heading) text.push_back('+');
  }
  const std::string padding(width - std::min(width, text.size()), ' ');
  return (column.width < 0 ? text + padding : padding + text) + ' ';
}

void PrintLine(const Run& run, const std::vector<Column>& columns,
               const std::vector<std::string>& cells, bool is_heading) {
  std::string line;
  for (size_t i = 0; i < std::min(columns.size(), cells.size()); ++i) {
    line += run.parsable ? Printable(cells[i]) + '|'
                         : Aligned(columns[i], Printable(cells[i]), is_heading);
  }
  if (run.parsable && !run.ends_with_bar && !line.empty()) line.pop_back();
  Print(line + '\n');
}

}  // namespace

Status TakeWidth(const std::string& item, Column& column) {
  const size_t mark = item.find('%');
  if (mark == std::string::npos || mark + 1 == item.size()) return {};
  const Result<int64_t> width = ParseSigned(item.substr(mark + 1), -kMaxWidth, kMaxWidth);
  if (!width.ok()) return Fail("Invalid width in {}: {}", Quoted(item), width.error().message);
  if (*width != 0) column.width = static_cast<int>(*width);
  return {};
}

void PrintHeader(const Run& run, const std::vector<Column>& columns) {
  std::vector<std::string> headings;
  std::vector<std::string> rules;
  for (const Column& column : columns) {
    headings.emplace_back(column.heading);
    rules.emplace_back(static_cast<size_t>(std::abs(column.width)), '-');
  }
  PrintLine(run, columns, headings, true);
  if (!run.parsable) PrintLine(run, columns, rules, true);
}

void PrintRow(const Run& run, const std::vector<Column>& columns,
              const std::vector<std::string>& cells) {
  PrintLine(run, columns, cells, false);
}

}  // namespace drover::sacctmgr
