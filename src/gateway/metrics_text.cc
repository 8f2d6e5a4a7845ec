#include "gateway/metrics_text.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/version.h"
#include "views/node_view.h"

namespace drover {
namespace {

constexpr double kBytesInMib = 1 << 20;

// By labels, as they stand between the braces.
using MetricSeries = std::map<std::string, double>;

std::string MetricLabel(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char c : Printable(value)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return fmt::format("{}=\"{}\"", name, escaped);
}

double AsReal(uint64_t count) { return static_cast<double>(count); }
double AsSeconds(Duration length) { return std::chrono::duration<double>(length).count(); }

class Exposition {
 public:
  void Gauges(std::string_view name, std::string_view help, const MetricSeries& series) {
    Family(name, "gauge", help, series);
  }
  void Gauge(std::string_view name, std::string_view help, double value) {
    Gauges(name, help, {{"", value}});
  }
  void Counters(std::string_view name, std::string_view help, const MetricSeries& series) {
    Family(name, "counter", help, series);
  }
  void Counter(std::string_view name, std::string_view help, uint64_t value) {
    Counters(name, help, {{"", AsReal(value)}});
  }

  void Buckets(std::string_view name, std::string_view help, const Histogram& histogram) {
    Heading(name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < histogram.counts.size(); ++i) {
      count += histogram.counts[i];
      const std::string bound =
          i < histogram.bounds.size() ? fmt::format("{}", histogram.bounds[i]) : "+Inf";
      text_ += fmt::format("drover_{}_bucket{{le=\"{}\"}} {}\n", name, bound, count);
    }
    text_ += fmt::format("drover_{0}_sum {1}\ndrover_{0}_count {2}\n", name, histogram.sum, count);
  }

  std::string Take() { return std::move(text_); }

 private:
  void Heading(std::string_view name, std::string_view type, std::string_view help) {
    text_ += fmt::format("# HELP drover_{0} {1}\n# TYPE drover_{0} {2}\n", name, help, type);
  }

  void Family(std::string_view name, std::string_view type, std::string_view help,
              const MetricSeries& series) {
    if (series.empty()) return;
    Heading(name, type, help);
    for (const auto& [labels, value] : series) {
      text_ += labels.empty() ? fmt::format("drover_{} {}\n", name, value)
                              : fmt::format("drover_{}{{{}}} {}\n", name, labels, value);
    }
  }

  std::string text_;
};

void ExposeQueue(Exposition& out, const Metrics& metrics,
                 const std::vector<Partition>& partitions) {
  MetricSeries jobs;
  MetricSeries cpus;
  MetricSeries gpus;
  MetricSeries memory;
  MetricSeries reasons;
  MetricSeries waits;
  const auto add = [&](const JobCensus& group) {
    // Users choose these lists, so each as a label of its own would let them make endless series.
    const bool several = group.partition.find(',') != std::string::npos;
    const std::string partition = MetricLabel("partition", several ? "(several)" : group.partition);
    const std::string labels =
        fmt::format("{},{}", partition, MetricLabel("state", ToLower(StateName(group.state))));
    jobs[labels] += AsReal(group.jobs);
    cpus[labels] += AsReal(group.cpus);
    gpus[labels] += AsReal(group.gpus);
    memory[labels] += AsReal(group.memory_mib) * kBytesInMib;
    waits[partition] = std::max(waits[partition], AsSeconds(group.longest_wait));
    if (group.state != JobState::kPending || group.jobs == 0) return;
    reasons[fmt::format("{},{}", partition, MetricLabel("reason", ReasonName(group.reason)))] +=
        AsReal(group.jobs);
  };
  // An idle partition shows zeros, not gaps.
  for (const Partition& partition : partitions) {
    for (const JobState state : {JobState::kPending, JobState::kRunning})
      add({partition.name, state});
  }
  std::ranges::for_each(metrics.census, add);
  out.Gauges("jobs", "Jobs that have not finished. Each task of an array counts.", jobs);
  out.Gauges("jobs_cpus", "CPUs that those jobs hold or wait for.", cpus);
  out.Gauges("jobs_gpus", "GPUs that those jobs hold or wait for.", gpus);
  out.Gauges("jobs_memory_bytes", "Memory that those jobs hold or wait for.", memory);
  out.Gauges("jobs_pending", "Pending jobs, by the reason that squeue gives.", reasons);
  out.Gauges("jobs_longest_wait_seconds", "The longest that a pending job has been eligible.",
             waits);
}

const char* MetricStateOf(const NodeState& state) {
  if (state.base == NodeState::Base::kFuture) return "future";
  if (state.phase == NodePower::Phase::kOff) return "powered_down";
  if (state.base == NodeState::Base::kDown) return "down";
  if (state.drain || state.fail) return IsBusy(state) ? "draining" : "drained";
  if (state.silent || state.base == NodeState::Base::kUnknown) return "not_responding";
  if (state.base == NodeState::Base::kAllocated) return "allocated";
  return state.base == NodeState::Base::kMixed ? "mixed" : "idle";
}

void CountNodeGpus(const NodeRow& node, bool in_service, MetricSeries& gpus) {
  for (const Gres& gres : node.config.gres) {
    if (gres.name != kGpu) continue;
    uint64_t allocated = 0;
    IdSet held;
    for (const GresGrant& grant : node.allocated_gres) {
      if (grant.gres.name != kGpu || grant.gres.type != gres.type) continue;
      allocated = grant.gres.count;
      held = grant.devices;
    }
    const uint64_t free = gres.count - std::min(allocated, gres.count);
    const uint64_t faulty = std::min<uint64_t>(
        free, std::ranges::count_if(node.config.devices, [&](const Device& device) {
          return device.name == kGpu && device.type == gres.type && !device.fault.empty() &&
                 !held.Contains(device.number);
        }));
    const auto count = [&](std::string_view state, uint64_t number) {
      gpus[fmt::format("{},{}", MetricLabel("state", state), MetricLabel("type", gres.type))] +=
          AsReal(number);
    };
    count("allocated", allocated);
    count("faulty", faulty);
    count("idle", in_service ? free - faulty : 0);
    count("unavailable", in_service ? 0 : free - faulty);
  }
}

void ExposeNodes(Exposition& out, const std::vector<NodeRow>& rows) {
  MetricSeries nodes;
  for (const char* state : {"allocated", "down", "drained", "draining", "future", "idle", "mixed",
                            "not_responding", "powered_down"}) {
    nodes[MetricLabel("state", state)] = 0;
  }
  MetricSeries cpus;
  MetricSeries memory;
  MetricSeries gpus;
  MetricSeries gpu_use;
  MetricSeries gpu_memory;
  for (const NodeRow& node : rows) {
    const NodeState state = StateOf(node);
    nodes[MetricLabel("state", MetricStateOf(state))] += 1;
    if (node.future) continue;
    const bool in_service = !IsOutOfService(state);
    const auto split = [&](MetricSeries& series, double allocated, double total) {
      const double free = std::max(total - allocated, 0.0);
      series[R"(state="allocated")"] += allocated;
      series[R"(state="idle")"] += in_service ? free : 0;
      series[R"(state="unavailable")"] += in_service ? 0 : free;
    };
    split(cpus, node.allocated_cpus, node.config.hardware.cpus);
    split(memory, AsReal(node.allocated_memory_mib) * kBytesInMib,
          AsReal(node.config.hardware.memory_mib) * kBytesInMib);
    CountNodeGpus(node, in_service, gpus);
    for (const GpuLoad& gpu : node.load.gpus) {
      const std::string labels =
          fmt::format("gpu=\"{}\",{}", gpu.number, MetricLabel("node", node.config.name));
      gpu_use[labels] = gpu.busy_percent / 100.0;
      gpu_memory[labels] = AsReal(gpu.memory_mib) * kBytesInMib;
    }
  }
  out.Gauges("nodes", "Nodes. Each is in one state.", nodes);
  out.Gauges("cpus", "The nodes' CPUs.", cpus);
  out.Gauges("memory_bytes", "The nodes' memory.", memory);
  out.Gauges("gpus", "The nodes' GPUs.", gpus);
  out.Gauges("gpu_busy_ratio", "How busy a GPU of a node that has jobs is.", gpu_use);
  out.Gauges("gpu_memory_used_bytes", "The memory in use on such a GPU.", gpu_memory);
}

}  // namespace

std::string MetricsText(const Metrics& metrics, const ClusterRows& cluster) {
  Exposition out;
  out.Gauges("build_info", "The gateway's release.",
             {{MetricLabel("version", DroverVersion()), 1}});
  out.Gauge("controller_start_time_seconds", "When the controller began to lead.",
            AsSeconds(metrics.start_time.time_since_epoch()));
  ExposeQueue(out, metrics, cluster.partitions);
  out.Counter("jobs_submitted_total", "Jobs submitted.", metrics.submitted);
  out.Counter("jobs_started_total", "Jobs started.", metrics.started);
  out.Counter("jobs_backfilled_total", "Jobs started ahead of one of higher rank.",
              metrics.backfilled);
  MetricSeries ended;
  for (const EndCount& count : metrics.ended)
    ended[MetricLabel("state", ToLower(StateName(count.state)))] = AsReal(count.jobs);
  out.Counters("jobs_ended_total", "Attempts at jobs that have ended.", ended);
  out.Buckets("job_wait_seconds", "From a job's being eligible to its start.", metrics.waits);
  if (!cluster.nodes.empty()) ExposeNodes(out, cluster.nodes);
  out.Buckets("scheduler_pass_seconds", "How long a pass of the scheduler takes.", metrics.passes);
  out.Buckets("log_commit_seconds", "How long a batch takes to become durable.", metrics.commits);
  out.Gauge("log_last_batch", "The number of the log's last batch.", AsReal(metrics.last_batch));
  out.Gauge("history_backlog", "Changes that the history has yet to take.",
            AsReal(metrics.history_backlog));
  out.Gauge("controller_connections", "Commands and gateways connected to the controller.",
            AsReal(metrics.connections));
  out.Gauge("event_followers", "Those of them that wait for events.", AsReal(metrics.followers));
  return out.Take();
}

}  // namespace drover
