#include "config/cgroup_conf.h"

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "config/setting_table.h"

namespace drover {
namespace {

using CgroupRow = Setting<CgroupConfig>;
using Value = std::string_view;

constexpr uint64_t kMillionthsInPercent = 10'000;
constexpr uint64_t kMaxAllowedPercent = 10'000;
constexpr size_t kMaxDeviceListBytes = size_t{1} << 20;
constexpr std::string_view kKernelMemory = "kernel memory counts towards the job's memory limit";
constexpr std::string_view kOwnCleaning = "Drover removes its own cgroups";

Status SetPercent(uint64_t& millionths, Value value, uint64_t max) {
  const std::vector<std::string> parts = Split(value, '.');
  const std::string fraction = parts.size() == 2 ? parts[1] : "";
  const Result<uint64_t> whole = ParseUnsigned(parts.empty() ? "" : parts[0], max);
  if (parts.size() <= 2 && whole.ok() &&
      fraction.find_first_not_of("0123456789") == std::string::npos) {
    millionths = *whole * kMillionthsInPercent + *ParseUnsigned((fraction + "0000").substr(0, 4));
    if (millionths <= max * kMillionthsInPercent) return {};
  }
  return Fail("{} is not valid; use a percentage from 0 to {}, such as 99.5", Quoted(value), max);
}

template <bool CgroupConfig::* flag>
Status Flag(CgroupConfig& config, Value value, Remarks&) {
  return SetFlag(config.*flag, value);
}

template <uint64_t MemoryRules::* share, uint64_t max>
Status Percent(CgroupConfig& config, Value value, Remarks&) {
  return SetPercent(config.memory.*share, value, max);
}

Status SetPlugin(CgroupConfig& config, Value value, Remarks&) {
  ASSIGN_OR_RETURN(const size_t choice,
                   ParseChoice(value, "autodetect,cgroup/v1,cgroup/v2,disabled"));
  config.plugin = static_cast<CgroupConfig::Plugin>(choice);
  return {};
}

Status SetMountPoint(CgroupConfig& config, Value value, Remarks&) {
  while (value.ends_with('/')) value.remove_suffix(1);
  if (!value.starts_with('/')) return Fail("use a full path, such as /sys/fs/cgroup");
  config.mount_point = value;
  return {};
}

Status SetSlice(CgroupConfig& config, Value value, Remarks&) {
  if (!CheckName(value).ok() || !value.ends_with(".slice") || value.starts_with('-')) {
    return Fail("{} is not valid; use a slice's name, such as system.slice", Quoted(value));
  }
  config.slice = value;
  return {};
}

Status SetMinRam(CgroupConfig& config, Value value, Remarks&) {
  return SetMebibytes(config.memory.min_ram_mib, value);
}

Status SetSwappiness(CgroupConfig& config, Value value, Remarks&) {
  return SetNumber(config.memory.swappiness.emplace(), value, 0, 100);
}

// The fence denies only what gres.conf lists, so this list has nothing to add or to take away.
Status ReadAllowedDevices(CgroupConfig&, Value value, Remarks& remarks) {
  remarks.emplace_back(
      "AllowedDevicesFile changes nothing: a job may open every device but the GPUs and other "
      "generic resources that it was not given");
  const Result<std::string> text = ReadFile(std::string(value), kMaxDeviceListBytes);
  if (!text.ok()) {
    remarks.push_back(text.error().message);
    return {};
  }
  size_t number = 0;
  for (const std::string& line : Split(*text, '\n')) {
    ++number;
    for (const std::string& word : Split(Trim(line.substr(0, line.find('#'))), ' ')) {
      if (word.empty() || word.starts_with('/')) continue;
      remarks.push_back(
          fmt::format("{}:{}: {} is not a device's path; remove it", value, number, Quoted(word)));
    }
  }
  return {};
}

constexpr CgroupRow FlagOf(std::string_view name, std::string_view why) {
  return CgroupRow::Harmless(name, why).Default("no", Form::kYesNo);
}

constexpr auto kCgroupSettings = std::to_array<CgroupRow>({
    CgroupRow::Honoured("AllowedDevicesFile", ReadAllowedDevices,
                        "read, but it neither grants nor denies a device"),
    CgroupRow::Harmless("AllowedKmemSpace", kKernelMemory),
    CgroupRow::Honoured("AllowedRAMSpace", Percent<&MemoryRules::allowed_ram, kMaxAllowedPercent>),
    CgroupRow::Honoured("AllowedSwapSpace",
                        Percent<&MemoryRules::allowed_swap, kMaxAllowedPercent>),
    FlagOf("CgroupAutomount", "the system mounts cgroups, and the agent says if it has not"),
    FlagOf("CgroupJobIdPaths", "a job's cgroup is always named after its id"),
    CgroupRow::Honoured("CgroupMountpoint", SetMountPoint),
    CgroupRow::Honoured("CgroupPlugin", SetPlugin),
    CgroupRow::Harmless("CgroupReleaseAgentDir", kOwnCleaning),
    CgroupRow::Honoured("CgroupSlice", SetSlice),
    CgroupRow::Harmless("CgroupSubsystems", "the Constrain settings choose the controllers"),
    CgroupRow::Honoured("ConstrainCores", Flag<&CgroupConfig::constrain_cores>),
    CgroupRow::Honoured("ConstrainDevices", Flag<&CgroupConfig::constrain_devices>),
    FlagOf("ConstrainKmemSpace", kKernelMemory),
    CgroupRow::Honoured("ConstrainRAMSpace", Flag<&CgroupConfig::constrain_memory>),
    CgroupRow::Honoured("ConstrainSwapSpace", Flag<&CgroupConfig::constrain_swap>),
    FlagOf("EnableControllers", "the agent enables them in its own cgroup, and says if it cannot"),
    CgroupRow::NotYet("EnableExtraControllers", "only cpuset and memory are enabled"),
    CgroupRow::Honoured("IgnoreSystemd", Flag<&CgroupConfig::ignore_systemd>),
    CgroupRow::Honoured("IgnoreSystemdOnFailure", Flag<&CgroupConfig::ignore_systemd_on_failure>),
    CgroupRow::Harmless("MaxKmemPercent", kKernelMemory),
    CgroupRow::Honoured("MaxRAMPercent", Percent<&MemoryRules::max_ram, 100>),
    CgroupRow::Honoured("MaxSwapPercent", Percent<&MemoryRules::max_swap, 100>),
    CgroupRow::Refused("MemoryLimitEnforcement", "ConstrainRAMSpace enforces the limit"),
    CgroupRow::Refused("MemoryLimitThreshold", "AllowedRAMSpace sets the limit"),
    CgroupRow::Honoured("MemorySwappiness", SetSwappiness, "on cgroup v1, with ConstrainSwapSpace"),
    CgroupRow::Harmless("MinKmemSpace", kKernelMemory),
    CgroupRow::Honoured("MinRAMSpace", SetMinRam),
    FlagOf("SignalChildrenProcesses", "a signal to a step reaches all its processes"),
    CgroupRow::Harmless("SystemdTimeout", "the agent waits for systemd for up to 30 seconds"),
    CgroupRow::Honoured("TaskAffinity", Flag<&CgroupConfig::task_affinity>),
});

}  // namespace

CgroupConfig ReadCgroupConfig(std::string_view text, const std::string& path, Findings& findings) {
  CgroupConfig config;
  for (const ConfLine& line : ReadConfLines(text, path, LinesWanted::kAll, findings)) {
    for (const ConfItem& item : line) {
      const CgroupRow* setting = FindSetting<CgroupConfig>(kCgroupSettings, item.key);
      if (setting == nullptr) {
        findings.AddError(
            item.where, fmt::format("unknown setting {}; correct or remove it", Quoted(item.key)));
        continue;
      }
      Remarks remarks;
      const Status status = ApplySetting(*setting, item.value, config, remarks);
      RecordOutcome(item, setting->spec.name, status, remarks, findings);
    }
  }
  return config;
}

Result<CgroupConfig> ParseCgroupConfig(std::string_view text, const std::string& path) {
  Findings findings;
  CgroupConfig config = ReadCgroupConfig(text, path, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  config.notes = findings.notes();
  return config;
}

Result<CgroupConfig> LoadCgroupConfig(const std::string& slurm_conf_path) {
  const std::string path = JoinPath(ParentFolder(slurm_conf_path), "cgroup.conf");
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (text.ok()) return ParseCgroupConfig(*text, path);
  if (text.error().code == ErrorCode::kNotFound) return CgroupConfig();
  return text.error();
}

std::vector<SettingSpec> CgroupSettings() { return SpecsOfTable<CgroupConfig>(kCgroupSettings); }

}  // namespace drover
