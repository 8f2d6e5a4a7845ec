// Reading variables of the environment, and their values as files spell them.
#pragma once

#include <cstdlib>
#include <string_view>

namespace drover {

inline std::string_view VariableOrEmpty(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Without a pair of quotation marks around it, of either kind.
inline std::string_view Unquoted(std::string_view text) {
  const bool quoted =
      text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace drover
