// What a site brings from elsewhere: sacctmgr's dumps, and logs of jobs.

#include <algorithm>

#include "base/text.h"
#include "directory/change.h"
#include "directory/flat_file.h"
#include "fuzz/target.h"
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
        {"1 2 3", "JobID|Submit|Elapsed|NCPUS\n1|5|60|1"}}},
      Split("Cluster - ;Account - ;Parent - ;User - ;QOS - ;:Fairshare=parent;:DefaultAccount=;"
            ":DefaultQOS=;:Preempt=;:GrpTRESMins=;:UsageFactor=;+=;-=;|ElapsedRaw;|ReqTRES;|NNodes;"
            "UNLIMITED;Unknown;1e9;18446744073709551615",
            ';')};
}

}  // namespace drover::fuzz
