// What srun and a supervisor say to each other about the connections of X clients.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/fields.h"

namespace drover {

inline constexpr std::string_view kX11Protocol = "MIT-MAGIC-COOKIE-1";
inline constexpr size_t kX11CookieBytes = 16;
inline constexpr uint16_t kFirstX11Port = 6000;

struct X11Message {
  uint64_t connection = 0;  // The supervisor numbers them.
  bool opened = false;
  std::string bytes;
  uint64_t taken = 0;  // So many more of the other end's bytes have been written out.
  bool closed = false;
  FIELDS(connection, opened, bytes, taken, closed)
};

}  // namespace drover
