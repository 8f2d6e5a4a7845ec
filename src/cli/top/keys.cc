#include "cli/top/keys.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"

namespace drover::top {
namespace {

using Key = KeyPress::Kind;

constexpr char kEscapeByte = '\x1b';
constexpr size_t kLongestCharacter = 4;

struct KeyName {
  std::string_view bytes;
  Key key = Key::kOther;
};

// What follows "ESC [" or "ESC O".
constexpr auto kSequences = std::to_array<KeyName>({{"A", Key::kUp},
                                                    {"B", Key::kDown},
                                                    {"C", Key::kRight},
                                                    {"D", Key::kLeft},
                                                    {"H", Key::kHome},
                                                    {"F", Key::kEnd},
                                                    {"Z", Key::kBackTab},
                                                    {"1~", Key::kHome},
                                                    {"4~", Key::kEnd},
                                                    {"5~", Key::kPageUp},
                                                    {"6~", Key::kPageDown},
                                                    {"7~", Key::kHome},
                                                    {"8~", Key::kEnd}});
constexpr auto kControls = std::to_array<KeyName>({{"\t", Key::kTab},
                                                   {"\r", Key::kEnter},
                                                   {"\n", Key::kEnter},
                                                   {"\x1b", Key::kEscape},
                                                   {"\x7f", Key::kErase},
                                                   {"\b", Key::kErase},
                                                   {"\f", Key::kRedraw}});

Key Named(const auto& names, std::string_view bytes) {
  const auto* name = std::ranges::find(names, bytes, &KeyName::bytes);
  return name == names.end() ? Key::kOther : name->key;
}

}  // namespace

std::optional<KeyPress> TakeKey(std::string& input, bool more_may_come) {
  if (input.empty()) return std::nullopt;
  const auto take = [&](size_t bytes, KeyPress key) {
    input.erase(0, bytes);
    return key;
  };
  if (input.starts_with("\x1b[") || input.starts_with("\x1bO")) {
    const auto last =
        std::find_if(input.begin() + 2, input.end(), [](char c) { return c >= '@' && c <= '~'; });
    if (last == input.end())
      return more_may_come ? std::nullopt : std::optional(take(input.size(), {}));
    const std::string_view sequence(input.begin() + 2, last + 1);
    return take(2 + sequence.size(), {Named(kSequences, sequence)});
  }
  const Character first = FirstCharacter(input);
  const bool unfinished = first.length == 0 ? input.size() < kLongestCharacter
                                            : input.size() == 1 && input[0] == kEscapeByte;
  if (unfinished && more_may_come) return std::nullopt;
  if (first.length == 0) return take(1, {});
  const std::string bytes = input.substr(0, first.length);
  return take(first.length, IsControl(first.code) ? KeyPress{Named(kControls, bytes)}
                                                  : KeyPress{Key::kText, bytes});
}

}  // namespace drover::top
