// The difference between two values of a struct that has a FIELDS list. Jobs are mostly like their
// neighbours, so this is how many of them are kept in memory and sent. docs/formats.md has the
// format. Like base/codec.h, it is slow to instantiate: include it from few .cc files.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/codec.h"
#include "base/fields.h"

namespace drover {
namespace delta {

using codec::kIs;
using codec::Malformed;
using codec::Scalar;
using WireType = protozero::pbf_wire_type;

template <class T>
concept Struct = requires { T::kFieldNames; };

// Whatever is not a struct, a scalar, a string or a Shared<> is replaced whole, as this message.
template <class T>
struct Whole {
  T& value;
  FIELDS(value)
};

template <class T>
const T& OrBlank(const Shared<T>& value) {
  static const T kBlank{};
  return value ? *value : kBlank;
}

// The member of `to` that lies where `member` does in `from`.
template <class T, class Member>
[[gnu::always_inline]] inline const Member& Counterpart(const T& from, const Member& member,
                                                        const T& to) {
  const auto place = reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&from);
  return *reinterpret_cast<const Member*>(reinterpret_cast<const char*>(&to) + place);
}

// Calls `visit(number, member of a, member of b)` for each member. Asking both for their lists
// would pass every member through the stack, which costs more than comparing them.
template <class A, class B>
[[gnu::always_inline]] inline void ForEachPair(const A& a, B& b, const auto& visit) {
  b.Fields([&](auto&... of_b) __attribute__((always_inline)) {
    uint32_t number = 0;
    (visit(++number, Counterpart(std::as_const(b), of_b, a), of_b), ...);
  });
}

template <class T>
bool Same(const T& a, const T& b) {
  if constexpr (kIs<T, std::shared_ptr>) {
    return a == b || Same(OrBlank(a), OrBlank(b));
  } else if constexpr (kIs<T, std::optional>) {
    return a && b ? Same(*a, *b) : !a && !b;
  } else if constexpr (kIs<T, std::vector>) {
    if (a.size() != b.size()) return false;
    for (size_t i = 0; i < a.size(); ++i) {
      if (!Same(a[i], b[i])) return false;
    }
    return true;
  } else if constexpr (Struct<T>) {
    bool same = true;
    ForEachPair(a, b, [&](uint32_t, const auto& x, const auto& y) { same = same && Same(x, y); });
    return same;
  } else {
    return a == b;
  }
}

// A quick test that settles most members.
template <class T>
[[gnu::always_inline]] inline bool AreBlank(const T& a, const T& b) {
  if constexpr (kIs<T, std::optional>) {
    return !a && !b;
  } else if constexpr (requires { a.empty(); }) {
    return a.empty() && b.empty();
  } else {
    return false;
  }
}

class Differ {
 public:
  explicit Differ(std::string& out) : out_(out) {}

  template <Struct T>
  void Members(const T& from, const T& to) {
    ForEachPair(from, to,
                [this](uint32_t number, const auto& x, const auto& y)
                    __attribute__((always_inline)) { this->Field(number, x, y); });
  }

  template <Struct T>
  void Nested(uint32_t number, const T& from, const T& to, bool always = false) {
    const size_t start = out_.size();
    Members(from, to);
    if (always || out_.size() != start) Enclose(number, start);
  }

 private:
  template <class T>
  [[gnu::always_inline]] void Field(uint32_t number, const T& from, const T& to) {
    if constexpr (kIs<T, std::shared_ptr>) {
      if (from != to) Nested(number, OrBlank(from), OrBlank(to));
    } else if constexpr (Struct<T>) {
      Nested(number, from, to);
    } else if constexpr (Scalar<T>) {
      if (from != to) PutNumber(number, codec::ToVarint(to));
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (!AreBlank(from, to) && from != to) PutText(number, from, to);
    } else if (!AreBlank(from, to) && !Same(from, to)) {
      PutWhole(number, to);
    }
  }

  template <class T>
  [[gnu::noinline]] void PutWhole(uint32_t number, const T& value) {
    const size_t start = out_.size();
    out_ += EncodeMessage(Whole<const T>{value});
    Enclose(number, start);
  }

  void PutNumber(uint32_t number, uint64_t value);
  void PutText(uint32_t number, std::string_view from, std::string_view to);
  // Makes a field of the bytes from `start` on.
  void Enclose(uint32_t number, size_t start);

  std::string& out_;
};

void PatchText(std::string_view edit, std::string& text);

// Goes through the fields of one delta, to apply it or to undo it.
class Patcher {
 public:
  explicit Patcher(std::string_view bytes) : reader_(bytes.data(), bytes.size()) { Advance(); }

  template <Struct T>
  void Apply(T& value) {
    value.Fields([this](auto&... members) __attribute__((always_inline)) {
      uint32_t number = 0;
      ((++number == next_ ? ApplyField(members) : void()), ...);
    });
    while (next_ != 0) Skip();
  }

  template <Struct T>
  void Undo(const T& base, T& value) {
    ForEachPair(base, value,
                [this](uint32_t number, const auto& was, auto& member)
                    __attribute__((always_inline)) {
                      if (number == next_) UndoField(was, member);
                    });
  }

 private:
  template <class T>
  void ApplyField(T& member) {
    if constexpr (kIs<T, std::shared_ptr>) {
      using Held = std::remove_const_t<typename T::element_type>;
      if (member.use_count() != 1) member = std::make_shared<Held>(OrBlank(member));
      ApplyField(const_cast<Held&>(*member));
    } else if constexpr (Struct<T>) {
      Patcher(TakeBytes()).Apply(member);
    } else if constexpr (Scalar<T>) {
      member = codec::FromVarint<T>(TakeVarint());
    } else if constexpr (std::is_same_v<T, std::string>) {
      PatchText(TakeBytes(), member);
    } else if (Whole<T> whole{member}; !DecodeMessage(TakeBytes(), whole, SIZE_MAX).ok()) {
      throw Malformed();
    }
  }

  template <class T>
  void UndoField(const T& was, T& member) {
    if constexpr (Struct<T>) {
      return Patcher(TakeBytes()).Undo(was, member);
    } else {
      if constexpr (kIs<T, std::shared_ptr>) {
        using Held = std::remove_const_t<typename T::element_type>;
        if (member.use_count() == 1) return UndoField(OrBlank(was), const_cast<Held&>(*member));
      }
      member = was;
      Skip();
    }
  }

  std::string_view TakeBytes();
  uint64_t TakeVarint();
  void Skip();
  void Advance();

  protozero::pbf_reader reader_;
  uint32_t next_ = 0;  // The number of the field that the reader is at; 0 at the end.
};

}  // namespace delta

// Appends what turns `from` into `to`. A null Shared<> counts as a default value.
template <class T>
void AppendDelta(const T& from, const T& to, std::string& out) {
  delta::Differ(out).Members(from, to);
}

// Changes in place a Shared<> member that nobody else holds, so such a one must come from decoding
// or from this function, and not from Share().
template <class T>
Status ApplyDelta(std::string_view bytes, T& value) {
  try {
    delta::Patcher(bytes).Apply(value);
    return {};
  } catch (const protozero::exception&) {
    return Fail("malformed or oversized message");
  }
}

// Makes `value` equal to `base` again, at less cost than a copy. Requires that it was a copy of
// `base`, and that `bytes` were then applied to it with success.
template <class T>
void UndoDelta(std::string_view bytes, const T& base, T& value) {
  delta::Patcher(bytes).Undo(base, value);
}

// A chain is a run of values, each as its delta from the one before. This precedes the first.
template <class T>
T StartOfChain() {
  T value{};
  CHECK(DecodeMessage("", value).ok());
  return value;
}

template <class T>
void AppendToChain(const T& previous, const T& next, std::string& chain) {
  delta::Differ(chain).Nested(1, previous, next, true);
}

// Calls `visit(const T&)` with each value. They are all one object, unless `visit` keeps a
// Shared<>.
template <class T>
Status ReadChain(std::string_view chain, const auto& visit) {
  T value = StartOfChain<T>();
  try {
    for (protozero::pbf_reader reader(chain.data(), chain.size()); reader.next();) {
      if (reader.wire_type() != delta::WireType::length_delimited) throw delta::Malformed();
      const protozero::data_view link = reader.get_view();
      delta::Patcher({link.data(), link.size()}).Apply(value);
      visit(std::as_const(value));
    }
    return {};
  } catch (const protozero::exception&) {
    return Fail("malformed or oversized message");
  }
}

}  // namespace drover
