// drover-fuzz --target=NAME [--seed=FOLDER] [LIBFUZZER'S ARGUMENT...], which scripts/fuzz runs.
// --seed writes FOLDER/corpus/* and FOLDER/dictionary, tries the seeds, and exits.
// Without a target, it lists them.

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>

#include "fuzz/target.h"

namespace drover::fuzz {
namespace {

Target& ChosenTarget() {
  static Target target;
  return target;
}

// libFuzzer passes over arguments that start with two dashes.
std::string_view ValueOfFlag(std::span<char*> arguments, std::string_view flag) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) return argument.substr(flag.size());
  }
  return {};
}

void WriteSeeds(const Target& target, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder / "corpus");
  size_t count = 0;
  for (size_t place = 0; place < target.cases.size(); ++place) {
    for (const auto* inputs : {&target.cases[place].accepted, &target.cases[place].refused}) {
      for (const std::string& input : *inputs) {
        std::ofstream(folder / "corpus" / fmt::format("seed-{}", ++count))
            << static_cast<char>(place) << input;
      }
    }
  }
  std::ofstream dictionary(folder / "dictionary");
  for (const std::string& word : target.words) {
    dictionary << '"';
    for (const char byte : word) dictionary << fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    dictionary << "\"\n";
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::span<char*> arguments(*argv, *argc);
  const std::string_view wanted = ValueOfFlag(arguments, "--target=");
  for (const NamedTarget& one : AllTargets()) {
    if (one.name != wanted) continue;
    ChosenTarget() = one.make();
    const std::string_view folder = ValueOfFlag(arguments, "--seed=");
    if (folder.empty()) return 0;
    WriteSeeds(ChosenTarget(), folder);
    const std::vector<std::string> faults = ChosenTarget().Faults();
    for (const std::string& fault : faults) fmt::print(stderr, "{}: {}\n", wanted, fault);
    std::exit(faults.empty() ? 0 : 1);
  }
  if (!wanted.empty()) fmt::print(stderr, "There is no target {}. These are:\n", wanted);
  for (const NamedTarget& one : AllTargets()) fmt::print("{}\n", one.name);
  std::exit(wanted.empty() ? 0 : 1);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ChosenTarget().Run({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace drover::fuzz
