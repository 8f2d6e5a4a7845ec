// The JSON body of a request, and the reading of its fields.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "base/time.h"

namespace drover {

struct BodyValue {
  enum class Kind : uint8_t { kNull, kBool, kInteger, kFraction, kText, kList, kObject };

  Kind kind = Kind::kNull;
  std::string name;  // If it is a member of an object.
  std::string text;  // Numbers, "true" and "false" too.
  std::vector<BodyValue> items;

  // Null if there is none.
  const BodyValue* Find(std::string_view member) const;
};

// All errors here are kUsage. The body must be an object.
Result<BodyValue> ParseBody(std::string_view json);
// What a body of that length and its values can take.
size_t MemoryForBody(size_t bytes);

enum class FieldType : uint8_t {
  kText,
  kInteger,
  kAmount,  // An integer, plain or in Slurm's {"set", "infinite", "number"}.
  kTime,    // An amount of seconds since 1970, or a text as the commands take it.
  kBool,
  kList,  // Of texts. A text alone is a list of one.
  kObject,
  kObjects,
};

struct FieldSpec {
  std::string_view name;
  FieldType type = FieldType::kText;
  std::string_view help;
};

inline constexpr std::string_view kInfiniteAmount = "INFINITE";

// A field that was given, and is of its type.
struct GivenField {
  size_t place = 0;  // Among the specs.
  std::string_view name;
  std::string text;  // A list's is its items with commas between.
  std::vector<std::string> items;
  const BodyValue* value = nullptr;

  bool flag() const;
};

// Fills in the text and the items. Returns whether it is set.
Result<bool> ReadField(const BodyValue& value, FieldType type, GivenField& field);
// In the order of `specs`. Leaves out those that are null or not "set", and refuses any other name.
Result<std::vector<GivenField>> ReadFields(const BodyValue& object,
                                           std::span<const FieldSpec> specs);
const GivenField* FindField(std::span<const GivenField> fields, std::string_view name);
// Puts the field's name before the problem.
Error FieldError(std::string_view name, const Error& problem);
// Seconds since 1970. Zero is "not set".
Result<Time> ParseUnixTime(std::string_view text);
// The text of a kTime.
Result<Time> ParseTimeField(std::string_view text);

// An OpenAPI schema. Fields of kObject and kObjects refer to the component `inner`.
void WriteFieldsSchema(JsonWriter& json, std::span<const FieldSpec> specs,
                       std::string_view inner = {});

template <class Table>
std::vector<FieldSpec> FieldSpecsOf(const Table& table) {
  std::vector<FieldSpec> specs;
  specs.reserve(table.size());
  for (const auto& row : table) specs.push_back(row.spec);
  return specs;
}

}  // namespace drover
