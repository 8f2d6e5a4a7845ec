// The rows and cells of what sacct -P prints, also after a trip through a spreadsheet.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace drover::simulate {

struct SacctCell {
  std::string_view column;
  std::string_view text;
  explicit operator bool() const { return !text.empty(); }
};

// The header, and one row at a time.
class SacctTable {
 public:
  using Names = std::initializer_list<std::string_view>;

  explicit SacctTable(std::string_view header);

  bool Has(Names names) const;
  // Fails with kNotFound if the line has too few cells, as when one of them goes on in the next.
  Status Load(std::string_view line);
  bool is_blank() const;

  // The first of these columns in which the row says something other than Unknown or None.
  SacctCell Get(Names names) const;
  // Of a column of users' text, in which those words are words like any other.
  std::string_view Text(std::string_view name) const;
  // One amount out of cpu=4,gres/gpu=1,mem=8G,node=1.
  SacctCell Tres(std::string_view resource) const;

 private:
  using Place = std::pair<size_t, size_t>;  // A column, and the piece of a line at which it starts.

  bool Align(const std::vector<std::string>& pieces, Place place, std::set<Place>& hopeless);

  std::string separator_;
  std::vector<std::string> names_;
  std::map<std::string, size_t> columns_;  // By name in small letters.
  std::vector<std::string> cells_;
};

// 12, 1.50K or 8G, counted in units of 1024 to the power of `unit`. Zero for an empty cell.
Result<uint64_t> ReadAmount(SacctCell cell, int unit = 0);
Result<Time> ReadTime(SacctCell cell);
// In a column whose name ends in Raw, a number of `raw_unit`. Zero if there is no bound.
Result<Duration> ReadDuration(SacctCell cell, Duration raw_unit);

}  // namespace drover::simulate
