#include "base/delta.h"

#include <array>

namespace drover::delta {
namespace {

// Two varints, as a field's tag and its length or value are.
class VarintPair {
 public:
  VarintPair(uint64_t first, uint64_t second) {
    size_ = protozero::add_varint_to_buffer(bytes_.data(), first);
    size_ += protozero::add_varint_to_buffer(bytes_.data() + size_, second);
  }
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, size_t{2} * protozero::max_varint_length> bytes_{};
  size_t size_ = 0;
};

uint64_t TagOf(uint32_t number, WireType type) {
  return uint64_t{number} << 3U | static_cast<uint32_t>(type);
}

}  // namespace

void Differ::PutNumber(uint32_t number, uint64_t value) {
  out_ += VarintPair(TagOf(number, WireType::varint), value).bytes();
}

void Differ::PutText(uint32_t number, std::string_view from, std::string_view to) {
  const auto front = static_cast<size_t>(std::ranges::mismatch(from, to).in1 - from.begin());
  from.remove_prefix(front);
  to.remove_prefix(front);
  const auto back = static_cast<size_t>(
      std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin());
  to.remove_suffix(back);
  const VarintPair kept(front, back);
  const uint64_t tag = TagOf(number, WireType::length_delimited);
  out_.append(VarintPair(tag, kept.bytes().size() + to.size()).bytes())
      .append(kept.bytes())
      .append(to);
}

void Differ::Enclose(uint32_t number, size_t start) {
  out_.insert(start,
              VarintPair(TagOf(number, WireType::length_delimited), out_.size() - start).bytes());
}

void PatchText(std::string_view edit, std::string& text) {
  const char* place = edit.data();
  const char* const end = place + edit.size();
  const uint64_t front = protozero::decode_varint(&place, end);
  const uint64_t back = protozero::decode_varint(&place, end);
  if (front > text.size() || back > text.size() - front) throw Malformed();
  text.replace(front, text.size() - front - back, place, static_cast<size_t>(end - place));
}

std::string_view Patcher::TakeBytes() {
  if (reader_.wire_type() != WireType::length_delimited) throw Malformed();
  const protozero::data_view view = reader_.get_view();
  Advance();
  return {view.data(), view.size()};
}

uint64_t Patcher::TakeVarint() {
  if (reader_.wire_type() != WireType::varint) throw Malformed();
  const uint64_t raw = reader_.get_uint64();
  Advance();
  return raw;
}

void Patcher::Skip() {
  reader_.skip();
  Advance();
}

void Patcher::Advance() {
  if (!reader_.next()) {
    next_ = 0;
  } else if (reader_.tag() > next_) {
    next_ = reader_.tag();
  } else {
    throw Malformed();
  }
}

}  // namespace drover::delta
