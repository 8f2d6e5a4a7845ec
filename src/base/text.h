// Splitting, comparing and reading numbers from text, and making it safe to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace drover {

// Keeps empty pieces; empty text has none.
std::vector<std::string> Split(std::string_view text, char separator);
// The items of a comma-separated list, trimmed, without the empty ones.
std::vector<std::string> SplitList(std::string_view text);
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);
std::string CommaList(const std::vector<uint32_t>& numbers);
bool IsListed(const std::vector<std::string>& list, std::string_view item);
std::string_view Trim(std::string_view text);
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);
bool StartsWithIgnoreCase(std::string_view text, std::string_view prefix);

// Decimal digits only.
Result<uint64_t> ParseUnsigned(std::string_view text, uint64_t max = UINT64_MAX);
Result<uint32_t> ParseUint32(std::string_view text);
Result<int64_t> ParseSigned(std::string_view text, int64_t min, int64_t max);
// yes, no, true, false, 1, 0, in any letter case.
Result<bool> ParseBool(std::string_view text);

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 if the text does not start with a valid UTF-8 sequence.
};
// Requires text. Overlong forms, surrogates and what lies beyond Unicode are no characters.
Character FirstCharacter(std::string_view text);
// C0, DEL, C1, line separators and direction overrides.
bool IsControl(uint32_t code);

// Replaces with '?' each control character and each byte that is not UTF-8. All users' text goes
// through here before a terminal or a log.
std::string Printable(std::string_view text);
// Printable, in quotes, and cut short if long: for naming bad input in a message.
std::string Quoted(std::string_view text);

}  // namespace drover
