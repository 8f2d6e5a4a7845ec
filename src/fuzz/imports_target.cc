// What a site brings from elsewhere: sacctmgr's dumps, logs of jobs, and other tools' files.

#include <algorithm>

#include "base/text.h"
#include "cli/import/past_jobs.h"
#include "cli/launch/multi_prog.h"
#include "container/cdi.h"
#include "directory/change.h"
#include "directory/flat_file.h"
#include "fuzz/target.h"
#include "image/enroot_config.h"
#include "simulate/trace.h"

namespace drover::fuzz {
namespace {

Result<Shared<Directory>> LoadIntoEmpty(std::string_view text) {
  const Shared<Directory> empty = Share(InitialDirectory("lab"));
  const auto no_jobs = [](const DirectoryIndex&) { return std::vector<directory::ActiveJob>(); };
  ASSIGN_OR_RETURN(
      directory::Proposal proposal,
      directory::Propose(empty, {"lab", {"gpu"}, no_jobs}, {"root", true},
                         {.verb = ChangeDirectory::Verb::kLoad, .flat_file = std::string(text)}));
  return proposal.outcome.found ? Share(proposal.next) : empty;
}

bool TryDump(std::string_view text) {
  const Result<Shared<Directory>> loaded = LoadIntoEmpty(text);
  if (!Accepted(loaded)) return false;
  for (const std::string& line : directory::Dump(DirectoryIndex(*loaded, "lab")))
    CHECK(directory::ParseFlatLine(line).ok());
  return true;
}

bool TryTrace(std::string_view text) {
  const Result<simulate::Trace> trace = simulate::ParseTrace(text, "log");
  if (!Accepted(trace)) return false;
  CHECK(std::ranges::is_sorted(trace->jobs, {}, &simulate::TraceJob::submit));
  for (const simulate::TraceJob& job : trace->jobs) CHECK(job.run >= Duration());
  return true;
}

bool TryPastJobs(std::string_view text) {
  simulate::SacctTable table(TakeLine(text));
  if (!Accepted(CheckPastColumns(table))) return false;
  PastJobReader reader;
  std::optional<Job> job;
  while (!text.empty()) {
    if (!Accepted(table.Load(TakeLine(text)))) return false;
    if (table.is_blank()) continue;
    if (!IsStepRow(table)) {
      Result<std::optional<Job>> read = reader.ReadJob(table);
      if (!Accepted(read)) return false;
      job = *std::move(read);
      CHECK(!job || HasEnded(job->state));
    } else if (job && !Accepted(reader.ReadStep(table, *job))) {
      return false;
    }
  }
  return true;
}

bool TryMultiProg(std::string_view text) {
  const Result<MultiProg> file = MultiProg::Parse(text, "tasks.conf");
  if (!Accepted(file)) return false;
  const uint32_t count = std::max(file->ImpliedTaskCount(), 1U);
  if (!Accepted(file->Check(count))) return false;
  CHECK(!file->CommandOf(0).empty() && !file->CommandOf(count - 1).empty());
  return true;
}

bool TryCdi(std::string_view text) { return Accepted(ParseCdi(text, "gpu.yaml")); }

bool TryEnrootConfig(std::string_view text) {
  const ImageConfig config = ParseEnrootConfig(text, text);
  for (const std::string& entry : config.environment)
    CHECK(entry.find('=', 1) != std::string::npos);
  CHECK(config.workdir.empty() || config.workdir.starts_with('/'));
  return !config.environment.empty();
}

constexpr const char* kSiteDump = R"(QOS - short:MaxWall=10:Flags=DenyOnLimit
Cluster - 'lab':Fairshare=1
Account - science:Description='a b':MaxJobs=10:GrpTRES=cpu=100,gres/gpu=2:QOS=normal,short
Parent - science
User - ann:Coordinator=science:MaxWall=1:00:00:Partition=p:WCKeys='a,b':AdminLevel=Operator
)";

}  // namespace

Target ImportsTarget() {
  return {
      {{"sacctmgr load", TryDump, {kSiteDump}, {"Account - a", "Cluster - 'lab"}},
       {"SWF and sacct's output",
        TryTrace,
        {"; MaxProcs: 4\n1 0 5 60 2 -1 -1 2 100 -1 1 1 1 -1 1 1 -1 -1\n",
         "State|JobID|AllocTRES|Timelimit|Submit|Start|End|User|Account|QOS|Partition\n"
         "TIMEOUT|7_1|cpu=8,gres/gpu=2,mem=1.50G,node=2|00:01:00|100|200|290|ann|lab|high|p\n",
         "JobID|Submit|Elapsed|NCPUS\n1|2025-01-01T00:00:00|1-00:01:00|1\n"},
        {"1 2 3", "JobID|Submit|Elapsed|NCPUS\n1|5|60|1"}},
       {"drover import",
        TryPastJobs,
        {"JobID|JobIDRaw|User|UID|GID|Account|Partition|State|ExitCode|Submit|Start|End|NodeList|"
         "AllocTRES|MaxRSS\n"
         "7_1|8|ann|1001|1001|lab|p|FAILED|1:0|100|200|290|n[1-2]|cpu=8,gres/gpu=2,mem=1G,node=2|\n"
         "7_1.batch|8.batch||||lab||FAILED|1:0|200|200|290|n1|cpu=4,node=1|12K\n"},
        {"JobID|State\n1|FAILED"}},
       {"--multi-prog",
        TryMultiProg,
        {"# who\n0,2-3 a %t 'b c' \\\n %o\n1 b\n", "* a"},
        {"0 a\n0 b", "x a"}},
       {"CDI",
        TryCdi,
        {"kind: a/gpu\ndevices:\n- name: '0'\n  containerEdits: {deviceNodes: [{path: /dev/a}]}\n"
         "containerEdits: {env: [A=1], mounts: [{hostPath: /a, containerPath: /b}]}"},
        {"kind: ["}},
       {"enroot's files", TryEnrootConfig, {"export A='b c'\n#B=1\ncd \"/w\" && x\n"}, {"=1"}}},
      Split("Cluster - ;Account - ;Parent - ;User - ;QOS - ;:Fairshare=parent;:DefaultAccount=;"
            ":DefaultQOS=;:Preempt=;:GrpTRESMins=;:UsageFactor=;+=;-=;|ElapsedRaw;|ReqTRES;|NNodes;"
            "UNLIMITED;Unknown;1e9;18446744073709551615",
            ';')};
}

}  // namespace drover::fuzz
