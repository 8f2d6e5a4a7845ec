#include "core/request_limits.h"

#include <algorithm>
#include <csignal>
#include <initializer_list>
#include <set>

#include "core/named_containers.h"
#include "model/licenses.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr size_t kMaxPartitionsOfJob = 256;
constexpr size_t kMaxReservationsOfJob = 256;
constexpr size_t kMaxArrayRanges = 1 << 19;
constexpr size_t kMaxResourceLimits = 64;
constexpr size_t kMaxFilterItems = 1 << 18;
constexpr uint64_t kMaxGresCount = uint64_t{1} << 40;

struct Named {
  std::string_view what;
  std::string_view text;
};

Status CheckLengths(std::initializer_list<Named> texts, size_t max_bytes) {
  for (const Named& named : texts) RETURN_IF_ERROR(CheckLength(named.what, named.text, max_bytes));
  return {};
}

Status CheckCounts(std::initializer_list<uint64_t> counts) {
  if (std::max(counts) > kMaxTasks)
    return Fail("a count of nodes, tasks, CPUs or GPUs is above {}", kMaxTasks);
  return {};
}

Status CheckMemory(std::initializer_list<std::optional<uint64_t>> amounts) {
  if (std::ranges::count(amounts, std::optional<uint64_t>()) + 1 < std::ssize(amounts)) {
    return Fail("memory may be given for each node, each CPU or each GPU, but only one way");
  }
  if (std::max(amounts) > kMaxMemoryMib)
    return Fail("Memory specification can not be satisfied: more than {} MiB", kMaxMemoryMib);
  return {};
}

Status CheckGres(const std::vector<Gres>& list) {
  if (list.size() > kMaxGresKinds)
    return Fail("Invalid generic resource (gres) specification: more than {} kinds", kMaxGresKinds);
  for (const Gres& gres : list) {
    RETURN_IF_ERROR(CheckLengths(
        {{"a resource's name", gres.name}, {"a resource's type", gres.type}}, kMaxNameBytes));
    if (gres.count > kMaxGresCount)
      return Fail("Invalid generic resource (gres) specification: the count is too large");
  }
  return {};
}

Status CheckTimeLimit(std::optional<Duration> limit) {
  if (limit && (*limit <= Duration() || *limit > kUnlimited))
    return Fail("Invalid time limit specification");
  return {};
}

Status CheckInterval(std::optional<Duration> interval, std::string_view option) {
  if (interval && (*interval < Duration() || *interval > kUnlimited))
    return Fail("Invalid {} specification", option);
  return {};
}

Status CheckGresBinding(GresBinding binding) {
  if (binding > GresBinding::kDisable) return Fail("Invalid --gres-flags specification");
  return {};
}

Status CheckDistribution(const Distribution& d) {
  if (d.kind > Distribution::Kind::kArbitrary ||
      std::max(d.over_sockets, d.over_cores) > Distribution::Spread::kFullyCyclic) {
    return Fail("Invalid task distribution");
  }
  return {};
}

size_t TotalBytes(const std::vector<std::string>& texts) {
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += text.size() + 1;
  return bytes;
}

Status CheckLicenses(const std::vector<LicenseCount>& licenses) {
  if (licenses.size() > kMaxLicenseKinds)
    return Fail("Invalid license specification: more than {} are named", kMaxLicenseKinds);
  std::set<std::string_view> names;
  for (const LicenseCount& license : licenses) {
    RETURN_IF_ERROR(CheckLength("a licence's name", license.name, kMaxNameBytes));
    if (license.count > kMaxLicenseCount)
      return Fail("Invalid license specification: a count is above {}", kMaxLicenseCount);
    if (!names.insert(license.name).second)
      return Fail("Invalid license specification: a licence is named twice");
  }
  return {};
}

Status CheckReservations(const std::vector<std::string>& names) {
  if (names.size() > kMaxReservationsOfJob)
    return Fail("Requested reservation is invalid: more than {} are named", kMaxReservationsOfJob);
  for (const std::string& name : names)
    RETURN_IF_ERROR(CheckLength("a reservation's name", name, kMaxNameBytes));
  return {};
}

Status CheckLimits(const ResourceRequest& r) {
  RETURN_IF_ERROR(CheckLicenses(r.licenses));
  RETURN_IF_ERROR(CheckReservations(r.reservations));
  RETURN_IF_ERROR(CheckTimeLimit(r.min_time));
  if (r.deadline < Time() || r.deadline >= Time(kUnlimited))
    return Fail("Invalid time specification: the deadline is out of range");
  RETURN_IF_ERROR(CheckCounts(
      {r.min_nodes, r.max_nodes, r.tasks, r.tasks_per_node, r.tasks_per_socket, r.tasks_per_core,
       r.cpus_per_task, r.min_cpus_per_node, r.cpus_per_gpu, r.tasks_per_gpu, r.gpus_per_job.count,
       r.gpus_per_task.count, r.gpus_per_socket.count, r.sockets_per_node, r.cores_per_socket,
       r.threads_per_core, r.max_switches, r.segment_nodes}));
  RETURN_IF_ERROR(CheckMemory({r.memory_per_node_mib, r.memory_per_cpu_mib, r.memory_per_gpu_mib}));
  RETURN_IF_ERROR(CheckGres(r.gres_per_node));
  RETURN_IF_ERROR(CheckGres({r.gpus_per_job, r.gpus_per_task, r.gpus_per_socket}));
  RETURN_IF_ERROR(CheckGresBinding(r.gres_binding));
  RETURN_IF_ERROR(CheckInterval(r.switch_wait, "--switches"));
  if (r.max_nodes != 0 && r.min_nodes > r.max_nodes)
    return Fail("Node count specification invalid: the least is more than the most");
  if (r.sharing > Sharing::kOversubscribe)
    return Fail("this controller does not know that way of sharing nodes");
  return CheckLengths({{"the constraint", r.constraint},
                       {"the preferred constraint", r.preferred_constraint},
                       {"the node list", r.required_nodes},
                       {"the list of excluded nodes", r.excluded_nodes}},
                      kMaxTextBytes);
}

}  // namespace

Status CheckLength(std::string_view what, std::string_view text, size_t max_bytes) {
  if (text.size() > max_bytes) {
    return Fail(
        "Pathname of a file, directory or other parameter too long: {} has {} bytes, and the limit "
        "is {}",
        what, text.size(), max_bytes);
  }
  if (text.find('\0') != std::string_view::npos) return Fail("{} has a NUL character", what);
  return {};
}

Status CheckLimits(const JobRequest& r) {
  RETURN_IF_ERROR(CheckLimits(r.container));
  RETURN_IF_ERROR(CheckLengths({{"the job's name", r.name},
                                {"the account", r.account},
                                {"the QOS", r.qos},
                                {"the wckey", r.wckey}},
                               kMaxNameBytes));
  RETURN_IF_ERROR(CheckLengths({{"the comment", r.comment},
                                {"the working folder", r.work_dir},
                                {"the submit folder", r.submit_dir},
                                {"the input file", r.input},
                                {"the output file", r.output},
                                {"the error file", r.error},
                                {"the mail address", r.mail_user},
                                {"the GPU binding", r.gpu_binding}},
                               kMaxTextBytes));
  RETURN_IF_ERROR(CheckLengths({{"the command", r.command}, {"the command line", r.submit_line}},
                               2 * kMaxArgumentBytes));
  RETURN_IF_ERROR(CheckTimeLimit(r.time_limit));
  RETURN_IF_ERROR(CheckInterval(r.sample_interval, "--acctg-freq"));
  RETURN_IF_ERROR(CheckDistribution(r.distribution));
  if (r.partitions.size() > kMaxPartitionsOfJob)
    return Fail("Invalid partition name specified: more than {} are named", kMaxPartitionsOfJob);
  if (r.kind > JobKind::kDetached || r.open_mode > OpenMode::kAppend) {
    return Fail("this controller does not know that kind of job");
  }
  if (r.warning.signal < 0 || r.warning.signal >= NSIG || r.warning.before_end < Duration() ||
      r.warning.before_end >= kUnlimited) {
    return Fail("Invalid signal specification");
  }
  if (r.begin < Time() || r.begin >= Time(kUnlimited)) return Fail("Invalid time specification");
  return CheckLimits(r.resources);
}

Status CheckLimits(const SubmitJob& submission) {
  const BatchContext& context = submission.context;
  if (submission.script.size() > kMaxScriptBytes)
    return Fail("the script has {} bytes, and the limit is {}", submission.script.size(),
                kMaxScriptBytes);
  if (TotalBytes(context.environment) > kMaxEnvironmentBytes)
    return Fail("the environment is larger than {} bytes", kMaxEnvironmentBytes);
  if (TotalBytes(context.arguments) > kMaxArgumentBytes)
    return Fail("the script's arguments are larger than {} bytes", kMaxArgumentBytes);
  if (context.limits.size() > kMaxResourceLimits) return Fail("too many resource limits");
  const bool is_batch = submission.request.kind == JobKind::kBatch;
  if (is_batch && submission.script.empty()) return Fail("Batch script is empty!");
  if (!submission.array_tasks.IsWellFormed() || (!is_batch && !submission.array_tasks.empty()))
    return Fail("Invalid job array specification");
  if (submission.array_tasks.ranges().size() > kMaxArrayRanges) {
    return Fail("Invalid job array specification: more than {} separate ranges", kMaxArrayRanges);
  }
  if (submission.run_as) {
    RETURN_IF_ERROR(CheckLengths(
        {{"the user", submission.run_as->user}, {"the group", submission.run_as->group}},
        kMaxNameBytes));
  }
  if (submission.components.size() >= kMaxComponents)
    return Fail("a heterogeneous job may have up to {} components", kMaxComponents);
  if (!submission.components.empty() && !submission.array_tasks.empty())
    return Fail("Invalid job array specification: a heterogeneous job cannot be an array");
  for (const JobRequest& component : submission.components) {
    if (component.kind != submission.request.kind)
      return Fail("the components of a heterogeneous job must be of one kind");
    RETURN_IF_ERROR(CheckLimits(component));
  }
  return CheckLimits(submission.request);
}

Status CheckLimits(const StepRequest& r) {
  RETURN_IF_ERROR(CheckLimits(r.container));
  RETURN_IF_ERROR(CheckLength("the step's name", r.name, kMaxNameBytes));
  RETURN_IF_ERROR(CheckLengths({{"the node list", r.required_nodes},
                                {"the list of excluded nodes", r.excluded_nodes},
                                {"the command line", r.submit_line}},
                               2 * kMaxArgumentBytes));
  RETURN_IF_ERROR(CheckLength("the constraint", r.constraint, kMaxTextBytes));
  RETURN_IF_ERROR(
      CheckCounts({r.min_nodes, r.max_nodes, r.tasks, r.tasks_per_node, r.cpus_per_task,
                   r.cpus_per_gpu, r.gpus_per_step.count, r.gpus_per_task.count,
                   r.gpus_per_socket.count, r.tasks_per_gpu, r.threads_per_core, r.first_task}));
  RETURN_IF_ERROR(CheckMemory({r.memory_per_node_mib, r.memory_per_cpu_mib, r.memory_per_gpu_mib}));
  RETURN_IF_ERROR(CheckGres({r.gpus_per_step, r.gpus_per_task, r.gpus_per_socket}));
  RETURN_IF_ERROR(CheckGresBinding(r.gres_binding));
  if (r.gres_per_node) RETURN_IF_ERROR(CheckGres(r.gres_per_node->items));
  RETURN_IF_ERROR(CheckDistribution(r.distribution));
  return CheckTimeLimit(r.time_limit);
}

Status CheckLimits(const JobFilter& f) {
  if (f.jobs.size() + f.users.size() + f.states.size() + f.partitions.size() + f.names.size() +
          f.accounts.size() + f.qos.size() + f.wckeys.size() + f.nodes.size() +
          f.reservations.size() + f.licenses.size() + f.associations.size() >
      kMaxFilterItems) {
    return Fail("more than {} jobs, users, nodes or the like are named", kMaxFilterItems);
  }
  for (const JobRef& ref : f.jobs) {
    if (!ref.tasks.IsWellFormed() || (!ref.tasks.empty() && ref.tasks.back() > kMaxArrayTaskId))
      return Fail("Invalid job array specification");
  }
  return {};
}

}  // namespace drover
