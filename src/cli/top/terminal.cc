#include "cli/top/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/variables.h"

namespace drover::top {
namespace {

// The alternate screen, with no cursor. Nor do lines wrap, should the terminal take some character
// for wider than the C library does.
constexpr std::string_view kTakeOver = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kGiveBack = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr ScreenSize kUsualSize = {80, 24};

}  // namespace

bool HasScreenTerminal() {
  const std::string_view type = VariableOrEmpty("TERM");
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && !type.empty() && type != "dumb";
}

ScreenSize SizeOfTerminal() {
  winsize size = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return {};
  return {size.ws_col, size.ws_row};
}

Status Terminal::Enter() {
  termios modes = {};
  if (tcgetattr(STDIN_FILENO, &modes) != 0) return SystemError("cannot read the terminal's modes");
  if (!found_) found_ = modes;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  if (tcsetattr(STDIN_FILENO, TCSANOW, &modes) != 0)
    return SystemError("cannot set the terminal's modes");
  Forget();
  return WriteAll(STDOUT_FILENO, kTakeOver);
}

// It may be gone by now, so failures mean nothing.
void Terminal::Leave() {
  if (!found_) return;
  static_cast<void>(WriteAll(STDOUT_FILENO, kGiveBack));
  tcsetattr(STDIN_FILENO, TCSANOW, &*found_);
  found_.reset();
}

Status Terminal::Draw(Screen& screen) {
  ScreenSize size = SizeOfTerminal();
  if (size.columns == 0 || size.rows == 0) size = kUsualSize;
  std::string text;
  if (shown_.empty() || size != size_) {
    text = "\x1b[2J";
    shown_.assign(size.rows, {});
    size_ = size;
  }
  const Paint paint = VariableOrEmpty("NO_COLOR").empty() ? Paint::kColour : Paint::kMonochrome;
  const std::vector<Line> lines = screen.Render(size);
  for (size_t row = 0; row < lines.size(); ++row) {
    std::string line = lines[row].Text(paint);
    if (line == shown_[row]) continue;
    text += fmt::format("\x1b[{};1H\x1b[K{}", row + 1, line);
    shown_[row] = std::move(line);
  }
  return WriteAll(STDOUT_FILENO, text);
}

}  // namespace drover::top
