// The agent's part in jobs' private folders: checking the settings, and clearing up after crashes.
#pragma once

#include <memory>

#include "model/cluster_config.h"
#include "step/run_plan.h"
#include "wire/io_loop.h"

namespace drover {

// What job_container.conf says for this node, once it is seen to be possible here.
Result<PrivateFolders> PreparePrivateFolders(const ClusterConfig& config, const NodeConfig& node);

// A job's epilog removes its folders, but a node that has failed under a job runs none.
class PrivateFolderSweeper {
 public:
  PrivateFolderSweeper(IoLoop& loop, const NodeContext& context);
  ~PrivateFolderSweeper() { loop_.Cancel(timer_); }

  // Sweeps soon, on another thread.
  void OnRunForgotten();

 private:
  IoLoop& loop_;
  const NodeContext context_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
};

}  // namespace drover
