// The commands that stay with their job, or dial its nodes.

#include <malloc.h>

#include <vector>

#include "cli/common/command.h"
#include "cli/visit/commands.h"
#include "daemon/own_relay.h"
#include "wire/lean_openssl.h"
#include "wire/own_link.h"

int main(int argc, char** argv) {
  // A thread's own arena grows by a system call for each page.
  mallopt(M_ARENA_MAX, 1);
  drover::KeepOpenSslLean();
  if (argc > 0 && argv[0] == drover::kLinkProgramName) return drover::LinkProgramMain(argc, argv);
  drover::OwnLink::RelayInProcess(drover::RelayForOwnCommand);
  const std::vector<const drover::Command*> commands = {
      &drover::kSrun, &drover::kSalloc, &drover::kSstat, &drover::kSattach, &drover::kSbcast};
  return drover::RunCommand(commands, argc, argv);
}
