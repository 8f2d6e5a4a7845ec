// The life of a daemon's process: leaving the terminal, its pid file, its log and its signals.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "model/cluster_config.h"
#include "wire/io_loop.h"

namespace drover {

// A daemon calls this once, when it has started without error and is about to serve.
using OnReady = std::function<void()>;
using DaemonMain = std::function<Status(const OnReady& on_ready)>;

class StartingDaemon {
 public:
  // Forks, so the caller must have one thread. The child has a session of its own and none of the
  // caller's descriptors.
  static Result<StartingDaemon> Detach(const std::string& name, const DaemonMain& main);

  pid_t pid() const { return pid_; }
  // Returns what the daemon failed with, if it did so before it was ready.
  Status AwaitReady();

 private:
  StartingDaemon(pid_t pid, Fd report) : pid_(pid), report_(std::move(report)) {}

  pid_t pid_;
  Fd report_;
};

// Runs `body` with the pid file held and standard error pointing at the log file, if there is one.
// SIGTERM and SIGINT stop the loop, and SIGUSR2 reopens the log. The log, and any folder made for
// it or for the pid file, is given to `log_owner`. A `personal` daemon ends when its files are
// removed, since nothing could find it to stop it.
Status RunDaemon(std::string_view name, const DaemonFiles& files, uint32_t log_owner, bool personal,
                 const std::function<Status(IoLoop& loop)>& body);

// For a daemon that has read its configuration again: takes up the log's levels and format, and
// opens its file anew. It keeps the old file if it can't.
void FollowLogSettings(const DaemonFiles& files);

// Lifts the limit on descriptors as far as is allowed.
void RaiseDescriptorLimit();
size_t DescriptorLimit();

}  // namespace drover
