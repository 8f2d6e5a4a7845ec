#include "step/device_fence.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>

#include "base/files.h"
#include "base/text.h"
#include "model/gpu_parts.h"

namespace drover {
namespace {

constexpr DeviceNumber kNullDevice = {false, 1, 3};
// Files whose names end in their minor number, with the major that Linux reserves for them.
constexpr std::array<std::pair<std::string_view, uint32_t>, 3> kKnownMajors = {
    {{"nvidia", 195}, {"renderD", 226}, {"card", 226}}};

std::optional<DeviceNumber> NumberOfFile(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode))) {
    return std::nullopt;
  }
  return DeviceNumber{S_ISBLK(status.st_mode), major(status.st_rdev), minor(status.st_rdev)};
}

std::optional<DeviceNumber> NumberByName(const std::string& path) {
  const std::string name = BaseName(path);
  for (const auto& [prefix, major_number] : kKnownMajors) {
    if (!name.starts_with(prefix)) continue;
    if (const Result<uint32_t> number = ParseUint32(name.substr(prefix.size())); number.ok()) {
      return DeviceNumber{false, major_number, *number};
    }
  }
  return std::nullopt;
}

bool IsGranted(const Device& device, const std::vector<GresGrant>& grants) {
  return std::any_of(grants.begin(), grants.end(), [&](const GresGrant& grant) {
    const std::string& name = grant.gres.name;
    const bool is_part = device.name == kGpu && IsPartOfGpu(name);
    return (name == device.name || is_part) && grant.devices.Contains(device.number);
  });
}

bpf_insn Instruction(uint8_t code, uint8_t target, uint8_t source, size_t offset, uint32_t value) {
  return {code, target, source, static_cast<int16_t>(offset), static_cast<int32_t>(value)};
}

std::vector<bpf_insn> FilterProgram(const std::set<DeviceNumber>& denied) {
  enum : uint8_t { kVerdict, kContext, kType, kMajor, kMinor };
  const auto load = [](uint8_t target, size_t offset) {
    return Instruction(BPF_LDX | BPF_MEM | BPF_W, target, kContext, offset, 0);
  };
  const auto skip_unless = [](uint8_t source, uint32_t value, size_t count) {
    return Instruction(BPF_JMP | BPF_JNE, source, 0, count, value);
  };
  const auto verdict = [](uint32_t allowed) {
    return Instruction(BPF_ALU64 | BPF_MOV, kVerdict, 0, 0, allowed);
  };
  const bpf_insn leave = Instruction(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
  std::vector<bpf_insn> code = {verdict(0)};
  for (const DeviceNumber& device : denied) {
    // Loading afresh for each device leaves the verifier no earlier comparison to keep track of.
    code.insert(code.end(),
                {load(kType, offsetof(bpf_cgroup_dev_ctx, access_type)),
                 Instruction(BPF_ALU | BPF_AND, kType, 0, 0, 0xffff),
                 load(kMajor, offsetof(bpf_cgroup_dev_ctx, major)),
                 load(kMinor, offsetof(bpf_cgroup_dev_ctx, minor)),
                 skip_unless(kType, device.block ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR, 3),
                 skip_unless(kMajor, device.major_number, 2),
                 skip_unless(kMinor, device.minor_number, 1), leave});
  }
  code.insert(code.end(), {verdict(1), leave});
  return code;
}

Status AttachFilter(const Cgroup& cgroup, const std::set<DeviceNumber>& denied) {
  const std::vector<bpf_insn> code = FilterProgram(denied);
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insns = reinterpret_cast<uintptr_t>(code.data());
  request.insn_cnt = code.size();
  request.license = reinterpret_cast<uintptr_t>("");
  const Fd program(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request)));
  if (!program.valid()) return SystemError("cannot load a BPF device filter");
  ASSIGN_OR_RETURN(const Fd folder, OpenFile(cgroup.path(), O_RDONLY | O_DIRECTORY));
  std::memset(&request, 0, sizeof request);
  request.target_fd = folder.get();
  request.attach_bpf_fd = program.get();
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  if (syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) == 0) return {};
  return SystemError("cannot attach a BPF device filter to {}", cgroup.path());
}

Status WriteDenials(const Cgroup& cgroup, const std::set<DeviceNumber>& denied) {
  // Beneath a list of allowed devices, as in a container, the kernel takes a denial and does
  // nothing if the entry that allows the device has a wildcard.
  const std::vector<std::string> allowed = Split(cgroup.Read("devices.list"), '\n');
  for (const auto& [block, major_number, minor_number] : denied) {
    const char type = block ? 'b' : 'c';
    for (const std::string& entry : allowed) {
      if (entry.ends_with(" m")) continue;
      if (entry.starts_with(fmt::format("{} {}:* ", type, major_number)) ||
          entry.starts_with(fmt::format("{} *:{} ", type, minor_number)) ||
          entry.starts_with(fmt::format("{} *:* ", type))) {
        return Fail("cannot deny device {}:{}, since the agent's own cgroup allows it as \"{}\"",
                    major_number, minor_number, entry);
      }
    }
    RETURN_IF_ERROR(cgroup.Write("devices.deny",
                                 fmt::format("{} {}:{} rwm", type, major_number, minor_number)));
  }
  return {};
}

}  // namespace

DeviceFence PlanFence(const std::vector<Device>& devices, const std::vector<GresGrant>& grants) {
  DeviceFence fence;
  std::set<DeviceNumber> allowed = {kNullDevice};
  for (const Device& device : devices) {
    const bool granted = IsGranted(device, grants);
    for (const std::string& file : device.files) {
      std::optional<DeviceNumber> number = NumberOfFile(file);
      if (!number) {
        fence.incomplete = fence.incomplete || !granted;
        number = NumberByName(file);
      }
      if (number) (granted ? allowed : fence.denied).insert(*number);
    }
  }
  for (const DeviceNumber& number : allowed) fence.denied.erase(number);
  return fence;
}

Status DenyDevices(const Cgroup& cgroup, bool unified, const std::set<DeviceNumber>& denied) {
  if (denied.empty()) return {};
  return unified ? AttachFilter(cgroup, denied) : WriteDenials(cgroup, denied);
}

}  // namespace drover
