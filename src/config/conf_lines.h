// The syntax that Slurm's files share: Key=Value items, quotes, comments, continued lines, Include.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace drover {

// Of a file and all that it includes.
inline constexpr size_t kMaxConfigBytes = size_t{32} << 20;

struct ConfItem {
  std::string key;
  std::string value;
  std::string where;  // FILE:LINE
};

// Never empty.
using ConfLine = std::vector<ConfItem>;

struct ConfFinding {
  // An error stops the cluster. A note goes to the log. Only `drover check` tells the others.
  enum class Kind : uint8_t { kError, kNote, kHarmless, kGood };
  Kind kind = Kind::kError;
  std::string where;
  std::string message;
};

// Collects what is wrong with a file, so that all of it can be told at once.
class Findings {
 public:
  void Add(ConfFinding::Kind kind, std::string_view where, std::string_view message);
  void AddError(std::string_view where, std::string_view message);
  void AddNote(std::string_view where, std::string_view message);
  void AddHarmless(std::string_view where, std::string_view message);

  Status ToStatus() const;
  std::vector<std::string> notes() const;
  const std::vector<ConfFinding>& all() const { return found_; }
  // By file and line.
  std::vector<ConfFinding> Sorted() const;

 private:
  std::vector<ConfFinding> found_;
  std::array<size_t, 4> counts_{};  // Of each kind, with those that were too many to keep.
};

enum class LinesWanted : uint8_t { kAll, kWithoutNodesAndPartitions };

// `text` is the content of the file at `path`.
std::vector<ConfLine> ReadConfLines(std::string_view text, const std::string& path,
                                    LinesWanted wanted, Findings& findings);

}  // namespace drover
