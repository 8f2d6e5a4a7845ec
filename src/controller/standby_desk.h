// What a controller that does not lead does with those who dial it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "controller/controller.h"
#include "daemon/quota.h"

namespace drover {

// The answer to a request that needs a leader.
Error InStandby(const ControllerState& state);

// Hands on watchers, answers pings and takeovers, and sends all others away. Destroying it closes
// its channels.
class StandbyDesk {
 public:
  // Its error is the command's answer.
  using OnTakeOver = std::function<Error(const Caller& caller)>;

  StandbyDesk(Office& office, OnTakeOver on_take_over);

  void Accept(std::unique_ptr<Channel> channel, Peer peer);

 private:
  struct Visitor {
    std::unique_ptr<Channel> channel;
    Peer peer;
    std::unique_ptr<Quota::Ticket> ticket;
    std::optional<Caller> caller;  // Once its Hello has been read.
  };

  void OnHello(uint64_t id, std::string_view frame);
  Reply Answer(const Caller& caller, std::string_view frame);

  Office& office_;
  const OnTakeOver on_take_over_;
  Quota quota_;
  std::map<uint64_t, Visitor> visitors_;
  uint64_t last_visitor_ = 0;
};

}  // namespace drover
