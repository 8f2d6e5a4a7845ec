// scontrol show. An empty `name` means all of the kind.
#pragma once

#include <string>

#include "cli/control/session.h"

namespace drover {

// ENTITY [NAME], or ENTITY=NAME.
Status Show(Session& session, Words words);

Status ShowJobs(Session& session, const std::string& name);
Status ShowSteps(Session& session, const std::string& name);
Status ShowCompletingJobs(Session& session, Words words);
Status ShowNodes(Session& session, const std::string& name);
Status ShowPartitions(Session& session, const std::string& name);
Status ShowFederation(Session& session, const std::string& name);

}  // namespace drover
