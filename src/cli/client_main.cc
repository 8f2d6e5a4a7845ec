// The short commands, in one program that loads no more than the C library.

#include <vector>

#include "cli/common/command.h"
#include "cli/sacctmgr/sacctmgr.h"
#include "cli/scrontab/scrontab.h"
#include "cli/sdiag/sdiag.h"
#include "cli/seff/seff.h"
#include "cli/shares/commands.h"
#include "cli/sreport/sreport.h"

int main(int argc, char** argv) {
  const std::vector<const drover::Command*> commands = {
      &drover::kSbatch,  &drover::kScrontab,

      &drover::kSqueue,  &drover::kSinfo,

      &drover::kScancel, &drover::kScontrol,

      &drover::kSacct,   &drover::kSacctmgr, &drover::kSeff,

      &drover::kSshare,  &drover::kSprio,    &drover::kSreport, &drover::kSdiag,
  };
  return drover::RunCommand(commands, argc, argv);
}
