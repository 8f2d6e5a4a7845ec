#include "daemon/leader_finder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <utility>

#include "controller/herald.h"
#include "sim/network.h"

namespace drover::sim {
namespace {

class LeaderFinderTest : public testing::Test {
 protected:
  // It answers any frame but a watcher's with its own name.
  struct FakeController {
    explicit FakeController(Loop& loop) : herald(loop, state) {}

    ControllerState state{.beat = Duration(500)};
    Herald herald;
    std::vector<std::unique_ptr<Channel>> callers;
  };

  LeaderFinderTest() {
    for (const char* name : {"one", "two"}) controllers_.try_emplace(name, process_);
  }

  Result<std::unique_ptr<Channel>> Connect(const std::string& name) {
    auto [near, far] = network_.Connect({"node", process_.life()}, {name, process_.life()});
    FakeController& controller = controllers_.at(name);
    const size_t place = controller.callers.size();
    controller.callers.push_back(std::move(far));
    const auto answer = [&controller, place, name](std::string_view frame) {
      if (frame == "who") return controller.callers[place]->Send(name);
      controller.herald.Accept(std::move(controller.callers[place]), {});
    };
    controller.callers[place]->Start({.on_frame = answer, .on_closed = [](const Error&) {}});
    return std::move(near);
  }

  void Lead(const std::string& name, uint64_t epoch) {
    FakeController& controller = controllers_.at(name);
    controller.state.leads = epoch != 0;
    controller.state.epoch = epoch;
    controller.herald.Announce();
  }

  // The next frame on the channel, or why it closed.
  std::string Hear() {
    bool late = false;
    const Loop::TimerId limit = process_.After(std::chrono::minutes(1), [&] { late = true; });
    while (heard_.empty() && !late) timeline_.Step();
    process_.Cancel(limit);
    return std::exchange(heard_, "");
  }

  void Ask() {
    channel_ = finder_->Dial();
    channel_->Start({.on_frame = [this](std::string_view frame) { heard_ = frame; },
                     .on_closed = [this](const Error& why) { heard_ = why.message; }});
    channel_->Send("who");
  }

  Timeline timeline_{1};
  Network network_{timeline_};
  Process process_{timeline_};
  std::map<std::string, FakeController> controllers_;
  std::shared_ptr<LeaderFinder> finder_ = std::make_shared<LeaderFinder>(
      process_, Endpoint{"one", 1, {"two"}},
      [this](const Endpoint& endpoint) { return Connect(endpoint.address); });
  std::unique_ptr<Channel> channel_;
  std::string heard_;
};

TEST_F(LeaderFinderTest, FramesWaitForALeader) {
  Ask();
  process_.After(std::chrono::seconds(1), [this] { Lead("two", 5); });
  EXPECT_EQ(Hear(), "two");
}

TEST_F(LeaderFinderTest, SaysWhyNoneLeads) {
  controllers_.at("two").state.trouble = "etcd has no quorum";
  Ask();
  EXPECT_EQ(Hear(), "no controller leads (one: it stands by; two: etcd has no quorum)");
}

TEST_F(LeaderFinderTest, LeavesALeaderThatClosesNothingAndNeverGoesBackToIt) {
  Lead("one", 5);
  Ask();
  EXPECT_EQ(Hear(), "one");
  network_.CutOff("one");
  Lead("two", 6);
  EXPECT_EQ(Hear(), "the controller at two leads now");
  Ask();
  EXPECT_EQ(Hear(), "two");

  network_.Rejoin("one");
  Lead("two", 0);
  EXPECT_EQ(Hear(), "");
  Ask();
  EXPECT_THAT(Hear(), testing::HasSubstr("one: it claims to lead, but a later leader was seen"));
  Lead("one", 7);
  Ask();
  EXPECT_EQ(Hear(), "one");
}

}  // namespace
}  // namespace drover::sim
