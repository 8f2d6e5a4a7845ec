// What the tables of settings are made of, and the reading of values that they share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/conf_lines.h"
#include "config/settings.h"

namespace drover {

// How a value is checked, and spelled by `scontrol show config`.
enum class Form : uint8_t { kText, kUpperCase, kNumber, kYesNo, kZeroOne, kDuration };

// Lets an honoured setting say that a part of its value is not in effect.
struct Remarks : std::vector<std::string> {
  std::vector<std::string> harmless;  // The parts that mean nothing to Drover, each with why.
};

template <class Target>
struct Setting {
  using Apply = Status (*)(Target& target, std::string_view value, Remarks& remarks);

  SettingSpec spec;
  Apply apply = nullptr;  // Only if honoured.
  std::string_view default_value;
  Form form = Form::kText;
  std::string_view unit;
  bool shown = true;

  constexpr Setting Default(std::string_view value, Form value_form = Form::kText) const {
    Setting copy = *this;
    copy.default_value = value;
    copy.form = value_form;
    return copy;
  }
  constexpr Setting Number(std::string_view value, std::string_view value_unit = {}) const {
    Setting copy = Default(value, Form::kNumber);
    copy.unit = value_unit;
    return copy;
  }
  constexpr Setting Formerly(std::string_view names) const {
    Setting copy = *this;
    copy.spec.old_names = names;
    return copy;
  }
  constexpr Setting MetBy(std::string_view values) const {
    Setting copy = *this;
    copy.spec.met_values = values;
    return copy;
  }
  // For a refused setting that `scontrol show config` lists all the same.
  constexpr Setting Shown(std::string_view value, Form value_form = Form::kText) const {
    Setting copy = Default(value, value_form);
    copy.shown = true;
    return copy;
  }
  constexpr Setting Hidden() const {
    Setting copy = *this;
    copy.shown = false;
    return copy;
  }

  static constexpr Setting Honoured(std::string_view name, Apply how, std::string_view note = {}) {
    return {{name, SettingSupport::kHonoured, note}, how};
  }
  static constexpr Setting Harmless(std::string_view name, std::string_view why) {
    return {{name, SettingSupport::kHarmless, why}};
  }
  static constexpr Setting NotYet(std::string_view name, std::string_view meanwhile = {}) {
    return {{name, SettingSupport::kNotYet, meanwhile}};
  }
  static constexpr Setting Refused(std::string_view name, std::string_view why) {
    return {.spec = {name, SettingSupport::kRefused, why}, .shown = false};
  }
};

// Whether the comma-separated `list` has `word`, in any letter case.
bool ListHas(std::string_view list, std::string_view word);
// Says what is wrong with a key that `scope` lacks, and suggests the nearest that it has.
std::string DescribeUnknownSetting(SettingScope scope, std::string_view key);
// Checks the value and returns Slurm's spelling of it.
Result<std::string> SpellValue(Form form, std::string_view value);
// Fails for a refused setting, and adds a remark for one that asks for what is not yet in effect.
Status CheckSupport(const SettingSpec& spec, std::string_view default_value, std::string_view value,
                    Remarks& remarks);
void RecordOutcome(const ConfItem& item, std::string_view name, const Status& status,
                   const Remarks& remarks, Findings& findings);

bool IsUnlimited(std::string_view value);
// The place of `value` among the comma-separated `choices`, in any letter case.
Result<size_t> ParseChoice(std::string_view value, std::string_view choices);
Status SetNumber(uint32_t& out, std::string_view value, uint32_t min = 0,
                 uint32_t max = UINT32_MAX);
Status SetFlag(bool& out, std::string_view value);
Status SetSeconds(Duration& out, std::string_view value);
Status SetMinutes(Duration& out, std::string_view value);
// UNLIMITED gives 0.
Status SetMebibytes(uint64_t& out, std::string_view value);
// Of two settings that exclude each other, the later holds.
Status SetMebibytesInsteadOf(uint64_t& out, uint64_t& other, std::string_view value);
Result<uint16_t> ParsePort(std::string_view value);
// For the names of clusters, nodes and partitions, which end up in paths and lists.
Status CheckName(std::string_view name);

template <class Target>
const Setting<Target>* FindSetting(std::span<const Setting<Target>> table, std::string_view key) {
  for (const Setting<Target>& setting : table) {
    if (ListHas(setting.spec.name, key) || ListHas(setting.spec.old_names, key)) return &setting;
  }
  return nullptr;
}

template <class Target>
Status ApplySetting(const Setting<Target>& setting, std::string_view value, Target& target,
                    Remarks& remarks) {
  ASSIGN_OR_RETURN(const std::string spelled, SpellValue(setting.form, value));
  RETURN_IF_ERROR(CheckSupport(setting.spec, setting.default_value, spelled, remarks));
  return setting.apply == nullptr ? Status() : setting.apply(target, spelled, remarks);
}

// Returns false if any item is in error.
template <class Target>
bool ApplyItems(std::span<const Setting<Target>> table, SettingScope scope, const ConfLine& line,
                Target& target, Findings& findings) {
  bool all_good = true;
  for (const ConfItem& item : line) {
    const Setting<Target>* setting = FindSetting(table, item.key);
    if (setting == nullptr) {
      findings.AddError(item.where, DescribeUnknownSetting(scope, item.key));
      all_good = false;
      continue;
    }
    Remarks remarks;
    const Status status = ApplySetting(*setting, item.value, target, remarks);
    RecordOutcome(item, setting->spec.name, status, remarks, findings);
    all_good = all_good && status.ok();
  }
  return all_good;
}

template <class Target>
std::vector<SettingSpec> SpecsOfTable(std::span<const Setting<Target>> table) {
  std::vector<SettingSpec> specs;
  specs.reserve(table.size());
  for (const Setting<Target>& setting : table) specs.push_back(setting.spec);
  return specs;
}

}  // namespace drover
