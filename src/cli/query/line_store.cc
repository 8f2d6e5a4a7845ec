#include "cli/query/line_store.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>

namespace drover {

void LineStore::AddSortValue(const SortValue& value) {
  sort_texts_ += value.text;
  values_.push_back({value.number, sort_texts_.size()});
}

void LineStore::AddCell(std::string_view text) {
  const auto length = static_cast<uint32_t>(text.size());
  cells_.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
}

std::string_view LineStore::TextOfValue(size_t place) const {
  const size_t start = place == 0 ? 0 : values_[place - 1].text_end;
  return {sort_texts_.data() + start, values_[place].text_end - start};
}

bool LineStore::ComesBefore(size_t a, size_t b) const {
  for (size_t key = 0; key < keys_.size(); ++key) {
    const size_t of_a = a * keys_.size() + key;
    const size_t of_b = b * keys_.size() + key;
    auto relation = values_[of_a].number <=> values_[of_b].number;
    if (relation == 0) relation = TextOfValue(of_a).compare(TextOfValue(of_b)) <=> 0;
    if (relation != 0) return (relation < 0) != keys_[key].descending;
  }
  return std::tie(lines_[a].rank, a) < std::tie(lines_[b].rank, b);
}

// Jobs come by id, so they are in long runs, which a merge sort is quick with.
std::vector<size_t> LineStore::Order() const {
  std::vector<size_t> order(lines_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [this](size_t a, size_t b) { return ComesBefore(a, b); });
  return order;
}

void LineStore::PrintSorted() const {
  constexpr size_t kBatchBytes = size_t{64} << 10;
  std::string text;
  for (const size_t line : Order()) {
    const char* next = cells_.data() + lines_[line].first_cell;
    for (const Column& column : layout_.columns) {
      uint32_t length = 0;
      if (column.field) {
        std::memcpy(&length, next, sizeof length);
        next += sizeof length;
      }
      AppendCell(column, {next, length}, text);
      next += length;
      if (text.size() < kBatchBytes) continue;
      Print(text);
      text.clear();
    }
    text += '\n';
  }
  Print(text);
}

}  // namespace drover
