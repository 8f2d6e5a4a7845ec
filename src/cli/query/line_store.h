// Lines that wait to be sorted and printed. Only their cells and sort values are kept, which are
// far smaller than their jobs: fresh memory is much of the cost of a long listing.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/query/table.h"

namespace drover {

// The layout and the keys must outlive it.
class LineStore {
 public:
  // Orders the lines whose sort keys are equal. Where it is equal too, they stay as added.
  using Rank = std::array<int64_t, 4>;

  LineStore(const Layout& layout, const std::vector<SortKey>& keys);

  template <class Line>
  void Add(const Line& line, std::span<const Field<Line>> fields, const Rank& rank) {
    lines_.push_back({rank, cells_.size()});
    for (const SortKey& key : keys_) {
      const Field<Line>& field = fields[key.field];
      AddSortValue(field.order ? field.order(line) : SortValue{.text = field.text(line)});
    }
    for (const Column& column : layout_.columns) {
      AddCell(column, column.field ? fields[*column.field].text(line) : std::string());
    }
  }

  void PrintSorted() const;

 private:
  struct Stored {
    Rank rank;
    size_t first_cell = 0;  // In `cells_`.
  };
  struct Value {
    int64_t number = 0;
    size_t text = 0;  // Its place in `sort_texts_`. Lines in a row that agree in a key share one.
  };

  void AddSortValue(SortValue value);
  void AddCell(const Column& column, std::string_view text);
  void AppendLine(size_t line, std::string& text) const;
  bool ComesBefore(size_t a, size_t b) const;
  void Sort(std::span<size_t> order) const;

  const Layout& layout_;
  const std::vector<SortKey>& keys_;
  std::vector<Stored> lines_;
  std::vector<Value> values_;  // One for each key, line by line.
  std::vector<std::string> sort_texts_ = {""};
  // Narrow lines are laid out at once, while the controller makes the next. Of others, each cell is
  // kept as its length in four bytes, and its text.
  bool laid_out_;
  std::string cells_;
};

}  // namespace drover
