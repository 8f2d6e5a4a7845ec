// scrontab. Each entry is one batch job, which is requeued for its next time when it has ended. A
// job recurs for as long as its owner's table lists it.
#pragma once

#include "core/decide.h"

namespace drover {

Result<Done> Decide(Cluster& cluster, const RequestContext& context, const SetCrontab& request);
Result<Script> Answer(const Cluster& cluster, const Caller& caller, const GetCrontab& request);

bool IsInCrontab(const Cluster& cluster, const Job& job);
// Takes the job off its table, and turns its lines there into comments. Requires IsInCrontab.
void DisableCronEntry(Cluster& cluster, const Job& job);
// By ScronParameters=explicit_scancel.
Status CheckCronCancel(const Cluster& cluster, const Job& job, const ControlJobs& request);

}  // namespace drover
