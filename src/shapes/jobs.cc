#include "shapes/jobs.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/text.h"
#include "model/federated_job.h"
#include "model/licenses.h"
#include "model/mail.h"
#include "model/tres.h"
#include "shapes/parts.h"
#include "views/gres_text.h"
#include "views/job_view.h"

namespace drover::shapes {
namespace {

// Slurm's mark for a job that has no specialised threads.
constexpr uint32_t kNoThreadSpec = 32766;

void WriteJobStates(ShapeWriter& out, std::string_view key, const Job& job) {
  const JobState shown = ShownState(job);
  out.Flags(key, {StateName(job.state), FlagIf(shown != job.state, StateName(shown))});
}

void WriteJobFlags(ShapeWriter& out, const Job& job) {
  const JobRequest& request = *job.request;
  const ResourceRequest& wanted = request.resources;
  const auto awaited = [](const Dependency& item) {
    return item.state != Dependency::State::kFulfilled;
  };
  const bool depends =
      job.state == JobState::kPending && std::ranges::any_of(job.dependencies.items, awaited);
  out.Flags("flags",
            {FlagIf(request.kill_on_invalid_dependency == true, "KILL_INVALID_DEPENDENCY"),
             FlagIf(request.kill_on_invalid_dependency == false, "NO_KILL_INVALID_DEPENDENCY"),
             FlagIf(wanted.gres_binding == GresBinding::kEnforce, "GRES_BINDING_ENFORCED"),
             FlagIf(wanted.gres_binding == GresBinding::kDisable, "GRES_BINDING_DISABLED"),
             FlagIf(wanted.spread, "SPREAD_JOB"),
             FlagIf(wanted.use_min_nodes, "PREFER_MINIMUM_NODE_COUNT"),
             FlagIf(job.het.leader != JobId::kNone, "HETEROGENEOUS_JOB"),
             FlagIf(wanted.tasks != 0, "EXACT_TASK_COUNT_REQUESTED"),
             FlagIf(wanted.cpus_per_task != 0, "EXACT_CPU_COUNT_REQUESTED"),
             FlagIf(HasStarted(job), "JOB_WAS_RUNNING"),
             FlagIf(!job.cron_times.empty(), "CRON_JOB"), FlagIf(depends, "DEPENDENT")});
}

void WriteIdentity(ShapeWriter& out, const Site& site, const Job& job) {
  const JobRequest& request = *job.request;
  out.Integer("job_id", Number(job.id));
  out.Text("name", request.name);
  out.Text("cluster", site.cluster());
  out.Number("array_job_id", Number(job.array.id));
  out.Number("array_task_id", TaskIdOf(job));
  out.Number("array_max_tasks", job.array.throttle);
  out.Text("array_task_string", StandsForTasks(job) ? ArrayTaskText(job) : std::string());
  out.Number("het_job_id", Number(job.het.leader));
  out.Text("het_job_id_set", HetIdSet(job));
  out.Number("het_job_offset", job.het.offset);
  out.Integer("user_id", job.owner.uid);
  out.Text("user_name", job.owner.user);
  out.Integer("group_id", job.owner.gid);
  out.Text("group_name", job.owner.group);
  out.Text("account", request.account);
  out.Integer("association_id", Number(job.association));
  out.Text("qos", request.qos);
  out.Text("wckey", request.wckey);
  out.Text("partition", PartitionText(job));
  out.Text("resv_name", ReservationText(job));
  out.Text("comment", request.comment);
  out.Text("admin_comment", job.admin_comment);
  out.Text("system_comment", job.detail);
  out.Text("allocating_node", job.submit_host);
}

void WriteFederation(ShapeWriter& out, const Job& job) {
  const FederatedPart* part = PartOf(job);
  const auto list = [](const std::vector<std::string>& names) { return Join(names, ","); };
  out.Text("cluster_features", part ? part->choice.constraint : std::string_view());
  out.Text("federation_origin", part ? part->origin : std::string_view());
  out.Text("federation_siblings_active", part ? list(ActiveSiblings(job)) : std::string());
  out.Text("federation_siblings_viable", part ? list(part->viable) : std::string());
}

void WriteProgress(ShapeWriter& out, const JobRow& row) {
  const Job& job = *row.job;
  const bool held_for_exit = ShownState(job) == JobState::kSpecialExit && job.earlier_run;
  WriteJobStates(out, "job_state", job);
  out.Text("state_reason", ReasonName(row.reason));
  out.Text("state_description", "");
  WriteJobFlags(out, job);
  out.Bool("hold", job.hold != Hold::kNone);
  out.Number("priority", row.priority);
  out.Integer("nice", job.request->nice);
  out.Text("dependency", FormatDependencies(job.dependencies));
  out.Bool("requeue", job.request->requeue.value_or(false));
  out.Integer("restart_cnt", job.attempt);
  WriteExit(out, "exit_code", held_for_exit ? (*job.earlier_run)->exit : job.exit);
  WriteExit(out, "derived_exit_code", job.derived_exit);
  out.Text("failed_node", FailedNodeOf(job));
  // A job in several partitions is listed with the highest of its priorities alone.
  out.List("priority_by_partition", std::array<int, 0>(), [&](int priority) {
    out.Text("partition", "");
    out.Integer("priority", priority);
  });
}

void WriteJobTimes(ShapeWriter& out, const JobRow& row, Time now) {
  // When Slurm says that a job without a limit ends.
  constexpr Duration kYear = std::chrono::days(365);
  const Job& job = *row.job;
  const ResourceRequest& wanted = job.request->resources;
  const Time start = ShownStartTime(row, now);
  const Time end = ShownEndTime(row, now);
  Duration before_suspension{};
  if (job.state == JobState::kSuspended) {
    before_suspension = RunTime(job, now);
  } else if (IsSet(job.suspend_time)) {
    before_suspension = job.suspend_time - job.start_time - job.suspended_for;
  }
  out.Moment("submit_time", job.submit_time);
  out.Moment("eligible_time", ShownEligibleTime(row));
  out.Moment("accrue_time", ShownAccrueTime(job));
  out.Moment("start_time", start);
  out.Moment("end_time", IsSet(end) || !HasStarted(job) ? end : start + kYear);
  out.Moment("deadline", wanted.deadline);
  out.Moment("suspend_time", job.suspend_time);
  out.Number("pre_sus_time", InSeconds(before_suspension));
  out.Moment("preempt_time", job.preemption.chosen);
  out.Moment("preemptable_time", row.preemptable_from);
  out.Moment("last_sched_evaluation", job.state == JobState::kPending ? now : start);
  out.Number("time_limit", InMinutes(job.time_limit));
  out.Number("time_minimum", InMinutes(wanted.min_time.value_or(Duration())));
}

void WriteWishes(ShapeWriter& out, const JobRow& row) {
  const Job& job = *row.job;
  const ResourceRequest& wanted = job.request->resources;
  out.Number("cpus", ShownCpus(job));
  out.Number("node_count", ShownNodeCount(job));
  out.Number("max_nodes", HasStarted(job) ? 0 : wanted.max_nodes);
  out.Number("tasks", ShownTasks(job));
  out.Number("cpus_per_task", std::max(wanted.cpus_per_task, 1U));
  out.Number("tasks_per_core", NonZeroOr(wanted.tasks_per_core, kInfinite));
  out.Number("tasks_per_socket", NonZeroOr(wanted.tasks_per_socket, kInfinite));
  out.Number("tasks_per_node", wanted.tasks_per_node);
  out.Number("tasks_per_tres", wanted.tasks_per_gpu);
  out.Number("sockets_per_node", NonZeroOr(wanted.sockets_per_node, kUnset));
  out.Number("cores_per_socket", NonZeroOr(wanted.cores_per_socket, kUnset));
  out.Number("threads_per_core", NonZeroOr(wanted.threads_per_core, kUnset));
  out.Number("memory_per_cpu", AmountOr(wanted.memory_per_cpu_mib, kUnset));
  out.Number("memory_per_node", AmountOr(wanted.memory_per_node_mib, kUnset));
  out.Number("minimum_cpus_per_node", MinCpusPerNode(job));
  out.Number("minimum_tmp_disk_per_node", wanted.tmp_disk_mib);
  out.Text("features", wanted.constraint);
  out.Text("prefer", wanted.preferred_constraint);
  out.Text("required_nodes", wanted.required_nodes);
  out.Text("excluded_nodes", wanted.excluded_nodes);
  out.Bool("contiguous", wanted.contiguous);
  out.Flags("shared", {FlagIf(row.sharing == Sharing::kExclusive, "none"),
                       FlagIf(row.sharing == Sharing::kExclusiveUser, "user"),
                       FlagIf(row.sharing == Sharing::kOversubscribe, "oversubscribe")});
  out.Integer("required_switches", wanted.max_switches);
  out.Integer("maximum_switch_wait_time",
              InSeconds(wanted.switch_wait.value_or(Duration())).number);
  out.Integer("segment_size", wanted.segment_nodes);
  out.Bool("reboot", job.request->reboot);
}

std::string GpusText(const Gres& gpus) {
  return gpus.count == 0 ? std::string() : GresRequestText({gpus});
}

std::string ForEachGpuText(uint64_t amount) {
  return amount == 0 ? std::string() : PerGpuText(amount);
}

void WriteTrackedWishes(ShapeWriter& out, const Site& site, const Job& job) {
  const ResourceRequest& wanted = job.request->resources;
  out.Text("tres_req_str", FormatTres(job.requested, site.tracked_gres(), TresOrder::kControl));
  out.Text("tres_per_job", GpusText(wanted.gpus_per_job));
  out.Text("tres_per_node", GresRequestText(wanted.gres_per_node));
  out.Text("tres_per_socket", GpusText(wanted.gpus_per_socket));
  out.Text("tres_per_task", GpusText(wanted.gpus_per_task));
  out.Text("tres_bind", TresBindText(*job.request));
  out.Text("cpus_per_tres", ForEachGpuText(wanted.cpus_per_gpu));
  out.Text("memory_per_tres", ForEachGpuText(wanted.memory_per_gpu_mib.value_or(0)));
  out.Text("licenses", FormatLicenses(wanted.licenses));
}

// If PrivateData hides the node, it has no sockets.
void WriteSockets(ShapeWriter& out, const Hardware& hardware, const IdSet& cpu_ids) {
  const uint32_t cores = hardware.cores_per_socket;
  const uint32_t ids_of_core = std::max(hardware.cpus / std::max(hardware.sockets * cores, 1U), 1U);
  out.List("sockets", std::views::iota(0U, hardware.sockets), [&](uint32_t socket) {
    out.Integer("index", socket);
    out.List("cores", std::views::iota(0U, cores), [&](uint32_t core) {
      const uint32_t first = (socket * cores + core) * ids_of_core;
      const bool held = std::ranges::any_of(std::views::iota(first, first + ids_of_core),
                                            [&](uint32_t id) { return cpu_ids.Contains(id); });
      out.Integer("index", core);
      out.Flags("status", {held ? "ALLOCATED" : "UNALLOCATED"});
    });
  });
}

void WriteNodeShares(ShapeWriter& out, const Site& site, const Job& job) {
  std::map<std::string_view, std::pair<uint64_t, uint64_t>> in_steps;  // CPUs and memory.
  for (const Shared<Step>& step : job.steps) {
    if (!IsNumbered(step->id)) continue;
    for (const StepNode& part : step->nodes) {
      in_steps[part.node].first += step->reserves_cpus ? part.cpus : 0;
      in_steps[part.node].second += part.memory_mib;
    }
  }
  size_t index = 0;
  out.List("allocation", job.allocation, [&](const NodeShare& share) {
    const std::pair<uint64_t, uint64_t> used = in_steps[share.node];
    const NodeRow* node = site.FindNode(share.node);
    out.Integer("index", index++);
    out.Text("name", share.node);
    out.Object("cpus", [&] {
      out.Integer("count", share.cpus);
      out.Integer("used", used.first);
    });
    out.Object("memory", [&] {
      out.Integer("used", used.second);
      out.Integer("allocated", share.memory_mib);
    });
    WriteSockets(out, node == nullptr ? Hardware() : node->config.hardware, share.cpu_ids);
  });
}

void WriteAllocation(ShapeWriter& out, const Site& site, const JobRow& row) {
  const Job& job = *row.job;
  const bool started = HasStarted(job);
  const Tres given = Allocated(job);
  std::vector<std::string> grants;
  for (const NodeShare& share : job.allocation) {
    if (!given.gres.empty()) grants.push_back(GrantsText(share.gres));
  }
  out.Text("nodes", started ? ShownNodeList(job) : std::string());
  out.Text("scheduled_nodes", row.planned_nodes);
  out.Text("batch_host", started ? std::string_view(job.allocation.front().node) : "");
  out.Text("tres_alloc_str",
           started ? FormatTres(given, site.tracked_gres(), TresOrder::kControl) : std::string());
  out.RealNumber("billable_tres",
                 started ? std::optional<double>(AmountOf(given, "billing")) : std::nullopt);
  out.Texts("gres_detail", grants);
  out.Text("licenses_allocated", FormatLicenses(given.licenses));
  out.Optional("job_resources", started, [&] {
    const bool whole = row.sharing == Sharing::kExclusive;
    const bool shared = row.sharing == Sharing::kOversubscribe;
    out.Flags("select_type", {site.cpu_unit()});
    out.Object("nodes", [&] {
      out.Integer("count", given.nodes);
      out.Flags("select_type", {whole ? "RESERVED" : shared ? "AVAILABLE" : "ONE_ROW"});
      out.Text("list", NodeList(job));
      out.Bool("whole", whole);
      WriteNodeShares(out, site, job);
    });
    out.Integer("cpus", given.cpus);
    out.Number("threads_per_core", NonZeroOr(job.request->resources.threads_per_core, kUnset));
  });
}

void WriteProgram(ShapeWriter& out, const Job& job) {
  const JobRequest& request = *job.request;
  const JobFiles files = FilesOf(job);
  const auto mails = [&](uint32_t type, std::string_view name) {
    return FlagIf((request.mail_types & type) != 0, name);
  };
  out.Bool("batch_flag", request.kind == JobKind::kBatch);
  out.Text("command", request.command);
  out.Text("current_working_directory", request.work_dir);
  out.Text("standard_input", files.input);
  out.Text("standard_output", files.output);
  out.Text("standard_error", files.error);
  out.Text("stdin_expanded", files.input_path);
  out.Text("stdout_expanded", files.output_path);
  out.Text("stderr_expanded", files.error_path);
  out.Text("container", ImageOf(request));
  out.Text("container_id", request.container ? std::string_view((*request.container)->name) : "");
  out.Text("cron", job.cron_times);
  out.Text("mail_user", request.mail_user.empty() ? job.owner.user : request.mail_user);
  out.Flags("mail_type", {mails(kMailBegin, "BEGIN"), mails(kMailEnd, "END"),
                          mails(kMailFail, "FAIL"), mails(kMailRequeue, "REQUEUE"),
                          mails(kMailTimeLimit, "TIME=100%"), mails(kMailTimeLimit90, "TIME=90%"),
                          mails(kMailTimeLimit80, "TIME=80%"), mails(kMailTimeLimit50, "TIME=50%"),
                          mails(kMailStageOut, "STAGE_OUT"), mails(kMailArrayTasks, "ARRAY_TASKS"),
                          mails(kMailInvalidDependency, "INVALID_DEPENDENCY")});
}

// Features that Drover lacks, as Slurm shows them when unused.
void WriteUnusedOfJob(ShapeWriter& out) {
  out.Text("batch_features", "");
  out.Text("burst_buffer", "");
  out.Text("burst_buffer_state", "");
  out.Integer("core_spec", 0);
  out.Integer("thread_spec", kNoThreadSpec);
  out.Number("cpu_frequency_minimum", kUnset);
  out.Number("cpu_frequency_maximum", kUnset);
  out.Number("cpu_frequency_governor", kUnset);
  out.Number("delay_boot", 0);
  out.Text("extra", "");
  out.Flags("job_size_str", {});
  out.Number("max_cpus", 0);
  out.Text("mcs_label", "");
  out.Text("network", "");
  out.Object("power", [&] { out.Flags("flags", {}); });
  out.Flags("profile", {"NOT_SET"});
  out.Number("resize_time", 0);
  out.Text("selinux_context", "");
  out.Integer("sockets_per_board", 0);
  out.Number("tasks_per_board", 0);
  out.Text("tres_freq", "");
}

}  // namespace

void BeginJobs(ShapeWriter& out) { out.BeginList("jobs"); }

void WriteJob(ShapeWriter& out, const Site& site, const JobRow& row, Time now) {
  out.Object(ShapeWriter::kItem, [&] {
    WriteIdentity(out, site, *row.job);
    WriteFederation(out, *row.job);
    WriteProgress(out, row);
    WriteJobTimes(out, row, now);
    WriteWishes(out, row);
    WriteTrackedWishes(out, site, *row.job);
    WriteAllocation(out, site, row);
    WriteProgram(out, *row.job);
    WriteUnusedOfJob(out);
  });
}

// The plan is repaired on each event, so it is as fresh as the listing.
void EndJobs(ShapeWriter& out, Time now) {
  out.EndList();
  out.Moment("last_backfill", now);
  out.Moment("last_update", now);
}

void WriteJobState(ShapeWriter& out, const Job& job) {
  out.Object(ShapeWriter::kItem, [&] {
    out.Text("job_id", DisplayId(job));
    WriteJobStates(out, "state", job);
  });
}

}  // namespace drover::shapes
