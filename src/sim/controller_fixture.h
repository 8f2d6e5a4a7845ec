// A real controller and agent without faults, for tests that ask one thing at a time.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "agent/agent.h"
#include "config/slurm_conf.h"
#include "controller/controller.h"
#include "sim/network.h"
#include "sim/process.h"
#include "sim/seeds_fixture.h"
#include "store/memory_disk.h"
#include "wire/messages.h"

namespace drover::sim {

// Its runs go on until they are stopped.
class EndlessRunner : public Runner {
 public:
  explicit EndlessRunner(Loop& loop) : loop_(loop) {}

  void OnExit(std::function<void(const Exited&)> handler) override {
    on_exit_ = std::move(handler);
  }
  std::string Incarnation() const override { return "only"; }
  std::vector<Known> List() const override { return runs_; }
  void Start(const Launch& order, const NodeSettings& /*settings*/) override {
    if (std::ranges::count(runs_, order.run, &Known::run) == 0) runs_.push_back({order.run});
  }
  void Obey(const Stop& order) override {
    const auto known = std::ranges::find(runs_, order.run, &Known::run);
    if (known == runs_.end() || known->exited) return;
    const Exited exited{.run = order.run, .how = Exited::How::kStopped};
    known->exited = exited;
    loop_.Post([this, exited] { on_exit_(exited); });
  }
  void Obey(const SignalRun& /*order*/) override {}
  void Obey(const Freeze& /*order*/) override {}
  void Obey(const Notify& /*order*/) override {}
  void Obey(const Forget& order) override {
    std::erase_if(runs_, [&](const Known& known) { return known.run == order.run; });
  }

 private:
  Loop& loop_;
  std::vector<Known> runs_;
  std::function<void(const Exited&)> on_exit_;
};

class ControllerFixture : public ::testing::Test {
 protected:
  ControllerFixture() { SetLogLevel(LogLevel::kQuiet); }
  ~ControllerFixture() override { StopController(); }

  static Caller Person(uint32_t uid, const std::string& name) {
    return {.owner = {uid, uid, name, name}, .groups = {name}, .host = "login"};
  }
  static Caller Root() { return Person(0, "root"); }

  // Node n1 has an agent. `settings` may add others, which have none.
  void Start(const std::string& settings) {
    Result<ClusterConfig> config = ParseClusterConfig(R"(
        ClusterName=sim SlurmctldHost=head StateSaveLocation=/state SlurmdTimeout=0
        SelectType=select/cons_tres SelectTypeParameters=CR_Core
        NodeName=n1 CPUs=16 RealMemory=5000
        PartitionName=all Nodes=n1 Default=YES
        )" + settings,
                                                      "/simulated/slurm.conf");
    CHECK(config.ok());
    config_ = *std::move(config);
    config_.slurm_uid = kSlurmUid;
    RestartController();
    const auto dial = [this]() -> Result<std::unique_ptr<Channel>> {
      auto [near, far] = network_.Connect({"n1", others_.life()}, {"head", head_->life()});
      controller_->AcceptPeer(std::move(far), {});
      return std::move(near);
    };
    agent_ = std::make_unique<Agent>(
        "n1", AgentInfo{.hardware = config_.nodes.front().hardware},
        Agent::Surroundings{.loop = others_,
                            .runner = runner_,
                            .dial = dial,
                            .measure_load = [] { return NodeLoad(); },
                            .random_bytes = [this](size_t count) { return timeline_.Bytes(count); },
                            .quit = [] {}});
    while (!agent_->welcomed()) timeline_.Step();
  }

  void RestartController() {
    StopController();
    head_ = std::make_unique<Head>(timeline_, clock_error_);
    Result<std::unique_ptr<Controller>> started = Controller::Start(
        config_, {.loop = *head_,
                  .disk = disk_,
                  .history_path = folder_.path() + "/history",
                  .directory_path = folder_.path() + "/directory",
                  .query_worker = head_->AddWorker(),
                  .history_worker = head_->AddWorker(),
                  .snapshot_worker = head_->AddWorker(),
                  .random_bytes = [this](size_t count) { return timeline_.Bytes(count); },
                  .reload_config = [this] { return config_; },
                  .stop = [this](const Status& why) { has_stopped_ = why.ok(); }});
    CHECK(started.ok());
    controller_ = *std::move(started);
  }

  RequestFrame Frame(Request request) {
    return {kProtocolVersion, timeline_.Bytes(kRequestIdBytes), std::move(request)};
  }

  // Returns the parts of the answer. A controller that is shut down by it is started again.
  std::vector<Reply> Exchange(const Caller& caller, const RequestFrame& request) {
    auto [near, far] = network_.Connect({"head", others_.life()}, {"head", head_->life()});
    controller_->AcceptCommand(std::move(far), caller);
    std::vector<Reply> parts;
    bool more = true;
    near->Start({[&](std::string_view bytes) {
                   ReplyFrame frame;
                   CHECK(Decode(bytes, frame).ok());
                   more = frame.more;
                   parts.push_back(std::move(frame.reply));
                 },
                 [](const Error&) {}});
    near->Send(Encode(request));
    const Duration deadline = timeline_.elapsed() + std::chrono::minutes(1);
    while (more && timeline_.elapsed() < deadline) timeline_.Step();
    if (more) parts.emplace_back(Fail("there was no answer"));
    if (std::exchange(has_stopped_, false)) RestartController();
    return parts;
  }

  // For what must succeed. Returns the last part.
  template <class T>
  T::Reply Ask(const Caller& caller, const T& request) {
    std::vector<Reply> parts = Exchange(caller, Frame(request));
    if (auto* reply = std::get_if<typename T::Reply>(&parts.back())) return std::move(*reply);
    ADD_FAILURE() << std::get<Error>(parts.back()).message;
    return {};
  }

  void Wait(Duration length) {
    const Duration end = timeline_.elapsed() + length;
    while (timeline_.elapsed() < end) timeline_.Step();
  }

  Time Now() const { return head_->Now(); }
  // Of the controller's host alone.
  void MoveClock(Duration change) { clock_error_ += change; }

  static constexpr uint32_t kSlurmUid = 900;

 private:
  class Head : public Process {
   public:
    Head(Timeline& timeline, const Duration& clock_error)
        : Process(timeline), clock_error_(clock_error) {}
    Time Now() const override { return Process::Now() + clock_error_; }

   private:
    const Duration& clock_error_;
  };

  void StopController() {
    if (head_) head_->Kill(false);
    if (head_) head_->DropCallbacks();
    controller_.reset();
    head_.reset();
  }

  ScratchFolder folder_;
  Timeline timeline_{1};
  Network network_{timeline_};
  MemoryDisk disk_{1, size_t{4} << 10};
  ClusterConfig config_;
  Duration clock_error_{};
  Process others_{timeline_};
  EndlessRunner runner_{others_};
  std::unique_ptr<Agent> agent_;
  std::unique_ptr<Head> head_;
  std::unique_ptr<Controller> controller_;
  bool has_stopped_ = false;
};

}  // namespace drover::sim
