// Writes JSON as it goes, so that a large document is never held whole.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

struct JsonStyle {
  bool indented = true;
  size_t buffer_bytes = size_t{64} << 10;  // How much is gathered for each call of the sink.
};

// Calls must follow JSON's grammar: in an object, a Key before each value. The output is always
// valid UTF-8, and safe on a terminal.
//
// A listing of jobs makes millions of these calls. So the text is always composed in its compact
// form, and indented on its way out; and what takes constants is inlined, to copy a known length.
class JsonWriter {
 public:
  using Sink = std::function<Status(std::string_view)>;

  // The longest text that PlainKey, Literal and Wrapped take.
  static constexpr size_t kMaxLiteralBytes = 1024;

  explicit JsonWriter(Sink sink, JsonStyle style = {});

  void BeginObject() { Open('{'); }
  void EndObject() { Close('}'); }
  void BeginArray() { Open('['); }
  void EndArray() { Close(']'); }
  JsonWriter& Key(std::string_view key);
  // For a constant that needs no escapes.
  [[gnu::always_inline]] JsonWriter& PlainKey(std::string_view key) {
    char* place = BeginItem(key.size() + 3);
    *place = '"';
    cursor_ = Copy(Copy(place + 1, key), "\":");
    after_value_ = false;
    return *this;
  }

  // Each byte that is not UTF-8 becomes U+FFFD.
  void String(std::string_view text);
  void Integer(int64_t number);
  void Unsigned(uint64_t number);
  // What is not finite becomes null.
  void Real(double number);
  void Bool(bool value) { value ? Literal("true") : Literal("false"); }
  void Null() { Literal("null"); }
  // A whole value, in compact JSON.
  [[gnu::always_inline]] void Literal(std::string_view json) {
    cursor_ = Copy(BeginItem(json.size()), json);
    after_value_ = true;
  }
  // The same, with a number in it.
  [[gnu::always_inline]] void Wrapped(std::string_view before, uint64_t number,
                                      std::string_view after) {
    char* place = Copy(BeginItem(before.size() + kMaxDigits + after.size()), before);
    cursor_ = Copy(std::to_chars(place, place + kMaxDigits, number).ptr, after);
    after_value_ = true;
  }

  // Hands the sink what has been written so far.
  void Flush();
  // False once the sink has failed, after which it is not called again.
  bool ok() const { return status_.ok(); }
  // Ends the line and hands over the rest. Returns the sink's first error.
  Status Finish();

 private:
  static constexpr size_t kMaxDigits = 20;

  // Puts line breaks and blanks into compact JSON, which may be cut anywhere.
  class Indenter {
   public:
    std::string_view Indent(std::string_view compact);

   private:
    void NewLine();

    std::string text_;
    size_t depth_ = 0;
    bool in_string_ = false;
    bool escaped_ = false;
    bool just_opened_ = false;
  };

  [[gnu::always_inline]] static char* Copy(char* place, std::string_view text) {
    std::memcpy(place, text.data(), text.size());
    return place + text.size();
  }
  [[gnu::always_inline]] void MakeRoom(size_t bytes) {
    if (static_cast<size_t>(end_ - cursor_) < bytes) [[unlikely]] {
      CHECK(bytes <= kLeastBufferBytes);
      Flush();
    }
  }
  // Returns where `bytes` may be put, after any comma.
  [[gnu::always_inline]] char* BeginItem(size_t bytes) {
    MakeRoom(bytes + 1);
    char* place = cursor_;
    const bool needs_comma = after_value_;
    *place = ',';
    return place + (needs_comma ? 1 : 0);
  }
  void Open(char bracket);
  void Close(char bracket);
  void Escaped(std::string_view text);
  void Append(std::string_view text);

  static constexpr size_t kLeastBufferBytes = 4 * kMaxLiteralBytes;

  Sink sink_;
  Status status_;
  std::unique_ptr<char[]> buffer_;  // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed.
  char* cursor_ = nullptr;
  char* end_ = nullptr;
  size_t depth_ = 0;
  bool after_value_ = false;
  bool indented_;
  Indenter indenter_;
};

}  // namespace drover
