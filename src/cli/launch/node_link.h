// srun's link to the supervisor on one node, dialled again whenever its connection breaks.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cli/launch/routes.h"
#include "model/requests.h"
#include "step/stream_link.h"

namespace drover {

class NodeLink {
 public:
  struct Handlers {
    std::function<void(StreamMessage& message)> on_message;
    std::function<void()> on_acknowledged;
    // Dialling has been given up.
    std::function<void(const Error& why)> on_lost;
  };

  // `node` is its place among the step's.
  NodeLink(IoLoop& loop, Routes& routes, const StepGrant& grant, size_t node, Handlers handlers);

  // For a supervisor on this host, which cannot see it. Else empty.
  std::string OwnAddress() const;
  void Dial();
  StreamLink& stream() { return stream_; }
  bool ever_answered() const { return answered_before_ || stream_.answered(); }
  // The present connection, if there is one, is the last. Nothing is reported about its end.
  void StopDialling();
  // The run is over, so a supervisor that cannot be heard now, or ceases to be, is lost.
  void OnStepEnded();

 private:
  void SendPreamble();
  void Redial(const Error& why);
  void HangUp();
  void Abandon(const Error& why);

  IoLoop& loop_;
  Routes& routes_;
  const StepGrant& grant_;
  const std::string& node_;
  const Endpoint& agent_;
  std::function<void(const Error&)> on_lost_;
  StreamLink stream_;
  Fd connecting_;
  std::unique_ptr<IoLoop::Watch> connecting_watch_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
  Duration pause_{};
  Duration deadline_{};
  const bool is_local_node_;
  bool skips_local_ = false;  // For one try, in favour of the port.
  bool local_ = false;        // Of the present connection.
  bool answered_before_ = false;
  bool dialling_ = true;
  bool step_ended_ = false;
};

}  // namespace drover
