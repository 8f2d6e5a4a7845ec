#include "fuzz/target.h"

#include <algorithm>

namespace drover::fuzz {

bool Target::Run(std::string_view bytes) const {
  if (bytes.empty()) return false;
  return cases[static_cast<uint8_t>(bytes.front()) % cases.size()].run(bytes.substr(1));
}

std::vector<NamedTarget> AllTargets() {
  return {{"config", ConfigTarget},   {"directives", DirectivesTarget},
          {"hosts", HostsTarget},     {"constraints", ConstraintsTarget},
          {"formats", FormatsTarget}, {"pmi", PmiTarget},
          {"log", LogTarget},         {"frames", FramesTarget},
          {"http", HttpTarget}};
}

std::string_view TakeLine(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(input.size(), line.size() + 1));
  return line;
}

}  // namespace drover::fuzz
