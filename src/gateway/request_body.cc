#include "gateway/request_body.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace drover {
namespace {

using BodyKind = BodyValue::Kind;

constexpr size_t kMaxBodyDepth = 10;  // That of a resource in a limit of a QOS.
// A value takes a hundred bytes here, and may take two in the request.
constexpr size_t kMaxBodyValues = 100'000;
constexpr uint64_t kLatestUnixSecond = 253'402'300'799;

// The method names are nlohmann's.
// NOLINTBEGIN(readability-identifier-naming)
class BodyBuilder {
 public:
  bool null() { return Add(BodyKind::kNull, {}); }
  bool boolean(bool value) { return Add(BodyKind::kBool, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return Add(BodyKind::kInteger, std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return Add(BodyKind::kInteger, std::to_string(value)); }
  bool number_float(double, const std::string& text) { return Add(BodyKind::kFraction, text); }
  bool string(std::string& text) { return Add(BodyKind::kText, std::move(text)); }
  bool binary(nlohmann::json::binary_t&) { return Stop("it is not JSON"); }
  bool start_object(size_t) { return Open(BodyKind::kObject); }
  bool start_array(size_t) { return Open(BodyKind::kList); }
  bool end_object() { return Close(); }
  bool end_array() { return Close(); }
  bool key(std::string& name) {
    if (name.find('\0') != std::string::npos) return Stop("it has a name with a zero byte");
    name_ = std::move(name);
    return true;
  }
  bool parse_error(size_t offset, const std::string&, const nlohmann::json::exception&) {
    return Stop(fmt::format("it is not JSON from byte {} on", offset));
  }

  BodyValue root;
  std::string problem;

 private:
  bool Stop(std::string why) {
    problem = std::move(why);
    return false;
  }

  bool Add(BodyKind kind, std::string text) {
    if (++count_ > kMaxBodyValues)
      return Stop(fmt::format("it has more than {} values", kMaxBodyValues));
    if (text.find('\0') != std::string::npos) return Stop("it has a text with a zero byte");
    // g++ 12 miscompiles the assignment of a braced list straight to a conditional.
    BodyValue& value = open_.empty() ? root : open_.back()->items.emplace_back();
    value = {kind, std::exchange(name_, {}), std::move(text)};
    return true;
  }

  bool Open(BodyKind kind) {
    if (open_.size() == kMaxBodyDepth) return Stop("it is nested too deeply");
    if (!Add(kind, {})) return false;
    open_.push_back(open_.empty() ? &root : &open_.back()->items.back());
    return true;
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  std::vector<BodyValue*> open_;  // Only the innermost grows, so none of these moves.
  std::string name_;
  size_t count_ = 0;
};
// NOLINTEND(readability-identifier-naming)

bool AllAre(const BodyValue& list, BodyKind kind) {
  return list.kind == BodyKind::kList &&
         std::ranges::all_of(list.items, [&](const BodyValue& item) { return item.kind == kind; });
}

constexpr auto kAmountFields = std::to_array<FieldSpec>({
    {"set", FieldType::kBool},
    {"infinite", FieldType::kBool},
    {"number", FieldType::kInteger},
});

// Returns whether it is set.
Result<bool> ReadWrappedAmount(const BodyValue& value, GivenField& field) {
  ASSIGN_OR_RETURN(const std::vector<GivenField> parts, ReadFields(value, kAmountFields));
  const GivenField* set = FindField(parts, "set");
  const GivenField* infinite = FindField(parts, "infinite");
  const GivenField* number = FindField(parts, "number");
  if (infinite != nullptr && infinite->flag()) {
    field.text = kInfiniteAmount;
    return true;
  }
  if (set != nullptr ? !set->flag() : number == nullptr) return false;
  if (number == nullptr) return Fail("it is set, but has no number");
  field.text = number->text;
  return true;
}

void WriteTypeSchema(JsonWriter& json, const FieldSpec& spec, std::string_view inner) {
  const auto refer = [&] {
    json.Key("$ref").String(fmt::format("#/components/schemas/{}", inner));
  };
  if (spec.type == FieldType::kObject) return refer();
  if (!spec.help.empty()) json.Key("description").String(spec.help);
  if (spec.type == FieldType::kAmount || spec.type == FieldType::kTime) {
    json.Key("oneOf").BeginArray();
    if (spec.type == FieldType::kTime) json.Literal(R"({"type":"string"})");
    json.Literal(R"({"type":"integer","format":"int64"})");
    WriteFieldsSchema(json, kAmountFields);
    json.EndArray();
  } else if (spec.type == FieldType::kList || spec.type == FieldType::kObjects) {
    json.Key("type").String("array");
    json.Key("items").BeginObject();
    spec.type == FieldType::kList ? json.Key("type").String("string") : refer();
    json.EndObject();
  } else if (spec.type == FieldType::kInteger) {
    json.Key("type").String("integer");
    json.Key("format").String("int64");
  } else {
    json.Key("type").String(spec.type == FieldType::kBool ? "boolean" : "string");
  }
}

}  // namespace

const BodyValue* BodyValue::Find(std::string_view member) const {
  const auto found = std::ranges::find(items, member, &BodyValue::name);
  return found == items.end() ? nullptr : &*found;
}

Result<BodyValue> ParseBody(std::string_view json) {
  BodyBuilder builder;
  if (Trim(json).empty())
    return Fail(ErrorCode::kUsage, "The request needs a JSON object as its body");
  if (nlohmann::json::sax_parse(json, &builder) && builder.root.kind != BodyKind::kObject)
    builder.problem = "it is no JSON object";
  if (!builder.problem.empty())
    return Fail(ErrorCode::kUsage, "Unable to parse the request's body: {}", builder.problem);
  return std::move(builder.root);
}

size_t MemoryForBody(size_t bytes) {
  return bytes + std::min(bytes / 2, kMaxBodyValues) * sizeof(BodyValue);
}

bool GivenField::flag() const {
  const Result<bool> truth = ParseBool(text);
  return truth.ok() && *truth;
}

Result<bool> ReadField(const BodyValue& value, FieldType type, GivenField& field) {
  const auto require = [](bool holds, std::string_view what) -> Result<bool> {
    if (!holds) return Fail("it must be {}", what);
    return true;
  };
  if (value.kind == BodyKind::kNull) return false;
  field.text = value.text;
  switch (type) {
    case FieldType::kText:
      return require(value.kind == BodyKind::kText || value.kind == BodyKind::kInteger, "a string");
    case FieldType::kTime:
    case FieldType::kAmount:
    case FieldType::kInteger:
      if (type == FieldType::kTime && value.kind == BodyKind::kText) return true;
      if (type != FieldType::kInteger && value.kind == BodyKind::kObject)
        return ReadWrappedAmount(value, field);
      // As Python writes the result of a division.
      if (value.text.ends_with(".0")) field.text.resize(field.text.size() - 2);
      // Slurm takes digits in quotes too.
      return require(ParseSigned(field.text, INT64_MIN, INT64_MAX).ok(), "an integer");
    case FieldType::kBool:
      return require(ParseBool(value.text).ok(), "true or false");
    case FieldType::kList:
      if (value.kind == BodyKind::kText) field.items = {value.text};
      for (const BodyValue& item : value.items) field.items.push_back(item.text);
      field.text = Join(field.items, ",");
      return require(value.kind == BodyKind::kText || AllAre(value, BodyKind::kText),
                     "a list of strings");
    case FieldType::kObject:
      return require(value.kind == BodyKind::kObject, "an object");
    case FieldType::kObjects:
      return require(AllAre(value, BodyKind::kObject), "a list of objects");
  }
  return false;
}

Result<std::vector<GivenField>> ReadFields(const BodyValue& object,
                                           std::span<const FieldSpec> specs) {
  std::vector<GivenField> fields;
  std::vector<bool> seen(specs.size());
  for (const BodyValue& member : object.items) {
    const auto spec = std::ranges::find(specs, member.name, &FieldSpec::name);
    if (spec == specs.end()) {
      if (member.kind == BodyKind::kNull) continue;
      return Fail(ErrorCode::kUsage, "Field {} is unknown or not supported", Quoted(member.name));
    }
    GivenField field{
        .place = static_cast<size_t>(spec - specs.begin()), .name = spec->name, .value = &member};
    if (seen[field.place]) return FieldError(spec->name, Fail("it is given twice"));
    seen[field.place] = true;
    const Result<bool> set = ReadField(member, spec->type, field);
    if (!set.ok()) return FieldError(spec->name, set.error());
    if (*set) fields.push_back(std::move(field));
  }
  std::ranges::sort(fields, {}, &GivenField::place);
  return fields;
}

const GivenField* FindField(std::span<const GivenField> fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &GivenField::name);
  return found == fields.end() ? nullptr : &*found;
}

Error FieldError(std::string_view name, const Error& problem) {
  return Fail(ErrorCode::kUsage, "Invalid {}: {}", name, problem.message);
}

Result<Time> ParseUnixTime(std::string_view text) {
  ASSIGN_OR_RETURN(const uint64_t seconds, ParseUnsigned(text, kLatestUnixSecond));
  return Time(std::chrono::seconds(seconds));
}

Result<Time> ParseTimeField(std::string_view text) {
  if (ParseSigned(text, INT64_MIN, INT64_MAX).ok()) return ParseUnixTime(text);
  return ParseTime(text, WallClockNow(), Looking::kAhead);
}

void WriteFieldsSchema(JsonWriter& json, std::span<const FieldSpec> specs, std::string_view inner) {
  json.BeginObject();
  json.Key("type").String("object");
  json.Key("additionalProperties").Bool(false);
  json.Key("properties").BeginObject();
  for (const FieldSpec& spec : specs) {
    json.Key(spec.name).BeginObject();
    WriteTypeSchema(json, spec, inner);
    json.EndObject();
  }
  json.EndObject();
  json.EndObject();
}

}  // namespace drover
