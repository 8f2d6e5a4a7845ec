// sbcast: copies a file to the nodes of a job.

#include <cstdlib>
#include <set>

#include "base/text.h"
#include "cli/common/members.h"
#include "cli/visit/broadcast.h"
#include "cli/visit/commands.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

using Value = std::string_view;

constexpr int kNothingSentStatus = 255;

struct BroadcastSettings : BroadcastOrder {
  std::string job_name;
  bool verbose = false;
};

template <auto kMember>
Status TurnOn(BroadcastSettings& settings, Value /*value*/) {
  settings.*kMember = true;
  return {};
}

Status SetBlockSize(BroadcastSettings& settings, Value value) {
  const size_t unit = value.empty() ? Value::npos : Value("kKmM").find(value.back());
  if (unit != Value::npos) value.remove_suffix(1);
  ASSIGN_OR_RETURN(const uint64_t count, ParseUint32(value));
  settings.block_bytes = unit == Value::npos ? count : count << (unit < 2 ? 10U : 20U);
  return {};
}

Status SetTimeout(BroadcastSettings& settings, Value value) {
  ASSIGN_OR_RETURN(const uint32_t seconds, ParseUint32(value));
  settings.patience.reset();
  if (seconds > 0) settings.patience = std::chrono::seconds(seconds);
  return {};
}

Status CheckNoLibraries(BroadcastSettings& /*settings*/, Value value) {
  if (const Result<bool> wanted = ParseBool(value); wanted.ok() && !*wanted) return {};
  return Fail("Drover does not send a program's libraries: send each with an sbcast of its own");
}

constexpr Option<BroadcastSettings> kSbcastOptions[] = {
    {{"compress", 'C', "[LIBRARY]", "The file is sent as it is, and arrives the same either way.",
      "SBCAST_COMPRESS", Support::kHarmless}},
    {{"exclude", 0, "FOLDERS", "No libraries are sent.", "SBCAST_EXCLUDE", Support::kHarmless}},
    {{"force", 'f', "", "Replace DEST if it exists.", "SBCAST_FORCE"},
     TurnOn<&BroadcastSettings::replace>},
    {{"jobid", 'j', "JOB[.STEP]", "To the nodes of this job or step, not those of SLURM_JOB_ID."},
     [](BroadcastSettings& settings, Value value) {
       settings.job_name = value;
       return Status();
     }},
    {{"no-allocation", 'Z', "", "A file goes only to the nodes of a job.", "", Support::kRefused}},
    {{"nodelist", 'w', "NODES", "A file goes to all nodes of a job or step: use --jobid=JOB.STEP.",
      "", Support::kRefused}},
    {{"preserve", 'p', "", "Keep the times of modification and access.", "SBCAST_PRESERVE"},
     TurnOn<&BroadcastSettings::keep_times>},
    {{"send-libs", 0, "[yes|no]", "Libraries are never sent, so yes and a bare option are refused.",
      "SBCAST_SEND_LIBS"},
     CheckNoLibraries},
    {{"size", 's', "BYTES[k|m]", "Send blocks of this size, within 1k to 64k.", "SBCAST_SIZE"},
     SetBlockSize},
    {{"timeout", 't', "SECONDS", "Give up a node that makes no progress for so long.",
      "SBCAST_TIMEOUT"},
     SetTimeout},
    {{"treewidth,fanout", 'F', "N", "Each node gets the file straight from sbcast.",
      "SBCAST_TREE_WIDTH,SBCAST_FANOUT", Support::kHarmless}},
    {{"verbose", 'v', "", "Name each node that has the file."},
     TurnOn<&BroadcastSettings::verbose>},
};

Result<JobRef> ReadArguments(const Arguments& arguments, BroadcastSettings& settings) {
  if (const char* const own = std::getenv("SLURM_JOB_ID")) settings.job_name = own;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions<BroadcastSettings>(kSbcast, kSbcastOptions, arguments,
                                                  Operands::kMixWithOptions, settings));
  if (operands.size() != 2) {
    return Fail(ErrorCode::kUsage, "Need two file names, have {} names", operands.size());
  }
  settings.source = operands.front();
  settings.destination = operands.back();
  if (settings.job_name.empty()) {
    return Fail(
        "Need a job id to run this command.  Run from within a Slurm job or use the --jobid "
        "option.");
  }
  return ParseJobRef(settings.job_name);
}

Result<std::vector<NodeOutcome>> Send(const JobRef& ref, BroadcastOrder order) {
  ASSIGN_OR_RETURN(Client client, Client::Open());
  RETURN_IF_ERROR(FollowJob(client, ref));
  WorkOn(client);
  order.job = ref.id;
  order.step = ref.step;
  const Result<StepAccess> named = client.Call(GetStepAccess{ref});
  if (!named.ok() && (!ref.tasks.empty() || ref.component))
    return Fail("Slurm job {} lookup error: {}", ToString(ref), named.error().message);
  if (!named.ok()) return BroadcastFile(client, order);
  order.job = named->job->id;
  if (named->job->het.leader != ref.id || ref.component) return BroadcastFile(client, order);

  ASSIGN_OR_RETURN(const std::vector<Shared<Job>> components, ListComponents(client, ref));
  std::vector<NodeOutcome> all;
  std::set<std::string> reached;
  for (const Shared<Job>& job : components) {
    if (HasEnded(job->state) || (ref.step && FindStep(*job, *ref.step) == nullptr)) continue;
    order.job = job->id;
    ASSIGN_OR_RETURN(const std::vector<NodeOutcome> outcomes, BroadcastFile(client, order));
    // A node that two components share has answered already.
    for (const NodeOutcome& outcome : outcomes) {
      if (reached.insert(outcome.node).second) all.push_back(outcome);
    }
  }
  if (all.empty()) return Fail("job {} has no nodes to send to", ToString(ref));
  return all;
}

int RunSbcast(const Arguments& arguments) {
  BroadcastSettings settings;
  const Result<JobRef> ref = ReadArguments(arguments, settings);
  if (!ref.ok()) return ReportError(kSbcast, ref.error());
  const Result<std::vector<NodeOutcome>> outcomes = Send(*ref, settings);
  if (!outcomes.ok()) {
    ReportError(kSbcast, outcomes.error());
    return kNothingSentStatus;
  }
  int worst = 0;
  for (const auto& [node, status, problem] : *outcomes) {
    if (status != 0) ReportError(kSbcast, Fail("REQUEST_FILE_BCAST({}): {}", node, problem));
    if (status == 0 && settings.verbose) {
      Inform(kSbcast, fmt::format("{} has {}", node, settings.destination));
    }
    worst = std::max(worst, status);
  }
  return worst;
}

}  // namespace

const Command kSbcast = {
    .name = "sbcast",
    .synopsis = "[OPTION...] SOURCE DEST",
    .summary = "Copy a file to the nodes of a job",
    .details =
        "DEST is a file's path, relative to the working folder unless it is absolute. The job's "
        "user writes it on each node, with the permissions of SOURCE, and it gets its name only "
        "once it is whole. Nodes may share the folder. Only the job's owner and root may send.\n\n"
        "A node that fails is named with the reason, and the others get the file all the same. The "
        "exit status is then the error's number, and 255 if nothing could be sent. The timeout is "
        "MessageTimeout unless one is given.",
    .options = [] { return SpecsOf<BroadcastSettings>(kSbcastOptions); },
    .run = RunSbcast,
};

}  // namespace drover
