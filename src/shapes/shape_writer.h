// The kinds of value from which Slurm's JSON shapes are made. The code that writes a shape also
// describes it: given a writer that is Describing, it writes the shape's OpenAPI 3.0 schema. So a
// shape must write the same keys whatever its input, and branch only through Optional and List.
#pragma once

#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "base/time.h"

namespace drover::shapes {

// A number that Slurm wraps as {"set", "infinite", "number"}.
struct Amount {
  enum class Kind : uint8_t { kUnset, kSet, kInfinite };

  Amount(uint64_t value) : number(value) {}
  Amount(Kind special) : kind(special) {}

  uint64_t number = 0;
  Kind kind = Kind::kSet;
};

inline constexpr Amount::Kind kUnset = Amount::Kind::kUnset;
inline constexpr Amount::Kind kInfinite = Amount::Kind::kInfinite;

template <class T>
Amount AmountOr(const std::optional<T>& value, Amount otherwise) {
  return value ? Amount(*value) : otherwise;
}
inline Amount NonZeroOr(uint64_t value, Amount otherwise) {
  return value != 0 ? Amount(value) : otherwise;
}
// Each is infinite for kUnlimited. Minutes are rounded up.
Amount InMinutes(Duration duration);
Amount InSeconds(Duration duration);

// Keys are constants that need no escapes. In a list, a value's key is kItem.
class ShapeWriter {
 public:
  enum class Mode : uint8_t { kWriting, kDescribing };
  static constexpr std::string_view kItem{};

  explicit ShapeWriter(JsonWriter& json, Mode mode = Mode::kWriting)
      : json_(json), describing_(mode == Mode::kDescribing) {}

  [[gnu::always_inline]] void Text(std::string_view key, std::string_view text) {
    Key(key);
    PutText(text);
  }
  [[gnu::always_inline]] void Integer(std::string_view key, std::integral auto number) {
    Key(key);
    PutInteger(static_cast<int64_t>(number));
  }
  [[gnu::always_inline]] void Real(std::string_view key, double number) {
    Key(key);
    PutReal(number);
  }
  [[gnu::always_inline]] void Bool(std::string_view key, bool value) {
    Key(key);
    PutBool(value);
  }
  [[gnu::always_inline]] void Number(std::string_view key, Amount amount) {
    Key(key);
    PutNumber(amount);
  }
  // Wrapped as an Amount is. It may be infinite.
  void RealNumber(std::string_view key, std::optional<double> number);
  // Seconds since 1970, wrapped as an Amount is. A time that is not set is 0.
  [[gnu::always_inline]] void Moment(std::string_view key, Time time) {
    Number(key, static_cast<uint64_t>(UnixSeconds(time)));
  }

  [[gnu::always_inline]] void BeginObject(std::string_view key) {
    Key(key);
    OpenObject();
  }
  void EndObject();
  [[gnu::always_inline]] void Object(std::string_view key, const auto& write_members) {
    BeginObject(key);
    write_members();
    EndObject();
  }
  // Objects that have nothing but the next in them.
  void Within(std::initializer_list<std::string_view> keys, const auto& write_members) {
    for (const std::string_view key : keys) BeginObject(key);
    write_members();
    for (size_t open = keys.size(); open != 0; --open) EndObject();
  }
  // An object, or null. When describing, `write_members` is called in either case.
  void Optional(std::string_view key, bool present, const auto& write_members) {
    Key(key);
    if (!present && !describing_) return json_.Null();
    OpenObject();
    write_members();
    CloseNullableObject();
  }

  // When describing, exactly one item must be written between these.
  [[gnu::always_inline]] void BeginList(std::string_view key) {
    Key(key);
    OpenList();
  }
  void EndList();
  // A list of objects. When describing, `write_members` is called once, with a default item.
  template <class Items>
  void List(std::string_view key, const Items& items, const auto& write_members) {
    BeginList(key);
    if (describing_) {
      Object(kItem, [&] { write_members(std::ranges::range_value_t<Items>()); });
    } else {
      for (const auto& item : items) Object(kItem, [&] { write_members(item); });
    }
    EndList();
  }
  template <class Items>
  void Texts(std::string_view key, const Items& items) {
    BeginList(key);
    if (describing_) {
      PutText({});
    } else {
      for (const auto& item : items) PutText(item);
    }
    EndList();
  }
  // A list of the words that are not empty.
  [[gnu::always_inline]] void Flags(std::string_view key,
                                    std::initializer_list<std::string_view> words) {
    Key(key);
    PutFlags(words);
  }

 private:
  [[gnu::always_inline]] void Key(std::string_view key) {
    if (!key.empty()) json_.PlainKey(key);
  }
  void PutText(std::string_view text);
  void PutInteger(int64_t number);
  void PutReal(double number);
  void PutBool(bool value);
  void PutNumber(Amount amount);
  void PutFlags(std::initializer_list<std::string_view> words);
  void OpenObject();
  void CloseNullableObject();
  void OpenList();

  JsonWriter& json_;
  bool describing_;
};

// For ShapeWriter::Flags.
inline std::string_view FlagIf(bool holds, std::string_view word) {
  return holds ? word : std::string_view();
}

}  // namespace drover::shapes
