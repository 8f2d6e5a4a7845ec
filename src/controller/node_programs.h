// Runs SuspendProgram, ResumeProgram, ResumeFailProgram and the controller's RebootProgram.
#pragma once

#include <cstdint>
#include <string>

#include "controller/turns.h"
#include "core/node_keeper.h"
#include "daemon/hook_runner.h"

namespace drover {

class NodePrograms {
 public:
  // Without a `runner`, no program is run.
  NodePrograms(Turns& turns, Cluster& cluster, HookRunner* runner)
      : turns_(turns), cluster_(cluster), runner_(runner), keeper_(cluster) {}

  // About once a second, in a turn.
  void Tend();
  // After each commit.
  void RunDue();

 private:
  Hook HookFor(const ProgramRun& run) const;
  // Returns its path, or nothing if it can't be written.
  std::string WriteResumeFile(const ProgramRun& run);

  Turns& turns_;
  Cluster& cluster_;
  HookRunner* const runner_;
  NodeKeeper keeper_;
  uint64_t resume_files_ = 0;
};

// Whether the history's list of nodes and their sizes may be out of date after it.
bool AltersInventory(const Batch& batch);

}  // namespace drover
