// Comparing secrets in programs that do not load OpenSSL.
#pragma once

#include <string_view>

namespace drover {

// Takes as long wherever they differ.
inline bool SameSecret(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

}  // namespace drover
