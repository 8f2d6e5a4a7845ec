// Finding, reading and checking a batch script.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

struct BatchScript {
  std::string path;  // Empty unless it came from a file.
  std::string text;
  bool hints = true;  // Whether a terminal is told of directives that have no effect.
};

// Looks in the current folder and then along PATH. An empty name means standard input.
Result<BatchScript> ReadBatchScript(const std::string& name);
// The script that --wrap makes.
BatchScript WrapCommand(std::string_view command);

// Takes off a byte-order mark and Windows line ends, and refuses what is no script.
Result<std::string> CleanScript(std::string text);

}  // namespace drover
