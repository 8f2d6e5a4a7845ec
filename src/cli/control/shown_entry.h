// One entry in the output of `scontrol show`: lines of Key=Value words.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "cli/query/report.h"

namespace drover {

class ShownEntry {
 public:
  template <class... Args>
  void AddLine(fmt::format_string<Args...> format, Args&&... args) {
    lines_.push_back(Printable(fmt::vformat(format, fmt::make_format_args(args...))));
  }

  // Adds nothing if the value is empty.
  void AddIfSet(std::string_view key, std::string_view value, std::string_view suffix = "") {
    if (!value.empty()) AddLine("{}={}{}", key, value, suffix);
  }

  void Show(bool one_line) const {
    Print(one_line ? Join(lines_, " ") + "\n" : Join(lines_, "\n   ") + "\n\n");
  }

 private:
  std::vector<std::string> lines_;
};

}  // namespace drover
