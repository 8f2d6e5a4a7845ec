#include "core/admission.h"

#include <algorithm>
#include <set>

#include "base/host_list.h"
#include "base/memory_size.h"
#include "base/text.h"
#include "core/accountant.h"
#include "core/gres_admission.h"
#include "core/job_accounts.h"
#include "core/limit_checks.h"
#include "core/node_power.h"
#include "core/permissions.h"
#include "core/request_limits.h"
#include "core/reservations.h"
#include "model/limits.h"
#include "scheduler/constraint.h"
#include "scheduler/placement.h"

namespace drover {
namespace {

Status CheckAccess(const Cluster& cluster, const Caller& caller, const std::string& user,
                   const JobRequest& request, const Partition& partition) {
  if (partition.state == PartitionState::kDrain || partition.state == PartitionState::kInactive) {
    return Fail("Required partition not available (inactive or drain)");
  }
  if (!MayUse(cluster.config(), caller, partition)) {
    if (partition.root_only || caller.owner.uid == 0)
      return Denied(fmt::format("partition {} is closed to this user", partition.name));
    return Fail(ErrorCode::kDenied, "User's group not permitted to use this partition");
  }
  if (!partition.allow_submit_hosts.empty() &&
      !IsListed(partition.allow_submit_hosts, caller.host)) {
    return Denied(fmt::format("partition {} takes no jobs from {}", partition.name, caller.host));
  }
  return CheckAccountAndQos(cluster, user, request, partition);
}

// Of several partitions, those that the job may not use are left out.
Status ChoosePartitions(const Cluster& cluster, const Caller& caller, const std::string& user,
                        JobRequest& request) {
  // As in Slurm, the reservation's comes before the default.
  for (const std::string& name : request.resources.reservations) {
    const auto reservation = cluster.state().reservations.find(name);
    if (request.partitions.empty() && reservation != cluster.state().reservations.end() &&
        cluster.FindPartition(reservation->second.partition) != nullptr)
      request.partitions = {reservation->second.partition};
  }
  if (request.partitions.empty()) {
    const auto fallback = std::ranges::find_if(cluster.partitions(), &Partition::is_default);
    if (fallback == cluster.partitions().end())
      return Fail("No partition specified or system default partition");
    request.partitions = {fallback->name};
  }
  RETURN_IF_ERROR(ChooseAccountAndQos(cluster, user, request.partitions.front(), request));
  std::vector<std::string> usable;
  Status refusal;
  for (const std::string& name : request.partitions) {
    const Partition* partition = cluster.FindPartition(name);
    if (partition == nullptr)
      return Fail("Invalid partition name specified: {}", Printable(name.substr(0, 100)));
    const bool closed =
        partition->state == PartitionState::kDrain || partition->state == PartitionState::kInactive;
    if (const Partition* other = cluster.FindPartition(partition->alternate);
        closed && other != nullptr)
      partition = other;
    if (const Status access = CheckAccess(cluster, caller, user, request, *partition);
        !access.ok()) {
      refusal = access;
    } else if (!IsListed(usable, partition->name)) {
      usable.push_back(partition->name);
    }
  }
  if (usable.empty()) return refusal;
  request.partitions = std::move(usable);
  return {};
}

Status CheckNodeLists(const Cluster& cluster, const ResourceRequest& request) {
  std::set<std::string> required;
  for (const std::string* list : {&request.required_nodes, &request.excluded_nodes}) {
    if (list->empty()) continue;
    const Result<std::vector<std::string>> names = ExpandHostList(*list);
    if (!names.ok()) return Fail("Invalid node name specified: {}", names.error().message);
    for (const std::string& name : *names) {
      if (cluster.FindNode(name) == nullptr)
        return Fail("Invalid node name specified: there is no node {}", Quoted(name));
      if (list == &request.required_nodes) {
        required.insert(name);
      } else if (required.contains(name)) {
        return Fail("Invalid node name specified: {} is both required and excluded", name);
      }
    }
  }
  return {};
}

Status CheckFeatures(const NodeTable& table, const std::string& text) {
  if (text.empty()) return {};
  ASSIGN_OR_RETURN(const Constraint constraint, ParseConstraint(text));
  for (const std::string& feature : constraint.features) {
    if (std::ranges::none_of(table.nodes, [&](const NodeConfig& node) {
          return IsListed(node.features, feature);
        })) {
      return Fail("Invalid feature specification: no node has {}", Quoted(feature));
    }
  }
  return {};
}

Status CheckSegments(const Topology& topology, const ResourceRequest& request) {
  const uint32_t segment = request.segment_nodes;
  if (topology.form != Topology::Form::kBlock || segment == 0 || request.min_nodes <= segment ||
      request.min_nodes % segment == 0)
    return {};
  return Fail("Node count specification invalid: {} nodes do not make whole segments of {}",
              request.min_nodes, segment);
}

Status ApplyMemoryPolicy(const MemoryPolicy& policy, ResourceRequest& request) {
  if (!request.memory_per_node_mib && !request.memory_per_cpu_mib && !request.memory_per_gpu_mib) {
    if (policy.default_per_gpu_mib != 0 && AsksForGpus(request)) {
      request.memory_per_gpu_mib = policy.default_per_gpu_mib;
    } else if (policy.default_per_cpu_mib != 0 ||
               (policy.max_per_cpu_mib != 0 && policy.default_per_node_mib == 0)) {
      request.memory_per_cpu_mib =
          policy.default_per_cpu_mib != 0 ? policy.default_per_cpu_mib : policy.max_per_cpu_mib;
    } else if (policy.default_per_node_mib != 0 || policy.max_per_node_mib != 0) {
      request.memory_per_node_mib =
          policy.default_per_node_mib != 0 ? policy.default_per_node_mib : policy.max_per_node_mib;
    }
  }
  if (policy.max_per_node_mib != 0) {
    const uint64_t cpus =
        uint64_t{std::max(request.tasks_per_node, 1U)} * std::max(request.cpus_per_task, 1U);
    if (request.memory_per_node_mib == 0) request.memory_per_node_mib = policy.max_per_node_mib;
    if (request.memory_per_node_mib > policy.max_per_node_mib ||
        request.memory_per_cpu_mib > policy.max_per_node_mib / cpus) {
      return Fail("Memory required by task is not available: the limit for a node is {}",
                  FormatMemory(policy.max_per_node_mib));
    }
  }
  // As in Slurm, a job that needs more than its CPUs' share of memory is given more CPUs.
  if (const uint64_t most = policy.max_per_cpu_mib; most != 0) {
    const auto cpus_for = [&](uint64_t mib) { return (mib + most - 1) / most; };
    const auto count = [](uint64_t cpus) {
      return static_cast<uint32_t>(std::min<uint64_t>(cpus, kMaxTasks));
    };
    if (request.memory_per_cpu_mib > most) {
      const uint64_t factor = cpus_for(*request.memory_per_cpu_mib);
      request.cpus_per_task = count(factor * std::max(request.cpus_per_task, 1U));
      request.memory_per_cpu_mib = (*request.memory_per_cpu_mib + factor - 1) / factor;
    } else if (request.memory_per_node_mib > most) {
      request.min_cpus_per_node =
          std::max(request.min_cpus_per_node, count(cpus_for(*request.memory_per_node_mib)));
    } else if (request.memory_per_node_mib == 0 || request.memory_per_cpu_mib == 0) {
      request.memory_per_node_mib.reset();
      request.memory_per_cpu_mib = most;
    }
  }
  return {};
}

// Names the first thing that no node of the partition has enough of.
std::string WhyUnavailable(const NodeTable& table, const Partition& partition,
                           const ResourceRequest& request) {
  Hardware most;
  std::vector<uint64_t> most_gres(request.gres_per_node.size());
  for (const std::string& name : partition.nodes) {
    const std::optional<NodeIndex> node = table.Find(name);
    if (!node) continue;
    const NodeShape& shape = table.ShapeOf(*node);
    most.cpus = std::max(most.cpus, table.nodes[*node].hardware.cpus);
    most.memory_mib = std::max(most.memory_mib, table.Memory(*node));
    most.tmp_disk_mib = std::max(most.tmp_disk_mib, table.nodes[*node].hardware.tmp_disk_mib);
    for (size_t i = 0; i < most_gres.size(); ++i) {
      most_gres[i] = std::max(most_gres[i],
                              MostOf(shape, shape.all, table.kinds.Find(request.gres_per_node[i])));
    }
  }
  const auto lacks = [&](std::string_view what, const std::string& asked, const auto& have) {
    return fmt::format(
        "{} can not be satisfied: {} is asked for, but nodes in partition {} have at most {}", what,
        asked, partition.name, have);
  };
  const uint64_t cpus =
      std::max<uint64_t>(request.min_cpus_per_node, uint64_t{std::max(request.cpus_per_task, 1U)} *
                                                        std::max(request.tasks_per_node, 1U));
  if (cpus > most.cpus) return lacks("CPU count per node", std::to_string(cpus), most.cpus);
  const uint64_t memory =
      request.memory_per_node_mib.value_or(request.memory_per_cpu_mib.value_or(0) * cpus);
  if (memory > most.memory_mib)
    return lacks("Memory specification", FormatMemory(memory), FormatMemory(most.memory_mib));
  if (request.tmp_disk_mib > most.tmp_disk_mib)
    return lacks("Temporary disk specification", FormatMemory(request.tmp_disk_mib),
                 FormatMemory(most.tmp_disk_mib));
  for (size_t i = 0; i < most_gres.size(); ++i) {
    if (request.gres_per_node[i].count > most_gres[i])
      return lacks("GRES specification", Printable(FormatGresList({request.gres_per_node[i]})),
                   most_gres[i]);
  }
  return fmt::format(
      "no set of nodes in partition {} meets the whole request{}", partition.name,
      table.network.form == Topology::Form::kFlat ? "" : " within the network of topology.conf");
}

Error RefusalOf(Cluster& cluster, const Job& job, const std::string& partition_name,
                Reason obstacle) {
  const Partition& partition = *cluster.FindPartition(partition_name);
  switch (obstacle) {
    case Reason::kPartitionTimeLimit:
      return Fail(
          "Requested time limit is invalid (missing or exceeds some limit): partition {} allows {}",
          partition.name, FormatLongDuration(partition.max_time));
    case Reason::kPartitionNodeLimit:
      return Fail("Node count specification invalid");
    case Reason::kPartitionConfig:
      return Fail("More processors requested than permitted");
    default:
      return Fail(
          "Requested node configuration is not available: {}",
          WhyUnavailable(cluster.early_scheduler().table(), partition, job.request->resources));
  }
}

Result<Reason> CheckFit(Cluster& cluster, Job& job) {
  using Enforce = ClusterConfig::EnforceLimits;
  const Enforce enforce = cluster.config().enforce_partition_limits;
  const std::vector<std::string>& names = job.request->partitions;
  std::optional<Scheduler::Assessment> best;
  const std::string* best_name = nullptr;
  for (const std::string& name : names) {
    const Scheduler::Assessment assessment = cluster.early_scheduler().Assess(job, name);
    if (enforce == Enforce::kAll && assessment.obstacle != Reason::kNone)
      return RefusalOf(cluster, job, name, assessment.obstacle);
    if (!best || (best->obstacle != Reason::kNone && (assessment.obstacle == Reason::kNone ||
                                                      best->obstacle == Reason::kBadConstraints))) {
      best = assessment;
      best_name = &name;
    }
  }
  job.requested = Footprint(cluster, job, *cluster.FindPartition(*best_name), best->requested).tres;
  // As in Slurm, a held job need not fit yet: its owner may mean to change it first.
  const bool hopeless = best->obstacle == Reason::kBadConstraints && job.hold == Hold::kNone;
  if (hopeless || (enforce == Enforce::kAny && best->obstacle != Reason::kNone))
    return RefusalOf(cluster, job, *best_name, best->obstacle);
  const bool all_down = std::ranges::all_of(names, [&](const std::string& name) {
    return cluster.FindPartition(name)->state == PartitionState::kDown;
  });
  return all_down ? Reason::kPartitionDown : best->obstacle;
}

// A partition's DefaultTime holds even if it is beyond the QOS's MaxWall, as in Slurm.
void ChooseTimeLimit(Job& job, const Partition& partition, Duration longest_wall) {
  job.time_limit =
      job.request->time_limit.value_or(partition.default_time.value_or(partition.max_time));
  if (job.request->time_limit || partition.default_time || longest_wall >= job.time_limit ||
      longest_wall == Duration())
    return;
  JobRequest request = *job.request;
  request.time_limit = job.time_limit = longest_wall;
  job.request = Share(std::move(request));
}

}  // namespace

Status CheckMinTime(const Job& job) {
  if (job.request->resources.min_time > job.time_limit)
    return Fail("Invalid time-min specification (exceeds job's time or other limits)");
  return {};
}

Result<Reason> Admit(Cluster& cluster, const Caller& caller, Job& job) {
  const ClusterConfig& config = cluster.config();
  JobRequest request = *job.request;
  RETURN_IF_ERROR(CheckLimits(request));
  if (!request.requeue) request.requeue = config.job_requeue;
  if (request.open_mode == OpenMode::kDefault && config.job_file_append)
    request.open_mode = OpenMode::kAppend;
  RETURN_IF_ERROR(AdmitReboot(cluster, caller, request));
  RETURN_IF_ERROR(ChoosePartitions(cluster, caller, job.owner.user, request));
  RETURN_IF_ERROR(ChooseWckey(cluster, job.owner.user, request));
  // A job that is admitted again, after an update, keeps what it has.
  if (!cluster.FindJob(job.id)) ApplyDefaultGpus(cluster, request);

  ResourceRequest& resources = request.resources;
  RETURN_IF_ERROR(CheckNodeLists(cluster, resources));
  RETURN_IF_ERROR(CheckFeatures(cluster.early_scheduler().table(), resources.constraint));
  RETURN_IF_ERROR(CheckFeatures(cluster.early_scheduler().table(), resources.preferred_constraint));
  RETURN_IF_ERROR(CheckGres(config, resources));
  RETURN_IF_ERROR(CheckLicenses(cluster, resources));
  RETURN_IF_ERROR(CheckSegments(config.topology, resources));
  if (resources.max_switches != 0)
    resources.switch_wait =
        std::min(resources.switch_wait.value_or(kUnlimited), config.max_switch_wait);
  if (config.one_task_per_core && resources.tasks_per_core == 0 && !resources.overcommit)
    resources.tasks_per_core = 1;
  if (resources.tasks_per_node > config.max_tasks_per_node) {
    return Fail("Task count specification invalid: MaxTasksPerNode is {}",
                config.max_tasks_per_node);
  }
  const Partition& first = *cluster.FindPartition(request.partitions.front());
  RETURN_IF_ERROR(ApplyMemoryPolicy(first.memory, resources));
  job.request = Share(std::move(request));
  const LimitTerms& terms = cluster.accountant().limits().TermsOf(job, first);
  job.association = terms.association == nullptr ? AssociationId::kNone : terms.association->id;
  if (job.time_limit == Duration()) ChooseTimeLimit(job, first, LongestWall(terms));
  RETURN_IF_ERROR(CheckMinTime(job));
  ASSIGN_OR_RETURN(const Reason obstacle, CheckFit(cluster, job));
  RETURN_IF_ERROR(CheckReservations(cluster, caller, job));
  RETURN_IF_ERROR(CheckDenyOnLimit(cluster, job));
  return obstacle;
}

}  // namespace drover
