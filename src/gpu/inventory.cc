#include "gpu/inventory.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"
#include "model/gpu_parts.h"

namespace drover {
namespace {

using Entry = GresConf::Entry;

constexpr unsigned kNvidiaMajor = 195;

// The driver's name for a file, which may have been made or linked under another.
std::string DriversName(const std::string& file) {
  struct stat status = {};
  if (stat(file.c_str(), &status) == 0 && S_ISCHR(status.st_mode) &&
      major(status.st_rdev) == kNvidiaMajor) {
    return fmt::format("nvidia{}", minor(status.st_rdev));
  }
  return BaseName(file);
}

// Whether `files` has all that `wanted` names.
bool Covers(const std::vector<std::string>& files, const std::vector<std::string>& wanted) {
  return !wanted.empty() && std::ranges::all_of(wanted, [&](const std::string& name) {
    return std::ranges::count(files, BaseName(name), DriversName) != 0;
  });
}

bool IsRenderNode(const Device& gpu) {
  return !gpu.files.empty() && std::ranges::all_of(gpu.files, [](const std::string& file) {
    return BaseName(file).starts_with("renderD") || BaseName(file).starts_with("card");
  });
}

class Lister {
 public:
  Lister(const GresConf& conf, const std::vector<FoundGpu>& found, const CoreOfCpu& cores)
      : conf_(conf), found_(found), cores_(cores), device_of_(found.size()) {}

  std::vector<Device> Run() {
    AddListedGpus();
    if (gpus_.empty() || conf_.detection == GresConf::Detection::kRequired) {
      for (size_t place = 0; place < found_.size(); ++place) {
        if (!device_of_[place]) Identify(Add({.name = std::string(kGpu)}), place);
      }
    }
    ApplyCountedGpus();
    for (Device& gpu : gpus_) {
      gpu.variables = VariablesOf(gpu);
      CheckFiles(gpu);
    }
    AddLinks();
    AddOrdinals();
    std::vector<Device> devices = gpus_;
    devices.insert(devices.end(), unlisted_.begin(), unlisted_.end());
    std::map<std::string, uint32_t> counts;
    for (const Entry& entry : conf_.entries) {
      if (IsPartOfGpu(entry.name)) {
        AddParts(entry, devices);
      } else if (entry.name != kGpu) {
        devices.push_back(FromEntry(entry, counts[entry.name]++));
        CheckFiles(devices.back());
      }
    }
    return devices;
  }

 private:
  static Device FromEntry(const Entry& entry, uint32_t number) {
    return {entry.name, entry.type, number, entry.count, entry.files, entry.cores, entry.links};
  }

  Device& Add(const Entry& entry) {
    return gpus_.emplace_back(FromEntry(entry, static_cast<uint32_t>(gpus_.size())));
  }

  void AddListedGpus() {
    const bool any_lost = std::ranges::any_of(
        found_, [](const FoundGpu& gpu) { return gpu.files.empty() && !gpu.fault.empty(); });
    for (const Entry& entry : conf_.entries) {
      if (entry.name != kGpu || entry.files.empty()) continue;
      bool matched = false;
      // File= of a card in MIG mode stands for all its instances.
      for (size_t place = 0; place < found_.size(); ++place) {
        const FoundGpu& found = found_[place];
        const bool whole_card = entry.files.size() == 1 && found.gpu_instance;
        if (device_of_[place] || found.files.empty() ||
            !Covers(entry.files, whole_card ? std::vector{found.files[0]} : found.files)) {
          continue;
        }
        Device& gpu = Add(entry);
        if (whole_card)
          gpu.files.insert(gpu.files.end(), found.files.begin() + 1, found.files.end());
        Identify(gpu, place);
        matched = true;
      }
      if (!matched) unmatched_.push_back(Add(entry).number);
    }
    const bool any_matched = gpus_.size() > unmatched_.size();
    if (!any_matched && !any_lost && conf_.detection != GresConf::Detection::kRequired) return;
    for (const uint32_t number : unmatched_) ExplainUnmatched(gpus_[number]);
  }

  // The file of a GPU that has fallen off the bus is still there.
  void ExplainUnmatched(Device& gpu) {
    if (IsRenderNode(gpu) || found_.empty()) return;
    for (size_t place = 0; place < found_.size(); ++place) {
      if (!device_of_[place] && found_[place].files.empty()) return Identify(gpu, place);
    }
    gpu.fault = fmt::format("the driver has no GPU at {}", gpu.files.back());
  }

  void Identify(Device& gpu, size_t place) {
    const FoundGpu& found = found_[place];
    device_of_[place] = gpu.number;
    if (gpu.type.empty()) gpu.type = found.type;
    if (gpu.files.empty()) gpu.files = found.files;
    if (gpu.cores.empty()) {
      for (const uint32_t cpu : found.cpus.ToVector()) {
        if (const auto core = cores_.find(cpu); core != cores_.end())
          gpu.cores.Insert(core->second);
      }
    }
    gpu.fault = found.fault;
    gpu.uuid = found.uuid;
    gpu.model = found.model;
    gpu.bus_id = found.bus_id;
    gpu.memory_mib = found.memory_mib;
  }

  // Lines without File give their Type and Cores to the GPUs that were found, in turn.
  void ApplyCountedGpus() {
    const auto listed = std::ranges::count_if(conf_.entries, [](const Entry& entry) {
      return entry.name == kGpu && !entry.files.empty();
    });
    auto next = static_cast<size_t>(listed);
    for (Entry entry : conf_.entries) {
      if (entry.name != kGpu || !entry.files.empty()) continue;
      const uint64_t count = std::exchange(entry.count, 1);
      for (uint64_t i = 0; i < count && next < kMaxDevicesPerNode; ++i, ++next) {
        if (next >= gpus_.size()) {
          if (found_.empty()) Add(entry);
          continue;
        }
        if (!entry.type.empty()) gpus_[next].type = entry.type;
        if (!entry.cores.empty()) gpus_[next].cores = entry.cores;
      }
    }
  }

  GpuVariables VariablesOf(const Device& gpu) const {
    if (conf_.variables) return *conf_.variables;
    // HIP would apply CUDA's list on top of ROCr's.
    if (IsRenderNode(gpu)) return {.rocr = true, .level_zero = true};
    if (!gpu.uuid.empty()) return {.cuda = true};
    return {.cuda = true, .rocr = true, .level_zero = true, .opencl = true};
  }

  // A driver that works without any device file, as in some sandboxes, is taken at its word.
  bool DriverNeedsFiles() const {
    return std::ranges::any_of(found_, [](const FoundGpu& gpu) {
      return !gpu.files.empty() && access(gpu.files[0].c_str(), F_OK) == 0;
    });
  }

  void CheckFiles(Device& device) const {
    for (const std::string& file : device.files) {
      if (!device.fault.empty() || access(file.c_str(), F_OK) == 0) continue;
      const std::string error = SystemError("{} is missing", file).message;
      const bool vouched_for = !device.uuid.empty() && file.starts_with("/dev/nvidia");
      // The driver makes an instance's files when they are first needed.
      if (vouched_for && (file.starts_with("/dev/nvidia-caps/") || !DriverNeedsFiles())) continue;
      device.fault = error;
    }
  }

  // A link whose other end is no GPU leads to a switch. Through it, two GPUs are joined by as many
  // links as the one with fewer has.
  uint32_t LinksBetween(const FoundGpu& from, const FoundGpu& to) const {
    const auto to_switch = [&](const FoundGpu& gpu) {
      return std::ranges::count_if(gpu.link_ends, [&](const std::string& end) {
        return end.empty() || std::ranges::count(found_, end, &FoundGpu::bus_id) == 0;
      });
    };
    const auto direct = to.bus_id.empty() ? 0 : std::ranges::count(from.link_ends, to.bus_id);
    return static_cast<uint32_t>(direct + std::min(to_switch(from), to_switch(to)));
  }

  void AddLinks() {
    for (size_t from = 0; from < found_.size(); ++from) {
      const std::optional<uint32_t> number = device_of_[from];
      if (!number || found_[from].link_ends.empty() || !gpus_[*number].links.empty()) continue;
      std::vector<uint32_t>& links = gpus_[*number].links;
      links.resize(gpus_.size());
      for (size_t to = 0; to < found_.size(); ++to) {
        const std::optional<uint32_t> other = device_of_[to];
        if (other && to != from) links[*other] = LinksBetween(found_[from], found_[to]);
      }
    }
  }

  void AddOrdinals() {
    const bool any_identified = std::ranges::any_of(
        device_of_, [](const std::optional<uint32_t>& number) { return number.has_value(); });
    if (any_identified) AddOrdinalsByBus();
    // Nothing is known of the rest, but runtimes number the files that they can open.
    std::vector<Device*> rest;
    for (Device& gpu : gpus_) {
      if (gpu.fault.empty() && std::ranges::count(device_of_, gpu.number) == 0)
        rest.push_back(&gpu);
    }
    std::ranges::stable_sort(rest, HostLess, [](const Device* gpu) {
      return gpu->files.empty() ? std::string() : DriversName(gpu->files[0]);
    });
    for (uint32_t place = 0; place < rest.size(); ++place) rest[place]->ordinal = place;
  }

  // Whether CUDA counts a faulty GPU can't be known, so no index behind one is to be trusted.
  // Nor is any where there is MIG, which changes what CUDA lists at all.
  void AddOrdinalsByBus() {
    bool only_uuids = conf_.uuids;
    for (size_t place = 0; place < found_.size(); ++place) {
      const FoundGpu& found = found_[place];
      const bool unfenced_fault = !found.fault.empty() && !device_of_[place];
      only_uuids = only_uuids || found.gpu_instance || unfenced_fault;
    }
    // Where such a one stands on the bus is unknown.
    bool doubt = std::ranges::any_of(
        gpus_, [](const Device& gpu) { return !gpu.fault.empty() && gpu.bus_id.empty(); });
    uint32_t ordinal = 0;
    for (size_t place = 0; place < found_.size(); ++place) {
      const bool seen = !found_[place].absent && !found_[place].files.empty();
      if (const std::optional<uint32_t> number = device_of_[place]) {
        Device& gpu = gpus_[*number];
        doubt = doubt || !gpu.fault.empty();
        gpu.variables.by_uuid = (doubt || only_uuids) && !gpu.uuid.empty();
        if ((seen || gpu.fault.empty()) && !(only_uuids && gpu.variables.by_uuid)) {
          gpu.ordinal = ordinal;
        }
      } else if (seen) {
        unlisted_.push_back({.name = std::string(kUnlistedGpu),
                             .number = static_cast<uint32_t>(unlisted_.size()),
                             .files = found_[place].files,
                             .ordinal = ordinal});
      }
      if (seen || found_[place].fault.empty()) ++ordinal;
    }
  }

  // Without a file, the parts are spread over the GPUs as slurm.conf's would be.
  void AddParts(const Entry& entry, std::vector<Device>& devices) const {
    std::vector<std::string> names;
    names.reserve(entry.files.size());
    for (const std::string& file : entry.files) names.push_back(DriversName(file));
    for (const Device& gpu : gpus_) {
      if (!Covers(gpu.files, names)) continue;
      const std::string& type = entry.type.empty() ? gpu.type : entry.type;
      return devices.push_back({entry.name, type, gpu.number, entry.count});
    }
  }

  const GresConf& conf_;
  const std::vector<FoundGpu>& found_;
  const CoreOfCpu& cores_;
  std::vector<Device> gpus_;
  std::vector<Device> unlisted_;
  std::vector<std::optional<uint32_t>> device_of_;  // For each of found_, its number.
  std::vector<uint32_t> unmatched_;
};

}  // namespace

std::vector<Device> ListDevices(const GresConf& conf, const std::vector<FoundGpu>& found,
                                const CoreOfCpu& cores) {
  return Lister(conf, found, cores).Run();
}

}  // namespace drover
