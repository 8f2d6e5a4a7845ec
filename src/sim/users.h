// What the users and the operator of a simulated cluster do.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sim/commands.h"
#include "sim/ledger.h"
#include "sim/timeline.h"

namespace drover::sim {

class Policies;

Caller Operator();

class Users {
 public:
  // `policies` is null for a cluster that has none.
  Users(Timeline& timeline, Ledger& ledger, Commands& commands, Policies* policies)
      : timeline_(timeline), ledger_(ledger), commands_(commands), policies_(policies) {}

  // One command, chosen by chance.
  void Act();
  // Releases, resumes and returns to service whatever of these needs it.
  void Unblock(const std::vector<JobRow>& jobs, const std::vector<NodeRow>& nodes);

 private:
  SubmitJob NewJob(JobKind kind);
  void AddDependency(SubmitJob& job);
  void Sbatch();
  void Srun();
  void RunStepThenLeave(const Caller& user, JobId job);
  CreateStep NewStep(JobId job);
  void SrunInsideAJob();
  void Control();
  void Submit(const Caller& user, const SubmitJob& job, std::function<void(JobId)> on_accepted);

  Timeline& timeline_;
  Ledger& ledger_;
  Commands& commands_;
  Policies* policies_;
  uint32_t names_used_ = 0;
  std::vector<std::string> accepted_batch_jobs_;
};

}  // namespace drover::sim
