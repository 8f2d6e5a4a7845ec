// How a limit refuses a submission.
#pragma once

#include "base/result.h"
#include "core/limit_book.h"

namespace drover {

inline Error Violation(const LimitRule& rule) {
  return Fail(
      "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits): {}",
      ReasonName(rule.reason));
}

}  // namespace drover
