// The cluster on which a trace is replayed, and what the trace's jobs ask of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/cluster_config.h"
#include "model/directory.h"
#include "model/job_request.h"
#include "simulate/trace.h"

namespace drover::simulate {

inline constexpr uint32_t kMaxProcessors = 1'000'000;

enum class PolicyChoice : uint8_t { kConfigured, kEasy, kBest };

// What sacctmgr dump writes.
struct AccountsFile {
  std::string name;
  std::string text;
};

struct Choices {
  std::optional<ClusterConfig> config;
  uint32_t processors = 0;  // Zero: the configuration's nodes, or else the trace's machine.
  PolicyChoice policy = PolicyChoice::kConfigured;
  std::optional<AccountsFile> accounts;  // Only with `config`.
};

struct Site {
  ClusterConfig config;
  Directory directory;
  bool one_core_nodes = false;  // Of a job's size, only its CPUs count.
  bool has_accounts = false;    // The directory has the trace's users, accounts and QOS.
  uint64_t cpus = 0;            // Of the nodes that are up, as is the next.
  uint64_t gpus = 0;
  std::string machine;  // In words, as is the rest.
  std::string policy;
  std::vector<std::string> notes;
};

Result<Site> MakeSite(const Trace& trace, Choices choices);
JobRequest RequestOf(const Site& site, const TraceJob& job);

}  // namespace drover::simulate
