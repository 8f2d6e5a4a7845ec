// drover check: what Drover would make of a site's files, and whether this host is ready for it.
#include "cli/check/check.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "cli/check/file_checks.h"
#include "cli/check/host_checks.h"

namespace drover {
namespace {

struct Settings {
  bool quiet = false;
  std::string node;
};

constexpr Option<Settings> kOptions[] = {
    {{"quiet", 'q', "", "Print only the errors"},
     [](Settings& s, std::string_view) -> Status {
       s.quiet = true;
       return {};
     }},
    {{"node-name", 'N', "NAME", "Check this host as that node, not as the one that has its name"},
     [](Settings& s, std::string_view value) -> Status {
       s.node = value;
       return {};
     }},
};

class CheckReport {
 public:
  explicit CheckReport(bool quiet) : quiet_(quiet) {}

  // A file may be both named and found beside another.
  void Add(const Findings& findings, bool sorted) {
    constexpr std::array<std::string_view, 4> kWords = {"error", "warning", "ignored", "ok"};
    for (const ConfFinding& finding : sorted ? findings.Sorted() : findings.all()) {
      const auto kind = static_cast<size_t>(finding.kind);
      std::string line = fmt::format("{}: {}: {}", finding.where, kWords.at(kind), finding.message);
      if (!printed_.insert(line).second) continue;
      ++counts_.at(kind);
      if (!quiet_ || finding.kind == ConfFinding::Kind::kError) fmt::print("{}\n", line);
    }
  }

  int Close(std::string_view passed, std::string_view failed) const {
    const auto [errors, warnings, ignored, good] = counts_;
    if (!quiet_) {
      fmt::print("{}: {}, {}, {} ignored\n", errors == 0 ? passed : failed,
                 Counted(errors, "error"), Counted(warnings, "warning"),
                 Counted(ignored, "setting"));
    }
    return errors == 0 ? 0 : 1;
  }

 private:
  const bool quiet_;
  std::set<std::string> printed_;
  std::array<size_t, 4> counts_{};
};

Result<int> Check(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(const Arguments files,
                   ReadOptions<Settings>(kDroverCheck, kOptions, arguments,
                                         Operands::kMixWithOptions, settings));
  if (!files.empty() && !settings.node.empty()) {
    return Fail(ErrorCode::kUsage, "--node-name is for checking this host, which takes no file");
  }
  CheckReport report(settings.quiet);
  for (const std::string& file : files) {
    Findings findings;
    CheckFile(file, findings);
    report.Add(findings, /*sorted=*/true);
  }
  if (!files.empty()) return report.Close("Accepted", "Not accepted");

  Findings of_files;
  Findings of_host;
  CheckHost(settings.node, of_files, of_host);
  report.Add(of_files, /*sorted=*/true);
  report.Add(of_host, /*sorted=*/false);
  return report.Close("This host is ready", "This host is not ready");
}

}  // namespace

const Command kDroverCheck = {
    .name = "drover check",
    .synopsis = "[OPTION...] [FILE|FOLDER...]",
    .summary = "Check configuration files, batch scripts or this host",
    .details =
        "A FILE is slurm.conf, which brings in the files beside it, one of those alone, or a batch "
        "script. No daemon is needed, and nothing is changed. Each line of the answer has a place "
        "and a kind: an error would be refused, a warning is accepted but may not do what was "
        "meant, and what is ignored means nothing to Drover.\n\n"
        "With no FILE it checks this host: its configuration, key, clock, ports, cgroups, GPUs and "
        "database. Run that as root.\n\n"
        "The exit status is 0 if there is no error, and 1 otherwise.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Result<int> status = Check(arguments);
          return status.ok() ? *status : ReportError(kDroverCheck, status.error());
        },
};

}  // namespace drover
