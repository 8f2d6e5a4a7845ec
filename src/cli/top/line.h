// Lines and tables of text for a terminal. Whatever is put in them can only ever show as text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drover::top {

enum class Tone : uint8_t { kPlain, kBold, kFaint, kGood, kWarning, kBad, kAccent, kInverse };
enum class Paint : uint8_t { kNone, kMonochrome, kColour };

// Whether the locale, which must have been set, lets the terminal be sent more than ASCII.
bool ShowsUnicode();

class Line {
 public:
  Line() = default;
  explicit Line(std::string_view text, Tone tone = Tone::kPlain) { Add(text, tone); }

  // A character that the terminal would act on, or cannot show, becomes '?'.
  Line& Add(std::string_view text, Tone tone = Tone::kPlain);
  Line& Add(const Line& more);
  Line& PadTo(size_t width, Tone tone = Tone::kPlain);
  Line& CutTo(size_t width);

  // In the terminal's cells, of which a character may take two or none.
  size_t width() const { return width_; }
  std::string Text(Paint paint) const;

 private:
  struct Piece {
    std::string text;
    Tone tone = Tone::kPlain;
    size_t width = 0;
  };

  std::vector<Piece> pieces_;
  size_t width_ = 0;
};

// `width` cells, filled as far as `fraction` says.
Line Bar(double fraction, size_t width);
// A cell for each of at most `width` stretches of the values, as high as its greatest.
Line Plot(const std::vector<double>& values, double top, size_t width);

struct TableColumn {
  // Where the table is too wide, kRemark columns are cut, and then kLoose ones.
  enum class Kind : uint8_t { kText, kNumber, kLoose, kRemark };
  std::string_view title;
  Kind kind = Kind::kText;
};

using TableRow = std::vector<Line>;

// The headings, and then a line for each row.
std::vector<Line> LayOut(const std::vector<TableColumn>& columns, const std::vector<TableRow>& rows,
                         size_t width);

}  // namespace drover::top
