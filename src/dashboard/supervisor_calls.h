// Asks a job's supervisors one question each, as sstat does.
#pragma once

#include <string>
#include <vector>

#include "model/requests.h"
#include "step/visit_messages.h"

namespace drover::dashboard {

struct SupervisorCall {
  StepId step{};
  std::string node;
  Purpose purpose{};
  VisitBegins opening;
};

// All at once. Blocks for a few seconds at most, and gives an answer for each call.
std::vector<Result<VisitMessage>> CallSupervisors(const StepAccess& access,
                                                  const std::vector<SupervisorCall>& calls);

}  // namespace drover::dashboard
