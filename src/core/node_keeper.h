// Powers nodes down and up and reboots them as time passes, and says which programs to run for
// that.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/cluster.h"

namespace drover {

struct ProgramRun {
  NodePower::Program program = NodePower::Program::kNone;
  std::vector<std::string> nodes;  // In HostLess order.
  Time decided;
};

class NodeKeeper {
 public:
  // Programs whose end an earlier controller did not see are due again.
  explicit NodeKeeper(Cluster& cluster);

  // About once a second. Returns lines for the log.
  std::vector<std::string> Tend();
  // To be run once what has been emitted is durable.
  std::vector<ProgramRun> TakePrograms() { return std::exchange(due_, {}); }
  void NoteEnd(const ProgramRun& run);

 private:
  // Lets through a minute's worth at once, and no more on average.
  class Allowance {
   public:
    bool Take(uint32_t per_minute, Time now);

   private:
    double used_ = 0;
    Time as_of_;
  };

  void TendNode(const NodeRecord& record);
  void SuspendIdleNodes();
  std::set<std::string> SparedByName() const;
  void Suspend(NodeRecord record);
  void FinishSuspension(NodeRecord record);
  void Resume(NodeRecord record);
  void Reboot(NodeRecord record);
  void GiveUp(NodeRecord record);
  void Enter(NodeRecord record, NodePower::Phase phase, NodePower::Program program);
  void Owe(NodePower::Program program, const std::string& node);
  bool HasLasted(const NodeRecord& record, Duration length) const;

  Cluster& cluster_;
  const Time start_;  // Nothing is overdue for the time in which no controller listened.
  Allowance suspensions_;
  Allowance resumptions_;
  std::vector<ProgramRun> due_;
  std::vector<std::string> news_;
};

}  // namespace drover
