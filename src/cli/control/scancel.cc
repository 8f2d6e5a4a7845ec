// scancel: cancels or signals jobs and steps.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <optional>
#include <utility>

#include "base/signal_names.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/common/command.h"
#include "cli/control/host_file.h"
#include "cli/query/member_queues.h"
#include "cli/query/report.h"
#include "cli/query/setters.h"
#include "views/job_view.h"

namespace drover {
namespace {

using Action = ControlJobs::Action;
using Target = ControlJobs::Target;

// Slurm exits with the low byte of its error number.
constexpr int kDeniedExitStatus = 210;
constexpr int kNoSuchStepExitStatus = 225;

struct Settings {
  std::string clusters;
  JobFilter filter;
  std::optional<std::string> user;
  std::optional<std::string> state;
  std::optional<std::string> signal;
  std::optional<std::string> sibling;
  bool matches_nothing = false;  // It asks for a state that no job has.
  bool batch_shell = false;
  bool cron = false;
  bool everything = false;
  bool interactive = false;
  bool quiet = false;
  bool verbose = false;
};

// An empty value is kept as one to match, since an empty list would match every job.
template <std::vector<std::string> JobFilter::* List>
Status SetFilter(Settings& settings, std::string_view value) {
  settings.filter.*List = {std::string(value)};
  return {};
}

Status SetPartitions(Settings& settings, std::string_view value) {
  settings.filter.partitions = SplitList(value);
  if (settings.filter.partitions.empty()) return Fail("no partition is named");
  return {};
}

Status SetNodes(Settings& settings, std::string_view value) {
  ASSIGN_OR_RETURN(settings.filter.nodes, ExpandHostsOrFile(std::string(value)));
  if (settings.filter.nodes.empty()) return Fail("no node is named");
  return {};
}

Status SetMe(Settings& settings, std::string_view /*value*/) {
  settings.user = std::to_string(geteuid());
  return {};
}

constexpr auto kScancelOptions = std::to_array<Option<Settings>>({
    {{"account", 'A', "NAME", "only jobs of this account", "SCANCEL_ACCOUNT"},
     SetFilter<&JobFilter::accounts>},
    {{"batch", 'b', "", "signal only the batch script's shell", "SCANCEL_BATCH"},
     SetTo<&Settings::batch_shell, true>},
    {{"clusters,cluster", 'M', "LIST", "these clusters, or all", "SLURM_CLUSTERS"},
     SetText<&Settings::clusters>},
    {{"cron", 'c', "", "confirm that a job of scrontab's is to recur no more", "SCANCEL_CRON"},
     SetTo<&Settings::cron, true>},
    {{"ctld", 0, "", "signals always go through the controller", "SCANCEL_CTLD",
      Support::kHarmless}},
    {{"full", 'f', "", "signal the batch script, its children and the steps", "SCANCEL_FULL"},
     SetTo<&Settings::everything, true>},
    {{"hurry", 'H', "", "there are no burst buffers", "SCANCEL_HURRY", Support::kHarmless}},
    {{"interactive", 'i', "", "ask about each job", "SCANCEL_INTERACTIVE"},
     SetTo<&Settings::interactive, true>},
    {{"me", 0, "", "only your own jobs"}, SetMe},
    {{"name,jobname", 'n', "NAME", "only jobs with this name", "SCANCEL_NAME"},
     SetFilter<&JobFilter::names>},
    {{"nodelist", 'w', "HOSTS", "only jobs on these nodes, or those in this file"}, SetNodes},
    {{"partition", 'p', "LIST", "only jobs in these partitions", "SCANCEL_PARTITION"},
     SetPartitions},
    {{"qos", 'q', "NAME", "only jobs with this quality of service", "SCANCEL_QOS"},
     SetFilter<&JobFilter::qos>},
    {{"quiet", 'Q', "", "say nothing of jobs that have ended"}, SetTo<&Settings::quiet, true>},
    {{"reservation", 'R', "NAME", "only jobs in this reservation"},
     SetFilter<&JobFilter::reservations>},
    {{"sibling", 0, "CLUSTER", "only take waiting jobs away from this cluster of the federation"},
     SetText<&Settings::sibling>},
    {{"signal", 's', "SIGNAL", "send this signal, by name or number, and do not cancel"},
     SetText<&Settings::signal>},
    {{"state,states", 't', "STATE", "only jobs that are PENDING, RUNNING or SUSPENDED",
      "SCANCEL_STATE"},
     SetText<&Settings::state>},
    {{"user", 'u', "USER", "only jobs of this user", "SCANCEL_USER"}, SetText<&Settings::user>},
    {{"verbose", 'v', "", "say what is done, and which jobs had ended", "SCANCEL_VERBOSE"},
     SetTo<&Settings::verbose, true>},
    {{"wckey", 0, "KEY", "only jobs with this key", "SCANCEL_WCKEY"},
     SetFilter<&JobFilter::wckeys>},
});

bool HasFilters(const Settings& settings) {
  const JobFilter& filter = settings.filter;
  return !filter.reservations.empty() || settings.user || settings.state ||
         !filter.accounts.empty() || !filter.names.empty() || !filter.nodes.empty() ||
         !filter.partitions.empty() || !filter.qos.empty() || !filter.wckeys.empty();
}

Status ChooseJobs(const Arguments& operands, Settings& settings) {
  JobFilter& filter = settings.filter;
  for (const std::string& operand : operands) {
    ASSIGN_OR_RETURN(const std::vector<JobRef> refs, ParseJobRefs(operand));
    if (refs.empty()) return Fail("Invalid job id {}", Quoted(operand));
    filter.jobs.insert(filter.jobs.end(), refs.begin(), refs.end());
  }
  if (filter.jobs.empty() && !HasFilters(settings)) return Fail("No job identification provided");
  if (settings.user) {
    const Result<uint32_t> uid = ParseUid(*settings.user);
    if (!uid.ok()) return Fail("Invalid user name: {}", Printable(*settings.user));
    filter.users = {*uid};
  }
  return {};
}

// Slurm prints these errors without the command's name.
Result<ControlJobs> MakeRequest(Settings& settings) {
  ControlJobs request{.filter = settings.filter, .signal = SIGKILL, .cron = settings.cron};
  if (settings.state) {
    const Result<std::optional<JobState>> state = ParseJobState(*settings.state);
    if (!state.ok()) {
      return Fail("{}\nValid job states are PENDING, RUNNING, and SUSPENDED",
                  state.error().message);
    }
    if (!*state || HasEnded(**state)) settings.matches_nothing = true;
    if (*state) request.filter.states = {**state};
  }
  if (settings.signal) {
    const Result<int> signal = ParseSignal(*settings.signal);
    if (!signal.ok()) return Fail("Unknown job signal: {}", Printable(*settings.signal));
    request.signal = *signal;
  }
  if (settings.batch_shell) request.target = Target::kBatchShell;
  if (settings.everything) request.target = Target::kEverything;
  const bool cancels = request.signal == SIGKILL && request.target != Target::kBatchShell;
  request.action = cancels ? Action::kCancel : Action::kSignal;
  if (!settings.sibling) return request;
  request.sibling = ToLower(*settings.sibling);
  if (request.sibling.empty() || !cancels)
    return Fail("scancel: error: --sibling takes the name of a cluster, and sends no signal");
  return request;
}

bool UserAgrees(const Job& job, std::optional<StepId> step) {
  const std::string id = DisplayId(job) + (step ? "." + StepName(*step) : "");
  while (true) {
    Print(fmt::format("Cancel {}_id={} name={} partition={} [y/n]? ", step ? "step" : "job", id,
                      Printable(job.request->name), PartitionText(job)));
    static_cast<void>(std::fflush(stdout));
    const int answer = std::getchar();
    int next = answer;
    while (next != '\n' && next != EOF) next = std::getchar();
    if (answer == 'y' || answer == 'Y') return true;
    if (answer == 'n' || answer == 'N' || next == EOF) return false;
  }
}

// The steps of the job that are named, where an empty one stands for the job itself.
std::vector<std::optional<StepId>> NamedSteps(const std::vector<JobRef>& refs, const Job& job) {
  std::vector<std::optional<StepId>> steps;
  for (const JobRef& ref : refs) {
    if (NamesJob(ref, job) && std::find(steps.begin(), steps.end(), ref.step) == steps.end()) {
      steps.push_back(ref.step);
    }
  }
  if (refs.empty()) steps.emplace_back();
  return steps;
}

Result<std::vector<MemberQueue>> ListCandidates(Members& members, JobFilter filter) {
  for (JobRef& ref : filter.jobs) ref.step.reset();
  if (filter.states.empty()) {
    filter.states = {JobState::kPending, JobState::kRunning, JobState::kSuspended,
                     JobState::kStopped, JobState::kConfiguring};
  }
  return FetchQueues(members, {.filter = std::move(filter)}, /*every_copy=*/false);
}

// Names each job that the filter matches, so that each can be confirmed or be refused aloud.
std::vector<JobRef> NameTargets(const JobRows& jobs, const ControlJobs& request, bool ask) {
  std::vector<JobRef> targets;
  for (const JobRow& row : jobs.rows) {
    const Job& job = *row.job;
    for (const std::optional<StepId> step : NamedSteps(request.filter.jobs, job)) {
      if (ask && !UserAgrees(job, step)) continue;
      if (job.het.leader != JobId::kNone && HasStarted(job)) {
        targets.push_back({.id = job.het.leader, .step = step, .component = job.het.offset});
      } else {
        targets.push_back({IsArray(job) ? job.array.id : job.id, job.array.tasks, step});
      }
    }
  }
  return targets;
}

void Announce(const ControlJobs& request) {
  for (const JobRef& ref : request.filter.jobs) {
    std::string_view kind = request.target == Target::kBatchShell ? "batch job" : "job";
    if (ref.step) kind = "step";
    Inform(kScancel, request.action == Action::kCancel
                         ? fmt::format("Terminating {} {}", kind, ToString(ref))
                         : fmt::format("Signal {} to {} {}", request.signal, kind, ToString(ref)));
  }
}

// Plainly cancelling a job that is gone is no failure: programs do it to jobs that have just ended.
int ReportFailures(const Settings& settings, const JobOutcomes& outcomes) {
  int exit_status = 0;
  for (const auto& [job, error] : outcomes.failures) {
    const bool of_step = job.find('.') != std::string::npos;
    const bool finished = error.code == ErrorCode::kJobFinished;
    const bool gone = finished || error.code == ErrorCode::kNoSuchJob;
    const bool excused =
        gone && !settings.signal && !of_step && (finished || !HasFilters(settings));
    if (!gone || (!settings.quiet && (settings.verbose || !excused))) {
      ReportError(kScancel, Fail("Kill job error on job {}id {}: {}", of_step ? "step " : "", job,
                                 error.message));
    }
    if (excused) continue;
    int status = error.code == ErrorCode::kDenied ? kDeniedExitStatus : 1;
    if (of_step && error.code == ErrorCode::kNoSuchJob) status = kNoSuchStepExitStatus;
    exit_status = std::max(exit_status, status);
  }
  return exit_status;
}

Status Gather(Client& client, const ControlJobs& request, JobOutcomes& all) {
  ASSIGN_OR_RETURN(const JobOutcomes outcomes, client.Call(request));
  all.changed += outcomes.changed;
  all.failures.insert(all.failures.end(), outcomes.failures.begin(), outcomes.failures.end());
  return {};
}

// A controller follows a job that is named to wherever it is. Filters alone are for every member.
Result<JobOutcomes> ActOnMatches(const Settings& settings, Client& client,
                                 const ControlJobs& request) {
  const JobFilter& filter = request.filter;
  const bool aloud = settings.interactive ||
                     (geteuid() != 0 && !filter.users.empty() && filter.users.front() != geteuid());
  Members members(kScancel, client);
  if (filter.jobs.empty() || aloud)
    RETURN_IF_ERROR(
        members.Choose({.federation = filter.jobs.empty()}, settings.clusters, filter.jobs));
  JobOutcomes all;
  // Two members know of a job that runs away from its origin, and it must get its signal once.
  if (!aloud && (!members.federated() || request.action != Action::kSignal)) {
    if (settings.verbose) Announce(request);
    for (Client* member : members.All()) RETURN_IF_ERROR(Gather(*member, request, all));
    return all;
  }
  ASSIGN_OR_RETURN(const std::vector<MemberQueue> queues, ListCandidates(members, filter));
  for (const MemberQueue& queue : queues) {
    ControlJobs named = request;
    named.filter.jobs = NameTargets(queue.jobs, request, settings.interactive);
    if (named.filter.jobs.empty()) continue;
    if (settings.verbose) Announce(named);
    RETURN_IF_ERROR(Gather(queue.client != nullptr ? *queue.client : client, named, all));
  }
  // A filter passes over the jobs of others in silence.
  std::erase_if(all.failures, [&](const JobFailure& failure) {
    return !aloud && failure.error.code == ErrorCode::kDenied;
  });
  return all;
}

int Cancel(const Settings& settings, Client& client, const ControlJobs& request) {
  if (settings.matches_nothing) return 0;
  const Result<JobOutcomes> outcomes = ActOnMatches(settings, client, request);
  if (!outcomes.ok())
    return ReportError(kScancel, Fail("Kill job error: {}", outcomes.error().message));
  if (settings.verbose && !settings.interactive && request.filter.jobs.empty() &&
      outcomes->changed == 0 && outcomes->failures.empty()) {
    ReportError(kScancel, Fail("No active jobs match ALL job filters"));
  }
  return ReportFailures(settings, *outcomes);
}

int RunScancel(const Arguments& arguments) {
  Settings settings;
  const Result<Arguments> operands = ReadOptions<Settings>(kScancel, kScancelOptions, arguments,
                                                           Operands::kMixWithOptions, settings);
  if (!operands.ok()) return ReportError(kScancel, operands.error());
  if (const Status chosen = ChooseJobs(*operands, settings); !chosen.ok()) {
    return ReportError(kScancel, chosen.error());
  }
  Result<ControlJobs> request = MakeRequest(settings);
  if (!request.ok()) return Complain(request.error().message);
  if (settings.quiet) settings.verbose = false;
  Result<std::vector<Client>> clients = OpenClusters(settings.clusters);
  if (!clients.ok()) return ReportError(kScancel, clients.error());
  int exit_status = 0;
  for (Client& client : *clients)
    exit_status = std::max(exit_status, Cancel(settings, client, *request));
  return exit_status;
}

}  // namespace

const Command kScancel = {
    .name = "scancel",
    .synopsis = "[OPTION...] [ID[_TASKS|+COMPONENT][.STEP]...]",
    .summary = "Cancel or signal jobs and steps",
    .details =
        "It acts on the jobs that match all of the options and, if any are given, one of the ids. "
        "An array's id means all its tasks; ID_3 and ID_[1-5] mean some. A cancelled job gets "
        "TERM, "
        "and KILL after KillWait. A signal goes to the job's steps, and to its batch script only "
        "with --batch or --full. In a federation it reaches the jobs of every member, unless -M "
        "names some.",
    .options = [] { return SpecsOf<Settings>(kScancelOptions); },
    .run = RunScancel,
};

}  // namespace drover
