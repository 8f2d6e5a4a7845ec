// The answer to `scontrol show assoc_mgr`. Once it is made, any one thread may read its pages.
#pragma once

#include <map>
#include <string>

#include "core/queries.h"

namespace drover {

class LoadListing {
 public:
  static Result<LoadListing> Make(Cluster& cluster, const Caller& caller, const ListLoads& request);

  bool finished() const { return finished_; }
  // The first reads every job.
  LoadRows NextPage();

 private:
  class Census;

  bool MaySee(const std::string& user, const std::string& account) const;
  void AddUsers();
  void AddAssociations(const Census& census);
  void AddQos(const Census& census);

  ListLoads request_;
  std::string viewer_;
  bool is_private_ = false;
  Time now_;
  JobTable jobs_;
  UsageLedger usage_;
  Shared<Priorities> priorities_;
  std::map<std::string, std::string> partitions_qos_;
  std::vector<Shared<Qos>> qos_;  // With no limit as a percentage.
  LoadRows all_;
  size_t sent_ = 0;
  bool finished_ = false;
};

}  // namespace drover
