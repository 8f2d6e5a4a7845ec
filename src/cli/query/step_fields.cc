// What squeue --steps can show of a step.

#include <algorithm>
#include <array>

#include "cli/query/queue_lines.h"
#include "views/job_view.h"

namespace drover {
namespace {

using OfStep = const StepLine&;
using Text = std::string;

Text Null(OfStep /*line*/) { return "(null)"; }

SortValue IdOrder(OfStep line) {
  return {static_cast<int64_t>(Number(line.job->id)), fmt::format("{:10}", Number(line.step->id))};
}

Duration Used(OfStep line) {
  if (!IsSet(line.step->start_time)) return {};
  return std::max(Duration(), line.context->now - line.step->start_time);
}

SortValue NodeOrder(OfStep line) {
  return HostSortValue(line.step->nodes.empty() ? "" : line.step->nodes.front().node);
}

constexpr auto kStepFields = std::to_array<Field<StepLine>>({
    {{'i', "StepID", "STEPID"}, [](OfStep l) { return StepDisplayId(*l.job, *l.step); }, IdOrder},
    {{0, "JobID", "JOB_ID"}, [](OfStep l) { return std::to_string(Number(l.job->id)); }, IdOrder},
    {{0, "ArrayJobID", "ARRAY_JOB_ID"},
     [](OfStep l) { return std::to_string(Number(l.job->array.id)); }},
    {{0, "ArrayTaskID", "ARRAY_TASK_ID"},
     [](OfStep l) { return IsArray(*l.job) ? ArrayTaskText(*l.job) : "N/A"; }},
    {{'j', "StepName,Name", "NAME"}, [](OfStep l) { return l.step->name; }},
    {{'u', "UserName", "USER"}, [](OfStep l) { return l.job->owner.user; }},
    {{'U', "UserID", "UID"},
     [](OfStep l) { return std::to_string(l.job->owner.uid); },
     [](OfStep l) { return SortValue{l.job->owner.uid}; }},
    {{'P', "Partition", "PARTITION"}, [](OfStep l) { return l.job->partition; }},
    {{0, "Cluster", "CLUSTER"}, [](OfStep l) { return l.context->cluster_name; }},
    {{0, "StepState", "STATE"}, [](OfStep l) { return Text(StateName(l.step->state)); }},
    {{'N', "Nodes", "NODELIST"}, [](OfStep l) { return NodeList(*l.step); }, NodeOrder},
    {{'A', "NumTasks", "TASKS"},
     [](OfStep l) { return std::to_string(TaskCount(*l.step)); },
     [](OfStep l) { return SortValue{TaskCount(*l.step)}; }},
    {{0, "NumCPUs", "NUM_CPUS"},
     [](OfStep l) { return std::to_string(CpuCount(*l.step)); },
     [](OfStep l) { return SortValue{CpuCount(*l.step)}; }},
    {{'S', "StartTime", "START_TIME"},
     [](OfStep l) { return TimeOr(l.step->start_time, "N/A"); },
     [](OfStep l) { return SortValue{UnixSeconds(l.step->start_time)}; }},
    {{'l', "TimeLimit", "TIME_LIMIT"},
     [](OfStep l) { return FormatShortDuration(l.step->time_limit); },
     [](OfStep l) { return SortValue{l.step->time_limit.count()}; }},
    {{'M', "TimeUsed", "TIME"},
     [](OfStep l) { return FormatShortDuration(Used(l)); },
     [](OfStep l) { return SortValue{Used(l).count()}; }},
    {{'b', "tres-per-node,gres", "TRES_PER_NODE"},
     [](OfStep l) { return OrNull(StepGresText(*l.step)); }},
    {{0, "tres-per-step,tres-per-job", "TRES_PER_STEP"},
     [](OfStep l) { return OrNull(StepTotalText(*l.step)); }},
    {{0, "CPUFreq", "CPU_FREQ"}, [](OfStep /*line*/) { return Text("Unknown-Unknown:Unknown"); }},
    {{0, "Container", "CONTAINER"}, Null},
    {{0, "ContainerID", "CONTAINER_ID"}, Null},
    {{0, "Network", "NETWORK"}, Null},
    {{0, "ResvPorts,ResvPort", "RESERVED_PORTS"}, Null},
    {{0, "cpus-per-tres", "CPUS_PER_TRES"}, Null},
    {{0, "mem-per-tres", "MEM_PER_TRES"}, Null},
    {{0, "tres-bind", "TRES_BIND"}, Null},
    {{0, "tres-freq", "TRES_FREQ"}, Null},
    {{0, "tres-per-socket", "TRES_PER_SOCKET"}, Null},
    {{0, "tres-per-task", "TRES_PER_TASK"}, Null},
});

}  // namespace

std::span<const Field<StepLine>> StepFields() { return kStepFields; }

}  // namespace drover
