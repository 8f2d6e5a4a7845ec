#include "cli/query/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kDefaultNamedWidth = 20;
constexpr size_t kMaxSortKeys = 64;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

std::optional<size_t> FindByLetter(char letter, FieldLabels labels) {
  for (size_t i = 0; i < labels.size(); ++i) {
    if (letter != 0 && labels[i].letter == letter) return i;
  }
  return std::nullopt;
}

std::optional<size_t> FindByName(std::string_view name, FieldLabels labels) {
  for (size_t i = 0; i < labels.size(); ++i) {
    for (const std::string& known : Split(labels[i].names, ',')) {
      if (EqualsIgnoreCase(name, known)) return i;
    }
  }
  return std::nullopt;
}

// Takes "[.][WIDTH]" off the front of `text`. A width beyond the limit is left there.
Column TakeWidth(std::string_view& text) {
  Column column{.right_justified = text.starts_with('.')};
  if (column.right_justified) text.remove_prefix(1);
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  if (digits.empty()) return column;
  if (const Result<uint64_t> width = ParseUnsigned(digits, kMaxColumnWidth); width.ok()) {
    column.width = *width;
    text.remove_prefix(digits.size());
  }
  return column;
}

void AddEveryLetter(FieldLabels labels, Layout& layout) {
  for (const char letter : kLetters) {
    if (const std::optional<size_t> field = FindByLetter(letter, labels)) {
      layout.columns.push_back({.field = field, .suffix = "|"});
    }
  }
  layout.columns.back().suffix.clear();
}

bool IsPlainAscii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

Layout ParseLetterFormat(std::string_view format, FieldLabels labels) {
  Layout layout;
  const std::string_view prefix = format.substr(0, format.find('%'));
  if (!prefix.empty()) layout.columns.push_back({.suffix = std::string(prefix)});
  format.remove_prefix(prefix.size());
  if (EqualsIgnoreCase(format, "%all")) {
    AddEveryLetter(labels, layout);
    return layout;
  }
  for (const std::string& piece : Split(format, '%')) {
    if (piece.empty()) continue;
    std::string_view rest = piece;
    Column column = TakeWidth(rest);
    if (!rest.empty()) column.field = FindByLetter(rest.front(), labels);
    if (column.field) {
      column.suffix = rest.substr(1);
    } else {
      layout.unknown_fields.emplace_back(rest.substr(0, 1));
      column = {.suffix = "%" + piece};
    }
    layout.columns.push_back(std::move(column));
  }
  return layout;
}

Layout ParseNamedFormat(std::string_view format, FieldLabels labels) {
  Layout layout;
  for (const std::string& piece : Split(format, ',')) {
    if (piece.empty()) continue;
    const size_t colon = piece.find(':');
    Column column{.width = kDefaultNamedWidth};
    if (colon != std::string::npos) {
      std::string_view rest = std::string_view(piece).substr(colon + 1);
      column = TakeWidth(rest);
      column.suffix = rest;
    }
    column.field = FindByName(piece.substr(0, colon), labels);
    if (column.suffix.find_first_of(kDigits) == 0) {
      layout.unknown_fields.push_back(piece);
    } else if (column.field) {
      layout.columns.push_back(std::move(column));
    } else {
      layout.unknown_fields.push_back(piece.substr(0, colon));
    }
  }
  return layout;
}

void AppendCell(const Column& column, std::string_view value, std::string& out) {
  std::string cleaned;
  if (!IsPlainAscii(value)) {
    cleaned = Printable(value);
    value = cleaned;
  }
  if (column.width != 0 && value.size() > column.width) {
    const bool star = column.keeps_star && value.ends_with('*');
    size_t length = column.width - (star ? 1 : 0);
    // Never cut inside a UTF-8 character.
    while (length > 0 && (static_cast<unsigned char>(value[length]) & 0xC0U) == 0x80U) --length;
    value = value.substr(0, length);
    if (star) {
      cleaned = std::string(value) + '*';
      value = cleaned;
    }
  }
  const size_t width = std::max(column.width, value.size());
  const size_t start = out.size();
  out.append(width + column.suffix.size(), ' ');
  char* const cell = out.data() + start;
  std::ranges::copy(value, cell + (column.right_justified ? width - value.size() : 0));
  std::ranges::copy(column.suffix, cell + width);
}

Result<std::vector<SortKey>> ParseSortList(std::string_view list, FieldLabels labels) {
  std::vector<SortKey> keys;
  for (const std::string& item : SplitList(list)) {
    SortKey key;
    std::string_view rest = item;
    // An item is a field's name, or else letters, which need no commas between them.
    while (!rest.empty()) {
      if (rest.front() == '-' || rest.front() == '+' || rest.front() == '#') {
        key.descending = key.descending || rest.front() == '-';
        key.as_configured = key.as_configured || rest.front() == '#';
        rest.remove_prefix(1);
        continue;
      }
      std::optional<size_t> field = rest.size() > 1 ? FindByName(rest, labels) : std::nullopt;
      const size_t length = field ? rest.size() : 1;
      if (!field) field = FindByLetter(rest.front(), labels);
      if (!field) return Fail("Invalid sort specification: {}", rest.front());
      if (keys.size() == kMaxSortKeys) {
        return Fail("Invalid sort specification: more than {} fields", kMaxSortKeys);
      }
      key.field = *field;
      keys.push_back(std::exchange(key, {}));
      rest.remove_prefix(length);
    }
  }
  return keys;
}

SortValue HostSortValue(std::string_view host) {
  constexpr size_t kNumberWidth = 20;
  if (host.empty()) return {.number = 1};
  const size_t number_start = host.find_last_not_of(kDigits) + 1;
  const std::string_view number = host.substr(number_start);
  std::string text(host.substr(0, number_start));
  text.append(kNumberWidth - std::min(kNumberWidth, number.size()), ' ');
  text += number;
  return {.text = std::move(text)};
}

std::vector<size_t> SortedOrder(size_t count, const std::vector<SortKey>& keys,
                                const std::vector<SortValue>& values) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    for (size_t key = 0; key < keys.size(); ++key) {
      const auto relation = values[a * keys.size() + key] <=> values[b * keys.size() + key];
      if (relation != 0) return (relation < 0) != keys[key].descending;
    }
    return false;
  });
  return order;
}

}  // namespace drover
