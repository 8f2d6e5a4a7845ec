// Waiting for a job's nodes to come up and its prologs to run.
#pragma once

#include "wire/client.h"

namespace drover {

// Fails, and says why, if the job ends first.
Status AwaitPreparation(Client& client, JobId job);

// As client.Call(request), but first waits for that if it must.
Result<StepGrant> CreateStepOncePrepared(Client& client, const CreateStep& request);

}  // namespace drover
