#include "model/explanation_names.h"

#include <algorithm>

#include "base/users.h"

namespace drover {

void NameUsers(Explanation& answer) {
  for (Finding& finding : answer.findings) {
    const auto fact = std::ranges::find(finding.facts, "by_uid", &Fact::key);
    if (fact == finding.facts.end()) continue;
    const std::string by_number = fmt::format("by uid {}", fact->number);
    const std::string name = UserName(static_cast<uint32_t>(fact->number));
    if (const size_t at = finding.text.find(by_number);
        at != std::string::npos && name != std::to_string(fact->number))
      finding.text.replace(at, by_number.size(), "by " + name);
    finding.facts.push_back({.key = "by_user", .text = name});
  }
  if (!answer.findings.empty()) answer.summary = answer.findings.front().text;
}

}  // namespace drover
