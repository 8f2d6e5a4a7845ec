#include "shapes/history.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "model/licenses.h"
#include "shapes/parts.h"

namespace drover::shapes {
namespace {

// What is the same for a job and its steps.
struct PastRun {
  std::string_view cluster;
  const HistoryRows& part;
  const HistoryRow& row;
  const std::optional<TimeWindow>& window;
};

struct Measured {
  std::string_view tres;
  Figure Usage::* figure;
};

// Slurm calls what goes into a task "requested", and what comes out "consumed".
constexpr auto kMeasuredIn = std::to_array<Measured>({{"cpu", &Usage::cpu_ms},
                                                      {"mem", &Usage::resident_bytes},
                                                      {"fs/disk", &Usage::read_bytes},
                                                      {"vmem", &Usage::virtual_bytes},
                                                      {"pages", &Usage::major_faults},
                                                      {"gres/gpumem", &Usage::gpu_memory_bytes},
                                                      {"gres/gpuutil", &Usage::gpu_busy_percent}});
constexpr auto kMeasuredOut = std::to_array<Measured>({{"fs/disk", &Usage::written_bytes}});

void WriteMeasures(ShapeWriter& out, const PastRun& run, const Usage& usage,
                   std::span<const Measured> measures) {
  const auto write = [&](std::string_view key, uint64_t (*statistic)(const Figure&)) {
    std::vector<TresAmount> amounts;
    for (const Measured& measure : measures) {
      const Figure& figure = usage.*measure.figure;
      if (figure.tasks != 0) amounts.push_back({std::string(measure.tres), statistic(figure)});
    }
    WriteTres(out, key, amounts, run.part.tracked_gres);
  };
  write("max", [](const Figure& figure) { return figure.max; });
  write("min", [](const Figure& figure) { return figure.min; });
  write("average", Average);
  write("total", [](const Figure& figure) { return figure.total; });
}

void WriteDurations(ShapeWriter& out, const RunSpan& span, const Usage& usage, Duration limit) {
  const auto processor_time = [&](std::string_view key, Duration time) {
    out.Object(key, [&] {
      out.Integer("seconds", time.count() / 1000);
      out.Integer("microseconds", time.count() % 1000 * 1000);
    });
  };
  out.Integer("elapsed", InSeconds(span.elapsed).number);
  out.Integer("suspended", InSeconds(span.suspended).number);
  out.Number("limit", InMinutes(limit));
  processor_time("system", usage.system_cpu);
  processor_time("user", usage.user_cpu);
  processor_time("total", usage.system_cpu + usage.user_cpu);
}

std::string CancellerOf(const Job& job, std::optional<uint32_t> uid) {
  if (!uid) return {};
  return *uid == job.owner.uid ? job.owner.user : UserName(*uid);
}

// Features that Drover lacks, as Slurm shows them when unused.
void WriteUnusedOfStep(ShapeWriter& out, const Step& step) {
  const bool batch = step.id == StepId::kBatch;
  out.Text("pid", "");
  out.Object("CPU", [&] {
    out.Object("requested_frequency", [&] {
      for (const std::string_view key : {"min", "max"}) out.Number(key, batch ? Amount(0) : kUnset);
    });
    out.Text("governor", batch ? "0" : "Unknown");
  });
  out.Object("statistics", [&] {
    out.Object("CPU", [&] { out.Integer("actual_frequency", 0); });
    out.Object("energy", [&] { out.Number("consumed", 0); });
  });
}

void WritePastStep(ShapeWriter& out, const PastRun& run, const Step& step) {
  const Job& job = run.row.job;
  const RunSpan span = SpanOf(job, &step, run.part.now, run.window);
  const bool ended = HasEnded(step.state);
  const Usage usage = ended ? step.usage : Usage();
  std::vector<std::string_view> nodes;
  nodes.reserve(step.nodes.size());
  for (const StepNode& part : step.nodes) nodes.emplace_back(part.node);
  out.Object("step", [&] {
    out.Text("id", fmt::format("{}.{}", job.id, StepName(step.id)));
    out.Text("name", step.name);
    for (const std::string_view key :
         {"stdin", "stdout", "stderr", "stdin_expanded", "stdout_expanded", "stderr_expanded"})
      out.Text(key, "");
  });
  out.Flags("state",
            {StateName(!ended && job.state == JobState::kSuspended ? job.state : step.state)});
  WriteExit(out, "exit_code", step.exit);
  out.Text("kill_request_user", CancellerOf(job, step.cancelled_by));
  out.Object("time", [&] {
    out.Moment("start", span.start);
    out.Moment("end", span.end);
    WriteDurations(out, span, usage, step.time_limit);
  });
  out.Object("nodes", [&] {
    out.Integer("count", nodes.size());
    out.Text("range", NodeList(step));
    out.Texts("list", nodes);
  });
  out.Object("tasks", [&] { out.Integer("count", TaskCount(step)); });
  out.Object("task", [&] { out.Text("distribution", DistributionName(job, step)); });
  out.Object("tres", [&] {
    out.Object("requested", [&] { WriteMeasures(out, run, usage, kMeasuredIn); });
    out.Object("consumed", [&] { WriteMeasures(out, run, usage, kMeasuredOut); });
    WriteTres(out, "allocated", StepAmounts(job, step, run.part.tracked_gres),
              run.part.tracked_gres);
  });
  WriteUnusedOfStep(out, step);
}

void WritePastIdentity(ShapeWriter& out, const PastRun& run) {
  const Job& job = run.row.job;
  const JobRequest& request = *job.request;
  const bool associated = job.association != AssociationId::kNone;
  out.Integer("job_id", Number(job.id));
  out.Text("name", request.name);
  out.Text("cluster", run.cluster);
  out.Object("array", [&] {
    out.Integer("job_id", Number(job.array.id));
    out.Number("task_id", TaskIdOf(job));
    out.Text("task", StandsForTasks(job) ? ArrayTaskText(job) : std::string());
    out.Within({"limits", "max", "running"}, [&] { out.Integer("tasks", job.array.throttle); });
  });
  out.Object("het", [&] {
    out.Integer("job_id", Number(job.het.leader));
    out.Number("job_offset", job.het.leader == JobId::kNone ? kUnset : Amount(job.het.offset));
  });
  out.Text("user", job.owner.user);
  out.Text("group", job.owner.group);
  out.Text("account", ToLower(request.account));
  out.Object("association", [&] {
    out.Text("account", ToLower(associated ? request.account : std::string_view()));
    out.Text("cluster", run.cluster);
    out.Text("partition", "");
    out.Text("user", associated ? job.owner.user : std::string_view());
    out.Integer("id", Number(job.association));
  });
  out.Text("qos", request.qos);
  out.Text("qosreq", request.qos);
  out.Object("wckey", [&] {
    out.Text("wckey", request.wckey);
    out.Flags("flags", {FlagIf(request.wckey.starts_with('*'), "ASSIGNED_DEFAULT")});
  });
  out.Object("comment", [&] {
    out.Text("administrator", job.admin_comment);
    out.Text("job", request.comment);
    out.Text("system", job.detail);
  });
}

void WritePastOutcome(ShapeWriter& out, const PastRun& run) {
  const Job& job = run.row.job;
  const RunSpan span = SpanOf(job, nullptr, run.part.now, run.window);
  const bool started = HasStarted(job);
  const bool held = job.hold != Hold::kNone;
  out.Object("state", [&] {
    out.Flags("current",
              {StateName(job.state), FlagIf(ShownState(job) == JobState::kRevoked, "REVOKED")});
    out.Text("reason", ReasonName(run.row.blocked_by));
  });
  out.Flags("flags", {FlagIf(!started, "NONE"),
                      FlagIf(started && !job.started.backfilled, "STARTED_ON_SCHEDULE"),
                      FlagIf(started && job.started.backfilled, "STARTED_ON_BACKFILL"),
                      FlagIf(started, "START_RECEIVED")});
  out.Bool("hold", held);
  out.Number("priority", held ? 0 : job.request->priority.value_or(job.started.priority));
  WriteExit(out, "exit_code", job.exit);
  WriteExit(out, "derived_exit_code", job.derived_exit);
  out.Text("kill_request_user", CancellerOf(job, job.cancelled_by));
  out.Text("failed_node", FailedNodeOf(job));
  out.Integer("restart_cnt", job.attempt);
  out.Object("time", [&] {
    out.Integer("submission", UnixSeconds(job.submit_time));
    out.Integer("eligible", UnixSeconds(job.eligible_time));
    out.Integer("start", UnixSeconds(span.start));
    out.Integer("end", UnixSeconds(span.end));
    out.Number("planned", InSeconds(WaitBefore(job, span, run.part.now)));
    WriteDurations(out, span, TotalUsage(job), job.time_limit);
  });
}

void WritePastResources(ShapeWriter& out, const PastRun& run) {
  const Job& job = run.row.job;
  const ResourceRequest& wanted = job.request->resources;
  const std::vector<std::string>& tracked = run.part.tracked_gres;
  out.Text("partition", PartitionText(job));
  out.Text("nodes", HasStarted(job) ? NodeList(job) : "None assigned");
  out.Integer("allocation_nodes", job.allocation.size());
  out.Text("constraints", wanted.constraint);
  out.Text("licenses", FormatLicenses(wanted.licenses));
  out.Integer("segment_size", wanted.segment_nodes);
  out.Object("required", [&] {
    out.Integer("CPUs", job.requested.cpus);
    out.Number("memory_per_cpu", AmountOr(wanted.memory_per_cpu_mib, kUnset));
    out.Number("memory_per_node", AmountOr(wanted.memory_per_node_mib, kUnset));
  });
  out.Object("reservation", [&] {
    out.Integer("id", job.started.reservation_id);
    out.Text("name", job.started.reservation);
    out.Text("requested", Join(wanted.reservations, ","));
  });
  out.Object("tres", [&] {
    WriteTres(out, "allocated", ListTres(Allocated(job), tracked, TresOrder::kControl), tracked);
    WriteTres(out, "requested", ListTres(job.requested, tracked, TresOrder::kControl), tracked);
  });
}

void WritePastJob(ShapeWriter& out, const PastRun& run) {
  const Job& job = run.row.job;
  const JobFiles files = FilesOf(job);
  out.BeginObject(ShapeWriter::kItem);
  WritePastIdentity(out, run);
  WritePastOutcome(out, run);
  WritePastResources(out, run);
  out.Text("submit_line", job.request->submit_line);
  out.Text("working_directory", job.request->work_dir);
  out.Text("container", ImageOf(*job.request));
  out.Text("stdin", files.input);
  out.Text("stdout", files.output);
  out.Text("stderr", files.error);
  out.Text("stdin_expanded", files.input_path);
  out.Text("stdout_expanded", files.output_path);
  out.Text("stderr_expanded", files.error_path);
  for (const std::string_view key : {"block", "extra", "script", "used_gres"}) out.Text(key, "");
  out.Object("mcs", [&] { out.Text("label", ""); });
  out.BeginList("steps");
  // The history has the extern step last, and Slurm before the numbered ones.
  for (const bool numbered : {false, true}) {
    for (const Shared<Step>& step : job.steps) {
      if (IsNumbered(step->id) == numbered)
        out.Object(ShapeWriter::kItem, [&] { WritePastStep(out, run, *step); });
    }
  }
  out.EndList();
  out.EndObject();
}

}  // namespace

HistoryWriter::HistoryWriter(ShapeWriter& out, Options options) : out_(out), options_(options) {
  out_.BeginList("jobs");
}

void HistoryWriter::Write(std::string_view cluster, const HistoryRows& part) {
  const auto write = [&](const HistoryRow& row) {
    WritePastJob(out_, {cluster, part, row, options_.window});
  };
  for (const HistoryRow& row : part.rows) {
    if (row.more_steps || !earlier_steps_.empty()) {
      earlier_steps_.insert(earlier_steps_.end(), row.job.steps.begin(), row.job.steps.end());
      if (row.more_steps) continue;
      HistoryRow whole = row;
      whole.job.steps = std::exchange(earlier_steps_, {});
      write(whole);
    } else if (options_.each_task && StandsForTasks(row.job)) {
      HistoryRow one = row;
      one.job.array.single = true;
      for (const uint32_t task : row.job.array.tasks.ToVector()) {
        one.job.array.tasks = IdSet::FromRanges({{task, task}});
        write(one);
      }
    } else {
      write(row);
    }
  }
}

void HistoryWriter::End() { out_.EndList(); }

}  // namespace drover::shapes
