// The terminal on standard input and output, taken over whole and given back as it was.
#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/top/screen.h"

namespace drover::top {

// Whether both are a terminal, and one whose cursor can be moved.
bool HasScreenTerminal();
// Zero where it is not known.
ScreenSize SizeOfTerminal();

class Terminal {
 public:
  Terminal() = default;
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { Leave(); }

  // Either may be called twice in a row.
  Status Enter();
  void Leave();

  // Sends only the lines that have changed.
  Status Draw(Screen& screen);
  // Makes the next Draw send all.
  void Forget() { shown_.clear(); }

 private:
  std::optional<termios> found_;
  ScreenSize size_;
  std::vector<std::string> shown_;
};

}  // namespace drover::top
