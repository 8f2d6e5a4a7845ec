// Tells systemd how the daemon is doing. Without NOTIFY_SOCKET these do nothing.
#pragma once

namespace drover {

// Takes NOTIFY_SOCKET out of the environment, so that no child inherits it. RunDaemon() calls it.
void ClaimNotifySocket();

void NotifyReady();
void NotifyStopping();

// The daemon is reloading for as long as this lives.
class ReloadNotice {
 public:
  ReloadNotice();
  ReloadNotice(const ReloadNotice&) = delete;
  ReloadNotice& operator=(const ReloadNotice&) = delete;
  ~ReloadNotice() { NotifyReady(); }
};

}  // namespace drover
