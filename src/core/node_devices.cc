#include "core/node_devices.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "model/gpu_parts.h"

namespace drover {
namespace {

constexpr uint64_t kMaxMissingDevices = 1024;

enum class DeviceFit : uint8_t { kExact, kWord, kSubstring, kUntyped, kNone };

// slurm.conf's a100 fits nvidia_a100-sxm4-40gb. So does a10, but only if it finds nothing better.
DeviceFit FitOf(const Gres& wanted, const Device& device) {
  if (wanted.name != device.name) return DeviceFit::kNone;
  const std::string part = ToLower(wanted.type);
  std::string type = ToLower(device.type);
  if (part.empty()) return DeviceFit::kUntyped;
  if (part == type) return DeviceFit::kExact;
  if (type.empty()) return DeviceFit::kUntyped;
  if (type.find(part) == std::string::npos) return DeviceFit::kNone;
  // A card's name is also in those of its MIG instances, which end in their profile.
  if (device.uuid.starts_with("MIG-"))
    return type.ends_with("_" + part) ? DeviceFit::kWord : DeviceFit::kSubstring;
  std::string word = "_" + part + "_";
  type = "_" + type + "_";
  std::ranges::replace(word, '-', '_');
  std::ranges::replace(type, '-', '_');
  return type.find(word) == std::string::npos ? DeviceFit::kSubstring : DeviceFit::kWord;
}

class Matcher {
 public:
  Matcher(const std::vector<Device>& reported, NodeConfig& node)
      : reported_(reported), node_(node), taken_(node.gres.size()) {
    for (const Device& device : reported) left_.push_back(device.count);
  }

  void Run() {
    node_.devices.clear();
    for (const DeviceFit fit :
         {DeviceFit::kExact, DeviceFit::kWord, DeviceFit::kSubstring, DeviceFit::kUntyped}) {
      // An entry without a type must not take what a typed one needs.
      for (const bool typed : {true, false}) {
        for (size_t i = 0; i < node_.gres.size(); ++i) {
          if (node_.gres[i].type.empty() != typed) Take(i, fit);
        }
      }
    }
    for (size_t i = 0; i < node_.gres.size(); ++i) Settle(i);
    const auto key = [](const Device& device) { return std::tie(device.name, device.number); };
    std::ranges::stable_sort(node_.devices, {}, key);
    const std::vector<Device> gpus = Gpus();
    for (Gres& gres : node_.gres) {
      if (IsPartOfGpu(gres.name)) ShareOut(gres, gpus);
    }
    std::ranges::stable_sort(node_.devices, {}, key);
    std::erase_if(node_.gres, [](const Gres& gres) { return gres.count == 0; });
  }

 private:
  bool Reports(std::string_view name) const {
    return std::ranges::count(reported_, name, &Device::name) != 0;
  }

  bool IsNumbered(std::string_view name) const {
    return !IsPartOfGpu(name) && std::ranges::any_of(reported_, [&](const Device& device) {
      return device.name == name && (name == kGpu || !device.files.empty());
    });
  }

  void Take(size_t entry, DeviceFit fit) {
    const Gres& gres = node_.gres[entry];
    const bool listed = IsNumbered(gres.name) || IsPartOfGpu(gres.name);
    for (size_t i = 0; i < reported_.size(); ++i) {
      const uint64_t count = std::min(left_[i], gres.count - taken_[entry]);
      if (count == 0 || FitOf(gres, reported_[i]) != fit) continue;
      left_[i] -= count;
      taken_[entry] += count;
      if (!listed) continue;
      Device& device = node_.devices.emplace_back(reported_[i]);
      device.type = gres.type;
      device.count = count;
    }
  }

  void Settle(size_t entry) {
    Gres& gres = node_.gres[entry];
    if (!Reports(gres.name) || taken_[entry] == gres.count) return;
    if (IsNumbered(gres.name)) {
      const uint64_t missing = std::min(gres.count - taken_[entry], kMaxMissingDevices);
      const std::string fault = WhyMissing(gres, taken_[entry]);
      uint32_t number = 0;
      for (const auto* devices : {&reported_, &std::as_const(node_.devices)}) {
        for (const Device& device : *devices) {
          if (device.name == gres.name) number = std::max(number, device.number + 1);
        }
      }
      for (uint64_t i = 0; i < missing; ++i) {
        node_.devices.push_back(
            {.name = gres.name, .type = gres.type, .number = number++, .fault = fault});
      }
      taken_[entry] += missing;
    }
    gres.count = taken_[entry];
  }

  std::string WhyMissing(const Gres& gres, uint64_t found) const {
    std::string why = fmt::format("it is missing: slurm.conf has {}, and the node {}",
                                  FormatGresList({gres}), found);
    for (size_t i = 0; i < reported_.size(); ++i) {
      if (left_[i] == 0 || reported_[i].name != gres.name) continue;
      return fmt::format("{}; it has one of type {}", why, reported_[i].type);
    }
    return why;
  }

  // With those that are only counted.
  std::vector<Device> Gpus() const {
    std::vector<Device> gpus = node_.devices;
    std::erase_if(gpus, [](const Device& device) { return device.name != kGpu; });
    if (!gpus.empty()) return gpus;
    for (const Gres& gres : node_.gres) {
      for (uint64_t i = 0; gres.name == kGpu && i < gres.count; ++i) {
        gpus.push_back({gres.name, gres.type, static_cast<uint32_t>(gpus.size())});
      }
    }
    return gpus;
  }

  void ShareOut(Gres& parts, std::vector<Device> gpus) {
    if (Reports(parts.name)) {
      std::erase_if(node_.devices, [&](const Device& device) {
        const bool orphan = device.name == parts.name && device.type == parts.type &&
                            std::ranges::count(gpus, device.number, &Device::number) == 0;
        if (orphan) parts.count -= std::min(parts.count, device.count);
        return orphan;
      });
      return;
    }
    const auto other_type = [&](const Device& gpu) {
      return FitOf({gpu.name, parts.type}, gpu) == DeviceFit::kNone;
    };
    if (!std::ranges::all_of(gpus, other_type)) std::erase_if(gpus, other_type);
    for (size_t i = 0; i < gpus.size(); ++i) {
      const uint64_t count = parts.count / gpus.size() + (i < parts.count % gpus.size() ? 1 : 0);
      if (count != 0) node_.devices.push_back({parts.name, parts.type, gpus[i].number, count});
    }
  }

  const std::vector<Device>& reported_;
  NodeConfig& node_;
  std::vector<uint64_t> left_;   // Of each that was reported.
  std::vector<uint64_t> taken_;  // By each of the node's Gres.
};

}  // namespace

void AdoptDevices(const std::vector<Device>& reported, NodeConfig& node) {
  if (!node.gres.empty()) Matcher(reported, node).Run();
}

std::vector<std::string> DescribeFaultChanges(const std::vector<Device>& before,
                                              const std::vector<Device>& after) {
  std::vector<std::string> lines;
  for (const Device& device : after) {
    const auto was = std::ranges::find_if(before, [&](const Device& other) {
      return other.name == device.name && other.number == device.number;
    });
    if (device.fault == (was == before.end() ? "" : was->fault)) continue;
    std::vector<std::string> names = {device.files.empty() ? "" : device.files[0], device.uuid};
    std::erase(names, "");
    lines.push_back(
        fmt::format("{} {}{} is {}", device.name, device.number,
                    names.empty() ? "" : " (" + Join(names, ", ") + ")",
                    device.fault.empty() ? "back in service" : "out of service: " + device.fault));
  }
  return lines;
}

}  // namespace drover
