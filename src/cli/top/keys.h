// The keys in what a terminal sends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace drover::top {

struct KeyPress {
  enum class Kind : uint8_t {
    kText,
    kUp,
    kDown,
    kLeft,
    kRight,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kTab,
    kBackTab,
    kEnter,
    kEscape,
    kErase,
    kRedraw,
    kOther,
  };

  Kind kind = Kind::kOther;
  std::string text;  // One character.
};

// Takes the first key off `input`. Returns nothing if that is empty, or if it is only the start of
// a key and more may yet come: the Escape key is told from a sequence by the pause after it.
std::optional<KeyPress> TakeKey(std::string& input, bool more_may_come);

}  // namespace drover::top
