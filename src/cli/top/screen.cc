#include "cli/top/screen.h"

#include <algorithm>
#include <utility>

#include "base/wording.h"

namespace drover::top {
namespace {

constexpr size_t kMaxSearchBytes = 200;
constexpr int64_t kAllTheWay = INT32_MAX;

std::vector<Line> HelpLines() {
  std::vector<Line> lines;
  for (const auto& [keys, effect] : std::initializer_list<std::pair<const char*, const char*>>{
           {"1 2 3, Tab, Left, Right", "the overview, the nodes, the queue"},
           {"Up Down, k j", "scroll by a line"},
           {"PgUp PgDn, b Space", "scroll by a screen"},
           {"Home End, g G", "go to the first or last row"},
           {"/", "search; Enter keeps the words, Esc drops them"},
           {"m", "only your own jobs, or all again"},
           {"s", "the next order of the queue"},
           {"r", "ask the controller now"},
           {"q", "quit"}})
    lines.push_back(Line(keys, Tone::kBold).PadTo(26).Add(effect));
  return lines;
}

// `right` is left out if there is no room for both.
Line Spread(Line left, const Line& right, size_t width) {
  if (left.width() + right.width() >= width) return left;
  return left.PadTo(width - right.width()).Add(right);
}

}  // namespace

void Screen::Show(Result<Snapshot> news) {
  trouble_ = news.ok() ? std::string() : news.error().message;
  if (!news.ok()) return;
  snapshot_ = *std::move(news);
  Select();
}

void Screen::Select() {
  nodes_ = FindNodes(snapshot_, node_search_);
  jobs_ = FindJobs(snapshot_, choice_);
}

void Screen::Scroll(int64_t rows) {
  size_t& first = first_rows_[static_cast<size_t>(page_)];
  const auto last = static_cast<int64_t>(rows_in_all_ - std::min(rows_in_all_, rows_in_view_));
  first = std::clamp<int64_t>(static_cast<int64_t>(first) + rows, 0, last);
}

void Screen::TurnPage(size_t pages) {
  page_ = static_cast<Page>((static_cast<size_t>(page_) + pages) % kPageNames.size());
}

void Screen::EditSearch(const KeyPress& key) {
  using enum KeyPress::Kind;
  std::string& words = search();
  if (key.kind == kText && words.size() < kMaxSearchBytes) words += key.text;
  if (key.kind == kEscape) words.clear();
  for (bool erasing = key.kind == kErase; erasing && !words.empty(); words.pop_back())
    erasing = (static_cast<unsigned char>(words.back()) & 0xC0U) == 0x80U;
  typing_ = key.kind != kEnter && key.kind != kEscape;
  Scroll(-kAllTheWay);
  Select();
}

Screen::Wish Screen::PressLetter(char letter) {
  using enum KeyPress::Kind;
  constexpr std::string_view kLetters = "kjb gG";
  constexpr std::array kSameAs = {kUp, kDown, kPageUp, kPageDown, kHome, kEnd};
  if (const size_t place = kLetters.find(letter); place != std::string_view::npos)
    return Press({kSameAs[place]});
  if (letter == 'q') return Wish::kQuit;
  if (letter == 'r') return Wish::kRefresh;
  if (letter >= '1' && letter <= '3') page_ = static_cast<Page>(letter - '1');
  helping_ = letter == '?' || letter == 'h';
  typing_ = letter == '/';
  if (typing_ && page_ == Page::kOverview) page_ = Page::kQueue;
  if (letter == 'm') choice_.owner = choice_.owner ? std::nullopt : std::optional(own_uid_);
  if (letter == 's') {
    choice_.order = static_cast<JobOrder>((static_cast<int>(choice_.order) + 1) %
                                          static_cast<int>(JobOrder::kCount));
  }
  if (letter == 'm' || letter == 's') {
    page_ = Page::kQueue;
    Scroll(-kAllTheWay);
    Select();
  }
  return Wish::kNone;
}

Screen::Wish Screen::Press(const KeyPress& key) {
  using enum KeyPress::Kind;
  if (key.kind == kRedraw) return Wish::kRedraw;
  if (std::exchange(helping_, false)) return Wish::kNone;
  if (typing_ || key.kind == kEscape) {
    EditSearch(key);
    return Wish::kNone;
  }
  if (key.kind == kText) return PressLetter(key.text.front());
  const auto screenful = static_cast<int64_t>(rows_in_view_);
  if (key.kind == kUp || key.kind == kDown) Scroll(key.kind == kUp ? -1 : 1);
  if (key.kind == kPageUp || key.kind == kPageDown)
    Scroll(key.kind == kPageUp ? -screenful : screenful);
  if (key.kind == kHome || key.kind == kEnd) Scroll(key.kind == kHome ? -kAllTheWay : kAllTheWay);
  if (key.kind == kTab || key.kind == kRight) TurnPage(1);
  if (key.kind == kBackTab || key.kind == kLeft) TurnPage(kPageNames.size() - 1);
  return Wish::kNone;
}

std::vector<Line> Screen::Body(size_t width, size_t height) {
  if (helping_) return HelpLines();
  const auto in_view = [&](const auto& rows, size_t headings) {
    rows_in_all_ = rows.size();
    rows_in_view_ = std::max(height, headings + 1) - headings;
    size_t& first = first_rows_[static_cast<size_t>(page_)];
    first = std::min(first, rows_in_all_ - std::min(rows_in_all_, rows_in_view_));
    return std::span(rows).subspan(first, std::min(rows_in_view_, rows_in_all_ - first));
  };
  if (page_ == Page::kOverview) {
    const std::vector<Line> all = OverviewLines(snapshot_, width);
    const std::span<const Line> shown = in_view(all, 0);
    return {shown.begin(), shown.end()};
  }
  std::vector<Line> lines = page_ == Page::kNodes ? NodeLines(in_view(nodes_, 1), width)
                                                  : QueueLines(in_view(jobs_, 1), width);
  if (rows_in_all_ == 0)
    lines.emplace_back(page_ == Page::kNodes ? "No nodes to show" : "No jobs to show",
                       Tone::kFaint);
  return lines;
}

Line Screen::Header(size_t width) const {
  Line tabs(snapshot_.cluster, Tone::kBold);
  for (size_t i = 0; i < kPageNames.size(); ++i) {
    tabs.Add("  ").Add(fmt::format(" {} {} ", i + 1, kPageNames[i]),
                       static_cast<Page>(i) == page_ ? Tone::kInverse : Tone::kPlain);
  }
  return Spread(tabs, Line(FormatTime(snapshot_.now), Tone::kFaint), width);
}

Line Screen::Footer(size_t width) const {
  if (helping_) return Line("Any key goes back", Tone::kFaint);
  const std::string& words = page_ == Page::kNodes ? node_search_ : choice_.search;
  Line left;
  if (page_ != Page::kOverview && (typing_ || !words.empty()))
    left.Add("/")
        .Add(words, Tone::kBold)
        .Add(" ", typing_ ? Tone::kInverse : Tone::kPlain)
        .Add(" ");
  const size_t first = first_rows_[static_cast<size_t>(page_)];
  if (rows_in_all_ > (page_ == Page::kOverview ? rows_in_view_ : 0)) {
    left.Add(fmt::format("{}-{} of {}", Grouped(first + 1),
                         Grouped(std::min(first + rows_in_view_, rows_in_all_)),
                         Grouped(rows_in_all_)));
  }
  if (page_ == Page::kQueue) {
    left.Add(
        fmt::format("  order: {}{}", NameOf(choice_.order), choice_.owner ? "  only yours" : ""),
        Tone::kFaint);
  }
  return Spread(left, Line("/ search  ? keys  q quit", Tone::kFaint), width);
}

std::vector<Line> Screen::Render(ScreenSize size) {
  constexpr size_t kFrameRows = 3;
  std::vector<Line> lines = {Header(size.columns), Line()};
  if (!trouble_.empty()) lines.back().Add("Out of date: ", Tone::kBad).Add(trouble_, Tone::kBad);
  const size_t height = std::max(size.rows, kFrameRows) - kFrameRows;
  for (Line& line : Body(size.columns, height)) lines.push_back(std::move(line));
  lines.resize(height + kFrameRows - 1);
  lines.push_back(Footer(size.columns));
  lines.resize(size.rows);
  for (Line& line : lines) line.CutTo(size.columns);
  return lines;
}

}  // namespace drover::top
