// drover-manual pages FOLDER   writes the manual pages and bash completion under a share/ folder
// drover-manual update FILE    rewrites the tables of docs/compatibility.md
// drover-manual check FILE     fails if they are out of date

#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "base/files.h"
#include "cli/check/check.h"
#include "cli/drover/commands.h"
#include "cli/events/commands.h"
#include "cli/images/images.h"
#include "cli/import/import.h"
#include "cli/manual/manual.h"
#include "cli/sacctmgr/sacctmgr.h"
#include "cli/scrontab/scrontab.h"
#include "cli/sdiag/sdiag.h"
#include "cli/seff/seff.h"
#include "cli/shares/commands.h"
#include "cli/simulate/simulate.h"
#include "cli/sreport/sreport.h"
#include "cli/top/top.h"
#include "cli/visit/commands.h"
#include "cli/web/web.h"
#include "cli/why/why.h"

namespace drover {
namespace {

constexpr size_t kMaxPageBytes = size_t{1} << 20;
constexpr std::string_view kMarker =
    "<!-- The rest is generated: cmake --build build --target update-docs -->\n";

constexpr auto kCommands = std::to_array<const Command*>(
    {&kSbatch,         &kSrun,           &kSalloc,      &kSqueue,       &kSinfo,
     &kScancel,        &kScontrol,       &kSacct,       &kSacctmgr,     &kSreport,
     &kSdiag,          &kSstat,          &kSeff,        &kSshare,       &kSprio,
     &kSattach,        &kSbcast,         &kScrontab,    &kSlurmctld,    &kSlurmd,
     &kSlurmdbd,       &kSlurmrestd,     &kSackd,       &kDrover,       &kDroverUp,
     &kDroverDown,     &kDroverWhy,      &kDroverTop,   &kDroverWeb,    &kDroverEvents,
     &kDroverWait,     &kDroverImages,   &kDroverCheck, &kDroverImport, &kDroverEtcd,
     &kDroverSimulate, &kDroverOperator, &kDroverPod});

Status WritePages(const std::string& share) {
  const std::string pages = JoinPath(share, "man/man1");
  const std::string completions = JoinPath(share, "bash-completion/completions");
  RETURN_IF_ERROR(MakeFolders(pages, 0755));
  RETURN_IF_ERROR(MakeFolders(completions, 0755));
  const std::string script = CompletionScript(kCommands);
  for (const Command* command : kCommands) {
    RETURN_IF_ERROR(
        ReplaceFile(JoinPath(pages, PageName(*command) + ".1"), ManualPage(*command), 0644));
    // bash-completion loads the file that has the program's name.
    if (PageName(*command) == command->name) {
      RETURN_IF_ERROR(ReplaceFile(JoinPath(completions, command->name), script, 0644));
    }
  }
  return {};
}

Status RefreshTables(const std::string& path, bool check_only) {
  ASSIGN_OR_RETURN(const std::string page, ReadFile(path, kMaxPageBytes));
  const size_t marker = page.find(kMarker);
  if (marker == std::string::npos) return Fail("{} lacks the line {}", path, kMarker);
  const std::string fresh =
      page.substr(0, marker + kMarker.size()) + CompatibilityTables(kCommands);
  if (fresh == page) return {};
  if (check_only) return Fail("{} is out of date: build the target update-docs", path);
  return ReplaceFile(path, fresh, 0644);
}

Status Run(const Arguments& arguments) {
  const std::string action = arguments.size() == 2 ? arguments.front() : "";
  if (action == "pages") return WritePages(arguments.back());
  if (action == "update" || action == "check") {
    return RefreshTables(arguments.back(), action == "check");
  }
  return Fail("usage: drover-manual pages FOLDER | update FILE | check FILE");
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  const drover::Status status = drover::Run(drover::Arguments(argv + 1, argv + argc));
  if (status.ok()) return 0;
  static_cast<void>(std::fprintf(stderr, "drover-manual: %s\n", status.error().message.c_str()));
  return 1;
}
