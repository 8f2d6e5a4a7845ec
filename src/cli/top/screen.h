// What the terminal is to show, and how keys change it. No I/O.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/top/keys.h"
#include "cli/top/pages.h"

namespace drover::top {

enum class Page : uint8_t { kOverview, kNodes, kQueue };
inline constexpr std::array<std::string_view, 3> kPageNames = {"Overview", "Nodes", "Queue"};

struct ScreenSize {
  size_t columns = 0;
  size_t rows = 0;
  bool operator==(const ScreenSize&) const = default;
};

class Screen {
 public:
  enum class Wish : uint8_t { kNone, kRefresh, kRedraw, kQuit };

  Screen(Page page, uint32_t own_uid) : page_(page), own_uid_(own_uid) {}

  // After an error, the last snapshot stays, and is marked as old.
  void Show(Result<Snapshot> news);
  Wish Press(const KeyPress& key);
  // Exactly `size.rows` lines, none of them wider than the terminal.
  std::vector<Line> Render(ScreenSize size);

 private:
  Wish PressLetter(char letter);
  void EditSearch(const KeyPress& key);
  void Scroll(int64_t rows);
  void TurnPage(size_t pages);
  void Select();
  std::vector<Line> Body(size_t width, size_t height);
  Line Header(size_t width) const;
  Line Footer(size_t width) const;
  std::string& search() { return page_ == Page::kNodes ? node_search_ : choice_.search; }

  Page page_;
  uint32_t own_uid_;
  Snapshot snapshot_;
  std::string trouble_;
  std::string node_search_;
  JobChoice choice_;
  // These point into `snapshot_`.
  std::vector<const NodeRow*> nodes_;
  std::vector<const QueuedJob*> jobs_;
  bool typing_ = false;
  bool helping_ = false;
  std::array<size_t, kPageNames.size()> first_rows_ = {};
  // Of the page that was last rendered.
  size_t rows_in_view_ = 1;
  size_t rows_in_all_ = 0;
};

}  // namespace drover::top
