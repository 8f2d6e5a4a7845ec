// Encodes any struct that has a FIELDS list in protobuf's wire format. protozero reads every
// byte. Instantiating this is slow, so include it from few .cc files and from no header.
//
// Members may be: bool, integers, enums, durations, time points, std::string, structs with FIELDS,
// Shared<> and std::optional<> of these, std::vector<> of these, and a std::variant<> of structs
// whose first alternative is std::monostate (which is what an unknown alternative reads as).
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <limits>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"

namespace drover {
namespace codec {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIs<Template<Args...>, Template> = true;

template <class T>
concept Message = requires { T::kFieldNames; } || std::is_empty_v<T> || kIs<T, std::variant>;

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T> || kIs<T, std::chrono::duration> ||
                 kIs<T, std::chrono::time_point>;

template <class T>
uint64_t ToVarint(T value) {
  if constexpr (kIs<T, std::chrono::time_point>) {
    return ToVarint(value.time_since_epoch());
  } else if constexpr (kIs<T, std::chrono::duration>) {
    return ToVarint(value.count());
  } else if constexpr (std::is_signed_v<T>) {
    return protozero::encode_zigzag64(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

struct Malformed : protozero::exception {};

template <class T>
T FromVarint(uint64_t raw) {
  if constexpr (kIs<T, std::chrono::time_point>) {
    return T(FromVarint<typename T::duration>(raw));
  } else if constexpr (kIs<T, std::chrono::duration>) {
    return T(FromVarint<typename T::rep>(raw));
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(FromVarint<std::underlying_type_t<T>>(raw));
  } else if constexpr (std::is_signed_v<T>) {
    const int64_t value = protozero::decode_zigzag64(raw);
    if (!std::in_range<T>(value)) throw Malformed();
    return static_cast<T>(value);
  } else {
    if (raw > std::numeric_limits<T>::max()) throw Malformed();
    return static_cast<T>(raw);
  }
}

// Most of a job's nested messages are empty or short. protozero's own writer sets five bytes aside
// for the length of each and then takes them back, which was most of the cost of a listing.
class Writer {
 public:
  template <class T>
  void WriteMessage(const T& message) {
    if constexpr (kIs<T, std::variant>) {
      const auto number = static_cast<uint32_t>(message.index());
      if (number != 0)
        std::visit([&](const auto& held) { this->WriteField(number, held, true); }, message);
    } else if constexpr (!std::is_empty_v<T>) {
      message.Fields([&](const auto&... members) __attribute__((always_inline)) {
        uint32_t number = 0;
        (this->WriteMember(++number, members), ...);
      });
    }
  }

  std::string Take() && {
    bytes_.resize(size_);
    return std::move(bytes_);
  }

 private:
  using WireType = protozero::pbf_wire_type;
  static constexpr size_t kMaxHeadBytes = size_t{2} * protozero::max_varint_length;
  static constexpr size_t kFirstRoomBytes = 256;

  // Most members are blank, and are passed over without a call.
  template <class T>
  [[gnu::always_inline]] void WriteMember(uint32_t number, const T& value) {
    if constexpr (Scalar<T>) {
      if (const uint64_t raw = ToVarint(value); raw != 0) PutHead(number, WireType::varint, raw);
    } else if constexpr (kIs<T, std::optional> || kIs<T, std::shared_ptr>) {
      if (value) WriteField(number, *value, true);
    } else if constexpr (kIs<T, std::vector> || std::is_same_v<T, std::string>) {
      if (!value.empty()) WriteField(number, value, true);
    } else {
      WriteField(number, value, false);
    }
  }

  // `always` is for values whose presence means something even when they are zero or empty.
  template <class T>
  void WriteField(uint32_t number, const T& value, bool always) {
    if constexpr (kIs<T, std::optional> || kIs<T, std::shared_ptr>) {
      if (value) WriteField(number, *value, true);
    } else if constexpr (kIs<T, std::vector>) {
      for (const auto& element : value) WriteField(number, element, true);
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (always || !value.empty()) PutBytes(number, value);
    } else if constexpr (Message<T>) {
      const size_t before = size_;
      PutHead(number, WireType::length_delimited, 0);
      const size_t start = size_;
      WriteMessage(value);
      if (size_ != start) {
        SetLength(start);
      } else if (!always) {
        size_ = before;
      }
    } else if constexpr (std::is_same_v<T, double>) {
      if (always || value != 0) PutDouble(number, value);
    } else if (const uint64_t raw = ToVarint(value); always || raw != 0) {
      PutHead(number, WireType::varint, raw);
    }
  }

  // Returns where that many more bytes may be put.
  char* Room(size_t count) {
    if (bytes_.size() - size_ < count) [[unlikely]]
      bytes_.resize(std::max({2 * bytes_.size(), size_ + count, kFirstRoomBytes}));
    return bytes_.data() + size_;
  }

  static int PutTag(char* place, uint32_t number, WireType type) {
    return protozero::add_varint_to_buffer(place,
                                           uint64_t{number} << 3U | static_cast<uint32_t>(type));
  }

  [[gnu::noinline]] void PutHead(uint32_t number, WireType type, uint64_t varint) {
    char* place = Room(kMaxHeadBytes);
    const int tag = PutTag(place, number, type);
    size_ += tag + protozero::add_varint_to_buffer(place + tag, varint);
  }

  [[gnu::noinline]] void PutBytes(uint32_t number, const std::string& text) {
    PutHead(number, WireType::length_delimited, text.size());
    std::memcpy(Room(text.size()), text.data(), text.size());
    size_ += text.size();
  }

  [[gnu::noinline]] void PutDouble(uint32_t number, double value) {
    size_ += PutTag(Room(kMaxHeadBytes), number, WireType::fixed64);
    for (size_t byte = 0; byte < sizeof value; ++byte)
      bytes_[size_++] = static_cast<char>(std::bit_cast<uint64_t>(value) >> (8 * byte));
  }

  // Of the message from `start` on, before which one byte was left for it.
  [[gnu::noinline]] void SetLength(size_t start) {
    const size_t length = size_ - start;
    if (const size_t more = protozero::length_of_varint(length) - 1; more != 0) {
      char* message = Room(more) - length;
      std::memmove(message + more, message, length);
      size_ += more;
    }
    protozero::add_varint_to_buffer(bytes_.data() + start - 1, length);
  }

  std::string bytes_;  // Longer than what has been written.
  size_t size_ = 0;
};

// Reads one message. Fields must come in ascending order, as every protobuf writer puts them.
class Reader {
 public:
  Reader(std::string_view bytes, size_t& budget_bytes)
      : reader_(bytes.data(), bytes.size()), budget_bytes_(budget_bytes) {
    if (!bytes.empty()) Advance();
  }

  template <class T>
  void ReadMessage(T& message) {
    if constexpr (kIs<T, std::variant>) {
      message = T();
      ReadAlternative<1>(message);
    } else if constexpr (!std::is_empty_v<T>) {
      message.Fields([this](auto&... members)
                         __attribute__((always_inline)) { (ReadMember(members), ...); });
    }
    for (; next_ != 0; Advance()) {
      if (next_ <= number_) throw Malformed();
      reader_.skip();
    }
  }

 private:
  bool AtField() const { return next_ == number_; }
  void Advance() { next_ = reader_.next() ? reader_.tag() : 0; }

  template <size_t kIndex, class Variant>
  void ReadAlternative(Variant& variant) {
    if constexpr (kIndex < std::variant_size_v<Variant>) {
      ++number_;
      if (AtField()) return ReadValue(variant.template emplace<kIndex>());
      ReadAlternative<kIndex + 1>(variant);
    }
  }

  // Most members are absent, and are cleared without a call.
  template <class T>
  [[gnu::always_inline]] void ReadMember(T& member) {
    ++number_;
    if constexpr (Scalar<T>) {
      member = AtField() ? FromVarint<T>(TakeVarint()) : T();
    } else if constexpr (kIs<T, std::vector> || std::is_same_v<T, std::string>) {
      if (AtField() || !member.empty()) ReadField(member);
    } else if constexpr (kIs<T, std::optional>) {
      if (AtField() || member) ReadField(member);
    } else {
      ReadValue(member);
    }
  }

  template <class T>
  void ReadField(T& member) {
    if constexpr (kIs<T, std::vector>) {
      member.clear();
      while (AtField()) {
        Spend(2 * sizeof(typename T::value_type));
        ReadValue(member.emplace_back());
      }
    } else if constexpr (kIs<T, std::optional>) {
      member.reset();
      if (AtField()) ReadValue(member.emplace());
    } else {
      ReadValue(member);
    }
  }

  template <class T>
  void ReadValue(T& value) {
    if constexpr (kIs<T, std::shared_ptr>) {
      Spend(sizeof(typename T::element_type));
      auto made = std::make_shared<std::remove_const_t<typename T::element_type>>();
      ReadValue(*made);
      value = std::move(made);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value.clear();
      if (AtField()) value.append(TakeBytes());
    } else if constexpr (Message<T>) {
      Reader(TakeBytes(), budget_bytes_).ReadMessage(value);
    } else if constexpr (std::is_same_v<T, double>) {
      value = TakeDouble();
    } else {
      value = FromVarint<T>(AtField() ? TakeVarint() : 0);
    }
  }

  std::string_view TakeBytes() {
    if (!AtField()) return {};
    if (reader_.wire_type() != protozero::pbf_wire_type::length_delimited) throw Malformed();
    const protozero::data_view view = reader_.get_view();
    Advance();
    return {view.data(), view.size()};
  }

  double TakeDouble() {
    if (!AtField()) return 0;
    if (reader_.wire_type() != protozero::pbf_wire_type::fixed64) throw Malformed();
    const double value = reader_.get_double();
    Advance();
    return value;
  }

  uint64_t TakeVarint() {
    if (reader_.wire_type() != protozero::pbf_wire_type::varint) throw Malformed();
    const uint64_t raw = reader_.get_uint64();
    Advance();
    return raw;
  }

  // Two bytes of input can ask for a whole struct, so the input's size is no bound on memory.
  void Spend(size_t bytes) {
    if (bytes > budget_bytes_) throw Malformed();
    budget_bytes_ -= bytes;
  }

  protozero::pbf_reader reader_;
  size_t& budget_bytes_;
  uint32_t next_ = 0;    // The number of the field that the reader is at; 0 at the end.
  uint32_t number_ = 0;  // Of the member that is being read.
};

}  // namespace codec

inline constexpr size_t kDefaultDecodeBudgetBytes = size_t{64} << 20;

template <class T>
std::string EncodeMessage(const T& message) {
  codec::Writer writer;
  writer.WriteMessage(message);
  return std::move(writer).Take();
}

// Fails on any input that is damaged or would need more than `budget_bytes` beside its strings.
// Enums are not checked: a later release may have more values.
template <class T>
Status DecodeMessage(std::string_view bytes, T& message,
                     size_t budget_bytes = kDefaultDecodeBudgetBytes) {
  try {
    codec::Reader(bytes, budget_bytes).ReadMessage(message);
    return {};
  } catch (const protozero::exception&) {
    return Fail("malformed or oversized message");
  }
}

}  // namespace drover
