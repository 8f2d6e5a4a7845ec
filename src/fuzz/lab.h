// A small cluster with no clock, disk or network, to which an ordinary user sends what a parser has
// let through. The controller trusts no command, so nothing may stop it here.
#pragma once

#include <string>
#include <vector>

#include "core/cluster.h"
#include "model/requests.h"

namespace drover::fuzz {

inline constexpr Time kFuzzTime{std::chrono::hours(500'000)};

// Nodes n1 and n2, with GPUs and the features a and b; partitions p and q; the licence lic.
const ClusterConfig& LabConfig();

class Lab {
 public:
  Lab();

  // Returns whether the request was granted. It must be one that core/ answers alone.
  bool Ask(const Request& request);
  void Pass(Duration length);
  void ExitScript(JobId id);

  std::vector<JobRow> Jobs();
  // Explains each job and prints each of its fields, and checks that the log gives this state.
  void Inspect();
  const std::vector<std::string>& log() const { return log_; }
  std::vector<std::string> Snapshot() const;

 private:
  void EndTurn();

  Time now_ = kFuzzTime;
  Cluster cluster_;
  std::vector<std::string> log_;
  uint64_t requests_ = 0;
};

// A batch job that the lab can run.
SubmitJob PlainSubmission();

}  // namespace drover::fuzz
