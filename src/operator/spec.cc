#include "operator/spec.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace drover::kube {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr double kLargestSize = 1e9;  // Of CPUs, GPUs or MiB. No such pod is ever placed.

bool IsGpuResource(std::string_view name) {
  return name.starts_with("nvidia.com/gpu") || name.starts_with("nvidia.com/mig-") ||
         name == "amd.com/gpu" || name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe";
}

uint32_t Whole(double amount, double least) {
  return static_cast<uint32_t>(std::clamp(amount + 1e-6, least, kLargestSize));
}

PoolSpec ReadPool(const std::string& name, const std::string& usual_partition, const Json& stated) {
  PoolSpec pool{.name = name,
                .partition = TextAt(stated, {"partition"}),
                .partition_conf = TextAt(stated, {"partitionConf"}),
                .least = static_cast<uint32_t>(NumberAt(stated, {"replicas"})),
                .idle_time = std::chrono::seconds(NumberAt(stated, {"autoscaling", "idleSeconds"})),
                .gpu_type = TextAt(stated, {"gpuType"}),
                .features = {name},
                .stated = stated};
  if (pool.partition.empty()) pool.partition = usual_partition;
  pool.most =
      std::max(pool.least, static_cast<uint32_t>(NumberAt(stated, {"autoscaling", "maxReplicas"})));
  if (stated.contains("maxUnavailable"))
    pool.max_unavailable = static_cast<uint32_t>(NumberAt(stated, {"maxUnavailable"}));
  for (const Json& feature : At(stated, {"features"})) {
    if (feature != name) pool.features.push_back(TextAt(feature, {}));
  }
  Json amounts = Json::object();
  for (const std::string_view side : {"requests", "limits"}) {
    if (const Json& list = At(stated, {"resources", side}); list.is_object()) amounts.update(list);
  }
  pool.size = SizeOfResources(amounts);
  return pool;
}

}  // namespace

std::string ClusterSpec::ControllerName(uint32_t index) const {
  return NodeName("controller", index);
}

std::string ClusterSpec::NodeName(std::string_view pool, uint32_t ordinal) const {
  return fmt::format("{}-{}-{}", name, pool, ordinal);
}

std::string ClusterSpec::NameFor(std::string_view part) const {
  return fmt::format("{}-{}", name, part);
}

ClusterSpec ReadSpec(const Json& cluster, const std::string& default_image) {
  const Json& stated = At(cluster, {"spec"});
  ClusterSpec spec{
      .name = NameOf(cluster),
      .space = NamespaceOf(cluster),
      .uid = UidOf(cluster),
      .generation = NumberAt(cluster, {"metadata", "generation"}),
      .image = TextAt(stated, {"image"}),
      .controllers = static_cast<uint32_t>(NumberAt(stated, {"slurmctld", "replicas"}, 1)),
      .stated = stated};
  if (spec.image.empty()) spec.image = default_image;
  if (stated.contains("slurmd"))
    spec.pools.push_back(ReadPool(std::string(kMainPool), "main", At(stated, {"slurmd"})));
  for (const Json& pool : At(stated, {"nodePools"})) {
    const std::string name = TextAt(pool, {"name"});
    spec.pools.push_back(ReadPool(name, name, pool));
  }
  return spec;
}

std::optional<NodePlace> PlaceOf(const ClusterSpec& spec, std::string_view node) {
  const size_t start = spec.name.size() + 1;
  const size_t dash = node.rfind('-');
  if (dash == std::string_view::npos || dash <= start) return std::nullopt;
  const Result<uint32_t> ordinal = ParseUint32(node.substr(dash + 1));
  const std::string_view pool = node.substr(start, dash - start);
  if (!ordinal.ok() || spec.NodeName(pool, *ordinal) != node) return std::nullopt;
  return NodePlace{std::string(pool), *ordinal};
}

std::optional<double> ReadQuantity(const Json& value) {
  const std::string whole = value.is_number() ? JsonText(value) : TextAt(value, {});
  const std::string_view text = std::string_view(whole).substr(whole.starts_with('+') ? 1 : 0);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  const std::string_view suffix = text.substr(static_cast<size_t>(end - text.data()));
  if (suffix.empty()) return number;
  const bool binary = suffix.size() == 2 && suffix[1] == 'i';
  const size_t power = std::string_view(binary ? " KMGTPE" : "num kMGTPE").find(suffix[0]);
  if (power == std::string_view::npos || suffix[0] == ' ' || (!binary && suffix.size() != 1))
    return std::nullopt;
  return number * (binary ? std::pow(1024, power) : std::pow(1000, static_cast<int>(power) - 3));
}

PodSize SizeOfResources(const Json& list) {
  PodSize size;
  for (const auto& item : list.items()) {
    const std::optional<double> amount = ReadQuantity(item.value());
    if (!amount) continue;
    if (IsGpuResource(item.key())) size.gpus = size.gpus.value_or(0) + Whole(*amount, 0);
    if (*amount == 0) continue;
    if (item.key() == "cpu") size.cpus = Whole(*amount, 1);
    if (item.key() == "memory") size.memory_mib = Whole(*amount / kMebibyte, 1);
  }
  return size;
}

}  // namespace drover::kube
