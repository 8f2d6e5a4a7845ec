#include "base/json_writer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace drover {
namespace {

constexpr uint32_t kReplacement = 0xFFFD;

// Whether a byte stands for itself in a string.
constexpr std::array<bool, 256> kPlainBytes = [] {
  std::array<bool, 256> plain = {};
  for (size_t byte = ' '; byte <= '~'; ++byte) plain[byte] = byte != '"' && byte != '\\';
  return plain;
}();

}  // namespace

JsonWriter::JsonWriter(Sink sink, JsonStyle style)
    : sink_(std::move(sink)), indented_(style.indented) {
  const size_t bytes = std::max(style.buffer_bytes, kLeastBufferBytes);
  buffer_ = std::make_unique_for_overwrite<char[]>(bytes);  // NOLINT(modernize-avoid-c-arrays)
  cursor_ = buffer_.get();
  end_ = cursor_ + bytes;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  Append(":");
  after_value_ = false;
  return *this;
}

void JsonWriter::String(std::string_view text) {
  if (text.size() > kMaxLiteralBytes) return Escaped(text);
  char* place = BeginItem(text.size() + 2);
  *place++ = '"';
  for (const char byte : text) {
    if (!kPlainBytes[static_cast<unsigned char>(byte)]) return Escaped(text);
    *place++ = byte;
  }
  *place++ = '"';
  cursor_ = place;
  after_value_ = true;
}

void JsonWriter::Escaped(std::string_view text) {
  Literal("\"");
  while (!text.empty()) {
    Character next = FirstCharacter(text);
    if (next.length == 0) next = {kReplacement, 1};
    const auto [code, bytes] = next;
    if (code == '\n') {
      Append("\\n");
    } else if (IsControl(code) || code == kReplacement) {
      Append(fmt::format("\\u{:04x}", code));
    } else {
      if (code == '"' || code == '\\') Append("\\");
      Append(text.substr(0, bytes));
    }
    text.remove_prefix(bytes);
  }
  Append("\"");
}

void JsonWriter::Integer(int64_t number) {
  char* place = BeginItem(kMaxDigits);
  cursor_ = std::to_chars(place, place + kMaxDigits, number).ptr;
  after_value_ = true;
}

void JsonWriter::Unsigned(uint64_t number) { Wrapped("", number, ""); }

void JsonWriter::Real(double number) {
  Literal(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

Status JsonWriter::Finish() {
  CHECK(depth_ == 0);
  Append("\n");
  Flush();
  return status_;
}

void JsonWriter::Open(char bracket) {
  cursor_ = BeginItem(1);
  *cursor_++ = bracket;
  ++depth_;
  after_value_ = false;
}

void JsonWriter::Close(char bracket) {
  CHECK(depth_ > 0);
  --depth_;
  MakeRoom(1);
  *cursor_++ = bracket;
  after_value_ = true;
}

void JsonWriter::Append(std::string_view text) {
  MakeRoom(text.size());
  cursor_ = Copy(cursor_, text);
}

void JsonWriter::Flush() {
  const std::string_view compact(buffer_.get(), cursor_);
  cursor_ = buffer_.get();
  if (status_.ok() && !compact.empty()) {
    status_ = sink_(indented_ ? indenter_.Indent(compact) : compact);
  }
}

std::string_view JsonWriter::Indenter::Indent(std::string_view compact) {
  text_.clear();
  for (const char byte : compact) {
    if (in_string_) {
      in_string_ = escaped_ || byte != '"';
      escaped_ = !escaped_ && byte == '\\';
      text_ += byte;
      continue;
    }
    const bool closes = byte == '}' || byte == ']';
    if (closes) --depth_;
    if (closes != just_opened_) NewLine();  // What is empty stays on its line.
    text_ += byte;
    in_string_ = byte == '"';
    just_opened_ = byte == '{' || byte == '[';
    if (just_opened_) ++depth_;
    if (byte == ',') NewLine();
    if (byte == ':') text_ += ' ';
  }
  return text_;
}

void JsonWriter::Indenter::NewLine() {
  text_ += '\n';
  text_.append(2 * depth_, ' ');
}

}  // namespace drover
