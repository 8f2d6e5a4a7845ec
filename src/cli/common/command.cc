#include "cli/common/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

// A failure to write to standard error has nowhere to be reported.
void PrintMessage(const std::string& text) {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(WriteAll(STDERR_FILENO, text));
}

}  // namespace

int ReportError(const Command& command, const Error& error) {
  const bool usage = error.code == ErrorCode::kUsage;
  std::string text;
  for (const std::string& line : Split(error.message, '\n')) {
    text += fmt::format("{}: {}{}\n", command.name, usage ? "" : "error: ", Printable(line));
  }
  if (usage) text += fmt::format("Try \"{} --help\" for more information\n", command.name);
  PrintMessage(text);
  return 1;
}

void Inform(const Command& command, std::string_view text) {
  PrintMessage(fmt::format("{}: {}\n", command.name, Printable(text)));
}

void Hint(const Command& command, std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) Inform(command, fmt::format("note: {}", text));
}

Status CheckClusters(std::string_view list, std::string_view cluster_name) {
  for (const std::string& name : SplitList(list)) {
    if (EqualsIgnoreCase(name, cluster_name) || EqualsIgnoreCase(name, "all")) continue;
    return Fail("No cluster {} known by database: --clusters can name only {} or all", Quoted(name),
                cluster_name);
  }
  return {};
}

int RunCommand(std::span<const Command* const> commands, int argc, char** argv) {
  // A socket must not take the place of a closed standard stream. Using the stream still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  const std::string name = argc > 0 ? BaseName(argv[0]) : "";
  std::vector<std::string> names;
  for (const Command* command : commands) {
    if (command->name == name) return command->run(Arguments(argv + 1, argv + argc));
    names.emplace_back(command->name);
  }
  PrintMessage(fmt::format("{}: error: run this program through a link named one of: {}\n",
                           Printable(name), Join(names, ", ")));
  return 1;
}

}  // namespace drover
