#include "fuzz/target.h"

#include <algorithm>

#include "base/text.h"

namespace drover::fuzz {
namespace {

constexpr size_t kMaxWordBytes = 64;

}  // namespace

bool Target::Run(std::string_view bytes) const {
  if (bytes.empty()) return false;
  return cases[static_cast<uint8_t>(bytes.front()) % cases.size()].run(bytes.substr(1));
}

std::vector<std::string> Target::Faults() const {
  std::vector<std::string> faults;
  for (const Case& one : cases) {
    if (one.accepted.empty() || one.refused.empty())
      faults.push_back(fmt::format("{}: a list of seeds is empty", one.name));
    for (const std::string& input : one.accepted) {
      if (!one.run(input)) faults.push_back(fmt::format("{}: refuses {}", one.name, Quoted(input)));
    }
    for (const std::string& input : one.refused) {
      if (one.run(input)) faults.push_back(fmt::format("{}: accepts {}", one.name, Quoted(input)));
    }
  }
  for (const std::string& word : words) {
    if (word.empty() || word.size() > kMaxWordBytes)
      faults.push_back(fmt::format("libFuzzer takes no such word as {}", Quoted(word)));
  }
  return faults;
}

std::vector<NamedTarget> AllTargets() {
  return {{"config", ConfigTarget},   {"directives", DirectivesTarget},
          {"hosts", HostsTarget},     {"constraints", ConstraintsTarget},
          {"formats", FormatsTarget}, {"pmi", PmiTarget},
          {"log", LogTarget},         {"frames", FramesTarget},
          {"http", HttpTarget},       {"imports", ImportsTarget}};
}

std::string_view TakeLine(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(input.size(), line.size() + 1));
  return line;
}

}  // namespace drover::fuzz
