#include "base/text.h"

#include <algorithm>
#include <charconv>

namespace drover {
namespace {

constexpr size_t kMaxQuotedBytes = 120;

char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
char Upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool IsContinuationByte(char c) { return (static_cast<uint8_t>(c) & 0xC0U) == 0x80; }

}  // namespace

Character FirstCharacter(std::string_view text) {
  const uint32_t lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC0 || lead > 0xF4) return {};
  const size_t length = lead < 0xE0 ? 2 : (lead < 0xF0 ? 3 : 4);
  if (text.size() < length) return {};
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!IsContinuationByte(byte)) return {};
    code = code << 6U | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  constexpr uint32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallestOfLength[length] || code > 0x10FFFF || is_surrogate) return {};
  return {code, length};
}

bool IsControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  if (text.empty()) return pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(','));
    if (const std::string_view item = Trim(piece); !item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return items;
}

std::string Join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0) joined += separator;
    joined += pieces[i];
  }
  return joined;
}

std::string CommaList(const std::vector<uint32_t>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const uint32_t number : numbers) texts.push_back(std::to_string(number));
  return Join(texts, ",");
}

bool IsListed(const std::vector<std::string>& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\n\v\f\r";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = Lower(c);
  return lower;
}

std::string ToUpper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = Upper(c);
  return upper;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return a.size() == b.size() && StartsWithIgnoreCase(a, b);
}

bool StartsWithIgnoreCase(std::string_view text, std::string_view prefix) {
  if (text.size() < prefix.size()) return false;
  for (size_t i = 0; i < prefix.size(); ++i) {
    if (Lower(text[i]) != Lower(prefix[i])) return false;
  }
  return true;
}

Result<uint64_t> ParseUnsigned(std::string_view text, uint64_t max) {
  uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem == std::errc::invalid_argument || end != text.data() + text.size()) {
    return Fail("{} is not a whole number", Quoted(text));
  }
  if (problem != std::errc() || value > max) return Fail("{} is more than {}", Quoted(text), max);
  return value;
}

Result<uint32_t> ParseUint32(std::string_view text) {
  ASSIGN_OR_RETURN(const uint64_t value, ParseUnsigned(text, UINT32_MAX));
  return static_cast<uint32_t>(value);
}

Result<int64_t> ParseSigned(std::string_view text, int64_t min, int64_t max) {
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const char* const last = text.data() + text.size();
  int64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data() + (has_plus ? 1 : 0), last, value);
  if (problem == std::errc::invalid_argument || end != last) {
    return Fail("{} is not a whole number", Quoted(text));
  }
  if (problem != std::errc() || value < min || value > max) {
    return Fail("{} is not between {} and {}", Quoted(text), min, max);
  }
  return value;
}

Result<bool> ParseBool(std::string_view text) {
  if (EqualsIgnoreCase(text, "yes") || EqualsIgnoreCase(text, "true") || text == "1") return true;
  if (EqualsIgnoreCase(text, "no") || EqualsIgnoreCase(text, "false") || text == "0") return false;
  return Fail("{} is neither yes nor no", Quoted(text));
}

std::string Printable(std::string_view text) {
  size_t plain = 0;
  while (plain < text.size() && text[plain] >= ' ' && text[plain] <= '~') ++plain;
  std::string shown(text.substr(0, plain));
  text.remove_prefix(plain);
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    shown += next.length == 0 || IsControl(next.code) ? "?" : text.substr(0, next.length);
    text.remove_prefix(std::max<size_t>(next.length, 1));
  }
  return shown;
}

std::string Quoted(std::string_view text) {
  if (text.size() <= kMaxQuotedBytes) return "'" + Printable(text) + "'";
  size_t length = kMaxQuotedBytes;
  while (length > kMaxQuotedBytes - 3 && IsContinuationByte(text[length])) --length;
  return "'" + Printable(text.substr(0, length)) + "...'";
}

}  // namespace drover
