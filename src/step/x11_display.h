// A step's X display on a node. It only passes bytes on: srun checks the cookie.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "step/run_plan.h"
#include "step/x11_tunnel.h"
#include "wire/sockets.h"

namespace drover {

class X11Display {
 public:
  // Adds DISPLAY and XAUTHORITY to `environment`, in place of any that it has.
  static Result<std::unique_ptr<X11Display>> Open(IoLoop& loop, const RunPlan& plan,
                                                  std::string_view cookie, X11Tunnel::Link link,
                                                  std::vector<std::string>& environment);
  X11Display(IoLoop& loop, std::vector<Fd> sockets, X11Tunnel::Link link);

  void OnMessage(const X11Message& message) { tunnel_.OnMessage(message); }

 private:
  const X11Tunnel::Link link_;
  X11Tunnel tunnel_;
  uint64_t last_connection_ = 0;
  std::vector<std::unique_ptr<Listener>> listeners_;
};

}  // namespace drover
