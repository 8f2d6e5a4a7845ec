// srun's end of one node's display. The node has a cookie that is made for it, and which is
// replaced here by the X server's, so that the real one never leaves this host.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "cli/launch/x11_server.h"
#include "step/x11_tunnel.h"

namespace drover {

class X11Forwarder {
 public:
  // `complain` is called at most once.
  X11Forwarder(IoLoop& loop, const X11Server& server, X11Tunnel::Link link,
               std::function<void(std::string_view)> complain);
  X11Forwarder(const X11Forwarder&) = delete;
  X11Forwarder& operator=(const X11Forwarder&) = delete;
  ~X11Forwarder();

  const std::string& cookie() const { return cookie_; }
  void OnMessage(const X11Message& message);

 private:
  // A client that is yet to show the cookie.
  struct Newcomer {
    std::string bytes;
    Loop::TimerId timer = Loop::TimerId::kNone;
  };

  // Does nothing while the client's setup message is not whole.
  Status TryToAdmit(uint64_t id, const std::string& bytes);
  void Forget(uint64_t id);
  void Refuse(uint64_t id, std::string_view why);

  IoLoop& loop_;
  const X11Server& server_;
  const X11Tunnel::Link link_;
  std::function<void(std::string_view)> complain_;
  const std::string cookie_;
  X11Tunnel tunnel_;
  std::map<uint64_t, Newcomer> newcomers_;
};

}  // namespace drover
