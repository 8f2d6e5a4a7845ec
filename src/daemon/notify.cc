#include "daemon/notify.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/log.h"

namespace drover {
namespace {

const std::string& SocketName() {
  static const std::string name = [] {
    const char* value = std::getenv("NOTIFY_SOCKET");
    std::string copy = value == nullptr ? "" : value;
    unsetenv("NOTIFY_SOCKET");
    return copy;
  }();
  return name;
}

void TellSystemd(std::string_view state) {
  const std::string& name = SocketName();
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (name.empty() || name.size() >= sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  if (name.front() == '@') address.sun_path[0] = '\0';
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + name.size()) < 0) {
    LogWarning("{}", SystemError("cannot notify systemd at {}", name).message);
  }
}

}  // namespace

void ClaimNotifySocket() { SocketName(); }

void NotifyReady() { TellSystemd("READY=1"); }

void NotifyStopping() { TellSystemd("STOPPING=1"); }

// Type=notify-reload wants the time, to tell this reload from an earlier one.
ReloadNotice::ReloadNotice() {
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::steady_clock::now().time_since_epoch());
  TellSystemd(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()));
}

}  // namespace drover
