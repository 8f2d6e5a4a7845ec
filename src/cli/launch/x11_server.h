// --x11, and the X server that srun's user has.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/files.h"
#include "model/environment.h"
#include "model/ids.h"

namespace drover {

// Which of the job's nodes get a display.
enum class X11Nodes : uint8_t { kNone, kAll, kFirst, kLast };

Result<X11Nodes> ParseX11Nodes(std::string_view value);

// Has each srun that runs in `job` with this environment forward as well.
void PassOnX11(X11Nodes nodes, JobId job, Environment& environment);
X11Nodes InheritedX11(JobId job);

class X11Server {
 public:
  // That of DISPLAY, with the cookie that xauth has for it. Fails if it cannot be reached.
  static Result<X11Server> Find();

  Result<Fd> Connect() const;
  // Empty if there is none: the server may know its user in other ways.
  const std::string& cookie() const { return cookie_; }

 private:
  std::string address_;  // Empty for a Unix socket.
  uint16_t number_ = 0;
  std::string cookie_;
};

}  // namespace drover
