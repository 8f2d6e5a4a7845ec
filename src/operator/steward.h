// Acts on the API server for one cluster: it tells of what it does by events, and backs off from
// whatever fails without holding up the rest.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "operator/spec.h"
#include "operator/status.h"
#include "operator/world.h"

namespace drover::kube {

class Steward {
 public:
  Steward(const World& world, Api api) : world_(world), api_(std::move(api)) {}

  // A new generation of the spec may have mended what failed, so all is tried again.
  void BeginRound(ClusterSpec spec);
  // For the rest of the round. The status still answers the generation that it began with.
  void FallBackTo(ClusterSpec earlier);

  const World& world() const { return world_; }
  const ClusterSpec& spec() const { return spec_; }
  Api& api() { return api_; }
  Census& census() { return census_; }

  // `what` is as in "create pods in pool gpu". Until it succeeds, it stands in the way of Ready.
  bool Attempt(const std::string& what, const std::function<Status()>& action);
  void Obstruct(std::string reason, std::string message);
  // An event of the SlurmCluster, and a line in the log.
  void Tell(std::string_view reason, const std::string& message, bool warning = false);
  // The cluster's pods that have this role.
  std::vector<Object> Pods(std::string_view role) const;

 private:
  struct Failure {
    std::string message;
    Backoff backoff;
    Duration next_try{};
  };

  const World& world_;
  Api api_;
  ClusterSpec spec_;
  Census census_;
  std::map<std::string, Failure> failures_;
};

}  // namespace drover::kube
