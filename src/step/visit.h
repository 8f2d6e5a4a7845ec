// One visitor's connection to a supervisor. It is not dialled again if it breaks.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/requests.h"
#include "step/visit_messages.h"
#include "wire/tls.h"

namespace drover {

class Visit {
 public:
  // Neither may destroy the visit, nor runs before the loop does.
  struct Handlers {
    std::function<void(VisitMessage& message)> on_message;
    std::function<void(const Error& why)> on_failure;  // Nothing follows.
  };

  struct Target {
    const StepAccess& access;
    StepId step{};
    const std::string& node;
    Purpose purpose{};
    Duration patience{};  // For the first message.
    VisitBegins opening;  // Less its protocol.
  };

  Visit(IoLoop& loop, Tls& tls, const Target& target, Handlers handlers);
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { HangUp(); }

  // Null until the supervisor has answered, and after the end.
  Channel* channel() const { return answered_ ? channel_.get() : nullptr; }
  void HangUp();

 private:
  void Dial();
  void SendPreamble();
  void OnFrame(std::string_view frame);
  void GiveUp(const Error& why);

  IoLoop& loop_;
  Tls& tls_;
  Target target_;
  Handlers handlers_;
  Fd connecting_;
  std::unique_ptr<IoLoop::Watch> watch_;
  std::unique_ptr<Channel> channel_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
  bool answered_ = false;
};

}  // namespace drover
