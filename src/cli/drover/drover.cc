// drover: passes its arguments on to a subcommand.
#include <vector>

#include "base/text.h"
#include "cli/check/check.h"
#include "cli/drover/commands.h"
#include "cli/events/commands.h"
#include "cli/images/images.h"
#include "cli/import/import.h"
#include "cli/simulate/simulate.h"
#include "cli/top/top.h"
#include "cli/web/web.h"
#include "cli/why/why.h"

namespace drover {
namespace {

constexpr std::string_view kChoices =
    "up, down, top, web, why, events, wait, check, import, etcd, images, operator or simulate";

int Run(const Arguments& arguments) {
  const Result<ParsedArguments> parsed = ParseArguments(kDrover, arguments, Operands::kEndOptions);
  if (!parsed.ok()) return ReportError(kDrover, parsed.error());
  const Arguments& words = parsed->operands;
  if (words.empty()) {
    return ReportError(kDrover, Fail(ErrorCode::kUsage, "a command is needed: {}", kChoices));
  }
  if (words.front() == "help") return Run({"--help"});
  for (const Command* command :
       {&kDroverUp, &kDroverDown, &kDroverWhy, &kDroverTop, &kDroverWeb, &kDroverEvents,
        &kDroverWait, &kDroverImages, &kDroverCheck, &kDroverImport, &kDroverEtcd, &kDroverSimulate,
        &kDroverOperator, &kDroverPod}) {
    if (command->name == "drover " + words.front()) {
      return command->run(Arguments(words.begin() + 1, words.end()));
    }
  }
  return ReportError(kDrover, Fail(ErrorCode::kUsage, "there is no command {}; use {}",
                                   Quoted(words.front()), kChoices));
}

}  // namespace

const Command kDrover = {
    .name = "drover",
    .synopsis = "COMMAND [OPTION...]",
    .summary =
        "Start and stop a cluster on this host, explain waits, check files, and try policies",
    .details =
        "drover up [--nodes N] starts a personal cluster, which needs no root and no "
        "configuration.\n\n"
        "drover up --dir DIR --config FILE starts the controller and every node of a "
        "slurm.conf.\n\n"
        "drover down [--dir DIR] cancels the running jobs and stops the cluster.\n\n"
        "drover top shows the cluster, its nodes and its queue, and keeps them up to date.\n\n"
        "drover web opens the cluster's dashboard in a browser.\n\n"
        "drover why JOB|NODE says why a job waits or has ended, or why a node is as it is.\n\n"
        "drover events prints the changes of jobs and nodes as they happen.\n\n"
        "drover wait JOB... returns when the jobs have finished.\n\n"
        "drover check [FILE...] checks configuration files, batch scripts or this host.\n\n"
        "drover import FILE adds a site's past jobs to the history.\n\n"
        "drover etcd status|leave shows the state in etcd, or moves it back to a folder.\n\n"
        "drover images lists and removes cached container images and named containers.\n\n"
        "drover simulate --trace FILE replays a workload through the scheduler.\n\n"
        "drover operator runs clusters on Kubernetes, where the Helm chart starts it.\n\n"
        "Jobs are run with sbatch, srun and salloc, and watched with squeue, sinfo and sacct.",
    .options = [] { return std::vector<OptionSpec>(); },
    .run = Run,
};

}  // namespace drover
