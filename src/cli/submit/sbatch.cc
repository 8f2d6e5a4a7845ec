// sbatch: submits a batch script.

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/common/clusters.h"
#include "cli/common/finished_jobs.h"
#include "cli/submit/cluster_choice.h"
#include "cli/submit/container_options.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/option_layers.h"
#include "cli/submit/sbatch_options.h"
#include "cli/submit/submission.h"
#include "cli/submit/value_help.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

constexpr std::string_view kSubmissionFailed = "Batch job submission failed";

Result<BatchScript> ChooseScript(const std::vector<ParsedArguments>& typed) {
  const ParsedArguments::Use* wrap = nullptr;
  for (const ParsedArguments& part : typed) {
    if (const auto* own = FindUse(SbatchSpecs(), part.uses, "wrap")) wrap = own;
  }
  const Arguments& operands = typed.back().operands;
  if (wrap == nullptr) return ReadBatchScript(operands.empty() ? "" : operands.front());
  if (!operands.empty()) return Fail("Script arguments not permitted with --wrap option");
  return WrapCommand(wrap->value);
}

void NameJob(const BatchScript& script, bool wrapped, JobRequest& request) {
  if (script.path.empty()) {
    if (request.name.empty()) request.name = wrapped ? "wrap" : "sbatch";
    return;
  }
  if (request.name.empty()) request.name = BaseName(script.path);
  request.command =
      script.path.starts_with('.') ? script.path : JoinPath(request.submit_dir, script.path);
}

Result<BatchContext> GatherContext(const std::vector<SbatchOptions>& components,
                                   const Arguments& operands) {
  const SbatchOptions& options = components.back();
  const std::string choice = options.exported.value_or(options.export_file.empty() ? "ALL" : "NIL");
  ASSIGN_OR_RETURN(Exported exported, ChooseVariables(choice, EnvironmentForNewJob()));
  Environment& environment = exported.environment;
  // The job's commands are for the cluster that it runs on.
  environment.erase(kWorkingClusterVariable);
  if (!options.export_file.empty()) {
    ASSIGN_OR_RETURN(Environment from_file, ReadVariablesFile(options.export_file));
    environment.merge(from_file);
  }
  const bool login =
      options.login_environment || !(exported.everything || EqualsIgnoreCase(choice, "NIL"));
  // srun reads these, so that the job's steps get what the script got.
  if (options.exported) environment["SLURM_EXPORT_ENV"] = choice;
  if (login) environment["SLURM_GET_USER_ENV"] = "1";
  AddOptionVariables(ComponentsIn(components), environment);
  return BatchContext{
      .environment = ToEntries(environment),
      .arguments = operands.empty() ? Arguments() : Arguments(operands.begin() + 1, operands.end()),
      .login_environment = login,
      .umask = CallerUmask(),
      .limits = CallerLimits(options),
      .limits_chosen = options.propagated_limits.has_value(),
      .container = ContainerOf(components.front()),
  };
}

Result<Owner> ChosenOwner(const SbatchOptions& options) {
  ASSIGN_OR_RETURN(const UserEntry user, FindUser(options.uid.value_or(getuid())));
  const uint32_t gid = options.gid.value_or(user.gid);
  return Owner{user.uid, gid, user.name, GroupName(gid)};
}

Result<SubmitJob> Assemble(const std::vector<SbatchOptions>& components, std::string script,
                           BatchContext context) {
  const SbatchOptions& options = components.back();
  ASSIGN_OR_RETURN(SubmitJob submission, BuildSubmission(ComponentsIn(components)));
  submission.script = std::move(script);
  submission.context = std::move(context);
  RETURN_IF_ERROR(SetArray(options.array, submission));
  if (options.uid || options.gid) {
    ASSIGN_OR_RETURN(submission.run_as, ChosenOwner(options));
  }
  return submission;
}

Status Announce(const SbatchOptions& options, const Submitted& job, const std::string& cluster) {
  if (options.quiet) return {};
  if (job.obstacle != Reason::kNone) {
    Hint(kSbatch, fmt::format("job {} cannot start as the partition is set up now ({})", job.id,
                              ReasonName(job.obstacle)));
  }
  std::string line = fmt::format("{}{}", options.parsable ? "" : "Submitted batch job ", job.id);
  if (!options.clusters.empty()) line += (options.parsable ? ";" : " on cluster ") + cluster;
  return WriteAll(STDOUT_FILENO, line + '\n');
}

Result<ExitStatus> AwaitWorstExit(Client& client, JobId id) {
  const Result<JobStatus> status = client.Call(AwaitJob{id, AwaitJob::Until::kFinished});
  if (status.ok()) return status->worst_exit;
  if (status.error().code != ErrorCode::kNoSuchJob) return status.error();
  // MinJobAge has passed while sbatch was stopped or cut off.
  ASSIGN_OR_RETURN(const std::vector<Shared<Job>> past, FindFinishedJobs(client, {id}));
  ExitStatus worst;
  for (const Shared<Job>& job : past) {
    // As in JobStatus: a heterogeneous job's is its leader's.
    if (job->het.offset == 0) worst = Worse(worst, OutcomeOf(*job));
  }
  return worst;
}

Result<int> AwaitExit(Client& client, JobId id) {
  const Result<ExitStatus> worst = AwaitWorstExit(client, id);
  if (!worst.ok()) return RequestFailure(fmt::format("Cannot wait for job {}", id), worst.error());
  return ShellStatus(*worst);
}

// The script runs in the leader alone. As in Slurm, --wrap's files may be named beside it.
void SettleLeaderFiles(std::vector<SbatchOptions>& components) {
  JobRequest& leader = components.front().request;
  const SbatchOptions& last = components.back();
  const auto beside_wrap = [&](std::string_view name) {
    return WasTyped(last, "wrap") && WasTyped(last, name) && !WasTyped(components.front(), name);
  };
  if (beside_wrap("open-mode")) leader.open_mode = last.request.open_mode;
  for (const auto& [name, file] : {std::pair{"input", &JobRequest::input},
                                   {"output", &JobRequest::output},
                                   {"error", &JobRequest::error}}) {
    if (beside_wrap(name)) leader.*file = last.request.*file;
    if (leader.*file == last.request.*file || last.quiet) continue;
    Hint(kSbatch, fmt::format("{} is not used: the script has the first component's files",
                              Quoted(last.request.*file)));
  }
}

Result<int> SubmitScript(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<ParsedArguments> typed,
                   ParseComponents(kSbatch, arguments, CommandPer::kJob));
  ASSIGN_OR_RETURN(const bool helped, PrintValueHelp(typed.front()));
  if (helped) return 0;
  ASSIGN_OR_RETURN(BatchScript script, ChooseScript(typed));
  ASSIGN_OR_RETURN(std::vector<SbatchOptions> components, ReadSbatchOptions(typed, script));
  const SbatchOptions& options = components.back();
  for (SbatchOptions& component : components) {
    RETURN_IF_ERROR(SettleOptions(kSbatch, arguments, component));
    NameJob(script, WasTyped(options, "wrap"), component.request);
  }
  SettleLeaderFiles(components);
  ASSIGN_OR_RETURN(BatchContext context, GatherContext(components, typed.back().operands));

  ASSIGN_OR_RETURN(std::vector<Client> clients, OpenClusters(options.clusters));
  Result<SubmitJob> submission = Assemble(components, std::move(script.text), std::move(context));
  if (!submission.ok()) {
    if (options.test_only) return ReportTrial(kSbatch, submission.error());
    return RequestFailure(kSubmissionFailed, submission.error());
  }
  ASSIGN_OR_RETURN(Client client, EarliestCluster(kSbatch.name, std::move(clients), *submission));
  const Result<Submitted> job = client.Call(*std::move(submission));
  if (options.test_only) return ReportTrial(kSbatch, job);
  if (!job.ok()) return RequestFailure(kSubmissionFailed, job.error());
  RETURN_IF_ERROR(Announce(options, *job, client.cluster_name()));
  return options.wait ? AwaitExit(client, job->id) : 0;
}

int RunSbatch(const Arguments& arguments) {
  const Result<int> status = SubmitScript(arguments);
  return status.ok() ? *status : ReportFailure(kSbatch, status.error());
}

}  // namespace

const Command kSbatch = {
    .name = "sbatch",
    .synopsis = "[OPTION...] [: OPTION...]... [SCRIPT [ARGUMENT...]]",
    .summary = "Submit a batch script, from a file or from standard input.",
    .details =
        "The script is copied when it is submitted, and runs on the job's first node. Its lines "
        "that start with #SBATCH give options, up to its first command. Variables override them, "
        "and the command line overrides both. A colon, or a line #SBATCH hetjob, begins the "
        "next component of a heterogeneous job.\n\n"
        "Output goes to slurm-%j.out, or to slurm-%A_%a.out for an array. In a PATTERN, %j is the "
        "job's id, %A the array's, %a the index, %x the name, %u the user and %N the node.",
    .options = SbatchSpecs,
    .run = RunSbatch,
};

}  // namespace drover
