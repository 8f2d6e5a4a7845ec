#include "model/mail.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace drover {
namespace {

struct MailType {
  std::string_view name;
  uint32_t bits = 0;
};

// In the order of `scontrol show job`.
constexpr auto kTypes = std::to_array<MailType>({
    {"ARRAY_TASKS", kMailArrayTasks},
    {"INVALID_DEPEND", kMailInvalidDependency},
    {"BEGIN", kMailBegin},
    {"END", kMailEnd},
    {"FAIL", kMailFail},
    {"REQUEUE", kMailRequeue},
    {"STAGE_OUT", kMailStageOut},
    {"TIME_LIMIT_50", kMailTimeLimit50},
    {"TIME_LIMIT_80", kMailTimeLimit80},
    {"TIME_LIMIT_90", kMailTimeLimit90},
    {"TIME_LIMIT", kMailTimeLimit},
});
constexpr uint32_t kAll =
    kMailInvalidDependency | kMailBegin | kMailEnd | kMailFail | kMailRequeue | kMailStageOut;

bool IsWordCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool IsAddress(std::string_view text) {
  const auto fits = [](char c) {
    return IsWordCharacter(c) || std::string_view("@.+-=").find(c) != std::string_view::npos;
  };
  return !text.empty() && IsWordCharacter(text.front()) && std::ranges::all_of(text, fits);
}

}  // namespace

Result<uint32_t> ParseMailTypes(std::string_view text) {
  const std::vector<std::string> words = SplitList(ToUpper(text));
  if (words.empty()) return Fail("name an event, such as END, or NONE");
  uint32_t types = 0;
  for (const std::string& word : words) {
    const auto* type = std::ranges::find(kTypes, word, &MailType::name);
    if (type != kTypes.end()) {
      types |= type->bits;
    } else if (word == "ALL") {
      types |= kAll;
    } else if (word != "NONE") {
      return Fail("{} is not an event to mail about; use NONE, ALL or some of {}", Quoted(word),
                  FormatMailTypes(UINT32_MAX));
    }
  }
  return std::ranges::count(words, "NONE") != 0 ? 0U : types;
}

std::string FormatMailTypes(uint32_t types) {
  std::vector<std::string> names;
  for (const MailType& type : kTypes) {
    if ((types & type.bits) != 0) names.emplace_back(type.name);
  }
  return Join(names, ",");
}

Status CheckMailAddresses(std::string_view text) {
  const std::vector<std::string> addresses = SplitList(text);
  if (!addresses.empty() && std::ranges::all_of(addresses, IsAddress)) return {};
  return Fail("{} is not a mail address", Quoted(text));
}

}  // namespace drover
