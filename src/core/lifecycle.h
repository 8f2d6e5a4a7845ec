// A job's way from pending to gone: starting, ending, requeueing, and what time does to it.
#pragma once

#include <string>

#include "core/cluster.h"

namespace drover {

// Follows up all that has happened: time limits, dependencies, and a pass of the scheduler, which
// `start_jobs` can turn off. Call it before taking the effects. It does a bounded amount of work,
// and returns whether more is ready. The clock is known not to have jumped for `steady_for`.
bool Settle(Cluster& cluster, bool start_jobs, Duration steady_for = kUnlimited);

// Starts a pending job, or the next task of an array, or all components of a heterogeneous job.
void StartJob(Cluster& cluster, std::vector<Scheduler::Placement> placements);

// Gives `tasks`, which must be some of the pending record's, a record of their own, and returns it.
Shared<Job> SplitOff(Cluster& cluster, const Job& record, const IdSet& tasks);

// Records the ending, and has the job's steps stopped.
void EndJob(Cluster& cluster, const JobEnded& ending, bool at_once = false);
// Once nothing is left of a job that has ended: tells of that, and requeues it if it is to be.
void FinishIfStopped(Cluster& cluster, JobId id);
// Makes a job that has ended, and has no steps left, pending again.
void RequeueJob(Cluster& cluster, JobId id);
// Ends the job as NODE_FAIL, or requeues it if it allows that.
void FailJob(Cluster& cluster, const Job& job, const std::string& detail);

// Has the step's processes stopped. Harmless to repeat. A prolog or epilog is left to finish.
void StopStep(Cluster& cluster, const Job& job, const Step& step, StopCause cause,
              bool at_once = false, std::optional<uint32_t> cancelled_by = {});
// Records the end of a run that is under way, and what follows from it for its step and job.
void EndRun(Cluster& cluster, const std::string& node, const Exited& exited);

// Sends `order` to each node where the step still has processes.
void SendToStep(Cluster& cluster, const Step& step, const Order& order);
Launch LaunchOf(const Cluster& cluster, JobId id, StepId step_id);
void SendLaunch(Cluster& cluster, JobId id, StepId step_id, const std::string* only_node = nullptr);
void SignalJob(Cluster& cluster, const Job& job, int32_t signal, ControlJobs::Target target);

inline RunKey KeyOf(const Job& job, const Step& step) { return {job.id, job.attempt, step.id}; }
Shared<Job> WithoutSteps(const Job& job);

}  // namespace drover
