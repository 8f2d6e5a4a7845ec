#include "model/tres.h"

#include <algorithm>

#include "base/memory_size.h"
#include "base/text.h"
#include "model/cluster_config.h"

namespace drover {

uint64_t AmountOf(const Tres& tres, std::string_view name) {
  if (name == "cpu") return tres.cpus;
  if (name == "mem") return tres.memory_mib;
  if (name == "node") return tres.nodes;
  if (name == "billing") return tres.billing.value_or(tres.cpus);
  uint64_t count = 0;
  if (name.starts_with(kGresPrefix)) {
    name.remove_prefix(kGresPrefix.size());
    const size_t colon = name.find(':');
    for (const Gres& gres : tres.gres) {
      if (EqualsIgnoreCase(name.substr(0, colon), gres.name) &&
          (colon == std::string_view::npos || EqualsIgnoreCase(name.substr(colon + 1), gres.type)))
        count += gres.count;
    }
  } else if (name.starts_with(kLicensePrefix)) {
    for (const LicenseCount& license : tres.licenses) {
      if (EqualsIgnoreCase(name.substr(kLicensePrefix.size()), license.name))
        count += license.count;
    }
  }
  return count;
}

std::string TrackedName(std::string_view tracked) {
  const std::string name = ToLower(tracked);
  return name.starts_with(kLicensePrefix) ? name : std::string(kGresPrefix) + name;
}

std::vector<TresAmount> ListTres(const Tres& tres, const std::vector<std::string>& tracked_gres,
                                 TresOrder order) {
  std::vector<TresAmount> amounts = {{"cpu"}, {"mem"}, {"node"}, {"billing"}};
  amounts.reserve(amounts.size() + tracked_gres.size());
  for (const std::string& tracked : tracked_gres) amounts.push_back({TrackedName(tracked)});
  for (TresAmount& amount : amounts) amount.count = AmountOf(tres, amount.name);
  std::erase_if(amounts, [](const TresAmount& amount) { return amount.count == 0; });
  if (order == TresOrder::kAccounting) {
    std::sort(amounts.begin(), amounts.end(),
              [](const TresAmount& a, const TresAmount& b) { return a.name < b.name; });
  }
  return amounts;
}

std::vector<TresAmount> ListAllTres(const Tres& tres) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    std::string lower = ToLower(name);
    if (std::ranges::find(names, lower) == names.end()) names.push_back(std::move(lower));
  };
  for (const Gres& gres : tres.gres) {
    add(gres.name);
    if (!gres.type.empty()) add(fmt::format("{}:{}", gres.name, gres.type));
  }
  for (const LicenseCount& license : tres.licenses)
    add(fmt::format("{}{}", kLicensePrefix, license.name));
  return ListTres(tres, names, TresOrder::kControl);
}

std::string FormatTres(const Tres& tres, const std::vector<std::string>& tracked_gres,
                       TresOrder order) {
  constexpr size_t kUsualBytes = 64;
  std::string text;
  const auto add = [&](std::string_view name, uint64_t count) {
    if (count == 0) return;
    text.empty() ? text.reserve(kUsualBytes) : text.push_back(',');
    text.append(name).push_back('=');
    text += name == "mem" ? FormatMemory(count) : std::to_string(count);
  };
  // A listing does this for every job, and most jobs can do without the list.
  if (order == TresOrder::kControl && tres.gres.empty() && tres.licenses.empty()) {
    for (const std::string_view name : {"cpu", "mem", "node", "billing"})
      add(name, AmountOf(tres, name));
  } else {
    for (const auto& [name, count] : ListTres(tres, tracked_gres, order)) add(name, count);
  }
  return text;
}

void AddNode(const NodeConfig& node, Tres& total) {
  ++total.nodes;
  total.cpus += node.hardware.cpus;
  total.memory_mib += node.hardware.memory_mib;
  for (const Gres& gres : node.gres) {
    const auto same = std::ranges::find_if(total.gres, [&](const Gres& other) {
      return other.name == gres.name && other.type == gres.type;
    });
    if (same == total.gres.end()) {
      total.gres.push_back(gres);
    } else {
      same->count += gres.count;
    }
  }
}

BillingRule BillingRuleOf(std::string_view priority_flags) {
  const std::vector<std::string> flags = SplitList(ToUpper(priority_flags));
  if (std::ranges::count(flags, "MAX_TRES_GRES") != 0) return BillingRule::kLargestPlusGres;
  return std::ranges::count(flags, "MAX_TRES") != 0 ? BillingRule::kLargest : BillingRule::kSum;
}

double BillingOf(const Tres& tres, const std::vector<TresWeight>& weights, BillingRule rule) {
  if (weights.empty()) return tres.cpus;
  double sum = 0;
  double most = 0;
  for (const auto& [name, weight] : weights) {
    if (name == "billing") continue;
    const double price = weight * static_cast<double>(AmountOf(tres, name));
    if (rule == BillingRule::kSum || name.starts_with(kLicensePrefix) ||
        (rule == BillingRule::kLargestPlusGres && name.starts_with(kGresPrefix))) {
      sum += price;
    } else {
      most = std::max(most, price);
    }
  }
  return sum + most;
}

uint64_t WholeBilling(double billing) {
  constexpr double kMost = 1e18;
  return static_cast<uint64_t>(std::clamp(billing, 0.0, kMost));
}

}  // namespace drover
