// Trackable resources by name: their lists as the commands show them, and their billing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/job.h"

namespace drover {

struct NodeConfig;
struct TresWeight;
enum class BillingRule : uint8_t;

inline constexpr std::string_view kGresPrefix = "gres/";
inline constexpr std::string_view kLicensePrefix = "license/";

enum class TresOrder : uint8_t {
  kAccounting,  // sacct: billing=1,cpu=1,gres/gpu=2,mem=1000M,node=1
  kControl,     // scontrol and squeue: cpu=1,mem=1000M,node=1,billing=1,gres/gpu=2
};

struct TresAmount {
  std::string name;    // cpu, gres/gpu:a100, license/solver
  uint64_t count = 0;  // Of "mem", in MiB.
};

// "gres/gpu" counts every type of GPU, "gres/gpu:a100" one. Zero for a name that means nothing.
uint64_t AmountOf(const Tres& tres, std::string_view name);
// The name of an item of ClusterConfig::tracked_gres.
std::string TrackedName(std::string_view tracked);

// Without zeros. Of generic resources and licences, only those in `tracked_gres`.
std::vector<TresAmount> ListTres(const Tres& tres, const std::vector<std::string>& tracked_gres,
                                 TresOrder order);
// As if everything were tracked.
std::vector<TresAmount> ListAllTres(const Tres& tres);
std::string FormatTres(const Tres& tres, const std::vector<std::string>& tracked_gres,
                       TresOrder order);

void AddNode(const NodeConfig& node, Tres& total);

BillingRule BillingRuleOf(std::string_view priority_flags);
// By TRESBillingWeights; without any, the number of CPUs.
double BillingOf(const Tres& tres, const std::vector<TresWeight>& weights, BillingRule rule);
// As Tres::billing has it.
uint64_t WholeBilling(double billing);

}  // namespace drover
