#include "gateway/directory_fields.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/users.h"
#include "shapes/parts.h"

namespace drover {
namespace {

using Form = RecordField::Form;

constexpr auto kAccountRecord = std::to_array<RecordField>({
    {"associations", Form::kRecords},
    {"coordinators", Form::kNamed},
    {"description", Form::kText, "Description"},
    {"flags", Form::kFixed},
    {"name"},
    {"organization", Form::kText, "Organization"},
});

constexpr auto kUserRecord = std::to_array<RecordField>({
    {"administrator_level", Form::kWords, "AdminLevel"},
    {"associations", Form::kRecords},
    {"coordinators", Form::kNamed},
    {"default.account", Form::kText, "DefaultAccount"},
    {"default.wckey", Form::kText, "DefaultWCKey"},
    {"flags", Form::kFixed},
    {"name", Form::kUser},
    {"old_name", Form::kUser},
    {"wckeys", Form::kFixed},
});

constexpr auto kAssociationNameRecord = std::to_array<RecordField>({
    {"account"},
    {"cluster"},
    {"id", Form::kDerived},
    {"partition"},
    {"user", Form::kUser},
});

constexpr auto kAssociationRecord = std::to_array<RecordField>({
    {"accounting", Form::kDerived},
    {"comment", Form::kText, "Comment"},
    {"default.qos", Form::kText, "DefaultQOS"},
    {"flags", Form::kFixed},
    {"is_default", Form::kTruth},
    {"lineage", Form::kDerived},
    {"max.jobs.accruing", Form::kAmount, "MaxJobsAccrue"},
    {"max.jobs.active", Form::kAmount, "MaxJobs"},
    {"max.jobs.per.accruing", Form::kAmount, "GrpJobsAccrue"},
    {"max.jobs.per.count", Form::kAmount, "GrpJobs"},
    {"max.jobs.per.submitted", Form::kAmount, "GrpSubmitJobs"},
    {"max.jobs.per.wall_clock", Form::kAmount, "MaxWall"},
    {"max.jobs.total", Form::kAmount, "MaxSubmitJobs"},
    {"max.per.account.wall_clock", Form::kAmount, "GrpWall"},
    {"max.tres.group.active", Form::kResources, "GrpTRESRunMins"},
    {"max.tres.group.minutes", Form::kResources, "GrpTRESMins"},
    {"max.tres.minutes.per.job", Form::kResources, "MaxTRESMinsPerJob"},
    {"max.tres.minutes.total", Form::kResources, "MaxTRESRunMins"},
    {"max.tres.per.job", Form::kResources, "MaxTRESPerJob"},
    {"max.tres.per.node", Form::kResources, "MaxTRESPerNode"},
    {"max.tres.total", Form::kResources, "GrpTRES"},
    {"min.priority_threshold", Form::kAmount, "MinPrioThreshold"},
    {"parent_account", Form::kText, "Parent"},
    {"priority", Form::kAmount, "Priority"},
    {"qos", Form::kList, "QOS"},
    {"shares_raw", Form::kAmount, "Fairshare"},
});

constexpr auto kQosRecord = std::to_array<RecordField>({
    {"description", Form::kText, "Description"},
    {"flags", Form::kWords, "Flags"},
    {"id", Form::kDerived},
    {"limits.factor", Form::kFactor, "LimitFactor"},
    {"limits.grace_time", Form::kAmount, "GraceTime"},
    {"limits.max.accruing.per.account", Form::kAmount, "MaxJobsAccruePerAccount"},
    {"limits.max.accruing.per.user", Form::kAmount, "MaxJobsAccruePerUser"},
    {"limits.max.active_jobs.accruing", Form::kAmount, "GrpJobsAccrue"},
    {"limits.max.active_jobs.count", Form::kAmount, "GrpJobs"},
    {"limits.max.jobs.active_jobs.per.account", Form::kAmount, "MaxJobsPerAccount"},
    {"limits.max.jobs.active_jobs.per.user", Form::kAmount, "MaxJobsPerUser"},
    {"limits.max.jobs.count", Form::kAmount, "GrpSubmitJobs"},
    {"limits.max.jobs.per.account", Form::kAmount, "MaxSubmitJobsPerAccount"},
    {"limits.max.jobs.per.user", Form::kAmount, "MaxSubmitJobsPerUser"},
    {"limits.max.tres.minutes.per.account", Form::kResources, "MaxTRESRunMinsPerAccount"},
    {"limits.max.tres.minutes.per.job", Form::kResources, "MaxTRESMinsPerJob"},
    {"limits.max.tres.minutes.per.qos", Form::kResources, "GrpTRESRunMins"},
    {"limits.max.tres.minutes.per.user", Form::kResources, "MaxTRESRunMinsPerUser"},
    {"limits.max.tres.minutes.total", Form::kResources, "GrpTRESMins"},
    {"limits.max.tres.per.account", Form::kResources, "MaxTRESPerAccount"},
    {"limits.max.tres.per.job", Form::kResources, "MaxTRESPerJob"},
    {"limits.max.tres.per.node", Form::kResources, "MaxTRESPerNode"},
    {"limits.max.tres.per.user", Form::kResources, "MaxTRESPerUser"},
    {"limits.max.tres.total", Form::kResources, "GrpTRES"},
    {"limits.max.wall_clock.per.job", Form::kAmount, "MaxWall"},
    {"limits.max.wall_clock.per.qos", Form::kAmount, "GrpWall"},
    {"limits.min.priority_threshold", Form::kAmount, "MinPrioThreshold"},
    {"limits.min.tres.per.job", Form::kResources, "MinTRESPerJob"},
    {"name"},
    {"preempt.exempt_time", Form::kSeconds, "PreemptExemptTime"},
    {"preempt.list", Form::kList, "Preempt"},
    {"preempt.mode", Form::kWords, "PreemptMode"},
    {"priority", Form::kAmount, "Priority"},
    {"usage_factor", Form::kFactor, "UsageFactor"},
    {"usage_threshold", Form::kFactor, "UsageThreshold"},
});

// The fields of one object stand together in this and the next two, for WriteRecordSchema.
constexpr auto kNewAssociationsRecord = std::to_array<RecordField>({
    {"association_condition.accounts", Form::kList},
    {"association_condition.clusters", Form::kList},
    {"association_condition.association.defaultqos", Form::kText, "DefaultQOS"},
    {"association_condition.association.fairshare", Form::kAmount, "Fairshare"},
    {"association_condition.association.grpjobs", Form::kAmount, "GrpJobs"},
    {"association_condition.association.grpjobsaccrue", Form::kAmount, "GrpJobsAccrue"},
    {"association_condition.association.grpsubmitjobs", Form::kAmount, "GrpSubmitJobs"},
    {"association_condition.association.grptres", Form::kResources, "GrpTRES"},
    {"association_condition.association.grptresmins", Form::kResources, "GrpTRESMins"},
    {"association_condition.association.grptresrunmins", Form::kResources, "GrpTRESRunMins"},
    {"association_condition.association.grpwall", Form::kAmount, "GrpWall"},
    {"association_condition.association.maxjobs", Form::kAmount, "MaxJobs"},
    {"association_condition.association.maxjobsaccrue", Form::kAmount, "MaxJobsAccrue"},
    {"association_condition.association.maxsubmitjobs", Form::kAmount, "MaxSubmitJobs"},
    {"association_condition.association.maxtresminsperjob", Form::kResources, "MaxTRESMinsPerJob"},
    {"association_condition.association.maxtresperjob", Form::kResources, "MaxTRESPerJob"},
    {"association_condition.association.maxtrespernode", Form::kResources, "MaxTRESPerNode"},
    {"association_condition.association.maxtresrunmins", Form::kResources, "MaxTRESRunMins"},
    {"association_condition.association.maxwalldurationperjob", Form::kAmount, "MaxWall"},
    {"association_condition.association.minpriothresh", Form::kAmount, "MinPrioThreshold"},
    {"association_condition.association.parent", Form::kText, "Parent"},
    {"association_condition.association.priority", Form::kAmount, "Priority"},
    {"association_condition.association.qoslevel", Form::kList, "QOS"},
});

constexpr auto kNewAccountsRecord = std::to_array<RecordField>({
    {"account.description", Form::kText, "Description"},
    {"account.organization", Form::kText, "Organization"},
});

constexpr auto kNewUsersRecord = std::to_array<RecordField>({
    {"association_condition.partitions", Form::kList},
    {"association_condition.users", Form::kUser},
    {"association_condition.wckeys", Form::kList, "WCKeys"},
    {"user.adminlevel", Form::kWords, "AdminLevel"},
    {"user.defaultaccount", Form::kText, "DefaultAccount"},
    {"user.defaultwckey", Form::kText, "DefaultWCKey"},
});

constexpr auto kRespelledWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"DENY_LIMIT", "DenyOnLimit"},
    {"DISABLED", "Cluster"},
    {"ENFORCE_USAGE_THRESHOLD", "EnforceUsageThreshold"},
    {"NO_DECAY", "NoDecay"},
    {"NO_RESERVE", "NoReserve"},
    {"OVERRIDE_PARTITION_QOS", "OverPartQOS"},
    {"PARTITION_MAXIMUM_NODE", "PartitionMaxNodes"},
    {"PARTITION_MINIMUM_NODE", "PartitionMinNodes"},
    {"PARTITION_TIME_LIMIT", "PartitionTimeLimit"},
    {"RELATIVE", "Relative"},
    {"REQUIRED_RESERVATION", "RequiresReservation"},
    {"USAGE_FACTOR_SAFE", "UsageFactorSafe"},
});

constexpr auto kResourceFields = std::to_array<FieldSpec>(
    {{"count", FieldType::kInteger}, {"id", FieldType::kInteger}, {"name"}, {"type"}});
constexpr auto kNamedFields = std::to_array<FieldSpec>({{"direct", FieldType::kBool}, {"name"}});

std::vector<RecordField> TableOf(RecordKind kind) {
  const auto joined = [](std::span<const RecordField> first,
                         std::span<const RecordField> more = {}) {
    std::vector<RecordField> table(first.begin(), first.end());
    table.insert(table.end(), more.begin(), more.end());
    return table;
  };
  switch (kind) {
    case RecordKind::kAccount:
      return joined(kAccountRecord);
    case RecordKind::kUser:
      return joined(kUserRecord);
    case RecordKind::kAssociation:
      return joined(kAssociationNameRecord, kAssociationRecord);
    case RecordKind::kAssociationName:
      return joined(kAssociationNameRecord);
    case RecordKind::kQos:
      return joined(kQosRecord);
    case RecordKind::kNewAccounts:
      return joined(kNewAssociationsRecord, kNewAccountsRecord);
    case RecordKind::kNewUsers:
      return joined(kNewAssociationsRecord, kNewUsersRecord);
  }
  return {};
}

// Only for comparing. Empty for what holds nothing but zeros.
std::string Flattened(const BodyValue& value) {
  std::string text = value.text == "0" ? std::string() : value.text;
  for (const BodyValue& item : value.items) text += Flattened(item);
  return text;
}

// Empty if it is not set.
Result<std::string> FactorText(const BodyValue& value) {
  const BodyValue* number = &value;
  if (value.kind == BodyValue::Kind::kObject) {
    const auto says = [&](std::string_view name, std::string_view text) {
      return value.Find(name) != nullptr && value.Find(name)->text == text;
    };
    for (const BodyValue& part : value.items) {
      if (!IsListed({"set", "infinite", "number"}, part.name))
        return Fail("Field {} is unknown", Quoted(part.name));
    }
    if (says("infinite", "true")) return std::string(kInfiniteAmount);
    if (says("set", "false")) return std::string();
    number = value.Find("number");
  }
  if (number == nullptr || number->text.empty()) return Fail("it must be a number");
  return number->text;
}

Result<std::string> ResourceText(const BodyValue& item) {
  ASSIGN_OR_RETURN(const std::vector<GivenField> fields, ReadFields(item, kResourceFields));
  const GivenField* type = FindField(fields, "type");
  const GivenField* name = FindField(fields, "name");
  const GivenField* count = FindField(fields, "count");
  if (type == nullptr || count == nullptr) return Fail("each resource needs a type and a count");
  if (name == nullptr || name->text.empty()) return fmt::format("{}={}", type->text, count->text);
  return fmt::format("{}/{}={}", type->text, name->text, count->text);
}

Result<std::string> NameText(const BodyValue& item) {
  ASSIGN_OR_RETURN(const std::vector<GivenField> fields, ReadFields(item, kNamedFields));
  const GivenField* name = FindField(fields, "name");
  if (name == nullptr || SplitList(name->text).empty()) return Fail("each needs a name");
  return name->text;
}

FieldType TypeOfForm(Form form) {
  if (form == Form::kText) return FieldType::kText;
  if (form == Form::kTruth) return FieldType::kBool;
  if (form == Form::kAmount || form == Form::kSeconds) return FieldType::kAmount;
  if (form == Form::kUser || form == Form::kList || form == Form::kWords) return FieldType::kList;
  return FieldType::kObjects;
}

// Returns whether it is set.
Result<bool> Spell(const BodyValue& value, Form form, std::string& text) {
  if (form == Form::kFixed || form == Form::kDerived) {
    text = Flattened(value);
    return !text.empty();
  }
  if (form == Form::kFactor) {
    ASSIGN_OR_RETURN(text, FactorText(value));
    return !text.empty();
  }
  GivenField given;
  ASSIGN_OR_RETURN(const bool set, ReadField(value, TypeOfForm(form), given));
  text = form == Form::kTruth ? fmt::format("{}", given.flag()) : given.text;
  if (!set || (form == Form::kWords && text == "Not Set")) return false;
  if (form == Form::kSeconds && text != kInfiniteAmount) {
    ASSIGN_OR_RETURN(const uint32_t seconds, ParseUint32(text));
    text = FormatLongDuration(std::chrono::seconds(seconds));
  } else if (form == Form::kResources || form == Form::kNamed) {
    for (const BodyValue& item : value.items) {
      ASSIGN_OR_RETURN(given.items.emplace_back(),
                       form == Form::kNamed ? NameText(item) : ResourceText(item));
    }
  }
  for (std::string& item : given.items) {
    // As in sacctmgr, a user's name keeps its capitals only if the system has them.
    if (form == Form::kUser && item != ToLower(item) && !FindUser(item).ok()) item = ToLower(item);
    for (const auto& [word, respelled] : kRespelledWords) {
      if (form == Form::kWords && EqualsIgnoreCase(item, word)) item = respelled;
    }
  }
  if (!given.items.empty()) text = Join(given.items, ",");
  return true;
}

Status ReadRecordMembers(const BodyValue& object, const std::string& prefix,
                         const std::vector<RecordField>& table, GivenRecord& record) {
  for (const BodyValue& member : object.items) {
    if (member.kind == BodyValue::Kind::kNull) continue;
    const std::string path = prefix + member.name;
    const auto field = std::ranges::find(table, path, &RecordField::path);
    if (field != table.end()) {
      RecordValue read{.field = *field, .value = &member};
      const Result<bool> set = Spell(member, field->form, read.text);
      if (!set.ok()) return FieldError(path, set.error());
      if (*set && !record.emplace(path, std::move(read)).second)
        return FieldError(path, Fail("it is given twice"));
      continue;
    }
    const std::string inner = path + '.';
    if (std::ranges::none_of(table, [&](const auto& one) { return one.path.starts_with(inner); }))
      return Fail(ErrorCode::kUsage, "Field {} is unknown or not supported", Quoted(path));
    if (member.kind != BodyValue::Kind::kObject)
      return FieldError(path, Fail("it must be an object"));
    RETURN_IF_ERROR(ReadRecordMembers(member, inner, table, record));
  }
  return {};
}

}  // namespace

Result<GivenRecord> ReadRecord(const BodyValue& object, RecordKind kind) {
  GivenRecord record;
  RETURN_IF_ERROR(ReadRecordMembers(object, {}, TableOf(kind), record));
  return record;
}

std::string TextIn(const GivenRecord& record, std::string_view path) {
  const auto found = record.find(path);
  return found == record.end() ? std::string() : found->second.text;
}

std::vector<Clause> SettingsIn(const GivenRecord& record) {
  std::vector<Clause> clauses;
  for (const auto& [path, given] : record) {
    const std::string key(given.field.key);
    if (key.empty() || (key == "Parent" && given.text.empty())) continue;
    // sacctmgr keeps the resources that a setting does not name, unless it names none.
    if (given.field.form == Form::kResources && !given.text.empty()) clauses.push_back({key});
    clauses.push_back({key, given.text});
  }
  return clauses;
}

void WriteRecordSchema(JsonWriter& json, RecordKind kind) {
  shapes::ShapeWriter out(json, shapes::ShapeWriter::Mode::kDescribing);
  out.BeginObject(shapes::ShapeWriter::kItem);
  std::vector<std::string> open;
  for (const RecordField& field : TableOf(kind)) {
    const std::vector<std::string> parts = Split(field.path, '.');
    for (; std::ranges::mismatch(open, parts).in1 != open.end(); open.pop_back()) out.EndObject();
    while (open.size() + 1 < parts.size()) out.BeginObject(open.emplace_back(parts[open.size()]));
    if (field.form == Form::kText) {
      out.Text(parts.back(), {});
    } else if (field.form == Form::kAmount) {
      out.Number(parts.back(), shapes::kUnset);
    } else if (field.form == Form::kResources) {
      shapes::WriteTres(out, parts.back(), {}, {});
    } else {
      out.Flags(parts.back(), {});
    }
  }
  for (; !open.empty(); open.pop_back()) out.EndObject();
  out.EndObject();
}

}  // namespace drover
