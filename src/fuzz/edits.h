// Reads an input as changes to the members of a struct that has a FIELDS list. Random bytes rarely
// make a nested message, so this is how a fuzzer gets past the codec to the code behind it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/codec.h"
#include "base/fields.h"

namespace drover::fuzz {

class Edits {
 public:
  explicit Edits(std::string_view input) : input_(input) {}

  bool ended() const { return input_.empty(); }

  // Zero at the end.
  uint8_t TakeByte() {
    const std::string_view byte = Take(1);
    return byte.empty() ? 0 : static_cast<uint8_t>(byte.front());
  }

  // Mostly small, or at the edge of some type.
  uint64_t TakeNumber() {
    const uint8_t kind = TakeByte();
    if (kind >= 128) return (uint64_t{1} << (kind % 64)) - (kind >= 192 ? 1 : 0);
    if (kind == 127) return UINT64_MAX;
    if (kind < 120) return kind % 20;
    uint64_t number = 0;
    for (const char byte : Take(kind - 119)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

  std::string_view TakeText() { return Take(TakeByte() % 32); }

  // Takes a count, and then for each change the place of a member and its value.
  template <class T>
  void Change(T& value) {
    for (int count = TakeByte() % 16; count > 0 && !ended(); --count) {
      wanted_ = SIZE_MAX;
      seen_ = 0;
      Walk(value);
      const size_t high = TakeByte();
      wanted_ = (high << 8 | TakeByte()) % seen_;
      seen_ = 0;
      Walk(value);
    }
  }

 private:
  std::string_view Take(size_t count) {
    const std::string_view taken = input_.substr(0, count);
    input_.remove_prefix(taken.size());
    return taken;
  }

  bool IsWanted() { return seen_++ == wanted_; }

  template <class T>
  void Walk(T& value) {
    using codec::kIs;
    if constexpr (kIs<T, std::vector>) {
      if (IsWanted()) TakeByte() == 0 ? value.clear() : static_cast<void>(value.emplace_back());
      for (auto& element : value) Walk(element);
    } else if constexpr (kIs<T, std::optional>) {
      if (IsWanted()) value ? value.reset() : static_cast<void>(value.emplace());
      if (value) Walk(*value);
    } else if constexpr (kIs<T, std::shared_ptr>) {
      using Held = std::remove_const_t<typename T::element_type>;
      Held copy = value ? *value : Held();
      Walk(copy);
      value = std::make_shared<Held>(std::move(copy));
    } else if constexpr (requires { T::kFieldNames; }) {
      value.Fields([this](auto&... members) { (this->Walk(members), ...); });
    } else if (IsWanted()) {
      Set(value);
    }
  }

  template <class T>
  void Set(T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      value = TakeText();
    } else if constexpr (codec::kIs<T, std::chrono::time_point>) {
      value = T(typename T::duration(static_cast<typename T::rep>(TakeNumber())));
    } else if constexpr (codec::kIs<T, std::chrono::duration>) {
      value = T(static_cast<typename T::rep>(TakeNumber()));
    } else {
      value = static_cast<T>(TakeNumber());
    }
  }

  std::string_view input_;
  size_t wanted_ = 0;
  size_t seen_ = 0;
};

}  // namespace drover::fuzz
