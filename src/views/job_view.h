// What squeue and scontrol say about a job, where that is more than one of its members.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/id_set.h"
#include "base/time.h"
#include "model/job.h"
#include "model/requests.h"

namespace drover {

// Whatever step the reference has.
bool NamesJob(const JobRef& ref, const Job& job);

// The text, or "(null)" if it is empty.
std::string OrNull(std::string_view text);
std::string TimeOr(Time time, std::string_view if_unset);

// "0-2,5%2". Cut short with "..." at 64 bytes, or at what SLURM_BITSTR_LEN says.
std::string TaskListText(const IdSet& tasks, uint32_t throttle);
// 7.0 or 7_3.batch.
std::string StepDisplayId(const Job& job, const Step& step);

// For a job that has not started, these are what it needs at least.
uint32_t ShownCpus(const Job& job);
uint32_t ShownNodeCount(const Job& job);
uint32_t ShownTasks(const Job& job);
uint32_t MinCpusPerNode(const Job& job);
// For a completing job, only the nodes that it still holds.
std::string ShownNodeList(const Job& job);
// A node's or a CPU's, whichever was asked for.
uint64_t MinMemoryMib(const Job& job);
// OK, NO, USER or YES.
std::string SharingText(const JobRow& row);

// Where it runs, or else those that it may run in. Empty if none.
std::string ReservationText(const Job& job);
// 7-9, or empty if the job is no component.
std::string HetIdSet(const Job& job);

// Actual, or as far as --begin tells. Not set if unknown.
Time ShownStartTime(const Job& job, Time now);
Time ShownEndTime(const Job& job, Time now);
// The same, with what the scheduler has promised.
Time ShownStartTime(const JobRow& row, Time now);
Time ShownEndTime(const JobRow& row, Time now);
// Since when it gains priority by waiting. Not set if it does not.
Time ShownAccrueTime(const Job& job);
// Not set while something other than time and resources keeps the job from starting.
Time ShownEligibleTime(const JobRow& row);
// In whole seconds, so that it and the time left add up to the limit.
Duration TimeUsed(const Job& job, Time now);

// "gres/gpu:a100:2,...". Empty if none is asked for.
std::string GresRequestText(const std::vector<Gres>& list);
// "gres/gpu:AMOUNT", or empty for zero: for CPUs or memory a GPU.
std::string PerGpuText(uint64_t amount);
// The same for what an srun step has of its first node.
std::string StepGresText(const Step& step);
// "cpu:8,gres/gpu:2": what an srun step has over all its nodes.
std::string StepTotalText(const Step& step);
// "gres/gpu:closest", or empty.
std::string TresBindText(const JobRequest& request);

}  // namespace drover
