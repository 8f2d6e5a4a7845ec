#include "cli/simulate/simulate.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/common/options_alone.h"
#include "config/slurm_conf.h"
#include "model/directory_requests.h"

namespace drover {
namespace {

using namespace simulate;

constexpr size_t kMaxTraceBytes = size_t{4} << 30;
constexpr Duration kProgressInterval = std::chrono::milliseconds(100);

struct Settings {
  std::string trace;
  std::string config;
  std::string accounts;
  std::string report;
  Choices choices;
  bool json = false;
};

template <std::string Settings::* kPath>
Status SetPath(Settings& settings, std::string_view value) {
  if (value.empty()) return Fail("the file's name is empty");
  settings.*kPath = value;
  return {};
}

constexpr Option<Settings> kOptions[] = {
    {{"trace", 0, "FILE", "An SWF log, or the output of sacct -P; - is standard input"},
     SetPath<&Settings::trace>},
    {{"config", 0, "FILE", "The slurm.conf whose nodes, partitions and policy to try"},
     SetPath<&Settings::config>},
    {{"accounts", 0, "FILE", "The limits and shares to try, as sacctmgr dump writes them"},
     SetPath<&Settings::accounts>},
    {{"processors", 0, "N", "Replay on N one-core nodes (default: an SWF log's MaxProcs)"},
     [](Settings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(const int64_t count, ParseSigned(value, 1, kMaxProcessors));
       s.choices.processors = static_cast<uint32_t>(count);
       return {};
     }},
    {{"policy", 0, "NAME",
      "easy: first come first served with one promise; best: small and short jobs first"},
     [](Settings& s, std::string_view value) -> Status {
       const bool easy = EqualsIgnoreCase(value, "easy");
       if (!easy && !EqualsIgnoreCase(value, "best"))
         return Fail("there is no policy {}; use easy or best", Quoted(value));
       s.choices.policy = easy ? PolicyChoice::kEasy : PolicyChoice::kBest;
       return {};
     }},
    {{"json", 0, "", "Print the figures as JSON"},
     [](Settings& s, std::string_view) -> Status {
       s.json = true;
       return {};
     }},
    {{"report", 0, "FILE", "Also write an HTML report with plots"}, SetPath<&Settings::report>},
};

Result<Trace> ReadTrace(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, path == "-" ? ReadAll(STDIN_FILENO, kMaxTraceBytes)
                                                       : ReadFile(path, kMaxTraceBytes));
  return ParseTrace(text, path == "-" ? "standard input" : path);
}

bool AreSameFile(const std::string& path, const std::string& other) {
  struct stat a = {};
  struct stat b = {};
  return stat(path.c_str(), &a) == 0 && stat(other.c_str(), &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

// Before the replay, which may be long.
Result<Fd> OpenReport(const Settings& settings) {
  if (settings.report.empty()) return Fd();
  if (AreSameFile(settings.report, settings.trace) ||
      AreSameFile(settings.report, settings.config) ||
      AreSameFile(settings.report, settings.accounts))
    return Fail("--report would overwrite {}, which is an input", settings.report);
  return OpenFile(settings.report, O_WRONLY | O_CREAT | O_TRUNC, 0666);
}

Outcome ReplayWithProgress(const Trace& trace, const Site& site) {
  if (isatty(STDERR_FILENO) == 0) return Replay(trace, site);
  Time shown;
  Outcome outcome = Replay(trace, site, [&](size_t done) {
    const Time now = WallClockNow();
    if (now - shown < kProgressInterval) return;
    shown = now;
    std::ignore = WriteAll(STDERR_FILENO,
                           fmt::format("\rReplaying: {}%, {} of {}", done * 100 / trace.jobs.size(),
                                       Grouped(done), Counted(trace.jobs.size(), "job")));
  });
  std::ignore = WriteAll(STDERR_FILENO, "\r\x1b[K");
  return outcome;
}

Status Run(const Arguments& arguments) {
  Settings settings;
  RETURN_IF_ERROR(ReadOptionsAlone<Settings>(kDroverSimulate, kOptions, arguments, settings));
  if (settings.trace.empty()) return Fail(ErrorCode::kUsage, "--trace FILE is needed");
  if (!settings.config.empty()) {
    ASSIGN_OR_RETURN(settings.choices.config, LoadClusterConfig(settings.config));
    for (const std::string& note : settings.choices.config->notes) Hint(kDroverSimulate, note);
  }
  if (!settings.accounts.empty()) {
    ASSIGN_OR_RETURN(std::string text, ReadFile(settings.accounts, kMaxFlatFileBytes));
    settings.choices.accounts = {settings.accounts, std::move(text)};
  }
  ASSIGN_OR_RETURN(const Trace trace, ReadTrace(settings.trace));
  ASSIGN_OR_RETURN(const Site site, MakeSite(trace, settings.choices));
  ASSIGN_OR_RETURN(const Fd report, OpenReport(settings));

  const Summary summary =
      Summarize(settings.trace == "-" ? "standard input" : BaseName(settings.trace), trace, site,
                ReplayWithProgress(trace, site));
  if (summary.waits.jobs == 0) return Fail("no job ran\n{}", Join(Remarks(summary), "\n"));
  if (report.valid()) RETURN_IF_ERROR(WriteAll(report.get(), HtmlReport(summary)));
  if (!settings.json) return WriteAll(STDOUT_FILENO, TextReport(summary));
  JsonWriter json([](std::string_view bytes) { return WriteAll(STDOUT_FILENO, bytes); });
  WriteJsonReport(summary, json);
  return json.Finish();
}

}  // namespace

const Command kDroverSimulate = {
    .name = "drover simulate",
    .synopsis = "--trace FILE [OPTION...]",
    .summary = "Replay a workload through the scheduler, to try a policy",
    .details =
        "The real scheduler runs on a simulated clock. No cluster is needed, and none is "
        "touched.\n\n"
        "A trace of your own site comes from sacct -P -a -X -S DATE -o "
        "JobID,User,Account,Partition,QOS,Submit,Start,End,Timelimit,State,AllocTRES\n\n"
        "A job's bounded slowdown is max(1, (wait + run) / max(run, 10 s)).",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status status = Run(arguments);
          return status.ok() ? 0 : ReportError(kDroverSimulate, status.error());
        },
};

}  // namespace drover
