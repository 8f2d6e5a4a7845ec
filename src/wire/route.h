// The frame with which a command has its local daemon relay to another than the controller. It
// comes before all others on the connection.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "model/requests.h"
#include "wire/controllers.h"

namespace drover {

// A zero byte, which starts no encoded message, and then "PORT ADDRESS[,ADDRESS...]".
inline std::string EncodeRoute(const Endpoint& to) {
  return '\0' + fmt::format("{} {}", to.port, SpellAddresses(to));
}

inline std::optional<Endpoint> DecodeRoute(std::string_view frame) {
  if (!frame.starts_with('\0')) return std::nullopt;
  const size_t space = frame.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const Result<uint64_t> port = ParseUnsigned(frame.substr(1, space - 1), UINT16_MAX);
  if (!port.ok()) return std::nullopt;
  return ReadAddresses(frame.substr(space + 1), static_cast<uint16_t>(*port));
}

}  // namespace drover
