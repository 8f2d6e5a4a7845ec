// Which waiting jobs a limit will hold back once those ahead of them have started. The controller
// gives a limit as a job's reason only when the jobs that run have reached it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/limit_reasons.h"
#include "model/requests.h"

namespace drover::kube {

// Knows licences, and the limits on the number of running jobs and on what they hold.
class LimitForecast {
 public:
  // Requires: the cluster enforces its limits. May be called for each page.
  void Learn(LoadRows loads);
  void Learn(const LicenseRows& licenses);

  // Whether the job, or one more of its tasks, could start on `nodes` after all that have been
  // admitted. If so, it is counted.
  bool Admit(const Job& job, const Partition& partition, const std::vector<const NodeRow*>& nodes);

 private:
  // The scope, whose jobs it counts, and the resource, which is empty for the number of jobs.
  using Key = std::tuple<LimitScope, std::string, std::string>;

  struct Ceiling {
    Key key;
    uint64_t limit = UINT64_MAX;  // So it is for one that is overridden, and only counts the job.
    uint64_t held = 0;            // By jobs that run.
  };
  struct Admitted {
    uint64_t amount = 0;
    std::set<const NodeRow*> idle_nodes;
  };
  class Ceilings;

  std::vector<Ceiling> CeilingsOver(const Job& job, const Partition& partition) const;

  std::map<AssociationId, AssociationLoad> associations_;
  std::map<std::string, QosLoad> qos_;
  std::map<std::string, Ceiling> licenses_;
  std::map<Key, Admitted> admitted_;
};

}  // namespace drover::kube
