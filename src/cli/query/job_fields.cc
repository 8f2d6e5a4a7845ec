// What squeue can show of a job. A feature that Drover lacks reads as Slurm shows it when unused.

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/memory_size.h"
#include "cli/query/queue_lines.h"
#include "cli/query/sibling_text.h"
#include "model/federated_job.h"
#include "model/file_pattern.h"
#include "model/licenses.h"
#include "model/tres.h"
#include "views/job_view.h"

namespace drover {
namespace {

using Line = const JobLine&;
using Text = std::string;

const JobRequest& Asked(Line line) { return *line.job->request; }
const ResourceRequest& Wanted(Line line) { return line.job->request->resources; }

Text Null(Line /*line*/) { return "(null)"; }
Text NotApplicable(Line /*line*/) { return "N/A"; }
Text Zero(Line /*line*/) { return "0"; }
Text NoDuration(Line /*line*/) { return "0:00"; }

Text OrNotApplicable(const Text& text) { return text.empty() ? "N/A" : text; }
Text CountOr(uint32_t count, const char* if_zero) {
  return count == 0 ? if_zero : std::to_string(count);
}
Text Flag(bool set) { return set ? "1" : "0"; }

// A field whose text is a number, and which is sorted by it.
template <int64_t (*Value)(Line)>
constexpr Field<JobLine> NumberField(FieldLabel label) {
  return {label, [](Line line) { return std::to_string(Value(line)); },
          [](Line line) { return SortValue{Value(line)}; }};
}

template <Time (*Value)(Line)>
constexpr Field<JobLine> TimeField(FieldLabel label) {
  return {label, [](Line line) { return TimeOr(Value(line), "N/A"); },
          [](Line line) { return SortValue{UnixSeconds(Value(line))}; }};
}

template <Duration (*Value)(Line)>
constexpr Field<JobLine> DurationField(FieldLabel label) {
  return {label,
          [](Line line) {
            return Value(line) < Duration() ? "INVALID" : FormatShortDuration(Value(line));
          },
          [](Line line) { return SortValue{Value(line).count()}; }};
}

template <uint64_t (*Mib)(Line)>
constexpr Field<JobLine> SizeField(FieldLabel label) {
  return {label,
          [](Line line) {
            const uint64_t mib = Mib(line);
            return line.context->convert_units || mib == 0 ? FormatMemory(mib)
                                                           : fmt::format("{}M", mib);
          },
          [](Line line) { return SortValue{static_cast<int64_t>(Mib(line))}; }};
}

int64_t RawId(Line line) { return static_cast<int64_t>(Number(line.job->id)); }
int64_t ArrayId(Line line) {
  return IsArray(*line.job) ? static_cast<int64_t>(Number(line.job->array.id)) : RawId(line);
}
int64_t Uid(Line line) { return line.job->owner.uid; }
int64_t Gid(Line line) { return line.job->owner.gid; }
int64_t Cpus(Line line) { return ShownCpus(*line.job); }
int64_t Nodes(Line line) { return ShownNodeCount(*line.job); }
int64_t Tasks(Line line) { return ShownTasks(*line.job); }
int64_t MinCpus(Line line) { return MinCpusPerNode(*line.job); }
int64_t MaxNodes(Line line) {
  return HasStarted(*line.job) ? Nodes(line)
                               : std::max<int64_t>(Wanted(line).max_nodes, Nodes(line));
}
int64_t CpusPerTask(Line line) { return std::max(Wanted(line).cpus_per_task, 1U); }
int64_t TasksPerNode(Line line) { return Wanted(line).tasks_per_node; }
int64_t Switches(Line line) { return Wanted(line).max_switches; }
int64_t Nice(Line line) { return Asked(line).nice; }
int64_t AssociationNumber(Line line) { return Number(line.job->association); }
int64_t Restarts(Line line) { return line.job->attempt; }
int64_t PendingSeconds(Line line) {
  const Time now = line.context->now;
  const Time until = line.job->state == JobState::kPending ? now : ShownStartTime(*line.job, now);
  return UnixSeconds(until) - UnixSeconds(line.job->submit_time);
}

uint64_t MemoryMib(Line line) { return MinMemoryMib(*line.job); }
uint64_t TmpDiskMib(Line line) { return Wanted(line).tmp_disk_mib; }

Time SubmitTime(Line line) { return line.job->submit_time; }
Time AccrueTime(Line line) { return ShownAccrueTime(*line.job); }
Time Deadline(Line line) { return Wanted(line).deadline; }
Time PreemptTime(Line line) { return line.job->preemption.chosen; }
Time EligibleTime(Line line) { return ShownEligibleTime(*line.row); }
// A waiting job is considered anew at every event.
Time LastEvaluation(Line line) {
  return line.job->state == JobState::kPending ? line.context->now
                                               : ShownStartTime(*line.job, line.context->now);
}

Duration Limit(Line line) { return line.job->time_limit; }
Duration LeastTime(Line line) { return Wanted(line).min_time.value_or(Duration()); }
Duration SwitchWait(Line line) { return Wanted(line).switch_wait.value_or(Duration()); }
Duration Used(Line line) { return TimeUsed(*line.job, line.context->now); }
Duration Left(Line line) {
  return Limit(line) >= kUnlimited ? kUnlimited : Limit(line) - Used(line);
}

Text Id(Line line) {
  if (line.tasks.empty()) return DisplayId(*line.job);
  return line.one_task ? fmt::format("{}_{}", line.job->array.id, line.tasks)
                       : fmt::format("{}_[{}]", line.job->array.id, line.tasks);
}

Text OfComponent(Line line, uint64_t number) {
  return line.job->het.leader == JobId::kNone ? "N/A" : std::to_string(number);
}

Text StartText(Line line) { return TimeOr(ShownStartTime(*line.row, line.context->now), "N/A"); }
SortValue StartOrder(Line line) {
  const Time start = ShownStartTime(*line.row, line.context->now);
  return {IsSet(start) ? UnixSeconds(start) : INT64_MAX / 2 + IdRank(line)};
}

Text EndText(Line line) {
  const bool has_start = IsSet(ShownStartTime(*line.row, line.context->now));
  return TimeOr(ShownEndTime(*line.row, line.context->now), has_start ? "NONE" : "N/A");
}
SortValue EndOrder(Line line) {
  if (EndText(line) == "NONE") return {INT64_MAX};
  return {UnixSeconds(ShownEndTime(*line.row, line.context->now))};
}

SortValue PriorityOrder(Line line) {
  return {(int64_t{line.partition_tier} << 32) + line.row->priority};
}

SortValue NodeOrder(Line line) {
  return HostSortValue(HasStarted(*line.job) ? line.job->allocation.front().node : "");
}

Text NodesOrReason(Line line) {
  const JobState state = ShownState(*line.job);
  if (line.job->state != JobState::kPending && state != JobState::kFailed &&
      state != JobState::kTimeout) {
    return ShownNodeList(*line.job);
  }
  Text text(1, '(');
  text.append(ReasonName(line.row->reason)).push_back(')');
  return text;
}

Text ExecutingHost(Line line) {
  if (Asked(line).kind != JobKind::kBatch) return line.job->submit_host;
  return HasStarted(*line.job) ? line.job->allocation.front().node : "n/a";
}

Text SocketsCoresThreads(Line line) {
  const ResourceRequest& wanted = Wanted(line);
  return fmt::format("{}:{}:{}", CountOr(wanted.sockets_per_node, "*"),
                     CountOr(wanted.cores_per_socket, "*"), CountOr(wanted.threads_per_core, "*"));
}

Text TresText(Line line) {
  return FormatTres(HasStarted(*line.job) ? Allocated(*line.job) : line.job->requested,
                    line.context->tracked_gres, TresOrder::kControl);
}

Text StreamPath(Line line, const Text& pattern, Text BatchFiles::* stream) {
  if (Asked(line).kind != JobKind::kBatch) return "N/A";
  if (pattern.empty() || line.context->expand_patterns) return BatchFilesOf(*line.job).*stream;
  return JoinPath(Asked(line).work_dir, pattern);
}

Text ErrorPath(Line line) {
  const JobRequest& request = Asked(line);
  return StreamPath(line, request.error.empty() ? request.output : request.error,
                    &BatchFiles::error);
}

constexpr auto kFields = std::to_array<Field<JobLine>>({
    // Identity
    {{'i', "JobArrayID", "JOBID"}, Id, [](Line l) { return SortValue{IdRank(l)}; }},
    NumberField<RawId>({'A', "JobID", "JOBID"}),
    NumberField<ArrayId>({'F', "ArrayJobID", "ARRAY_JOB_ID"}),
    {{'K', "ArrayTaskID", "ARRAY_TASK_ID"},
     [](Line l) { return OrNotApplicable(l.tasks); },
     [](Line l) { return SortValue{l.first_task}; }},
    {{0, "HetJobID", "HET_JOB_ID"},
     [](Line l) { return OfComponent(l, Number(l.job->het.leader)); }},
    {{0, "HetJobOffset", "HET_JOB_OFFSET"},
     [](Line l) { return OfComponent(l, l.job->het.offset); }},
    {{0, "HetJobIDSet", "HET_JOB_ID_SET"},
     [](Line l) { return OrNotApplicable(HetIdSet(*l.job)); }},
    {{'j', "Name", "NAME"}, [](Line l) { return Asked(l).name; }},
    {{'u', "UserName", "USER"}, [](Line l) { return l.job->owner.user; }},
    NumberField<Uid>({'U', "UserID", "UID"}),
    {{'g', "GroupName", "GROUP"}, [](Line l) { return l.job->owner.group; }},
    NumberField<Gid>({'G', "GroupID", "GROUP"}),
    {{'a', "Account", "ACCOUNT"}, [](Line l) { return OrNull(Asked(l).account); }},
    NumberField<AssociationNumber>({0, "AssocID", "ASSOC_ID"}),
    {{'q', "QOS", "QOS"}, [](Line l) { return OrNull(Asked(l).qos); }},
    {{'w', "WCKey", "WCKEY"}, [](Line l) { return OrNull(Asked(l).wckey); }},
    {{'P', "Partition", "PARTITION"}, [](Line l) { return l.partition; }},
    {{0, "Cluster", "CLUSTER"}, [](Line l) { return l.context->cluster_name; }},
    {{'k', "Comment", "COMMENT"}, [](Line l) { return OrNull(Asked(l).comment); }},
    {{0, "admin_comment", "ADMIN_COMMENT"}, [](Line l) { return OrNull(l.job->admin_comment); }},
    {{0, "AllocNodes", "ALLOC_NODES"}, [](Line l) { return l.job->submit_host; }},

    // State
    {{'t', "StateCompact", "ST"}, [](Line l) { return Text(StateCode(ShownState(*l.job))); }},
    {{'T', "State", "STATE"}, [](Line l) { return Text(StateName(ShownState(*l.job))); }},
    {{'r', "Reason", "REASON"}, [](Line l) { return Text(ReasonName(l.row->reason)); }},
    {{'R', "ReasonList", "NODELIST(REASON)"}, NodesOrReason},
    {{'N', "NodeList", "NODELIST"}, [](Line l) { return ShownNodeList(*l.job); }, NodeOrder},
    {{'Y', "SchedNodes", "SCHEDNODES"}, [](Line l) { return OrNull(l.row->planned_nodes); }},
    {{'B', "BatchHost", "EXEC_HOST"}, ExecutingHost},
    {{'E', "Dependency", "DEPENDENCY"},
     [](Line l) { return OrNull(FormatDependencies(l.job->dependencies)); }},
    {{'p', "Priority", "PRIORITY"},
     [](Line l) { return fmt::format("{:.14f}", l.row->priority / double{UINT32_MAX}); },
     PriorityOrder},
    {{'Q', "PriorityLong", "PRIORITY"},
     [](Line l) { return std::to_string(l.row->priority); },
     PriorityOrder},
    NumberField<Nice>({'y', "Nice", "NICE"}),
    {{0, "exit_code", "EXIT_CODE"}, [](Line l) { return ToString(l.job->exit); }},
    {{0, "DerivedEC", "DERIVED_EC"}, [](Line l) { return ToString(l.job->derived_exit); }},
    {{0, "Requeue", "REQUEUE"}, [](Line l) { return Flag(Asked(l).requeue.value_or(false)); }},
    NumberField<Restarts>({0, "RestartCnt", "RESTART_COUNT"}),

    // Times
    TimeField<SubmitTime>({'V', "SubmitTime", "SUBMIT_TIME"}),
    TimeField<EligibleTime>({0, "EligibleTime", "ELIGIBLE_TIME"}),
    TimeField<AccrueTime>({0, "AccrueTime", "ACCRUE_TIME"}),
    TimeField<LastEvaluation>({0, "LastSchedEval", "LAST_SCHED_EVAL"}),
    {{'S', "StartTime", "START_TIME"}, StartText, StartOrder},
    {{'e', "EndTime", "END_TIME"}, EndText, EndOrder},
    DurationField<Limit>({'l', "TimeLimit", "TIME_LIMIT"}),
    DurationField<LeastTime>({0, "MinTime", "TIME_MIN"}),
    TimeField<Deadline>({0, "Deadline", "DEADLINE"}),
    TimeField<PreemptTime>({0, "PreemptTime", "PREEMPT_TIME"}),
    DurationField<Used>({'M', "TimeUsed", "TIME"}),
    DurationField<Left>({'L', "TimeLeft", "TIME_LEFT"}),
    NumberField<PendingSeconds>({0, "PendingTime", "PENDING_TIME"}),

    // Resources
    NumberField<Cpus>({'C', "NumCPUs", "CPUS"}),
    NumberField<Nodes>({'D', "NumNodes", "NODES"}),
    NumberField<Tasks>({0, "NumTasks", "TASKS"}),
    NumberField<MinCpus>({'c', "MinCpus", "MIN_CPUS"}),
    NumberField<Cpus>({0, "MaxCPUs", "MAX_CPUS"}),
    NumberField<MaxNodes>({0, "MaxNodes", "MAX_NODES"}),
    NumberField<CpusPerTask>({0, "cpus-per-task", "CPUS_PER_TASK"}),
    NumberField<TasksPerNode>({0, "NTPerNode", "NTASKS_PER_NODE"}),
    {{0, "NTPerSocket", "NTASKS_PER_SOCKET"},
     [](Line l) { return CountOr(Wanted(l).tasks_per_socket, "N/A"); }},
    {{0, "NTPerCore", "NTASKS_PER_CORE"},
     [](Line l) { return CountOr(Wanted(l).tasks_per_core, "N/A"); }},
    SizeField<MemoryMib>({'m', "MinMemory", "MIN_MEMORY"}),
    SizeField<TmpDiskMib>({'d', "MinTmpDisk", "MIN_TMP_DISK"}),
    {{'H', "Sockets", "SOCKETS_PER_NODE"},
     [](Line l) { return CountOr(Wanted(l).sockets_per_node, "*"); }},
    {{'I', "Cores", "CORES_PER_SOCKET"},
     [](Line l) { return CountOr(Wanted(l).cores_per_socket, "*"); }},
    {{'J', "Threads", "THREADS_PER_CORE"},
     [](Line l) { return CountOr(Wanted(l).threads_per_core, "*"); }},
    {{'z', "SCT", "S:C:T"}, SocketsCoresThreads},
    {{'f', "Feature", "FEATURES"}, [](Line l) { return OrNull(Wanted(l).constraint); }},
    {{0, "Prefer", "PREFER"}, [](Line l) { return OrNull(Wanted(l).preferred_constraint); }},
    {{'n', "ReqNodes", "REQ_NODES"}, [](Line l) { return Wanted(l).required_nodes; }},
    {{'x', "ExcNodes", "EXC_NODES"}, [](Line l) { return Wanted(l).excluded_nodes; }},
    {{'h', "OverSubscribe", "OVER_SUBSCRIBE"}, [](Line l) { return SharingText(*l.row); }},
    {{'O', "Contiguous", "CONTIGUOUS"}, [](Line l) { return Flag(Wanted(l).contiguous); }},
    {{0, "tres-alloc,tres", "TRES_ALLOC"}, TresText},
    {{'b', "tres-per-node,gres", "TRES_PER_NODE"},
     [](Line l) { return OrNotApplicable(GresRequestText(Wanted(l).gres_per_node)); }},
    {{0, "tres-per-job", "TRES_PER_JOB"},
     [](Line l) { return OrNotApplicable(GresRequestText({Wanted(l).gpus_per_job})); }},
    {{0, "tres-per-task", "TRES_PER_TASK"},
     [](Line l) { return OrNotApplicable(GresRequestText({Wanted(l).gpus_per_task})); }},
    {{0, "cpus-per-tres", "CPUS_PER_TRES"},
     [](Line l) { return OrNotApplicable(PerGpuText(Wanted(l).cpus_per_gpu)); }},
    {{0, "mem-per-tres", "MEM_PER_TRES"},
     [](Line l) { return OrNotApplicable(PerGpuText(Wanted(l).memory_per_gpu_mib.value_or(0))); }},
    {{0, "tres-per-socket", "TRES_PER_SOCKET"},
     [](Line l) { return OrNotApplicable(GresRequestText({Wanted(l).gpus_per_socket})); }},
    {{0, "tres-bind", "TRES_BIND"}, [](Line l) { return OrNotApplicable(TresBindText(Asked(l))); }},
    {{'v', "Reservation", "RESERVATION"}, [](Line l) { return OrNull(ReservationText(*l.job)); }},
    {{'W', "Licenses", "LICENSES"},
     [](Line l) { return OrNull(FormatLicenses(Wanted(l).licenses)); }},
    NumberField<Switches>({0, "ReqSwitch", "REQ_SWITCH"}),
    DurationField<SwitchWait>({0, "Wait4Switch", "WAIT4SWITCH"}),

    // The script
    {{0, "BatchFlag", "BATCH_FLAG"}, [](Line l) { return Flag(Asked(l).kind == JobKind::kBatch); }},
    {{'o', "Command", "COMMAND"}, [](Line l) { return OrNull(Asked(l).command); }},
    {{'Z', "WorkDir", "WORK_DIR"}, [](Line l) { return Asked(l).work_dir; }},
    {{0, "STDIN", "STDIN"},
     [](Line l) { return StreamPath(l, Asked(l).input, &BatchFiles::input); }},
    {{0, "STDOUT", "STDOUT"},
     [](Line l) { return StreamPath(l, Asked(l).output, &BatchFiles::output); }},
    {{0, "STDERR", "STDERR"}, ErrorPath},

    // Its place in a federation
    {{0, "ClusterFeature", "CLUSTER_FEATURES"},
     [](Line l) { return OrNull(ClusterConstraintOf(*l.job)); }},
    {{0, "Origin", "ORIGIN"}, [](Line l) { return OriginText(*l.job); }},
    {{0, "OriginRaw", "ORIGIN_RAW"}, [](Line l) { return OriginIdText(*l.job); }},
    {{0, "SiblingsActive", "ACTIVE_SIBLINGS"},
     [](Line l) { return SiblingsText(ActiveSiblings(*l.job)); }},
    {{0, "SiblingsActiveRaw", "ACTIVE_SIBLINGS_RAW"},
     [](Line l) { return SiblingIdsText(ActiveSiblings(*l.job), l.context->federation); }},
    {{0, "SiblingsViable", "VIABLE_SIBLINGS"},
     [](Line l) { return SiblingsText(ViableSiblings(*l.job)); }},
    {{0, "SiblingsViableRaw", "VIALBLE_SIBLINGS_RAW"},  // Slurm spells it so.
     [](Line l) { return SiblingIdsText(ViableSiblings(*l.job), l.context->federation); }},

    // Features that no job can ask for
    {{'X', "CoreSpec", "CORE_SPEC"}, NotApplicable},
    {{'s', "SelectJobInfo", ""}, [](Line /*line*/) { return Text(); }},
    {{0, "AllocSID", "ALLOC_SID"}, Zero},
    {{0, "BoardsPerNode", "BOARDS_PER_NODE"}, Zero},
    {{0, "BurstBuffer", "BURST_BUFFER"}, Null},
    {{0, "BurstBufferState", "BURST_BUFFER_STATE"}, Null},
    {{0, "Container", "CONTAINER"}, Null},
    {{0, "ContainerID", "CONTAINER_ID"}, Null},
    {{0, "DelayBoot", "DELAY_BOOT"}, NoDuration},
    {{0, "MCSLabel", "MCSLABEL"}, Null},
    {{0, "Network", "NETWORK"}, Null},
    {{0, "NTPerBoard", "NTASKS_PER_BOARD"}, Zero},
    {{0, "Profile", "PROFILE"}, [](Line /*line*/) { return Text("NotSet"); }},
    {{0, "Reboot", "REBOOT"}, [](Line l) { return Flag(Asked(l).reboot); }},
    {{0, "ResizeTime", "RESIZE_TIME"}, NotApplicable},
    {{0, "SPerBoard", "SOCKETS_PER_BOARD"}, Zero},
    {{0, "system_comment", "SYSTEM_COMMENT"}, Null},
    {{0, "tres-freq", "TRES_FREQ"}, NotApplicable},
});

}  // namespace

std::span<const Field<JobLine>> JobFields() { return kFields; }

}  // namespace drover
