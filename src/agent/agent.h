// A node's agent, apart from sockets, clocks and processes, which it is handed. It keeps a link to
// the controller, reports what has ended and obeys orders. Losing the link never harms a run.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "agent/dial.h"
#include "agent/runner.h"
#include "model/node_orders.h"
#include "wire/loop.h"

namespace drover {

// Belongs to its loop's thread. The loop and the runner must outlive it.
class Agent {
 public:
  struct Surroundings {
    Loop& loop;
    Runner& runner;
    DialController dial;
    std::function<NodeLoad()> measure_load;
    std::function<std::string(size_t count)> random_bytes;
    // The controller has told the agent to exit. It must not destroy the agent from here.
    std::function<void()> quit;
    std::function<void(const CheckDevices&)> check_devices = [](const CheckDevices&) {};
    // Adds to a registration what the agent does not know.
    std::function<void(Register&)> describe = [](Register&) {};
    // `again`: on the same link, because the controller has read its configuration again.
    std::function<void(const Welcome&, bool again)> on_welcome = [](const Welcome&, bool) {};
    std::function<void(const RebootNode&)> reboot = [](const RebootNode&) {};
    // The site's programs. The first dial waits until `go_on` is called.
    std::function<void(std::function<void()> go_on)> before_dialling =
        [](const std::function<void()>& go_on) { go_on(); };
    std::function<void(const CheckHealth&)> check_health = [](const CheckHealth&) {};
    std::function<void(const RunKey&)> on_unkillable = [](const RunKey&) {};
  };

  // Dials as soon as the loop runs, and again whenever the link is lost or refused.
  Agent(std::string node, AgentInfo info, Surroundings surroundings);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

  // Whether the controller has accepted the node on the present link.
  bool welcomed() const { return settings_.has_value(); }
  void ReportDevices(std::vector<Device> devices);
  // Why the node can run no job, or nothing if it can again. Says whether that is news, which takes
  // a new link: orders that are on their way are lost, but for those that reconciling repeats.
  bool ReportFault(std::string fault);
  // This takes a new link too.
  void ReportHost(const Hardware& hardware, std::string address, uint16_t port);
  // For the controller's log. They are lost if there is no link.
  void Complain(std::vector<std::string> lines) { Send(ConfigComplaint{std::move(lines)}); }

 private:
  void RegisterAgain();
  void Dial();
  void Introduce();
  void Send(const Report& report);
  void OnFrame(std::string_view frame);
  void OnWelcome(const Welcome& welcome);
  void Obey(const Order& order);
  void Beat();
  void HangUp();
  void Redial(const std::string& why, Duration least_wait = {});
  void Schedule(Duration delay, std::function<void()> action);

  const std::string node_;
  AgentInfo info_;
  const Surroundings surroundings_;
  std::unique_ptr<Channel> link_;
  std::optional<NodeSettings> settings_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;  // The next dial, deadline or heartbeat.
  Duration welcomed_at_{};
  Duration backoff_{};
  uint32_t unanswered_beats_ = 0;
  uint64_t highest_epoch_ = 0;
  bool has_joined_ = false;
  std::string last_complaint_;
};

}  // namespace drover
