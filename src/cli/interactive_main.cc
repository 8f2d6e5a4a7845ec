// The commands that stay with their job, or dial its nodes.

#include <vector>

#include "cli/common/command.h"
#include "cli/visit/commands.h"
#include "daemon/own_relay.h"
#include "wire/own_link.h"

int main(int argc, char** argv) {
  if (argc > 0 && argv[0] == drover::kLinkProgramName) return drover::LinkProgramMain(argc, argv);
  drover::OwnLink::RelayInProcess(drover::RelayForOwnCommand);
  const std::vector<const drover::Command*> commands = {
      &drover::kSrun, &drover::kSalloc, &drover::kSstat, &drover::kSattach, &drover::kSbcast};
  return drover::RunCommand(commands, argc, argv);
}
