#include "cli/query/line_store.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>

namespace drover {
namespace {

constexpr size_t kPrintBatchBytes = size_t{64} << 10;
constexpr size_t kMaxLaidOutWidth = 512;
// Memory costs nothing until it is touched, whereas growing would touch it twice.
constexpr size_t kReservedLines = size_t{1} << 16;
constexpr size_t kReservedBytesOfLine = 128;

size_t WidthOf(const Layout& layout) {
  size_t width = 0;
  for (const Column& column : layout.columns) width += column.width + column.suffix.size();
  return width;
}

}  // namespace

LineStore::LineStore(const Layout& layout, const std::vector<SortKey>& keys)
    : layout_(layout), keys_(keys), laid_out_(WidthOf(layout) <= kMaxLaidOutWidth) {
  lines_.reserve(kReservedLines);
  values_.reserve(kReservedLines * std::min<size_t>(keys.size(), 4));
  cells_.reserve(kReservedLines * kReservedBytesOfLine);
}

void LineStore::AddSortValue(SortValue value) {
  size_t text = values_.size() < keys_.size() ? 0 : values_[values_.size() - keys_.size()].text;
  if (sort_texts_[text] != value.text) {
    text = sort_texts_.size();
    sort_texts_.push_back(std::move(value.text));
  }
  values_.push_back({value.number, text});
}

void LineStore::AddCell(const Column& column, std::string_view text) {
  if (laid_out_) return AppendCell(column, text, cells_);
  const auto length = static_cast<uint32_t>(text.size());
  cells_.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
}

bool LineStore::ComesBefore(size_t a, size_t b) const {
  for (size_t key = 0; key < keys_.size(); ++key) {
    const Value& of_a = values_[a * keys_.size() + key];
    const Value& of_b = values_[b * keys_.size() + key];
    auto relation = of_a.number <=> of_b.number;
    if (relation == 0 && of_a.text != of_b.text)
      relation = sort_texts_[of_a.text] <=> sort_texts_[of_b.text];
    if (relation != 0) return (relation < 0) != keys_[key].descending;
  }
  return std::tie(lines_[a].rank, a) < std::tie(lines_[b].rank, b);
}

// A merge sort that leaves alone what is in order. Jobs come by id, so most of them are.
void LineStore::Sort(std::span<size_t> order) const {
  if (order.size() < 2) return;
  const size_t half = order.size() / 2;
  Sort(order.first(half));
  Sort(order.subspan(half));
  if (ComesBefore(order[half - 1], order[half])) return;
  const auto middle = order.begin() + static_cast<ptrdiff_t>(half);
  if (ComesBefore(order.back(), order.front())) {
    std::ranges::rotate(order, middle);
  } else {
    std::ranges::inplace_merge(order, middle,
                               [this](size_t a, size_t b) { return ComesBefore(a, b); });
  }
}

void LineStore::AppendLine(size_t line, std::string& text) const {
  const size_t start = lines_[line].first_cell;
  if (laid_out_) {
    const size_t end = line + 1 < lines_.size() ? lines_[line + 1].first_cell : cells_.size();
    text.append(cells_, start, end - start);
    return;
  }
  const char* next = cells_.data() + start;
  for (const Column& column : layout_.columns) {
    uint32_t length = 0;
    std::memcpy(&length, next, sizeof length);
    AppendCell(column, {next + sizeof length, length}, text);
    next += sizeof length + length;
    if (text.size() >= kPrintBatchBytes) Print(std::exchange(text, {}));
  }
}

void LineStore::PrintSorted() const {
  std::vector<size_t> order(lines_.size());
  std::iota(order.begin(), order.end(), 0);
  Sort(order);
  std::string text;
  for (const size_t line : order) {
    AppendLine(line, text);
    text += '\n';
    if (text.size() < kPrintBatchBytes) continue;
    Print(text);
    text.clear();
  }
  Print(text);
}

}  // namespace drover
