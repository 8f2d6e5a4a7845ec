// Which of several operators leads, by a Lease. Nobody compares its clock with another's: a lease
// has run out when it has been seen unchanged for its whole duration.
#pragma once

#include <string>

#include "operator/api.h"

namespace drover::kube {

// Times are those of a steady clock, taken before the call.
class LeaderLease {
 public:
  static constexpr Duration kDuration = std::chrono::seconds(15);
  // A leader that has not renewed for this long must stop, well before another may start.
  static constexpr Duration kRenewalDeadline = std::chrono::seconds(10);
  static constexpr Duration kInterval = std::chrono::seconds(2);

  LeaderLease(Api api, std::string space, std::string name, std::string identity)
      : api_(std::move(api)),
        space_(std::move(space)),
        name_(std::move(name)),
        identity_(std::move(identity)) {}

  // Takes the lease if it is free, or renews it. It is no error that another holds it.
  Status Contend(Duration now);
  bool Leads(Duration now) const { return now < leads_until_; }
  // So that the next leader need not wait.
  Status Release();

 private:
  Api api_;
  const std::string space_;
  const std::string name_;
  const std::string identity_;
  Json seen_;  // The spec, as last read.
  Duration seen_at_{};
  Duration leads_until_{};
};

}  // namespace drover::kube
