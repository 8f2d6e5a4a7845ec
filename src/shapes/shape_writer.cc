#include "shapes/shape_writer.h"

#include <algorithm>
#include <cmath>

namespace drover::shapes {

Amount InMinutes(Duration duration) {
  if (duration >= kUnlimited) return kInfinite;
  return std::chrono::ceil<std::chrono::minutes>(std::max(duration, Duration())).count();
}

Amount InSeconds(Duration duration) {
  if (duration >= kUnlimited) return kInfinite;
  return std::max(duration, Duration()) / std::chrono::seconds(1);
}

void ShapeWriter::PutText(std::string_view text) {
  if (describing_) return json_.Literal(R"({"type":"string"})");
  if (text.empty()) return json_.Literal(R"("")");
  json_.String(text);
}

void ShapeWriter::PutInteger(int64_t number) {
  if (describing_) return json_.Literal(R"({"type":"integer","format":"int64"})");
  json_.Integer(number);
}

void ShapeWriter::PutReal(double number) {
  if (describing_) return json_.Literal(R"({"type":"number","format":"double"})");
  json_.Real(std::isfinite(number) ? number : 0);
}

void ShapeWriter::PutBool(bool value) {
  if (describing_) return json_.Literal(R"({"type":"boolean"})");
  json_.Bool(value);
}

void ShapeWriter::PutNumber(Amount amount) {
  if (describing_) {
    Object(kItem, [&] {
      Bool("set", false);
      Bool("infinite", false);
      Integer("number", 0);
    });
  } else if (amount.kind == kUnset) {
    json_.Literal(R"({"set":false,"infinite":false,"number":0})");
  } else if (amount.kind == kInfinite) {
    json_.Literal(R"({"set":false,"infinite":true,"number":0})");
  } else if (amount.number == 0) {
    json_.Literal(R"({"set":true,"infinite":false,"number":0})");
  } else {
    json_.Wrapped(R"({"set":true,"infinite":false,"number":)", amount.number, "}");
  }
}

void ShapeWriter::RealNumber(std::string_view key, std::optional<double> number) {
  if (!number && !describing_) return Number(key, kUnset);
  Object(key, [&] {
    Bool("set", number && std::isfinite(*number));
    Bool("infinite", number && std::isinf(*number));
    Real("number", number.value_or(0));
  });
}

void ShapeWriter::PutFlags(std::initializer_list<std::string_view> words) {
  if (describing_) return json_.Literal(R"({"type":"array","items":{"type":"string"}})");
  json_.BeginArray();
  for (const std::string_view word : words) {
    if (!word.empty()) json_.String(word);
  }
  json_.EndArray();
}

void ShapeWriter::OpenObject() {
  json_.BeginObject();
  if (!describing_) return;
  json_.PlainKey("type").String("object");
  json_.PlainKey("properties").BeginObject();
}

void ShapeWriter::EndObject() {
  if (describing_) json_.EndObject();
  json_.EndObject();
}

void ShapeWriter::CloseNullableObject() {
  json_.EndObject();
  if (!describing_) return;
  json_.PlainKey("nullable").Bool(true);
  json_.EndObject();
}

void ShapeWriter::OpenList() {
  if (!describing_) return json_.BeginArray();
  json_.BeginObject();
  json_.PlainKey("type").String("array");
  json_.PlainKey("items");
}

void ShapeWriter::EndList() { describing_ ? json_.EndObject() : json_.EndArray(); }

}  // namespace drover::shapes
