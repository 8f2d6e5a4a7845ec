#include "simulate/site.h"

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "model/scheduling_config.h"
#include "simulate/accounts.h"

namespace drover::simulate {
namespace {

constexpr Duration kSmallFirstFor = std::chrono::hours(24);

bool HasPartition(const ClusterConfig& config, const std::string& name) {
  return std::ranges::find(config.partitions, name, &Partition::name) != config.partitions.end();
}

void UseOneCoreNodes(uint32_t count, ClusterConfig& config) {
  Partition all{.name = "all", .is_default = true};
  all.nodes.reserve(count);
  config.nodes.clear();
  config.nodes.reserve(count);
  for (uint32_t i = 1; i <= count; ++i) {
    all.nodes.push_back(fmt::format("n{}", i));
    config.nodes.push_back({.name = all.nodes.back(), .hardware = {1, 1, 1, 1, 1, 1024}});
  }
  config.partitions = {std::move(all)};
  config.topology = {};
}

// Takes away what a trace knows nothing of, and what only protects a real controller.
void OpenUp(ClusterConfig& config) {
  config.max_job_count = UINT32_MAX;
  config.min_job_age = {};
  config.inactive_limit = {};
  for (Partition& partition : config.partitions) {
    partition.allow_groups.clear();
    partition.allow_submit_hosts.clear();
    partition.root_only = false;
  }
}

std::string ApplyPolicy(PolicyChoice choice, bool configured, ClusterConfig& config) {
  SchedulingConfig scheduling = *config.scheduling;
  scheduling.enforce.wckeys = false;
  if (!configured) scheduling.priority.multifactor = false;
  std::string words = configured ? "as configured" : "Drover's default, backfill in order of age";
  if (choice == PolicyChoice::kEasy) {
    scheduling.priority = {.multifactor = false};
    scheduling.backfill = {.promises = 1};
    scheduling.preemption = {};
    config.node_settings.kill_wait = {};
    for (Partition& partition : config.partitions) partition.over_time_limit = {};
    words = "easy: first come first served, with one promise";
  } else if (choice == PolicyChoice::kBest) {
    scheduling.backfill = {.small_first = kSmallFirstFor,
                           .estimate = BackfillConfig::Estimate::kHistory};
    words = fmt::format("best: small and short jobs first, until one has waited {}",
                        Spoken(kSmallFirstFor));
  }
  config.scheduling = Share(std::move(scheduling));
  return words;
}

void DescribeMachine(const Trace& trace, Site& site) {
  uint64_t nodes = 0;
  for (const NodeConfig& node : site.config.nodes) {
    if (node.initial_state != NodeConfig::InitialState::kUp) continue;
    ++nodes;
    site.cpus += node.hardware.cpus;
    for (const Gres& gres : node.gres) site.gpus += gres.name == kGpu ? gres.count : 0;
  }
  if (site.one_core_nodes) {
    site.machine = Counted(nodes, "one-core node");
    if (std::ranges::any_of(trace.jobs, [](const TraceJob& job) { return job.gpus != 0; }))
      site.notes.emplace_back("One-core nodes count only CPUs. For GPUs, use --config alone.");
    return;
  }
  site.machine = fmt::format("{} with {}", Counted(nodes, "node"), Counted(site.cpus, "CPU"));
  if (site.gpus != 0) site.machine += " and " + Counted(site.gpus, "GPU");
  const auto moved = std::ranges::count_if(trace.jobs, [&](const TraceJob& job) {
    return !job.partition.empty() && !HasPartition(site.config, job.partition);
  });
  if (moved != 0) {
    site.notes.push_back(
        fmt::format("{} of partitions that are not configured went to the default one.",
                    Counted(static_cast<uint64_t>(moved), "job")));
  }
}

void AskForSize(const TraceJob& job, ResourceRequest& resources) {
  const auto share = [](uint64_t total, uint64_t parts) { return (total + parts - 1) / parts; };
  resources.min_nodes = resources.max_nodes = job.nodes;
  if (job.nodes != 0 && job.cpus % job.nodes == 0) {
    resources.tasks = job.nodes;
    resources.cpus_per_task = job.cpus / job.nodes;
  }
  if (job.gpus != 0 && job.nodes != 0 && job.gpus % job.nodes == 0) {
    resources.gres_per_node = {{std::string(kGpu), job.gpu_type, job.gpus / job.nodes}};
  } else if (job.gpus != 0) {
    resources.gpus_per_job = {std::string(kGpu), job.gpu_type, job.gpus};
  }
  if (job.memory_mib != 0 && resources.cpus_per_task != 0) {
    resources.memory_per_node_mib = share(job.memory_mib, job.nodes);
  } else if (job.memory_mib != 0) {
    resources.memory_per_cpu_mib = share(job.memory_mib, job.cpus);
  }
}

}  // namespace

Result<Site> MakeSite(const Trace& trace, Choices choices) {
  const bool configured = choices.config.has_value();
  const uint32_t processors =
      choices.processors != 0 || configured ? choices.processors : trace.processors;
  if (!configured && processors == 0)
    return Fail("the trace does not say how large its machine is; give --processors or --config");
  if (!configured && choices.accounts)
    return Fail("--accounts needs --config, which says how limits and shares count");
  if (processors > kMaxProcessors)
    return Fail("at most {} can be simulated", Counted(kMaxProcessors, "one-core node"));

  Site site{.one_core_nodes = processors != 0, .has_accounts = configured};
  site.config.node_settings.cluster_name = "simulated";
  if (configured) site.config = *std::move(choices.config);
  if (site.one_core_nodes) UseOneCoreNodes(processors, site.config);
  OpenUp(site.config);
  site.policy = ApplyPolicy(choices.policy, configured, site.config);
  site.directory = InitialDirectory(site.config.node_settings.cluster_name);
  if (site.has_accounts) RETURN_IF_ERROR(FillDirectory(trace, choices.accounts, site));
  DescribeMachine(trace, site);
  return site;
}

JobRequest RequestOf(const Site& site, const TraceJob& job) {
  // Only a batch job can be requeued, but its step costs time.
  const bool preempts = site.config.scheduling->preemption.kind != PreemptionConfig::Kind::kNone;
  JobRequest request{.kind = preempts ? JobKind::kBatch : JobKind::kDetached,
                     .name = "job",
                     .resources = {.tasks = job.cpus},
                     .work_dir = "/"};
  if (job.limit != Duration()) request.time_limit = job.limit;
  if (site.has_accounts) {
    request.account = AccountOf(site.directory, job);
    request.qos = job.qos;
  }
  if (site.one_core_nodes) return request;
  if (HasPartition(site.config, job.partition)) request.partitions = {job.partition};
  AskForSize(job, request.resources);
  return request;
}

}  // namespace drover::simulate
