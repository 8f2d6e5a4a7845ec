// srun: gets a step from the controller, in a job of its own if it runs in none, and launches it.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"
#include "base/variables.h"
#include "cli/common/members.h"
#include "cli/interactive/local_program.h"
#include "cli/interactive/program_broadcast.h"
#include "cli/interactive/srun_components.h"
#include "cli/launch/step_watcher.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/submission.h"
#include "cli/visit/broadcast.h"
#include "cli/visit/preparation.h"
#include "step/mpi_offer.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

// Prints the problem itself, and returns an error with nothing more to say.
Error UnusableJob(std::string_view id, const Error& error) {
  const std::string problem =
      error.code == ErrorCode::kJobFinished
          ? fmt::format("Slurm job {} has expired", id)
          : RequestFailure(fmt::format("Unable to confirm allocation for job {}", id), error)
                .message;
  ReportError(kSrun, Fail("{}", problem));
  Inform(kSrun,
         fmt::format("Check SLURM_JOB_ID environment variable. Expired or invalid job {}", id));
  return {};
}

// Slurm has words of its own for a step that wants more nodes than there are.
Error ExplainRefusal(const CreateStep& create, const Error& error, Client& client) {
  const std::string id = std::to_string(Number(create.job));
  if (error.code == ErrorCode::kNoSuchJob || error.code == ErrorCode::kJobFinished ||
      error.code == ErrorCode::kJobPending) {
    return UnusableJob(id, error);
  }
  Error refusal = RequestFailure("Unable to create step for job " + id, error);
  const StepRequest& step = create.request;
  if (error.code != ErrorCode::kFailed || step.min_nodes == 0) return refusal;
  const Result<JobStatus> status = client.Call(AwaitJob{create.job, AwaitJob::Until::kNow});
  const Result<std::vector<std::string>> excluded = ExpandHostList(step.excluded_nodes);
  if (!status.ok() || !excluded.ok()) return refusal;
  const std::vector<NodeShare>& shares = status->row.job->allocation;
  if (const uint64_t first = step.relative.value_or(0);
      first != 0 && first + step.min_nodes > shares.size()) {
    return Fail("--relative and -N option incompatible with count of allocated nodes ({}+{}>{})",
                first, step.min_nodes, shares.size());
  }
  const auto usable = std::count_if(shares.begin(), shares.end(), [&](const NodeShare& share) {
    return std::find(excluded->begin(), excluded->end(), share.node) == excluded->end();
  });
  if (usable >= step.min_nodes) return refusal;
  return Fail("Only allocated {} nodes asked for {}", usable, step.min_nodes);
}

Result<StepGrant> AwaitTurn(const SrunOptions& options, CreateStep create,
                            const HeldSignals& signals, Client& client) {
  Tell(kSrun, options,
       fmt::format("Job {} step creation temporarily disabled, retrying (Requested nodes are busy)",
                   create.job));
  create.wait = true;
  client.SetPatience(options.immediate);
  Result<StepGrant> grant = client.Call(create);
  client.SetPatience(std::nullopt);
  if (grant.ok()) {
    Tell(kSrun, options,
         fmt::format("Step created for StepId={}.{}", create.job, StepName(grant->step->id)));
    return grant;
  }
  const ErrorCode code = grant.error().code;
  if (code == ErrorCode::kTimedOut && options.immediate) {
    return Fail(ErrorCode::kBusy, "Requested nodes are busy");
  }
  if (code == ErrorCode::kInterrupted) {
    Tell(kSrun, options, fmt::format("Cancelled pending job step with signal {}", signals.Take()));
  } else if (code != ErrorCode::kJobFinished) {
    return grant;
  }
  return Fail(ErrorCode::kInterrupted, "Job/step already completing or completed");
}

Result<StepGrant> GetStep(const SrunOptions& options, const CreateStep& create,
                          const HeldSignals& signals, Client& client) {
  client.InterruptOn(signals.fd());
  Result<StepGrant> grant = CreateStepOncePrepared(client, create);
  if (!grant.ok() && grant.error().code == ErrorCode::kBusy && options.immediate != Duration()) {
    grant = AwaitTurn(options, create, signals, client);
  }
  if (!grant.ok()) return ExplainRefusal(create, grant.error(), client);
  return grant;
}

// The part of the tasks' environment that does not depend on the job.
Result<Environment> ExportedVariables(const SrunOptions& options) {
  const Environment source = options.job ? CallerEnvironment() : EnvironmentForNewJob();
  const std::string choice = options.exported.value_or("ALL");
  ASSIGN_OR_RETURN(Exported exported, ChooseVariables(choice, source));
  // With ALL, Slurm's srun, unlike its sbatch, defines only the variables that the caller lacks.
  if (exported.everything) {
    Environment own = source;
    own.merge(exported.environment);
    return own;
  }
  // sbatch --export=NAMES gave the script a login environment, whose basics its steps need too.
  if (source.contains("SLURM_GET_USER_ENV") && !WasTyped(options, "export") &&
      !EqualsIgnoreCase(choice, "NONE")) {
    ASSIGN_OR_RETURN(Exported login, ChooseVariables("HOME,LOGNAME,PATH,SHELL,USER", source));
    exported.environment.merge(login.environment);
  }
  return std::move(exported.environment);
}

void RunHook(const std::string& program, std::string_view context, const LaunchOptions& launch,
             Duration limit, const HeldSignals& signals) {
  if (program.empty()) return;
  Arguments command = launch.command;
  command.insert(command.begin(), program);
  Environment environment = launch.environment;
  environment["SLURM_SCRIPT_CONTEXT"] = context;
  const Result<LocalProgram> hook = LocalProgram::Start(command, environment, signals, false);
  if (hook.ok()) {
    if (limit != Duration() && !hook->EndsWithin(limit)) {
      hook->Signal(SIGKILL);
      ReportError(kSrun, Fail("{} was killed at its time limit", program));
    }
    hook->Wait();
  } else {
    ReportError(kSrun, hook.error());
  }
}

// Asks for the steps one after another, and gives them back unless all can be had.
Result<std::vector<StepGrant>> GetSteps(const std::vector<SrunOptions>& parts,
                                        std::vector<CreateStep> steps, const HeldSignals& signals,
                                        Client& client) {
  std::vector<StepGrant> grants;
  for (size_t i = 0; i < steps.size(); ++i) {
    StepRequest& request = steps[i].request;
    for (const StepGrant& earlier : grants) {
      request.least_id = Number(earlier.step->id);
      request.first_task += TaskCount(*earlier.step);
      // Parts that share a job each have nodes of their own, and so never wait for each other.
      if (earlier.job->id != steps[i].job) continue;
      if (!request.excluded_nodes.empty()) request.excluded_nodes += ',';
      request.excluded_nodes += NodeList(*earlier.step);
    }
    Result<StepGrant> grant = GetStep(parts[i], steps[i], signals, client);
    if (!grant.ok()) {
      for (const StepGrant& earlier : grants) CancelStep(KeyOf(earlier));
      return grant.error();
    }
    grants.push_back(*std::move(grant));
  }
  return grants;
}

Result<LaunchOutcome> RunSteps(std::vector<SrunOptions>& parts, std::vector<CreateStep> steps,
                               const JobComponents& components, const HeldSignals& signals,
                               Client& client, Launcher& launcher) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].broadcast) continue;
    RETURN_IF_ERROR(BroadcastProgram(client, steps[i].job, *parts[i].broadcast, parts[i].launch));
  }
  ASSIGN_OR_RETURN(const std::vector<StepGrant> grants,
                   GetSteps(parts, std::move(steps), signals, client));
  std::vector<GrantedStep> granted;
  granted.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    AddVariables(grants[i], components, parts[i]);
    const NodeHooks& site = grants[i].settings.hooks;
    if (FindGiven(parts[i], "prolog") == nullptr) parts[i].prolog = site.srun_prolog;
    if (FindGiven(parts[i], "epilog") == nullptr) parts[i].epilog = site.srun_epilog;
    RunHook(parts[i].prolog, "prolog_srun", parts[i].launch, site.prolog_limit, signals);
    granted.push_back({grants[i], parts[i].launch});
  }
  const LaunchOutcome outcome = launcher.Launch(granted);
  const Duration limit = grants.front().settings.hooks.epilog_limit;
  for (const SrunOptions& part : parts)
    RunHook(part.epilog, "epilog_srun", part.launch, limit, signals);
  return outcome;
}

bool MaySpanNodes(const std::vector<SrunOptions>& parts) {
  const Result<uint64_t> of_job = ParseUnsigned(VariableOrEmpty("SLURM_JOB_NUM_NODES"));
  return parts.size() > 1 || parts[0].request.resources.min_nodes > 1 ||
         (of_job.ok() && *of_job > 1);
}

Result<LaunchOutcome> RunInOwnJob(std::vector<SrunOptions>& parts, const HeldSignals& signals,
                                  Client& client) {
  Launcher launcher(client.config(), MaySpanNodes(parts));
  ASSIGN_OR_RETURN(const Allocation allocation,
                   Allocate(kSrun, parts.back(), ComponentsIn(parts), signals, client));
  const JobComponents& components = allocation.components;
  if (components.size() != parts.size()) return Fail("the controller did not describe the job");
  std::vector<CreateStep> steps;
  steps.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Job& job = *components[i];
    // The tasks' commands are for the cluster that they run on.
    parts[i].launch.environment.erase(kWorkingClusterVariable);
    if (parts[i].verbosity > 0) {
      Inform(kSrun,
             fmt::format("jobid {}: nodes({}):`{}'", job.id, job.allocation.size(), NodeList(job)));
    }
    steps.push_back({job.id, BuildStepRequest(parts[i], &job)});
  }
  Result<LaunchOutcome> outcome =
      RunSteps(parts, std::move(steps), components, signals, client, launcher);
  const LaunchOutcome end =
      outcome.ok() ? *outcome
                   : LaunchOutcome{{.code = 1}, outcome.error().code == ErrorCode::kInterrupted};
  for (const Shared<Job>& job : components)
    Release(kSrun, {job->id, end.exit, end.cancelled}, client);
  return outcome;
}

Result<LaunchOutcome> RunInJob(std::vector<SrunOptions>& parts, const JobRef& job,
                               const HeldSignals& signals, Client& client) {
  Launcher launcher(client.config(), MaySpanNodes(parts));
  client.InterruptOn(signals.fd());
  // The usual step is spared a question.
  if (parts.size() == 1 && !WasTyped(parts[0], "het-group") && job.tasks.empty() &&
      !job.component) {
    return RunSteps(parts, {{job.id, BuildStepRequest(parts[0], nullptr)}}, {}, signals, client,
                    launcher);
  }
  const Result<JobComponents> components = ListComponents(client, job);
  if (!components.ok()) return UnusableJob(ToString(job), components.error());
  if (!job.tasks.empty() && !components->front()->array.single) {
    return UnusableJob(ToString(job), Fail("Job is pending execution"));
  }
  ASSIGN_OR_RETURN(const std::vector<size_t> places, ChooseComponents(parts, job, *components));
  std::vector<CreateStep> steps;
  steps.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    steps.push_back({(*components)[places[i]]->id, BuildStepRequest(parts[i], nullptr)});
  }
  return RunSteps(parts, std::move(steps), *components, signals, client, launcher);
}

// A step that only inherits --x11 does not fail for want of a display.
Status FindDisplay(SrunOptions& options) {
  LaunchOptions& launch = options.launch;
  const bool asked = launch.x11 != X11Nodes::kNone;
  if (!asked && options.job) launch.x11 = InheritedX11(options.job->id);
  if (launch.x11 == X11Nodes::kNone) return {};
  Result<X11Server> server = X11Server::Find();
  if (server.ok()) {
    launch.x11_server = *std::move(server);
    return {};
  }
  if (asked) return server.error();
  Hint(kSrun, "not forwarding X11: " + server.error().message);
  launch.x11 = X11Nodes::kNone;
  return {};
}

Status PrepareLaunch(SrunOptions& options) {
  LaunchOptions& launch = options.launch;
  RETURN_IF_ERROR(FindDisplay(options));
  ASSIGN_OR_RETURN(launch.environment, ExportedVariables(options));
  launch.umask = CallerUmask();
  launch.limits = CallerLimits(options);
  launch.limits_chosen = options.propagated_limits.has_value();
  return CheckLaunchOptions(launch);
}

Result<int> Run(const Arguments& arguments) {
  ASSIGN_OR_RETURN(std::vector<SrunOptions> parts, ReadSrunOptions(arguments));
  const SrunOptions& options = parts.back();
  if (options.helped) return 0;
  if (options.list_mpi) {
    const std::string list = "MPI plugin types are...\n\t" + Join(MpiTypeNames(), "\n\t") + "\n";
    RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, list));
    return 0;
  }
  // A job that exists is on one cluster already.
  const bool several = options.clusters.find(',') != std::string::npos || options.clusters == "all";
  if (options.job && several) parts.back().clusters.clear();
  ASSIGN_OR_RETURN(Client client, OpenCluster(kSrun, ComponentsIn(parts)));
  if (options.job && WasTyped(options, "jobid")) {
    RETURN_IF_ERROR(FollowJob(client, *options.job));
    WorkOn(client);
  }
  if (options.message_timeout) client.SetMessageTimeout(*options.message_timeout);
  if (options.test_only) {
    Result<SubmitJob> trial = BuildSubmission(ComponentsIn(parts));
    if (!trial.ok()) return ReportTrial(kSrun, trial.error());
    return ReportTrial(kSrun, client.Call(*std::move(trial)));
  }
  for (SrunOptions& part : parts) RETURN_IF_ERROR(PrepareLaunch(part));

  ASSIGN_OR_RETURN(const HeldSignals signals, HeldSignals::Hold());
  ASSIGN_OR_RETURN(const LaunchOutcome outcome, options.job
                                                    ? RunInJob(parts, *options.job, signals, client)
                                                    : RunInOwnJob(parts, signals, client));
  return ShellStatus(outcome.exit);
}

int RunSrun(const Arguments& arguments) { return ExitStatusOf(kSrun, Run(arguments)); }

}  // namespace

const Command kSrun = {
    .name = "srun",
    .synopsis = "[OPTION...] COMMAND [ARGUMENT...] [: OPTION... COMMAND...]...",
    .summary = "Run a command as parallel tasks: a step of the current job, or of a new one.",
    .details =
        "Inside a job, a step has the job's counts of nodes, tasks and CPUs for each task unless "
        "options say otherwise, and waits while other steps hold what it needs. Options that "
        "choose a job's nodes or its place in the queue, such as --partition, apply only when srun "
        "makes the job. Colons part the commands for the components of a heterogeneous job, whose "
        "tasks are numbered as one.\n\n"
        "A PATTERN may also be all, none or a task's number. In a file's name, %t is the task, %s "
        "the step, %n the node's number, %N its name and %j the job.\n\n"
        "The exit status is the highest of the tasks', with 128 added to a signal's number.",
    .options = SrunSpecs,
    .run = RunSrun,
};

}  // namespace drover
