#include "scheduler/node_shape.h"

#include <algorithm>
#include <tuple>

#include "model/gpu_parts.h"

namespace drover {
namespace {

using Form = GresPool::Form;

// Agents are trusted, but a number must not size an array unchecked.
constexpr uint32_t kMaxDeviceNumber = UINT16_MAX;
constexpr uint32_t kMaxLinks = 1024;

std::string Folded(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::vector<const Device*> DevicesNamed(const NodeConfig& node, std::string_view name) {
  std::vector<const Device*> named;
  for (const Device& device : node.devices) {
    if (device.name == name && device.number < kMaxDeviceNumber) named.push_back(&device);
  }
  return named;
}

class ShapeBuilder {
 public:
  ShapeBuilder(const NodeConfig& node, GresKinds& kinds, NodeShape& shape)
      : node_(node), kinds_(kinds), shape_(shape) {}

  void Build() {
    std::vector<std::string_view> names{kGpu};
    for (const Gres& gres : node_.gres) {
      if (std::ranges::find(names, gres.name) == names.end()) names.push_back(gres.name);
    }
    for (const std::string_view name : names) AddName(name);
    for (const GresPool& pool : shape_.pools) {
      if (pool.form != Form::kNumbered) shape_.all.counts.At(pool.counter) = pool.gres.count;
    }
    if (!located_) {
      shape_.by_cores.clear();
      shape_.by_sockets.clear();
    }
  }

 private:
  void AddName(std::string_view name) {
    const std::vector<const Device*> devices = DevicesNamed(node_, name);
    const bool numbered = name == kGpu || std::ranges::all_of(devices, [](const Device* device) {
                            return device->count == 1 && !device->files.empty();
                          });
    const uint32_t first_bit = next_bit_;
    if (!devices.empty() && (numbered || IsPartOfGpu(name))) {
      for (const Device* device : devices) {
        const Gres gres{device->name, device->type, device->count};
        IsPartOfGpu(name) ? AddParts(gres, device->number) : AddDevice(*device, first_bit);
      }
      return;
    }
    for (const Gres& gres : node_.gres) {
      if (gres.name != name) continue;
      if (name == kGpu) {
        for (uint64_t i = 0; i < gres.count && next_bit_ < kMaxDeviceNumber; ++i)
          AddDevice({.name = gres.name, .type = gres.type, .number = next_bit_}, 0);
      } else if (IsPartOfGpu(name) && !shape_.gpus.empty()) {
        SpreadParts(gres);
      } else {
        PoolOf(gres, Form::kCounted, {}).gres.count += gres.count;
      }
    }
  }

  GresPool& PoolOf(const Gres& gres, Form form, const DeviceMask& gpu) {
    for (GresPool& pool : shape_.pools) {
      if (pool.gres.name == gres.name && pool.gres.type == gres.type &&
          (form != Form::kParts || pool.devices == gpu))
        return pool;
    }
    const std::vector<std::string>& unconsumed = node_.unconsumed_gres;
    return shape_.pools.emplace_back(
        GresPool{.gres = {gres.name, gres.type, 0},
                 .kind = kinds_.Add(gres),
                 .form = form,
                 .consumed = std::ranges::find(unconsumed, gres.name) == unconsumed.end(),
                 .devices = gpu,
                 .counter = form == Form::kNumbered ? 0 : next_counter_++});
  }

  void AddDevice(const Device& device, uint32_t first_bit) {
    const uint32_t bit = first_bit + device.number;
    if (shape_.all.devices.Has(bit)) return;
    GresPool& pool = PoolOf({device.name, device.type}, Form::kNumbered, {});
    pool.first_bit = first_bit;
    pool.devices.Set(bit);
    ++pool.gres.count;
    shape_.all.devices.Set(bit);
    next_bit_ = std::max(next_bit_, bit + 1);
    Locate(device.cores, bit);
    if (device.name != kGpu) return;
    shape_.gpus.Set(bit);
    if (device.links.empty()) return;
    shape_.links.resize(std::max<size_t>(shape_.links.size(), bit + 1));
    shape_.links[bit] = device.links;
  }

  void AddParts(const Gres& gres, uint32_t gpu) {
    if (gres.count == 0 || !shape_.gpus.Has(gpu)) return;
    PoolOf(gres, Form::kParts, DeviceMask::Run(gpu, 1)).gres.count += gres.count;
  }

  void SpreadParts(const Gres& gres) {
    DeviceMask gpus = shape_.DevicesOf(kinds_.Find({std::string(kGpu), gres.type}));
    if (gpus.empty()) gpus = shape_.gpus;
    const uint64_t count = gpus.Count();
    uint64_t place = 0;
    for (const uint32_t gpu : gpus) {
      AddParts({gres.name, gres.type, gres.count / count + (place++ < gres.count % count ? 1 : 0)},
               gpu);
    }
  }

  void Locate(const IdSet& cores, uint32_t bit) {
    CpuMask near;
    CpuMask sockets;
    for (const uint32_t core : CpuMask::FromIds(cores, shape_.cpus / shape_.core_cpus)) {
      near.SetRun(core * shape_.core_cpus, shape_.core_cpus);
      sockets |= shape_.Socket(core * shape_.core_cpus / shape_.socket_cpus);
    }
    if (near.empty()) near = sockets = shape_.all.cpus;
    located_ = located_ || near != shape_.all.cpus;
    const auto add = [bit](std::vector<Locality>& list, const CpuMask& cpus) {
      const auto same = std::ranges::find(list, cpus, &Locality::cpus);
      (same == list.end() ? list.emplace_back(Locality{cpus}) : *same).devices.Set(bit);
    };
    add(shape_.by_cores, near);
    add(shape_.by_sockets, sockets);
  }

  const NodeConfig& node_;
  GresKinds& kinds_;
  NodeShape& shape_;
  uint32_t next_bit_ = 0;
  uint32_t next_counter_ = 0;
  bool located_ = false;
};

// Adds what the pool has of the grant. Devices go by number alone, since a type may be renamed.
void AddGrant(const GresPool& pool, const GresGrant& grant, Resources& held) {
  if (pool.gres.name != grant.gres.name) return;
  const DeviceMask devices =
      DeviceMask::FromIds(grant.devices, kMaxDeviceNumber, pool.first_bit) & pool.devices;
  if (pool.form == Form::kNumbered) {
    held.devices |= devices;
  } else if (pool.form == Form::kParts ? !devices.empty() : pool.gres.type == grant.gres.type) {
    held.counts.At(pool.counter) += grant.gres.count;
  }
}

}  // namespace

GresKind GresKinds::Add(const Gres& gres) {
  const auto number = [&](const std::string& text) {
    return numbers_.emplace(text, static_cast<uint32_t>(numbers_.size())).first->second;
  };
  return {number(gres.name), number(Folded(gres.type))};
}

GresKind GresKinds::Find(const Gres& gres) const {
  const auto number = [&](const std::string& text) {
    const auto found = numbers_.find(text);
    return found == numbers_.end() ? UINT32_MAX : found->second;
  };
  return {number(gres.name), number(Folded(gres.type))};
}

NodeShape::NodeShape(const NodeConfig& node, GresKinds& kinds)
    : cpus(node.hardware.cpus),
      socket_cpus(std::max(cpus / std::max(node.hardware.sockets, 1U), 1U)),
      sockets((cpus + socket_cpus - 1) / socket_cpus),
      core_cpus(std::max(socket_cpus / std::max(node.hardware.cores_per_socket, 1U), 1U)),
      all{.cpus = CpuMask::Run(0, cpus)} {
  ShapeBuilder(node, kinds, *this).Build();
}

uint32_t NodeShape::Links(uint32_t gpu, uint32_t other) const {
  if (gpu == other || gpu >= links.size() || other >= links[gpu].size()) return 0;
  return std::min(links[gpu][other], kMaxLinks);
}

DeviceMask NodeShape::DevicesOf(GresKind kind) const {
  DeviceMask devices;
  for (const GresPool& pool : pools) {
    if (pool.form == Form::kNumbered && pool.kind.Satisfies(kind)) devices |= pool.devices;
  }
  return devices;
}

Resources NodeShape::Faulty(const NodeConfig& node) const {
  std::vector<GresGrant> grants;
  for (const Device& device : node.devices) {
    if (device.fault.empty()) continue;
    grants.push_back({{device.name, device.type, device.count}});
    grants.back().devices.Insert(device.number);
  }
  Resources faulty = Read({}, 0, grants);
  for (const GresPool& pool : pools) {
    if (pool.form == Form::kParts && !(pool.devices & faulty.devices).empty())
      faulty.counts.At(pool.counter) = pool.gres.count;
  }
  return faulty;
}

Resources NodeShape::Read(const IdSet& cpu_ids, uint64_t memory_mib,
                          const std::vector<GresGrant>& grants) const {
  Resources held{.cpus = CpuMask::FromIds(cpu_ids, cpus),
                 .memory_mib = static_cast<int64_t>(memory_mib)};
  for (const GresGrant& grant : grants) {
    for (const GresPool& pool : pools) AddGrant(pool, grant, held);
  }
  return held;
}

std::vector<GresGrant> NodeShape::Grants(const Resources& held, bool with_empty) const {
  std::vector<GresGrant> grants;
  for (const GresPool& pool : pools) {
    const bool numbered = pool.form == Form::kNumbered;
    const DeviceMask devices = numbered ? pool.devices & held.devices : pool.devices;
    const uint64_t count = numbered ? devices.Count() : held.counts[pool.counter];
    if (count == 0 && !with_empty) continue;
    grants.push_back({{pool.gres.name, pool.gres.type, count}, devices.ToIds(pool.first_bit)});
  }
  return grants;
}

Resources NodeShape::Claim(Resources held) const {
  bool uses_mps = false;
  for (const GresPool& pool : pools) {
    if (pool.form == Form::kParts && held.counts[pool.counter] != 0) {
      held.devices |= pool.devices;
      uses_mps = uses_mps || pool.gres.name == kMps;
    } else if (!pool.consumed && pool.form == Form::kNumbered) {
      held.devices -= pool.devices;
    } else if (!pool.consumed) {
      held.counts.At(pool.counter) = 0;
    }
  }
  for (const GresPool& pool : pools) {
    if (pool.form != Form::kParts || held.counts[pool.counter] != 0) continue;
    // A node has one MPS server, so only one of its GPUs at a time is shared in that way.
    if (!(pool.devices & held.devices).empty() || (uses_mps && pool.gres.name == kMps))
      held.counts.At(pool.counter) = pool.gres.count;
  }
  return held;
}

CpuMask Near(const std::vector<Locality>& localities, const DeviceMask& devices) {
  CpuMask near;
  for (const Locality& locality : localities) {
    if (!(locality.devices & devices).empty()) near |= locality.cpus;
  }
  return near;
}

bool HaveSameShape(const NodeConfig& a, const NodeConfig& b) {
  const auto layout = [](const NodeConfig& node) {
    const Hardware& h = node.hardware;
    return std::tie(h.cpus, h.sockets, h.cores_per_socket, node.gres, node.unconsumed_gres);
  };
  return layout(a) == layout(b) &&
         std::ranges::equal(a.devices, b.devices, [](const Device& x, const Device& y) {
           return std::tie(x.name, x.type, x.number, x.count, x.cores, x.links) ==
                      std::tie(y.name, y.type, y.number, y.count, y.cores, y.links) &&
                  x.files.empty() == y.files.empty();
         });
}

}  // namespace drover
