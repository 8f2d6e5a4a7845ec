// The agent and the relay, on a fake clock and fake channels. src/sim has them meet the controller.
#include "agent/agent.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <vector>

#include "base/log.h"
#include "daemon/relay.h"
#include "wire/messages.h"

namespace drover {
namespace {

using std::chrono::seconds;
using ::testing::ElementsAre;

class ManualLoop : public Loop {
 public:
  void Advance(Duration length) {
    const Duration end = now_ + length;
    while (!timers_.empty() && timers_.begin()->first.first <= end) {
      const auto due = timers_.extract(timers_.begin());
      now_ = due.key().first;
      due.mapped()();
    }
    now_ = end;
  }

  Time Now() const override { return Time(now_); }
  Duration Uptime() const override { return now_; }
  TimerId After(Duration delay, std::function<void()> callback) override {
    timers_[{now_ + delay, TimerId{++last_timer_}}] = std::move(callback);
    return TimerId{last_timer_};
  }
  void Cancel(TimerId timer) override {
    std::erase_if(timers_, [&](const auto& entry) { return entry.first.second == timer; });
  }
  void Post(std::function<void()> callback) override { After({}, std::move(callback)); }

 private:
  Duration now_{};
  uint64_t last_timer_ = 0;
  std::map<std::pair<Duration, TimerId>, std::function<void()>> timers_;
};

// The test's end of a channel. It outlives the channel.
struct Peer {
  void Say(const std::string& frame) const { Channel::Handlers(handlers).on_frame(frame); }
  void HangUp() const { Channel::Handlers(handlers).on_closed(Fail("hung up")); }
  void Drain() {
    queued_bytes = 0;
    Channel::Handlers(handlers).on_drained();
  }
  template <class T>
  T Heard(size_t index) const {
    T message;
    EXPECT_TRUE(Decode(heard.at(index), message).ok());
    return message;
  }

  Channel::Handlers handlers;
  std::vector<std::string> heard;
  size_t queued_bytes = 0;
  bool paused = false;
  bool open = true;
};

class PeerChannel : public Channel {
 public:
  explicit PeerChannel(Peer& peer) : peer_(peer) { peer_ = {}; }
  ~PeerChannel() override { peer_.open = false; }
  void Start(Handlers handlers) override { peer_.handlers = std::move(handlers); }
  void Send(std::string_view frame) override { peer_.heard.emplace_back(frame); }
  size_t QueuedBytes() const override { return peer_.queued_bytes; }
  void PauseReading(bool paused) override { peer_.paused = paused; }

 private:
  Peer& peer_;
};

struct RecordingRunner : Runner {
  void OnExit(std::function<void(const Exited&)> handler) override { on_exit = std::move(handler); }
  std::string Incarnation() const override { return "boot"; }
  std::vector<Known> List() const override { return known; }
  void Start(const Launch&, const NodeSettings& settings) override {
    orders.push_back("launch in " + settings.cluster_name);
  }
  void Obey(const Stop&) override { orders.emplace_back("stop"); }
  void Obey(const SignalRun&) override { orders.emplace_back("signal"); }
  void Obey(const Freeze&) override { orders.emplace_back("freeze"); }
  void Obey(const Notify&) override { orders.emplace_back("notify"); }
  void Obey(const Forget&) override { orders.emplace_back("forget"); }

  std::function<void(const Exited&)> on_exit;
  std::vector<Known> known;
  std::vector<std::string> orders;
};

class LinkTest : public ::testing::Test {
 protected:
  LinkTest() { SetLogLevel(LogLevel::kError); }

  Peer controller_;
  bool reachable_ = true;
  int dials_ = 0;
  const DialController dial_ = [this]() -> Result<std::unique_ptr<Channel>> {
    ++dials_;
    if (!reachable_) return Fail("no route");
    return std::unique_ptr<Channel>(std::make_unique<PeerChannel>(controller_));
  };
};

class AgentTest : public LinkTest {
 protected:
  void Tell(const Order& order) { controller_.Say(Encode(order)); }
  void Join() {
    loop_.Advance({});
    Tell(Welcome{{.cluster_name = "test", .silence_limit = seconds(12)}});
  }

  ManualLoop loop_;
  RecordingRunner runner_;
  bool quit_ = false;
  Agent agent_{"node1",
               {},
               {loop_, runner_, dial_, [] { return NodeLoad(); },
                [](size_t count) { return std::string(count, '\xff'); }, [this] { quit_ = true; }}};
};

TEST_F(AgentTest, EachLinkBeginsWithEveryRunAndEveryExitNotYetForgotten) {
  const RunKey running{JobId{1}};
  const RunKey ended{JobId{2}};
  runner_.known = {{running}, {ended, Exited{ended}}};
  for (int link = 1; link <= 2; ++link) {
    loop_.Advance(seconds(1));
    ASSERT_EQ(controller_.heard.size(), 3);
    EXPECT_EQ(controller_.Heard<Hello>(0).protocol, kProtocolVersion);
    EXPECT_THAT(std::get<Register>(controller_.Heard<Report>(1)).runs, ElementsAre(running, ended));
    EXPECT_EQ(std::get<Exited>(controller_.Heard<Report>(2)).run, ended);
    runner_.on_exit({running});
    EXPECT_EQ(std::get<Exited>(controller_.Heard<Report>(3)).run, running);
    controller_.HangUp();
    runner_.on_exit({running});
  }
}

TEST_F(AgentTest, ObeysOrdersAndPassesOverOnesThatItDoesNotKnow) {
  Join();
  for (const Order& order : std::vector<Order>{Launch(), std::monostate(), SignalRun(), Freeze(),
                                               Notify(), Stop(), Forget(), Quit()}) {
    Tell(order);
  }
  EXPECT_THAT(runner_.orders,
              ElementsAre("launch in test", "signal", "freeze", "notify", "stop", "forget"));
  loop_.Advance(seconds(100));
  EXPECT_TRUE(quit_);
  EXPECT_EQ(dials_, 1);
}

TEST_F(AgentTest, KeepsALinkThatAnswersAndGivesUpOnASilentOneWithinTheSilenceLimit) {
  Join();
  for (int beat = 1; beat <= 20; ++beat) {
    loop_.Advance(seconds(3));
    ASSERT_EQ(controller_.heard.size(), 2 + beat);
    Tell(Heartbeat());
  }
  EXPECT_EQ(dials_, 1);
  loop_.Advance(seconds(10));
  EXPECT_EQ(dials_, 2);
  EXPECT_FALSE(agent_.welcomed());
  loop_.Advance(seconds(16));
  EXPECT_EQ(dials_, 3) << "the second link was never welcomed";
}

TEST_F(AgentTest, RedialsQuicklyAtFirstAndThenAboutOnceASecond) {
  reachable_ = false;
  loop_.Advance(Duration(100));
  EXPECT_GE(dials_, 3);
  loop_.Advance(seconds(10));
  dials_ = 0;
  loop_.Advance(seconds(100));
  EXPECT_NEAR(dials_, 100, 2);
}

TEST_F(AgentTest, RefusesALeaderOfAnOlderEpochThanItHasSeen) {
  const auto accepts = [&](uint64_t epoch) {
    if (agent_.welcomed()) controller_.HangUp();
    loop_.Advance(seconds(1));
    Tell(Welcome{.epoch = epoch});
    EXPECT_EQ(controller_.open, agent_.welcomed());
    return agent_.welcomed();
  };
  EXPECT_TRUE(accepts(7));
  EXPECT_FALSE(accepts(6));
  EXPECT_TRUE(accepts(7));
  EXPECT_TRUE(accepts(0));
  EXPECT_FALSE(accepts(6));
  EXPECT_TRUE(accepts(8));
}

TEST_F(AgentTest, DropsALinkThatRefusesOrTalksNonsenseAndTriesAgain) {
  for (const std::string& frame :
       {Encode(Order(Refusal{"unknown node"})), Encode(Order(Launch())), std::string("\xff")}) {
    loop_.Advance(seconds(6));
    ASSERT_TRUE(controller_.open);
    controller_.Say(frame);
    EXPECT_FALSE(controller_.open);
  }
  EXPECT_TRUE(runner_.orders.empty());
}

class RelayTest : public LinkTest {
 protected:
  void Accept() { relay_.AcceptCommand(std::make_unique<PeerChannel>(command_), {{.uid = 7}}); }

  Peer command_;
  Relay relay_{dial_};
};

TEST_F(RelayTest, VouchesForTheCallerAndPassesFramesUntilTheCommandLeaves) {
  Accept();
  command_.Say("question");
  controller_.Say("answer");
  EXPECT_EQ(controller_.Heard<Hello>(0).role, Hello::Role::kRelay);
  EXPECT_EQ(controller_.Heard<Hello>(0).caller.owner.uid, 7);
  EXPECT_EQ(controller_.heard.at(1), "question");
  EXPECT_THAT(command_.heard, ElementsAre("answer"));
  command_.HangUp();
  EXPECT_FALSE(controller_.open);
}

TEST_F(RelayTest, EitherSideWaitsWhileTheOtherIsBehind) {
  Accept();
  for (const auto& [from, to] : {std::pair(&command_, &controller_), {&controller_, &command_}}) {
    to->queued_bytes = kMaxFrameBytes;
    from->Say("more");
    EXPECT_TRUE(from->paused);
    to->Drain();
    EXPECT_FALSE(from->paused);
  }
}

TEST_F(RelayTest, AnswersUnreachableIfItCannotDial) {
  reachable_ = false;
  Accept();
  EXPECT_EQ(std::get<Error>(command_.Heard<ReplyFrame>(0).reply).code, ErrorCode::kUnreachable);
  EXPECT_FALSE(command_.open);
}

TEST_F(RelayTest, ACommandStillGetsWhatWasQueuedWhenTheLinkBroke) {
  Accept();
  command_.queued_bytes = 1;
  controller_.HangUp();
  EXPECT_EQ(std::get<Error>(command_.Heard<ReplyFrame>(0).reply).code, ErrorCode::kUnreachable);
  EXPECT_TRUE(command_.open);
  command_.Drain();
  EXPECT_FALSE(command_.open);
}

}  // namespace
}  // namespace drover
