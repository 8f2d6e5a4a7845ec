// A Policy with no limits, in which only --nice and --priority change the order of age.
#pragma once

#include <algorithm>

#include "scheduler/policy.h"

namespace drover {

class PlainPolicy : public Policy {
 public:
  Standing StandingOf(const Job& job, const Partition&) const override {
    const uint32_t priority = job.request->priority.value_or(static_cast<uint32_t>(
        std::clamp<int64_t>((int64_t{1} << 31) - job.request->nice, 1, UINT32_MAX - 1)));
    return {priority, priority};
  }
  Reason Bar(const Job&, const Partition&, const Tres&) const override { return Reason::kNone; }
  Reason BarStart(std::span<const Placed>) const override { return Reason::kNone; }
  Bounds BoundsOf(const Job&, const Partition&) const override { return {}; }
  std::vector<Claim> ClaimsOf(const Job&, const Partition&, const Tres&) override { return {}; }
  Pool PoolOf(PoolId) const override { return {}; }
};

}  // namespace drover
