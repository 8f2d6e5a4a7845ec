// A job in the small form in which the controller keeps most of them. Safe on any thread.
#pragma once

#include "model/job.h"

namespace drover {

class KeptJob {
 public:
  // Each call may make a new copy.
  virtual Shared<Job> OpenJob() const = 0;

 protected:
  ~KeptJob() = default;
};

// Two copies of one job do not share their request, so their addresses can't tell.
bool HaveSameRequest(const Job& a, const Job& b);

}  // namespace drover
