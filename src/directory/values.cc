#include "directory/values.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/memory_size.h"
#include "base/text.h"
#include "model/limits.h"

namespace drover::directory {
namespace {

using Operator = Clause::Operator;

constexpr uint32_t kMaxCount = INT32_MAX;
constexpr uint32_t kMaxPriority = UINT32_MAX - 2;
constexpr uint64_t kMaxAmount = uint64_t{1} << 60;
constexpr double kMaxFactor = 1e9;
constexpr size_t kMaxClauses = 256;
constexpr size_t kMaxResources = 256;
// Flat files say Fairshare=parent so.
constexpr std::string_view kSharesOfParent = "2147483647";

// In the order of their enums.
constexpr auto kFlagNames = std::to_array<std::string_view>(
    {"DenyOnLimit", "EnforceUsageThreshold", "NoReserve", "PartitionMaxNodes", "PartitionMinNodes",
     "OverPartQOS", "PartitionTimeLimit", "RequiresReservation", "NoDecay", "UsageFactorSafe",
     "Relative"});
constexpr auto kModeNames =
    std::to_array<std::string_view>({"cluster", "cancel", "requeue", "suspend"});

bool Clears(std::string_view value) {
  return value == "-1" || EqualsIgnoreCase(value, "unlimited") ||
         EqualsIgnoreCase(value, "infinite");
}

Status Set(std::optional<uint32_t>& count, std::string_view value, uint32_t most = kMaxCount) {
  count.reset();
  if (Clears(value)) return {};
  ASSIGN_OR_RETURN(count, ParseUnsigned(value, most));
  return {};
}

Status Set(std::optional<Duration>& duration, std::string_view value) {
  ASSIGN_OR_RETURN(duration, ParseDuration(value));
  if (*duration == kUnlimited) duration.reset();
  return {};
}

Status Set(std::optional<Factor>& factor, std::string_view value) {
  factor.reset();
  if (Clears(value)) return {};
  // std::from_chars would make every command load libm.
  const std::string text(value);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || end != text.c_str() + text.size() || !(number >= 0) || number > kMaxFactor)
    return Fail("not a number from 0 to {}", kMaxFactor);
  factor = Factor{(static_cast<uint64_t>(number * Factor::kOne * 2) + 1) / 2};
  return {};
}

// K, M, G, T and P are powers of 1024.
Result<uint64_t> ParseAmount(std::string_view text) {
  const size_t unit =
      text.empty() ? std::string_view::npos : std::string_view("KkMmGgTtPp").find(text.back());
  if (unit == std::string_view::npos) return ParseUnsigned(text, kMaxAmount);
  const size_t shift = 10 * (unit / 2 + 1);
  ASSIGN_OR_RETURN(const uint64_t count,
                   ParseUnsigned(text.substr(0, text.size() - 1), kMaxAmount >> shift));
  return count << shift;
}

bool IsOnlyMeasured(std::string_view name) {
  return name == "energy" || name == "fs/disk" || name == "vmem" || name == "pages";
}

Status SetResource(TresLimits& limits, const std::string& name, std::string_view value,
                   const Vocabulary& known) {
  std::erase_if(limits, [&](const TresLimit& limit) { return limit.name == name; });
  const bool is_gres = name.starts_with("gres/");
  const bool counted = name == "cpu" || name == "mem" || name == "node" || name == "billing" ||
                       (name.starts_with("license/") && CheckName(name).ok()) ||
                       (is_gres && std::ranges::any_of(known.tracked_gres, [&](const auto& gres) {
                          return EqualsIgnoreCase(gres, name.substr(name.find('/') + 1));
                        }));
  if (Clears(value) && (counted || is_gres || IsOnlyMeasured(name))) return {};
  if (!counted) {
    return Fail("no TRES known by type {} that can be limited{}", Quoted(name),
                is_gres ? "; add it to AccountingStorageTRES" : "");
  }
  // Memory-minutes can be more than any job's memory.
  const bool sized = name == "mem" && !ParseUnsigned(value).ok();
  ASSIGN_OR_RETURN(const uint64_t count, sized ? ParseMemoryMib(value) : ParseAmount(value));
  if (limits.size() == kMaxResources) return Fail("more than {} resources", kMaxResources);
  limits.insert(std::ranges::lower_bound(limits, name, {}, &TresLimit::name), {name, count});
  return {};
}

Status SetLimit(LimitSet& limits, const Property& property, std::string_view value,
                const Vocabulary& known) {
  if (property.count != nullptr) return Set(limits.*property.count, value);
  if (property.tres == nullptr) {
    RETURN_IF_ERROR(Set(limits.wall, value));
    if (limits.wall) limits.wall = std::chrono::ceil<std::chrono::minutes>(*limits.wall);
    return {};
  }
  TresLimits& tres = limits.*property.tres;
  if (!property.resource.empty())
    return SetResource(tres, std::string(property.resource), value, known);
  if (value.empty() || Clears(value)) {
    tres.clear();
    return {};
  }
  for (const std::string& item : SplitList(ToLower(value))) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) return Fail("{} is not RESOURCE=COUNT", Quoted(item));
    RETURN_IF_ERROR(SetResource(tres, item.substr(0, equals), item.substr(equals + 1), known));
  }
  return {};
}

Status CheckQos(const std::string& name, const Vocabulary& known) {
  if (known.qos.contains(name)) return {};
  return Fail("You gave a bad qos {}. Valid QOS's are {}", Quoted(name),
              Join({known.qos.begin(), known.qos.end()}, ","));
}

// The items of a list of QOS, each of which may have a sign of its own.
Result<QosChoice> ParseQosList(const Clause& clause, const Vocabulary& known) {
  QosChoice choice;
  for (std::string name : SplitList(ToLower(clause.value))) {
    Operator op = clause.op;
    if (name[0] == '+' || name[0] == '-') {
      op = name[0] == '+' ? Operator::kAdd : Operator::kRemove;
      name.erase(0, 1);
    }
    RETURN_IF_ERROR(CheckQos(name, known));
    Insert(op == Operator::kIs    ? choice.own
           : op == Operator::kAdd ? choice.added
                                  : choice.removed,
           name);
  }
  if (!choice.own.empty() && !(choice.added.empty() && choice.removed.empty()))
    return Fail("You can't use '=' and '+' or '-' in the same line");
  return choice;
}

bool Replaces(const Clause& clause, const QosChoice& asked) {
  return clause.op == Operator::kIs && asked.added.empty() && asked.removed.empty();
}

Status SetQos(QosChoice& choice, const Clause& clause, const Vocabulary& known) {
  ASSIGN_OR_RETURN(const QosChoice asked, ParseQosList(clause, known));
  if (Replaces(clause, asked)) choice = asked;
  const bool has_own = !choice.own.empty();
  for (const std::string& name : asked.added) {
    std::erase(choice.removed, name);
    Insert(has_own ? choice.own : choice.added, name);
  }
  for (const std::string& name : asked.removed) {
    std::erase(has_own ? choice.own : choice.added, name);
    if (choice.own.empty()) Insert(choice.removed, name);
  }
  return {};
}

Status SetPreempts(Names& preempts, const Clause& clause, const Vocabulary& known) {
  ASSIGN_OR_RETURN(const QosChoice asked, ParseQosList(clause, known));
  if (Replaces(clause, asked)) preempts = asked.own;
  for (const std::string& name : asked.added) Insert(preempts, name);
  for (const std::string& name : asked.removed) std::erase(preempts, name);
  return {};
}

Status SetFlags(uint32_t& flags, const Clause& clause) {
  uint32_t named = 0;
  for (const std::string& word : Clears(clause.value) ? Names() : SplitList(clause.value)) {
    const auto fits = [&](std::string_view name) { return StartsWithIgnoreCase(name, word); };
    if (std::ranges::count_if(kFlagNames, fits) != 1) {
      return Fail("{} is not one of {}", Quoted(word),
                  Join({kFlagNames.begin(), kFlagNames.end()}, ","));
    }
    named |= 1U << (std::ranges::find_if(kFlagNames, fits) - kFlagNames.begin());
  }
  if (clause.op == Operator::kIs) flags = 0;
  flags = clause.op == Operator::kRemove ? flags & ~named : flags | named;
  return {};
}

Status SetPreemptMode(Qos& qos, std::string_view value) {
  qos.preempt_mode = QosPreemptMode::kCluster;
  qos.preempts_within = false;
  for (const std::string& word : SplitList(ToLower(value))) {
    if (const auto* mode = std::ranges::find(kModeNames, word); mode != kModeNames.end()) {
      qos.preempt_mode = static_cast<QosPreemptMode>(mode - kModeNames.begin());
    } else if (word == "within") {
      qos.preempts_within = true;
    } else if (word != "off" &&
               (word != "gang" || ToLower(value).find("suspend") == std::string::npos)) {
      // Beside SUSPEND, GANG only says that suspended jobs resume.
      return Fail("{} is not one of Cluster,Cancel,Requeue,Suspend,Within,Off", Quoted(word));
    }
  }
  return {};
}

Status ResetUsage(uint32_t& resets, std::string_view value) {
  ++resets;
  return value == "0" ? Status() : Fail("Raw usage can only be reset to 0 (zero)");
}

// Nothing if the row has no such setting.
std::optional<Status> AssignOne(Association& row, const Setting& setting, const Vocabulary& known) {
  const Property& property = *setting.property;
  const std::string& value = setting.clause.value;
  switch (property.key) {
    case Key::kLimit:
      if (property.of_association == nullptr) return std::nullopt;
      return SetLimit(row.*property.of_association, property, value, known);
    case Key::kShares:
      row.shares.reset();
      if (EqualsIgnoreCase(value, "parent") || value == kSharesOfParent) return Status();
      return Set(row.shares, Clears(value) ? "1" : value);
    case Key::kPriority:
      return Set(row.priority, value, kMaxPriority);
    case Key::kMinPriorityThreshold:
      return Set(row.min_priority_threshold, value, kMaxPriority);
    case Key::kQos:
      return SetQos(row.qos, setting.clause, known);
    case Key::kDefaultQos:
      row.default_qos = value == "-1" ? "" : ToLower(value);
      return row.default_qos.empty() ? Status() : CheckQos(row.default_qos, known);
    case Key::kComment:
      row.comment = value;
      return CheckText(value);
    case Key::kRawUsage:
      return ResetUsage(row.usage_resets, value);
    default:
      return std::nullopt;
  }
}

std::optional<Status> AssignOne(Qos& row, const Setting& setting, const Vocabulary& known) {
  const Property& property = *setting.property;
  const std::string& value = setting.clause.value;
  std::optional<uint32_t> count;
  std::optional<Factor> factor;
  Status status;
  switch (property.key) {
    case Key::kLimit:
      return SetLimit(row.*property.of_qos, property, value, known);
    case Key::kDescription:
      row.description = ToLower(value);
      return CheckText(value);
    case Key::kPriority:
      status = Set(count, value, kMaxPriority);
      row.priority = count.value_or(0);
      return status;
    case Key::kGraceTime:
      // Seconds, or a time as `show` prints it.
      if (value.find(':') != std::string::npos) {
        ASSIGN_OR_RETURN(row.grace_time, ParseDuration(value));
        return status;
      }
      status = Set(count, value);
      row.grace_time = std::chrono::seconds(count.value_or(0));
      return status;
    case Key::kUsageFactor:
      status = Set(factor, value);
      row.usage_factor = factor.value_or(Factor{Factor::kOne});
      return status;
    case Key::kUsageThreshold:
      return Set(row.usage_threshold, value);
    case Key::kLimitFactor:
      return Set(row.limit_factor, value);
    case Key::kMinPriorityThreshold:
      return Set(row.min_priority_threshold, value, kMaxPriority);
    case Key::kFlags:
      return SetFlags(row.flags, setting.clause);
    case Key::kPreempt:
      return SetPreempts(row.preempts, setting.clause, known);
    case Key::kPreemptMode:
      return SetPreemptMode(row, value);
    case Key::kPreemptExemptTime:
      return Set(row.preempt_exempt_time, value);
    case Key::kRawUsage:
      return ResetUsage(row.usage_resets, value);
    default:
      return std::nullopt;
  }
}

Status AssignAll(auto& row, const Settings& settings, const Vocabulary& known) {
  for (const Setting& setting : settings) {
    const Clause& clause = setting.clause;
    const Key key = setting.property->key;
    if (clause.op != Operator::kIs && key != Key::kQos && key != Key::kFlags &&
        key != Key::kPreempt)
      return Fail(" {} takes neither += nor -=", setting.property->name());
    const std::optional<Status> status = AssignOne(row, setting, known);
    if (!status) return UnknownOption(clause.key, clause.value);
    if (!status->ok()) {
      return Fail("sacctmgr: error: Invalid value for {} ({}): {}", setting.property->name(),
                  Printable(clause.value), status->error().message);
    }
  }
  return {};
}

template <std::integral T>
std::string Text(std::optional<T> count) {
  return count ? std::to_string(*count) : "";
}

std::string Text(std::optional<Duration> time) { return time ? FormatLongDuration(*time) : ""; }

std::string Text(std::optional<Factor> factor) {
  return factor ? fmt::format("{:.6f}", factor->value()) : "";
}

std::string ShowLimit(const LimitSet& limits, const Property& property) {
  if (property.count != nullptr) return Text(limits.*property.count);
  if (property.tres == nullptr) return Text(limits.wall);
  if (!property.resource.empty()) return Text(FindLimit(limits.*property.tres, property.resource));
  Names items;
  for (const auto& [name, count] : limits.*property.tres) {
    // Exact, so that a flat file loses nothing.
    uint64_t amount = count;
    std::string_view units = name == "mem" && count != 0 ? "MGTP" : "";
    for (; units.size() > 1 && amount % 1024 == 0; amount /= 1024) units.remove_prefix(1);
    items.push_back(fmt::format("{}={}{}", name, amount, units.substr(0, 1)));
  }
  return Join(items, ",");
}

std::string ShowQos(const QosChoice& choice) {
  Names items = choice.own;
  for (const std::string& name : choice.added) items.push_back("+" + name);
  for (const std::string& name : choice.removed) items.push_back("-" + name);
  return Join(items, ",");
}

std::string ShowFlags(const Qos& qos) {
  Names names;
  for (size_t bit = 0; bit < kFlagNames.size(); ++bit) {
    if (qos.Has(static_cast<QosFlag>(bit))) names.emplace_back(kFlagNames[bit]);
  }
  return Join(names, ",");
}

std::string ShowPreemptMode(const Qos& qos) {
  const auto place = static_cast<size_t>(qos.preempt_mode);
  std::string mode(place < kModeNames.size() ? kModeNames[place] : "unknown");
  if (!qos.preempts_within) return mode;
  return qos.preempt_mode == QosPreemptMode::kCluster ? "within" : "within," + mode;
}

}  // namespace

Result<Settings> Resolve(std::span<const Clause> clauses) {
  if (clauses.size() > kMaxClauses) return Fail(" More than {} options", kMaxClauses);
  Settings settings;
  for (const Clause& clause : clauses) {
    if (clause.key.size() + clause.value.size() > kMaxTextBytes)
      return Fail(" Option {} is longer than {} bytes", Quoted(clause.key), kMaxTextBytes);
    const Property* property = FindProperty(clause.key);
    if (property == nullptr) return UnknownOption(clause.key, clause.value);
    settings.push_back({property, clause});
  }
  return settings;
}

Result<std::optional<std::string>> Take(Settings& settings, Key key) {
  std::optional<std::string> value;
  for (const Setting& setting : settings) {
    if (setting.property->key != key) continue;
    if (setting.clause.op != Operator::kIs)
      return Fail(" {} takes neither += nor -=", setting.property->name());
    RETURN_IF_ERROR(CheckText(setting.clause.value));
    value = key == Key::kNewName ? setting.clause.value : ToLower(setting.clause.value);
  }
  std::erase_if(settings, [&](const Setting& setting) { return setting.property->key == key; });
  return value;
}

Status Assign(Association& association, const Settings& settings, const Vocabulary& known) {
  return AssignAll(association, settings, known);
}

Status Assign(Qos& qos, const Settings& settings, const Vocabulary& known) {
  return AssignAll(qos, settings, known);
}

std::string Show(const Association& association, const Property& property) {
  switch (property.key) {
    case Key::kLimit:
      if (property.of_association == nullptr) return "";
      return ShowLimit(association.*property.of_association, property);
    case Key::kShares:
      return association.shares ? Text(association.shares) : "parent";
    case Key::kPriority:
      return Text(association.priority);
    case Key::kMinPriorityThreshold:
      return Text(association.min_priority_threshold);
    case Key::kQos:
      return ShowQos(association.qos);
    case Key::kDefaultQos:
      return association.default_qos;
    case Key::kComment:
      return association.comment;
    default:
      return "";
  }
}

std::string Show(const Qos& qos, const Property& property) {
  switch (property.key) {
    case Key::kLimit:
      return ShowLimit(qos.*property.of_qos, property);
    case Key::kName:
      return qos.name;
    case Key::kId:
      return std::to_string(Number(qos.id));
    case Key::kDescription:
      return qos.description;
    case Key::kPriority:
      return std::to_string(qos.priority);
    case Key::kGraceTime:
      return FormatLongDuration(qos.grace_time);
    case Key::kUsageFactor:
      return Text(std::optional(qos.usage_factor));
    case Key::kUsageThreshold:
      return Text(qos.usage_threshold);
    case Key::kLimitFactor:
      return Text(qos.limit_factor);
    case Key::kMinPriorityThreshold:
      return Text(qos.min_priority_threshold);
    case Key::kFlags:
      return ShowFlags(qos);
    case Key::kPreempt:
      return Join(qos.preempts, ",");
    case Key::kPreemptMode:
      return ShowPreemptMode(qos);
    case Key::kPreemptExemptTime:
      return Text(qos.preempt_exempt_time);
    default:
      return "";
  }
}

Result<AdminLevel> ParseAdminLevel(std::string_view text) {
  for (const AdminLevel level :
       {AdminLevel::kNone, AdminLevel::kOperator, AdminLevel::kAdministrator}) {
    if (!text.empty() && StartsWithIgnoreCase(NameOf(level), text)) return level;
  }
  if (EqualsIgnoreCase(text, "SuperUser")) return AdminLevel::kAdministrator;
  return Fail(" AdminLevel {} is not one of None, Operator and Administrator", Quoted(text));
}

std::string_view NameOf(AdminLevel level) {
  if (level == AdminLevel::kNone) return "None";
  return level == AdminLevel::kOperator ? "Operator" : "Administrator";
}

Status CheckText(std::string_view text) {
  if (text.size() > kMaxNameBytes)
    return Fail(" {} is longer than {} bytes", Quoted(text), kMaxNameBytes);
  if (Printable(text) != text)
    return Fail(" {} has a control character, or is not UTF-8", Quoted(text));
  if (text.find('\'') != std::string_view::npos && text.find('"') != std::string_view::npos)
    return Fail(" {} has both kinds of quotation mark", Quoted(text));
  return {};
}

Status CheckName(std::string_view name) {
  if (name.empty() || Trim(name) != name || name[0] == '+' || name[0] == '-' ||
      name.find_first_of(",\"|") != std::string_view::npos) {
    return Fail(" {} can't be a name: it is empty, begins with a sign or space, or has , \" or |",
                Quoted(name));
  }
  return CheckText(name);
}

void Insert(Names& names, const std::string& name) {
  const auto place = std::ranges::lower_bound(names, name);
  if (place == names.end() || *place != name) names.insert(place, name);
}

bool Contains(const Names& names, std::string_view name) {
  return std::ranges::binary_search(names, name, std::less());
}

}  // namespace drover::directory
