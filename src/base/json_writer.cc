#include "base/json_writer.h"

#include <cmath>

#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kFlushBytes = size_t{64} << 10;
constexpr uint32_t kReplacement = 0xFFFD;

}  // namespace

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  buffer_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::String(std::string_view text) {
  Literal("\"");
  while (!text.empty()) {
    Character next = FirstCharacter(text);
    if (next.length == 0) next = {kReplacement, 1};
    const auto [code, bytes] = next;
    if (code == '\n') {
      buffer_ += "\\n";
    } else if (IsControl(code) || code == kReplacement) {
      buffer_ += fmt::format("\\u{:04x}", code);
    } else {
      if (code == '"' || code == '\\') buffer_ += '\\';
      buffer_ += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  buffer_ += '"';
}

void JsonWriter::Integer(int64_t number) { Literal(std::to_string(number)); }

void JsonWriter::Unsigned(uint64_t number) { Literal(std::to_string(number)); }

void JsonWriter::Real(double number) {
  Literal(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

Status JsonWriter::Finish() {
  CHECK(depth_ == 0);
  buffer_ += '\n';
  Flush();
  return status_;
}

void JsonWriter::Open(char bracket) {
  BeginItem();
  buffer_ += bracket;
  ++depth_;
  has_items_ = false;
}

void JsonWriter::Close(char bracket) {
  CHECK(depth_ > 0 && !after_key_);
  --depth_;
  if (has_items_) NewLine();
  buffer_ += bracket;
  has_items_ = true;
}

void JsonWriter::Literal(std::string_view text) {
  BeginItem();
  buffer_ += text;
}

void JsonWriter::BeginItem() {
  if (buffer_.size() >= kFlushBytes) Flush();
  if (std::exchange(after_key_, false) || depth_ == 0) return;
  if (std::exchange(has_items_, true)) buffer_ += ',';
  NewLine();
}

void JsonWriter::NewLine() {
  buffer_ += '\n';
  buffer_.append(2 * depth_, ' ');
}

void JsonWriter::Flush() {
  if (status_.ok()) status_ = sink_(buffer_);
  buffer_.clear();
}

}  // namespace drover
