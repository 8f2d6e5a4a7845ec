// The answer to one ListNodes, as of one moment.
#pragma once

#include <vector>

#include "core/cluster.h"
#include "model/requests.h"

namespace drover {

// After it is made, any one thread may use it. Most of a row is its configuration, and copying
// that is left until then.
class NodeListing {
 public:
  // Less what PrivateData hides.
  static Result<NodeListing> Make(Cluster& cluster, const Caller& caller, const ListNodes& request);

  size_t size() const { return nodes_.size(); }
  bool finished() const { return next_ == nodes_.size(); }
  // The first has the partitions.
  ClusterRows NextPage(size_t most_nodes);

 private:
  ClusterRows first_page_;
  std::vector<NodeRow> nodes_;  // Their `config` has only what differs from `configs_`.
  Shared<std::vector<NodeConfig>> configs_;
  size_t next_ = 0;
};

}  // namespace drover
