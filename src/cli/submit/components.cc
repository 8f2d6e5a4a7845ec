#include "cli/submit/components.h"

#include <algorithm>
#include <array>

#include "cli/common/help.h"

namespace drover {
namespace {

// Slurm's list, and after it the other options that can only hold for the whole job or srun.
constexpr auto kPassedOn = std::to_array<std::string_view>({"account",
                                                            "acctg-freq",
                                                            "begin",
                                                            "clusters",
                                                            "cluster-constraint",
                                                            "comment",
                                                            "deadline",
                                                            "dependency",
                                                            "distribution",
                                                            "epilog",
                                                            "error",
                                                            "export",
                                                            "export-file",
                                                            "exclude",
                                                            "get-user-env",
                                                            "gid",
                                                            "hold",
                                                            "ignore-pbs",
                                                            "immediate",
                                                            "input",
                                                            "job-name",
                                                            "kill-on-bad-exit",
                                                            "label",
                                                            "mem",
                                                            "msg-timeout",
                                                            "no-requeue",
                                                            "nice",
                                                            "no-kill",
                                                            "open-mode",
                                                            "output",
                                                            "parsable",
                                                            "priority",
                                                            "propagate",
                                                            "prolog",
                                                            "pty",
                                                            "qos",
                                                            "quiet",
                                                            "quit-on-interrupt",
                                                            "reservation",
                                                            "requeue",
                                                            "signal",
                                                            "time",
                                                            "test-only",
                                                            "time-min",
                                                            "uid",
                                                            "unbuffered",
                                                            "verbose",
                                                            "wait",
                                                            "wckey",
                                                            "chdir",
                                                            "array",
                                                            "bell",
                                                            "disable-status",
                                                            "jobid",
                                                            "kill-command",
                                                            "kill-on-invalid-dep",
                                                            "mpi",
                                                            "no-bell",
                                                            "no-shell",
                                                            "wrap"});

}  // namespace

Result<std::vector<ParsedArguments>> ParseComponents(const Command& command,
                                                     const Arguments& arguments,
                                                     CommandPer operands) {
  std::vector<ParsedArguments> parts;
  Arguments rest;
  while (parts.size() < kMaxComponents) {
    ASSIGN_OR_RETURN(ParsedArguments part, ParseArguments(command, parts.empty() ? arguments : rest,
                                                          Operands::kEndOptions));
    Arguments& words = parts.emplace_back(std::move(part)).operands;
    const auto colon = std::ranges::find(words, ":");
    if (colon == words.end() || (operands == CommandPer::kJob && colon != words.begin()))
      return parts;
    rest.assign(colon + 1, words.end());
    words.erase(colon, words.end());
  }
  return TooManyComponents();
}

Result<OptionLayer> PassedOn(const std::vector<OptionSpec>& specs,
                             std::vector<OptionLayer> layers) {
  ASSIGN_OR_RETURN(OptionLayer uses, MergeLayers(specs, std::move(layers)));
  std::erase_if(uses, [&](const ParsedArguments::Use& use) {
    return std::ranges::find(kPassedOn, ShownName(specs[use.option])) == kPassedOn.end();
  });
  return uses;
}

Error TooManyComponents() {
  return Fail("a heterogeneous job may have up to {} components", kMaxComponents);
}

}  // namespace drover
