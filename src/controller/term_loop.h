// The loop as one term's Controller sees it. Ending it is, to that Controller, like stopping the
// loop, while the process goes on.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "wire/io_loop.h"

namespace drover {

class TermLoop final : public IoLoop {
 public:
  explicit TermLoop(IoLoop& loop) : loop_(loop) {}

  // On the loop's thread. What was or will be posted or timed here is not called.
  void End() { *lasts_ = false; }

  Time Now() const override { return loop_.Now(); }
  Duration Uptime() const override { return loop_.Uptime(); }
  TimerId After(Duration delay, std::function<void()> callback) override {
    return loop_.After(delay, Guard(std::move(callback)));
  }
  void Cancel(TimerId timer) override { loop_.Cancel(timer); }
  void Post(std::function<void()> callback) override { loop_.Post(Guard(std::move(callback))); }
  std::unique_ptr<Watch> WatchFd(int fd, std::function<void()> on_readable,
                                 std::function<void()> on_writable) override {
    return loop_.WatchFd(fd, std::move(on_readable), std::move(on_writable));
  }
  void OnSignal(int signal, std::function<void()> callback) override {
    loop_.OnSignal(signal, Guard(std::move(callback)));
  }
  void Run() override { loop_.Run(); }
  void Stop() override { loop_.Stop(); }

 private:
  std::function<void()> Guard(std::function<void()> callback) const {
    return [lasts = lasts_, callback = std::move(callback)] {
      if (*lasts) callback();
    };
  }

  IoLoop& loop_;
  const std::shared_ptr<bool> lasts_ = std::make_shared<bool>(true);
};

}  // namespace drover
