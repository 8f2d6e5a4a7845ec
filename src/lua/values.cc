#include "lua/values.h"

#include <cmath>
#include <utility>

#include "base/text.h"
#include "model/tres.h"

namespace drover::lua {

Value FromText(std::string text) { return text.empty() ? Value() : Value(std::move(text)); }
Value FromCount(uint64_t count, double none) { return count == 0 ? none : FromNumber(count); }

std::string ToText(Given value) {
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  return std::holds_alternative<std::string>(value) ? std::get<std::string>(value) : "";
}

Result<std::optional<uint64_t>> ToNumber(Given value, double none, double most) {
  using Number = std::optional<uint64_t>;
  if (std::holds_alternative<std::monostate>(value)) return Number();
  double number = 0;
  if (const auto* text = std::get_if<std::string>(&value)) {
    ASSIGN_OR_RETURN(const uint64_t parsed, ParseUnsigned(Trim(*text)));
    number = static_cast<double>(parsed);
  } else {
    number = std::get<double>(value);
  }
  if (number == none || number == kNoValue || number == kNoValue64) return Number();
  if (std::isnan(number) || number < 0 || number > most) return Fail("{} is out of range", number);
  return Number(static_cast<uint64_t>(number));
}

Value FromGres(const std::vector<Gres>& list) {
  std::vector<std::string> items;
  for (const Gres& gres : list) {
    if (gres.count != 0) items.push_back(std::string(kGresPrefix) + FormatGresList({gres}));
  }
  return FromText(Join(items, ","));
}

Result<std::vector<Gres>> ToGres(Given value) {
  const std::string text = ToText(value);
  return text.empty() ? std::vector<Gres>() : ParseGresList(text);
}

Result<Gres> ToGpus(Given value) {
  ASSIGN_OR_RETURN(std::vector<Gres> list, ToGres(value));
  if (list.empty()) return Gres();
  if (list.size() > 1 || list[0].name != kGpu) return Fail("it can name only one kind of GPU");
  return list[0];
}

}  // namespace drover::lua
