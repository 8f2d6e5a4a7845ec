// The answers to `sacctmgr show` and `dump`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "directory/change.h"
#include "directory/conditions.h"
#include "model/cluster_config.h"

namespace drover::directory {

// Who looks, and from which cluster.
struct Viewpoint {
  Actor actor;
  Privacy hidden;  // From this actor.
  std::string cluster;
  ClusterContact contact;  // If it has no host, the directory's is shown.
};

Result<std::vector<const Property*>> FindColumns(const ListDirectory& request);

// Of one version of the directory. Any one thread may use it.
class Listing {
 public:
  // Not for transactions, which are no part of the directory.
  static Result<std::unique_ptr<Listing>> Make(const Shared<Directory>& directory,
                                               Viewpoint viewpoint, ListDirectory request);
  virtual ~Listing() = default;

  virtual Result<DirectoryRows> NextPage() = 0;
  virtual bool finished() const = 0;
};

}  // namespace drover::directory
