// Does all the work on a step's container, as the job's user. See step/container_messages.h.

#include <unistd.h>

#include <string>
#include <tuple>
#include <vector>

#include "base/text.h"
#include "container/ending.h"
#include "container/keeper.h"
#include "image/inventory.h"
#include "step/container_sweep.h"

namespace drover {
namespace {

Result<int> Run(const std::vector<std::string>& arguments) {
  const std::string option = arguments.empty() ? "" : arguments.front();
  if (option == kStartContainerOption) return RunKeeper();
  if (option == kFinishContainerOption || option == kDiscardContainerOption) {
    RETURN_IF_ERROR(EndContainer(STDIN_FILENO, option == kFinishContainerOption));
    return 0;
  }
  if (option == kSweepOption && arguments.size() == 2) {
    SweepCache({.folder = arguments[1]});
    return 0;
  }
  if (option != kInventoryOption || arguments.size() < 3)
    return Fail("{} is run by a job's supervisor; see srun --container-image", kContainerProgram);
  ASSIGN_OR_RETURN(const uint64_t limit_mib, ParseUnsigned(arguments[2]));
  return RunInventory({arguments[1], limit_mib << 20}, {arguments.begin() + 3, arguments.end()});
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  const drover::Result<int> status = drover::Run({argv + (argc > 0 ? 1 : 0), argv + argc});
  if (status.ok()) return *status;
  std::ignore = drover::WriteAll(STDERR_FILENO, status.error().message + '\n');
  return 1;
}
