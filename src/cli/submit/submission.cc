#include "cli/submit/submission.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <map>
#include <utility>

#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"
#include "cli/common/clusters.h"
#include "cli/common/members.h"
#include "cli/submit/cluster_choice.h"
#include "cli/submit/container_options.h"
#include "cli/submit/option_values.h"
#include "model/limits.h"
#include "model/mail.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

constexpr int kBadOptionStatus = 255;

bool IsArbitrary(const JobRequest& request) {
  return request.distribution.kind == Distribution::Kind::kArbitrary;
}

Result<std::vector<std::string>> HostsOf(const std::string& text) {
  Result<std::vector<std::string>> hosts = ExpandRequestedHosts(text);
  if (!hosts.ok()) return Fail("{}\nInvalid node name specified", hosts.error().message);
  return hosts;
}

// Keeps the first of each.
std::vector<std::string> WithoutRepeats(std::vector<std::string> hosts) {
  std::map<std::string, uint32_t> seen;
  std::erase_if(hosts, [&](const std::string& host) { return seen[host]++ != 0; });
  return hosts;
}

void Warn(const Command& command, const JobOptions& options, std::string_view text) {
  if (!options.quiet) Inform(command, fmt::format("warning: {}", text));
}

// The list has one host for each task.
Status SettleArbitraryHosts(JobOptions& options) {
  ResourceRequest& resources = options.request.resources;
  for (const char* variable : {"SLURM_HOSTFILE", "SLURM_ARBITRARY_NODELIST"}) {
    const char* value = std::getenv(variable);
    if (!resources.required_nodes.empty() || value == nullptr) continue;
    const bool file = std::string_view(variable) == "SLURM_HOSTFILE";
    resources.required_nodes = file ? JoinPath(".", value) : value;
  }
  ASSIGN_OR_RETURN(std::vector<std::string> hosts, HostsOf(resources.required_nodes));
  if (hosts.empty()) return Fail("--distribution=arbitrary needs --nodelist or SLURM_HOSTFILE");
  if (WasTyped(options, "ntasks")) {
    if (resources.tasks > hosts.size()) {
      return Fail("--distribution=arbitrary has {} hosts for {} tasks", hosts.size(),
                  resources.tasks);
    }
    hosts.resize(resources.tasks);
  }
  resources.tasks = static_cast<uint32_t>(hosts.size());
  resources.tasks_per_node = 0;
  resources.min_nodes = resources.max_nodes = static_cast<uint32_t>(WithoutRepeats(hosts).size());
  resources.required_nodes = CompressHostList(hosts);
  return {};
}

Status SettleNodes(const Command& command, JobOptions& options) {
  ResourceRequest& resources = options.request.resources;
  ASSIGN_OR_RETURN(std::vector<std::string> hosts, HostsOf(resources.required_nodes));
  hosts = WithoutRepeats(std::move(hosts));
  // A list longer than the count of nodes means any of them.
  auto listed = static_cast<uint32_t>(hosts.size());
  if (resources.max_nodes != 0) listed = std::min(listed, resources.max_nodes);
  const uint32_t fewest = std::max(resources.min_nodes, listed);
  if (resources.tasks != 0 && resources.tasks < fewest) {
    Warn(command, options,
         fmt::format("can't run {0} processes on {1} nodes, setting nnodes to {0}", resources.tasks,
                     fewest));
    resources.min_nodes = resources.max_nodes = resources.tasks;
  }
  resources.required_nodes = CompressHostList(hosts);
  return {};
}

// As in Slurm, a job that names a shape of node gets a task for each thread of it, and one that
// names its GPUs in all and for each task gets the tasks to use them.
void ImplyTasks(JobOptions& options) {
  ResourceRequest& resources = options.request.resources;
  if (resources.tasks != 0 || resources.tasks_per_node != 0 || resources.tasks_per_gpu != 0) return;
  uint64_t tasks = 0;
  if (const uint64_t each = resources.gpus_per_task.count; each != 0) {
    tasks = resources.gpus_per_job.count / each;
  } else if (options.request.kind != JobKind::kSrun &&
             (resources.min_nodes != 0 || FindGiven(options, "extra-node-info") != nullptr)) {
    for (const uint64_t count :
         {resources.sockets_per_node, resources.cores_per_socket, resources.threads_per_core}) {
      if (count != 0) tasks = std::max<uint64_t>(tasks, 1) * count;
    }
    tasks = std::min<uint64_t>(tasks, kMaxTasks) * std::max(resources.min_nodes, 1U);
  }
  if (tasks >= resources.min_nodes) {
    resources.tasks = static_cast<uint32_t>(std::min<uint64_t>(tasks, kMaxTasks));
  }
}

// A typed hint beats what was not typed. Otherwise the options that count threads beat it.
void SettleHint(const Command& command, JobOptions& options) {
  using Kind = CpuBinding::Hint;
  if (options.hint == Kind::kNone) return;
  ResourceRequest& resources = options.request.resources;
  const bool typed = WasTyped(options, "hint");
  if (typed && !WasTyped(options, "threads-per-core") && !WasTyped(options, "extra-node-info")) {
    resources.threads_per_core = 0;
  }
  if (typed && !WasTyped(options, "ntasks-per-core")) resources.tasks_per_core = 0;
  const uint32_t threads = options.hint == Kind::kMultithread ? 0 : 1;
  if (resources.tasks_per_core == 0 &&
      (resources.threads_per_core == 0 || resources.threads_per_core == threads)) {
    resources.threads_per_core = threads;
    return;
  }
  if (typed) Hint(command, "--hint gives way to --ntasks-per-core, --threads-per-core and -B");
  options.hint = Kind::kNone;
}

// No option stands for this variable alone.
Status SettleSwitchWait(const Command& command, ResourceRequest& resources) {
  if (resources.max_switches == 0 || resources.switch_wait) return {};
  const std::string variable =
      (command.name == "srun" ? "SLURM" : ToUpper(command.name)) + "_WAIT4SWITCH";
  const char* text = std::getenv(variable.c_str());
  if (text == nullptr || *text == '\0') return {};
  const Result<Duration> wait = ParseDuration(text);
  if (!wait.ok()) return Fail("{}: {}", variable, wait.error().message);
  resources.switch_wait = *wait;
  return {};
}

void SettleDevices(JobOptions& options) {
  std::vector<Gres>& per_node = options.request.resources.gres_per_node;
  per_node = options.gres.value_or(std::vector<Gres>());
  // A count of zero has left no other trace.
  options.request.states_gpus = (options.gres && options.gres->empty()) ||
                                std::ranges::any_of(options.given, [](const GivenOption& given) {
                                  return given.name.starts_with("gpus") && !given.value.empty();
                                });
  if (options.gpus_per_node.empty()) return;
  std::erase_if(per_node, [](const Gres& gres) { return gres.name == kGpu; });
  per_node.insert(per_node.end(), options.gpus_per_node.begin(), options.gpus_per_node.end());
}

Status SettleFolders(JobRequest& request) {
  std::array<char, PATH_MAX> folder{};
  if (getcwd(folder.data(), folder.size()) == nullptr) {
    return SystemError("cannot find the current folder");
  }
  request.submit_dir = folder.data();
  request.work_dir = request.work_dir.empty() ? request.submit_dir
                                              : JoinPath(request.submit_dir, request.work_dir);
  return {};
}

void ListOptions(const Command& command, const JobOptions& options) {
  constexpr std::string_view kRule = "-------------------- --------------------";
  std::map<std::string_view, std::string> values;
  for (const GivenOption& given : options.given) {
    values[given.name] = given.value.empty() ? "set" : given.value;
  }
  values["verbose"] = std::to_string(options.verbosity);
  Inform(command, "defined options");
  Inform(command, kRule);
  for (const auto& [name, value] : values) Inform(command, fmt::format("{:<20}: {}", name, value));
  Inform(command, kRule);
  Inform(command, "end of defined options");
}

// Any node of the job may be given the most tasks, so each gets the CPUs for them.
Status RequestArbitraryHosts(ResourceRequest& resources) {
  ASSIGN_OR_RETURN(const std::vector<std::string> hosts, ExpandHostList(resources.required_nodes));
  std::map<std::string_view, uint64_t> tasks;
  uint64_t most = 0;
  for (const std::string& host : hosts) most = std::max(most, ++tasks[host]);
  const uint64_t cpus = std::min<uint64_t>(most * std::max(resources.cpus_per_task, 1U), kMaxTasks);
  if (!resources.overcommit) {
    resources.min_cpus_per_node =
        std::max(resources.min_cpus_per_node, static_cast<uint32_t>(cpus));
  }
  resources.required_nodes = CompressHostList(WithoutRepeats(hosts));
  return {};
}

}  // namespace

Status SettleOptions(const Command& command, const Arguments& arguments, JobOptions& options) {
  if (WasTyped(options, "verbose") && WasTyped(options, "quiet")) {
    return Fail("don't specify both --verbose (-v) and --quiet (-Q)");
  }
  if (options.quiet && !WasTyped(options, "verbose")) options.verbosity = 0;
  if (options.verbosity > 0) ListOptions(command, options);

  JobRequest& request = options.request;
  if (request.warning.batch_shell_only && request.kind != JobKind::kBatch) {
    return Fail("only sbatch has a batch shell to signal\nInvalid --signal specification");
  }
  ResourceRequest& resources = request.resources;
  RETURN_IF_ERROR(IsArbitrary(request) ? SettleArbitraryHosts(options)
                                       : SettleNodes(command, options));
  ASSIGN_OR_RETURN(const std::vector<std::string> excluded, HostsOf(resources.excluded_nodes));
  resources.excluded_nodes = CompressHostList(WithoutRepeats(excluded));
  ImplyTasks(options);
  SettleHint(command, options);
  RETURN_IF_ERROR(SettleSwitchWait(command, resources));
  SettleDevices(options);
  // Scripts are passed around with words such as <your address> in them, and Slurm runs those.
  if (request.mail_types != 0 && !request.mail_user.empty()) {
    if (const Status valid = CheckMailAddresses(request.mail_user); !valid.ok())
      Warn(command, options, "no mail will be sent: " + valid.error().message);
  }
  request.submit_line =
      fmt::format("{}{}{}", command.name, arguments.empty() ? "" : " ", Join(arguments, " "));
  request.submit_line.resize(std::min(request.submit_line.size(), kMaxTextBytes));
  RETURN_IF_ERROR(SettleFolders(request));
  return SettleContainer(command, options);
}

Result<SubmitJob> BuildSubmission(const Components& components) {
  SubmitJob submission{.hold = components.back()->hold, .test_only = components.back()->test_only};
  submission.clusters = {NamedClusters(components.back()->clusters),
                         ToLower(components.back()->cluster_constraint)};
  std::vector<std::string> dependencies;
  for (const JobOptions* options : components) {
    JobRequest& request =
        options == components.front() ? submission.request : submission.components.emplace_back();
    request = options->request;
    if (IsArbitrary(request)) RETURN_IF_ERROR(RequestArbitraryHosts(request.resources));
    // They start together, so each waits for what any does.
    if (!options->dependency.empty() && std::ranges::count(dependencies, options->dependency) == 0)
      dependencies.push_back(options->dependency);
  }
  if (!dependencies.empty()) {
    ASSIGN_OR_RETURN(submission.dependencies, ParseDependencies(Join(dependencies, ",")));
  }
  return submission;
}

Result<Client> OpenCluster(const Command& command, const Components& components) {
  ASSIGN_OR_RETURN(std::vector<Client> clients, OpenClusters(components.back()->clusters));
  SubmitJob trial;
  if (clients.size() > 1) {
    ASSIGN_OR_RETURN(trial, BuildSubmission(components));
  } else if (components.back()->test_only) {
    // The caller reports a bad request in the words of a trial.
    if (Result<SubmitJob> built = BuildSubmission(components); built.ok())
      trial = *std::move(built);
  }
  ASSIGN_OR_RETURN(Client client, EarliestCluster(command.name, std::move(clients), trial));
  WorkOn(client);
  return client;
}

Error RequestFailure(std::string_view action, const Error& error) {
  const std::string_view message = error.message;
  const size_t colon = message.find(": ");
  if (colon == std::string_view::npos) return Fail(error.code, "{}: {}", action, message);
  const std::string_view phrase = message.substr(0, colon);
  // Here the explanation is only the name.
  const std::string_view lead =
      phrase == "Invalid partition name specified" ? "invalid partition specified: " : "";
  return Fail(error.code, "{}{}\n{}: {}", lead, message.substr(colon + 2), action, phrase);
}

int ReportTrial(const Command& command, const Result<Submitted>& trial) {
  if (trial.ok()) {
    Inform(command, fmt::format("Job {} to start at {} using {} processors on nodes {} in "
                                "partition {}",
                                trial->id, FormatTimeForUser(trial->start_time), trial->cpus,
                                trial->nodes, trial->partition));
    return 0;
  }
  // Slurm's last line here lacks the command's name.
  std::vector<std::string> lines =
      Split(RequestFailure("allocation failure", trial.error()).message, '\n');
  const std::string last = Printable(lines.back()) + '\n';
  lines.pop_back();
  ReportError(command, Fail("{}", Join(lines, "\n")));
  static_cast<void>(WriteAll(STDERR_FILENO, last));
  return 1;
}

int ReportFailure(const Command& command, const Error& error) {
  ReportError(command, error);
  const std::string_view phrase =
      std::string_view(error.message).substr(error.message.rfind('\n') + 1);
  const bool bad_option = error.code == ErrorCode::kUsage || phrase.starts_with("Invalid --") ||
                          phrase.starts_with("Invalid directive");
  return bad_option ? kBadOptionStatus : ExitStatusFrom("SLURM_EXIT_ERROR");
}

int ExitStatusFrom(const char* variable) {
  const char* text = std::getenv(variable);
  const Result<uint64_t> status = ParseUnsigned(text != nullptr ? text : "", kBadOptionStatus);
  return status.ok() && *status != 0 ? static_cast<int>(*status) : 1;
}

}  // namespace drover
