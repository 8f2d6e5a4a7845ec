#include "step/gpu_environment.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "base/files.h"
#include "base/text.h"
#include "config/gres_conf.h"
#include "model/gpu_parts.h"
#include "step/cpu_binding.h"
#include "step/cpu_map.h"

namespace drover {
namespace {

using GpuBindingKind = GpuBinding::Kind;

constexpr auto kDeviceLists =
    std::to_array<const char*>({"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
                                "GPU_DEVICE_ORDINAL", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"});

// The numbers of those held whole or in part, ascending.
std::vector<uint32_t> GpusIn(const std::vector<GresGrant>& grants) {
  IdSet gpus;
  for (const GresGrant& grant : grants) {
    const std::string& name = grant.gres.name;
    if (!IsGpuOrPart(name)) continue;
    for (const uint32_t number : grant.devices.ToVector()) gpus.Insert(number);
  }
  return gpus.ToVector();
}

uint64_t CountOf(std::string_view name, const std::vector<GresGrant>& grants) {
  uint64_t count = 0;
  for (const GresGrant& grant : grants) count += grant.gres.name == name ? grant.gres.count : 0;
  return count;
}

const Device* FindDevice(const RunPlan& plan, std::string_view name, uint32_t number) {
  for (const Device& device : plan.equipment.devices) {
    if (device.name == name && device.number == number) return &device;
  }
  return nullptr;
}

Device GpuNumbered(const RunPlan& plan, uint32_t number) {
  if (const Device* gpu = FindDevice(plan, kGpu, number)) return *gpu;
  return {.number = number, .variables = {true, true, true, true}, .ordinal = number};
}

// A runtime numbers the GPUs that it can open.
std::optional<uint32_t> IndexOf(const RunPlan& plan, const Device& gpu) {
  if (!gpu.ordinal || !plan.equipment.isolation.constrain_devices) return gpu.ordinal;
  const std::vector<uint32_t> own = GpusIn(plan.part().gres);
  const auto fenced_off = std::ranges::count_if(plan.equipment.devices, [&](const Device& other) {
    const bool denied = other.name == kGpu ? !std::ranges::binary_search(own, other.number)
                                           : other.name == kUnlistedGpu;
    return denied && other.ordinal && other.ordinal < gpu.ordinal && !other.files.empty();
  });
  return *gpu.ordinal - static_cast<uint32_t>(fenced_off);
}

void ShowGpus(const RunPlan& plan, const std::vector<uint32_t>& numbers, Environment& environment) {
  environment[plan.batch() ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS"] = CommaList(numbers);
  std::vector<uint32_t> indices;
  std::vector<std::string> uuids;
  bool by_uuid = false;
  for (const uint32_t number : numbers) {
    const Device gpu = GpuNumbered(plan, number);
    const std::optional<uint32_t> index = IndexOf(plan, gpu);
    if (index) indices.push_back(*index);
    if (!gpu.uuid.empty()) uuids.push_back(gpu.uuid);
    // Inside a fence, others' faulty GPUs can't shift the indices.
    const bool sure = index && gpu.fault.empty() && plan.equipment.isolation.constrain_devices;
    by_uuid = by_uuid || (gpu.variables.by_uuid && !sure);
  }
  std::ranges::sort(indices);
  const Device first = GpuNumbered(plan, numbers.front());
  const GpuVariables& wanted = first.variables;
  if (wanted.rocr) environment["ROCR_VISIBLE_DEVICES"] = CommaList(indices);
  if (wanted.level_zero) environment["ZE_AFFINITY_MASK"] = CommaList(indices);
  // On an AMD card the other two lists pick from those that ROCr has left.
  const auto is_nvidias = [](const std::string& file) {
    return BaseName(file).starts_with("nvidia");
  };
  const auto is_render_node = [](const std::string& file) {
    return BaseName(file).starts_with("renderD");
  };
  if (wanted.rocr && std::ranges::any_of(first.files, is_render_node) &&
      std::ranges::none_of(first.files, is_nvidias)) {
    std::iota(indices.begin(), indices.end(), 0);
  }
  if (wanted.opencl) environment["GPU_DEVICE_ORDINAL"] = CommaList(indices);
  if (!wanted.cuda) return;
  environment["CUDA_VISIBLE_DEVICES"] = by_uuid ? Join(uuids, ",") : CommaList(indices);
  // Left to itself, CUDA puts the fastest first.
  if (!first.bus_id.empty()) environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
}

void ShowParts(const RunPlan& plan, Environment& environment) {
  const std::vector<GresGrant>& grants = plan.part().gres;
  if (const uint64_t shards = CountOf(kShard, grants); shards != 0) {
    environment["SLURM_SHARDS_ON_NODE"] = std::to_string(shards);
  }
  for (const GresGrant& grant : grants) {
    if (grant.gres.name != kMps || grant.devices.empty()) continue;
    const Device* whole = FindDevice(plan, kMps, grant.devices.front());
    const uint64_t parts = whole == nullptr ? 100 : std::max<uint64_t>(whole->count, 1);
    environment["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] =
        std::to_string(std::clamp<uint64_t>(grant.gres.count * 100 / parts, 1, 100));
  }
}

// Picks for each task places in the list of the step's GPUs on the node.
class Binder {
 public:
  Binder(const RunPlan& plan, const StartTasks& order)
      : plan_(plan), binding_(order.gpu_binding), gpus_(GpusIn(plan.part().gres)) {
    const bool located = std::ranges::any_of(
        plan.equipment.devices, [](const Device& device) { return !device.cores.empty(); });
    if (located &&
        (binding_.kind == GpuBindingKind::kClosest || plan.equipment.isolation.bind_tasks)) {
      cpus_ = DealCpus(plan, order);
    }
  }

  const std::vector<uint32_t>& gpus() const { return gpus_; }

  // Empty if the list names none that the step has.
  IdSet Asked(size_t task) const {
    const IdSet all = IdSet::FromRanges({{0, static_cast<uint32_t>(gpus_.size() - 1)}});
    IdSet near;
    switch (binding_.kind) {
      case GpuBindingKind::kList:
        if (binding_.list.empty()) break;
        return binding_.list[task % binding_.list.size()].Intersection(all);
      case GpuBindingKind::kSingle:
        return Deal(task, 1, std::max(binding_.count, 1U));
      case GpuBindingKind::kPerTask:
        return Deal(task, std::clamp<size_t>(binding_.count, 1, gpus_.size()), 1);
      case GpuBindingKind::kClosest:
        for (uint32_t place = 0; place < gpus_.size(); ++place) {
          if (IsNear(task, place)) near.Insert(place);
        }
        break;
      case GpuBindingKind::kNone:
        break;
    }
    return near.empty() ? all : near;
  }

  IdSet Given(size_t task) const {
    const IdSet asked = Asked(task);
    return asked.empty() ? IdSet::FromRanges({{0, 0}}) : asked;
  }

 private:
  bool IsNear(size_t task, uint32_t place) const {
    const Device* gpu = FindDevice(plan_, kGpu, gpus_[place]);
    if (gpu == nullptr || gpu->cores.empty() || task >= cpus_.size()) return true;
    const CpuGrid grid(plan_.equipment.configured);
    return std::ranges::any_of(cpus_[task].ToVector(),
                               [&](uint32_t cpu) { return gpu->cores.Contains(grid.CoreOf(cpu)); });
  }

  // Tasks choose in turn: a GPU that is not full before one that is, and then a near one.
  IdSet Deal(size_t last_task, size_t gpus_each, uint32_t tasks_each) const {
    std::vector<uint32_t> users(gpus_.size());
    std::vector<uint32_t> places(gpus_.size());
    for (size_t task = 0; task <= last_task; ++task) {
      std::iota(places.begin(), places.end(), 0);
      std::ranges::stable_sort(places, {}, [&](uint32_t place) {
        return std::pair(users[place] / tasks_each, !IsNear(task, place));
      });
      for (size_t i = 0; i < gpus_each; ++i) ++users[places[i]];
    }
    IdSet own;
    for (size_t i = 0; i < gpus_each; ++i) own.Insert(places[i]);
    return own;
  }

  const RunPlan& plan_;
  const GpuBinding& binding_;
  const std::vector<uint32_t> gpus_;
  std::vector<IdSet> cpus_;  // Of each task, where that matters.
};

std::string Mask(const std::vector<uint32_t>& bits) {
  std::vector<uint32_t> digits(bits.empty() ? 1 : std::ranges::max(bits) / 4 + 1);
  for (const uint32_t bit : bits) digits[bit / 4] |= 1U << bit % 4;
  std::string text = "0x";
  for (size_t i = digits.size(); i-- > 0;) text += fmt::format("{:X}", digits[i]);
  return text;
}

}  // namespace

void AddGpuVariables(const RunPlan& plan, Environment& environment) {
  const NodeShare& share = *FindShare(plan.job(), plan.context.node);
  // A list that the user set in a job without GPUs is the user's own business.
  if (!GpusIn(share.gres).empty() || environment.contains("SLURM_GPUS_ON_NODE")) {
    for (const char* name : kDeviceLists) environment.erase(name);
  }
  for (const char* name : {"SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLURM_SHARDS_ON_NODE"}) {
    environment.erase(name);
  }
  const std::vector<uint32_t> gpus = GpusIn(plan.part().gres);
  if (gpus.empty()) return;
  environment["SLURM_GPUS_ON_NODE"] = std::to_string(gpus.size());
  ShowGpus(plan, gpus, environment);
  ShowParts(plan, environment);
}

void BindTaskToGpus(const RunPlan& plan, const StartTasks& order, size_t local_task,
                    Environment& environment) {
  if (order.gpu_binding.kind == GpuBindingKind::kNone || GpusIn(plan.part().gres).empty()) return;
  const Binder binder(plan, order);
  std::vector<uint32_t> own = binder.Given(local_task).ToVector();
  for (uint32_t& place : own) place = binder.gpus()[place];
  ShowGpus(plan, own, environment);
}

std::string DescribeGpuBinding(const RunPlan& plan, const StartTasks& order, size_t local_task) {
  const GpuBinding& binding = order.gpu_binding;
  if ((!binding.verbose && binding.kind != GpuBindingKind::kList) ||
      GpusIn(plan.part().gres).empty())
    return "";
  const Binder binder(plan, order);
  if (binder.Asked(local_task).empty()) {
    return fmt::format("gpu-bind: task {} names no GPU among the step's 0-{} on {}, and gets GPU 0",
                       plan.part().tasks[local_task], binder.gpus().size() - 1, plan.context.node);
  }
  if (!binding.verbose) return "";
  const std::vector<uint32_t> places = binder.Given(local_task).ToVector();
  Environment shown;
  AddGpuVariables(plan, shown);
  BindTaskToGpus(plan, order, local_task, shown);
  const std::string& cuda_list = shown["CUDA_VISIBLE_DEVICES"];
  return fmt::format(
      "gpu-bind: usable_gres={}; bit_alloc={}; local_inx={}; global_list={}; local_list={}",
      Mask(places), Mask(binder.gpus()), binder.gpus().size(), shown["SLURM_STEP_GPUS"],
      cuda_list.empty() ? shown["ROCR_VISIBLE_DEVICES"] : cuda_list);
}

}  // namespace drover
