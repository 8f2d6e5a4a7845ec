// The cluster's imagined nodes and users, and the jobs that those users submit.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "bench/load/options.h"
#include "model/requests.h"

namespace drover::load {

inline constexpr std::string_view kClusterName = "bench";
inline constexpr Hardware kNodeHardware{64, 1, 2, 32, 1, 512'000, 1'000'000};
inline constexpr uint32_t kGpusOfNode = 8;

std::string NodeName(uint32_t node);
AgentInfo DescribeNode(uint32_t node);
Caller UserNumbered(uint32_t user);
// For `sacctmgr load`.
std::string AccountsFile(uint32_t users);

// Each job has a serial number of the generator's, with which its name and its script end.
std::optional<uint64_t> SerialAtEnd(std::string_view text);

// Each user has an environment, and ten kinds of job. No two jobs have one name or one script.
class Workload {
 public:
  explicit Workload(const Options& options);

  // Valid until the next call.
  const SubmitJob& Make(uint32_t user, uint64_t serial);

 private:
  struct Habit {
    std::string name;
    std::string script;
    SubmitJob submission;
  };

  Habit MakeHabit(uint32_t user, uint32_t number, uint32_t cluster_nodes);

  std::mt19937 random_;
  std::vector<Habit> habits_;
};

}  // namespace drover::load
