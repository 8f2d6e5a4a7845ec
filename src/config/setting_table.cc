#include "config/setting_table.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/memory_size.h"
#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr size_t kMaxConfigNameBytes = 200;

constexpr std::array<std::pair<SettingScope, std::string_view>, 5> kPlaces = {{
    {SettingScope::kCluster, "a line of its own"},
    {SettingScope::kNode, "a line that starts with NodeName="},
    {SettingScope::kPartition, "a line that starts with PartitionName="},
    {SettingScope::kNodeSet, "a line that starts with NodeSet="},
    {SettingScope::kDownNodes, "a line that starts with DownNodes="},
}};

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = std::exchange(row[0], i + 1);
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (a[i] == b[j] ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

// Empty if nothing is near.
std::string_view NearestName(SettingScope scope, std::string_view key) {
  if (key.size() > kMaxConfigNameBytes) return {};
  const std::string wanted = ToLower(key);
  std::string_view nearest;
  size_t least = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const SettingSpec& spec : SettingsOf(scope)) {
    const size_t distance = EditDistance(wanted, ToLower(spec.name));
    if (distance < least) {
      least = distance;
      nearest = spec.name;
    }
  }
  return nearest;
}

bool AsksForNothing(const SettingSpec& spec, std::string_view default_value,
                    std::string_view value) {
  if (value.empty()) return true;
  if (!spec.met_values.empty()) return ListHas(spec.met_values, value);
  return EqualsIgnoreCase(value, default_value) || ListHas("none,no,off,0,-1", value) ||
         ToLower(value).ends_with("/none");
}

Result<bool> ParseFlag(std::string_view value) {
  if (const Result<bool> flag = ParseBool(value); flag.ok()) return *flag;
  return Fail("{} is neither YES nor NO; use one of those", Quoted(value));
}

Result<uint32_t> ParseInRange(std::string_view value, uint32_t min, uint32_t max) {
  const Result<uint64_t> number = ParseUnsigned(value, max);
  if (number.ok() && *number >= min) return static_cast<uint32_t>(*number);
  return Fail("{} is not valid; use a whole number from {} to {}", Quoted(value), min, max);
}

}  // namespace

bool ListHas(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(','), list.size());
    if (end == word.size() && EqualsIgnoreCase(list.substr(0, end), word)) return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
}

std::string DescribeUnknownSetting(SettingScope scope, std::string_view key) {
  for (const auto& [other, place] : kPlaces) {
    if (other == scope) continue;
    for (const SettingSpec& spec : SettingsOf(other)) {
      if (!EqualsIgnoreCase(spec.name, key) && !ListHas(spec.old_names, key)) continue;
      return fmt::format("{} does not belong here; move it to {}", key, place);
    }
  }
  const std::string_view nearest = NearestName(scope, key);
  if (nearest.empty()) return fmt::format("unknown setting {}; remove it", Quoted(key));
  return fmt::format("unknown setting {}; did you mean {}?", Quoted(key), nearest);
}

Result<std::string> SpellValue(Form form, std::string_view value) {
  switch (form) {
    case Form::kText:
      break;
    case Form::kUpperCase:
      return ToUpper(value);
    case Form::kNumber:
      if (IsUnlimited(value) || ParseUnsigned(value).ok()) return ToUpper(value);
      return Fail("{} is not valid; use a whole number", Quoted(value));
    case Form::kYesNo:
    case Form::kZeroOne: {
      ASSIGN_OR_RETURN(const bool flag, ParseFlag(value));
      if (form == Form::kZeroOne) return std::string(flag ? "1" : "0");
      return std::string(flag ? "Yes" : "No");
    }
    case Form::kDuration:
      if (const Result<Duration> time = ParseDuration(value); time.ok()) {
        return FormatLongDuration(*time);
      }
      return Fail("{} is not a time; use minutes, H:M:S, D-H:M:S or UNLIMITED", Quoted(value));
  }
  return std::string(value);
}

Status CheckSupport(const SettingSpec& spec, std::string_view default_value, std::string_view value,
                    Remarks& remarks) {
  const bool is_idle = !spec.met_values.empty() && AsksForNothing(spec, default_value, value);
  if (spec.support == SettingSupport::kRefused && !is_idle) {
    return Fail("not supported, since {}; remove it", spec.note);
  }
  if (spec.support == SettingSupport::kHarmless) {
    remarks.harmless.push_back(fmt::format("{}: {}", spec.name, spec.note));
  }
  if (spec.support == SettingSupport::kNotYet && !AsksForNothing(spec, default_value, value)) {
    // Passwords stay out of the log.
    const bool secret = spec.name.ends_with("Pass");
    remarks.push_back(fmt::format("{}{}{} is not yet in effect{}{}", spec.name, secret ? "" : "=",
                                  secret ? "" : value, spec.note.empty() ? "" : ": ", spec.note));
  }
  return {};
}

void RecordOutcome(const ConfItem& item, std::string_view name, const Status& status,
                   const Remarks& remarks, Findings& findings) {
  if (!status.ok()) {
    findings.AddError(item.where, fmt::format("{}: {}", item.key, status.error().message));
  }
  if (!EqualsIgnoreCase(item.key, name)) {
    findings.AddNote(item.where, fmt::format("{} is read as {}", item.key, name));
  }
  for (const std::string& remark : remarks) findings.AddNote(item.where, remark);
  for (const std::string& remark : remarks.harmless) findings.AddHarmless(item.where, remark);
}

bool IsUnlimited(std::string_view value) { return ListHas("UNLIMITED,INFINITE,-1", value); }

Result<size_t> ParseChoice(std::string_view value, std::string_view choices) {
  const std::vector<std::string> list = SplitList(choices);
  for (size_t i = 0; i < list.size(); ++i) {
    if (EqualsIgnoreCase(list[i], value)) return i;
  }
  return Fail("{} is not valid; use one of {}", Quoted(value), Join(list, ", "));
}

Status SetNumber(uint32_t& out, std::string_view value, uint32_t min, uint32_t max) {
  ASSIGN_OR_RETURN(out, ParseInRange(value, min, max));
  return {};
}

Status SetFlag(bool& out, std::string_view value) {
  ASSIGN_OR_RETURN(out, ParseFlag(value));
  return {};
}

Status SetSeconds(Duration& out, std::string_view value) {
  ASSIGN_OR_RETURN(const uint32_t seconds, ParseInRange(value, 0, INT32_MAX));
  out = std::chrono::seconds(seconds);
  return {};
}

Status SetMinutes(Duration& out, std::string_view value) {
  if (IsUnlimited(value)) {
    out = kUnlimited;
    return {};
  }
  ASSIGN_OR_RETURN(const uint32_t minutes, ParseInRange(value, 0, INT32_MAX));
  out = std::chrono::minutes(minutes);
  return {};
}

Status SetMebibytes(uint64_t& out, std::string_view value) {
  const Result<uint64_t> mib = IsUnlimited(value) ? uint64_t{0} : ParseMemoryMib(value);
  if (!mib.ok() || *mib > kMaxMemoryMib) {
    return Fail("{} is not valid; use a number of megabytes, such as 64000", Quoted(value));
  }
  out = *mib;
  return {};
}

Status SetMebibytesInsteadOf(uint64_t& out, uint64_t& other, std::string_view value) {
  RETURN_IF_ERROR(SetMebibytes(out, value));
  if (out != 0) other = 0;
  return {};
}

Result<uint16_t> ParsePort(std::string_view value) {
  ASSIGN_OR_RETURN(const uint32_t port, ParseInRange(value, 0, UINT16_MAX));
  return static_cast<uint16_t>(port);
}

Status CheckName(std::string_view name) {
  if (name.empty() || name.size() > kMaxConfigNameBytes || name.starts_with('.') ||
      name.find_first_of("/\\,[]= \"'") != std::string_view::npos || Printable(name) != name) {
    return Fail("{} is not a valid name; use up to {} letters, digits, '-', '_' and '.'",
                Quoted(name), kMaxConfigNameBytes);
  }
  return {};
}

}  // namespace drover
