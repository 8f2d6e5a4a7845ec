#include "cli/top/line.h"

#include <langinfo.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cwchar>
#include <numeric>

#include "base/text.h"

namespace drover::top {
namespace {

constexpr size_t kColumnGap = 2;
constexpr size_t kLeastLooseWidth = 8;

// Negative for what must not be sent.
int CellsOf(Character character) {
  if (character.length == 0 || IsControl(character.code)) return -1;
  if (character.length == 1) return 1;
  return ShowsUnicode() ? wcwidth(static_cast<wchar_t>(character.code)) : -1;
}

// In the order of Tone. Only the terminal's own palette is used, so dark and light ones both work.
std::string_view CodeOf(Tone tone, Paint paint) {
  constexpr auto kColour =
      std::to_array<std::string_view>({"", "1", "2", "32", "33", "31", "36", "7"});
  constexpr auto kMonochrome =
      std::to_array<std::string_view>({"", "1", "2", "", "", "1", "", "7"});
  if (paint == Paint::kNone) return {};
  return (paint == Paint::kColour ? kColour : kMonochrome)[static_cast<size_t>(tone)];
}

std::string Repeated(std::string_view text, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

std::vector<size_t> ChooseWidths(const std::vector<TableColumn>& columns,
                                 const std::vector<TableRow>& rows, size_t width) {
  std::vector<size_t> widths;
  for (size_t i = 0; i < columns.size(); ++i) {
    widths.push_back(columns[i].title.size());
    for (const TableRow& row : rows)
      widths[i] = std::max(widths[i], std::min(row[i].width(), width));
  }
  size_t total = std::accumulate(widths.begin(), widths.end(), kColumnGap * (columns.size() - 1));
  for (const TableColumn::Kind kind : {TableColumn::Kind::kRemark, TableColumn::Kind::kLoose}) {
    for (; total > width; --total) {
      size_t* widest = nullptr;
      for (size_t i = 0; i < columns.size(); ++i) {
        if (columns[i].kind == kind && widths[i] > (widest == nullptr ? kLeastLooseWidth : *widest))
          widest = &widths[i];
      }
      if (widest == nullptr) break;
      --*widest;
    }
  }
  return widths;
}

}  // namespace

bool ShowsUnicode() { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

Line& Line::Add(std::string_view text, Tone tone) {
  if (text.empty()) return *this;
  Piece& piece = pieces_.emplace_back(Piece{.tone = tone});
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    const int cells = CellsOf(next);
    piece.text += cells < 0 ? std::string_view("?") : text.substr(0, next.length);
    piece.width += cells < 0 ? 1 : cells;
    text.remove_prefix(std::max<size_t>(next.length, 1));
  }
  width_ += piece.width;
  return *this;
}

Line& Line::Add(const Line& more) {
  pieces_.insert(pieces_.end(), more.pieces_.begin(), more.pieces_.end());
  width_ += more.width_;
  return *this;
}

Line& Line::PadTo(size_t width, Tone tone) {
  return width_ < width ? Add(std::string(width - width_, ' '), tone) : *this;
}

Line& Line::CutTo(size_t width) {
  while (width_ > width) {
    Piece& last = pieces_.back();
    width_ -= last.width;
    if (width_ >= width) {
      pieces_.pop_back();
      continue;
    }
    size_t bytes = 0;
    for (last.width = 0;;) {
      const Character next = FirstCharacter(std::string_view(last.text).substr(bytes));
      const auto cells = static_cast<size_t>(CellsOf(next));
      if (width_ + last.width + cells > width) break;
      last.width += cells;
      bytes += next.length;
    }
    last.text.resize(bytes);
    width_ += last.width;
  }
  return *this;
}

std::string Line::Text(Paint paint) const {
  std::string text;
  for (const Piece& piece : pieces_) {
    const std::string_view code = CodeOf(piece.tone, paint);
    text += code.empty() ? piece.text : fmt::format("\x1b[{}m{}\x1b[0m", code, piece.text);
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

Line Bar(double fraction, size_t width) {
  // Any use at all shows, and only a full resource has a full bar.
  auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * static_cast<double>(width));
  if (fraction > 0 && filled == 0 && width != 0) filled = 1;
  Line bar(Repeated(ShowsUnicode() ? "█" : "#", filled), Tone::kAccent);
  return bar.Add(Repeated(ShowsUnicode() ? "░" : ".", width - filled), Tone::kFaint);
}

Line Plot(const std::vector<double>& values, double top, size_t width) {
  using Levels = std::array<std::string_view, 8>;
  constexpr Levels kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr Levels kAscii = {"_", ".", ",", "-", "=", "+", "*", "#"};
  constexpr double kHighest = kBlocks.size() - 1;
  const size_t cells = std::min(width, values.size());
  std::string text;
  for (size_t cell = 0; cell < cells; ++cell) {
    double most = 0;
    for (size_t i = cell * values.size() / cells; i < (cell + 1) * values.size() / cells; ++i)
      most = std::max(most, values[i]);
    const double level = top > 0 ? std::ceil(std::min(most / top, 1.0) * kHighest) : 0;
    text += (ShowsUnicode() ? kBlocks : kAscii)[static_cast<size_t>(level)];
  }
  return Line(text, Tone::kAccent);
}

std::vector<Line> LayOut(const std::vector<TableColumn>& columns, const std::vector<TableRow>& rows,
                         size_t width) {
  const std::vector<size_t> widths = ChooseWidths(columns, rows, width);
  const auto join = [&](const TableRow& row) {
    Line line;
    size_t start = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      Line cell = row[i];
      if (cell.width() > widths[i]) cell.CutTo(widths[i] - 1).Add("+", Tone::kFaint);
      const bool at_right = columns[i].kind == TableColumn::Kind::kNumber;
      line.PadTo(start + (at_right ? widths[i] - cell.width() : 0)).Add(cell);
      start += widths[i] + kColumnGap;
    }
    return line.CutTo(width);
  };
  TableRow headings;
  headings.reserve(columns.size());
  for (const TableColumn& column : columns) headings.emplace_back(column.title, Tone::kBold);
  std::vector<Line> lines = {join(headings)};
  for (const TableRow& row : rows) lines.push_back(join(row));
  return lines;
}

}  // namespace drover::top
