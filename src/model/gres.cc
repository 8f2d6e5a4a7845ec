#include "model/gres.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr uint64_t kMaxGresCount = uint64_t{1} << 40;

Result<uint64_t> ParseCount(std::string_view text) {
  int shift = 0;
  if (!text.empty()) {
    const size_t unit = std::string_view("kmgt").find(ToLower(text).back());
    if (unit != std::string_view::npos) {
      shift = 10 * static_cast<int>(unit + 1);
      text.remove_suffix(1);
    }
  }
  ASSIGN_OR_RETURN(const uint64_t count, ParseUnsigned(text, kMaxGresCount >> shift));
  return count << shift;
}

bool IsWord(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes &&
         std::ranges::all_of(text, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '+';
         });
}

bool IsDigits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

Result<Gres> ParseGres(std::string_view text) {
  const Error invalid = Fail(
      "Invalid generic resource (gres) specification: {} is not NAME[:TYPE][:COUNT]", Quoted(text));
  if (text.starts_with("gres/") || text.starts_with("gres:")) text.remove_prefix(5);
  std::string spelled(text);
  std::ranges::replace(spelled, '=', ':');
  std::vector<std::string> parts = Split(spelled, ':');
  Gres gres{.count = 1};
  const bool names_all = parts.size() == 3;
  if (parts.size() > 1) {
    // A type may start with a digit, as in 1g.5gb, and before a count it may be a number: 3090.
    if (const Result<uint64_t> count = ParseCount(parts.back()); count.ok()) {
      gres.count = *count;
      parts.pop_back();
    }
  }
  if (parts.empty() || parts.size() > 2 || !std::ranges::all_of(parts, IsWord) ||
      (IsDigits(parts.back()) && !names_all) || parts[0] == "gres") {
    return invalid;
  }
  gres.name = parts[0];
  if (parts.size() == 2) gres.type = parts[1];
  return gres;
}

}  // namespace

Result<std::vector<Gres>> ParseGresList(std::string_view text) {
  std::vector<Gres> list;
  if (EqualsIgnoreCase(text, "none")) return list;
  if (static_cast<size_t>(std::ranges::count(text, ',')) >= kMaxGresKinds) {
    return Fail("Invalid generic resource (gres) specification: more than {} kinds", kMaxGresKinds);
  }
  for (const std::string& item : SplitList(text)) {
    ASSIGN_OR_RETURN(Gres gres, ParseGres(item));
    list.push_back(std::move(gres));
  }
  return list;
}

std::string FormatGresList(const std::vector<Gres>& list) {
  std::vector<std::string> items;
  items.reserve(list.size());
  for (const Gres& gres : list) {
    items.push_back(
        fmt::format("{}{}{}:{}", gres.name, gres.type.empty() ? "" : ":", gres.type, gres.count));
  }
  return Join(items, ",");
}

}  // namespace drover
