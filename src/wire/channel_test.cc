// The real loop, sockets, channels and TLS, together.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <vector>

#include "base/log.h"
#include "wire/framing.h"
#include "wire/io_loop.h"
#include "wire/sockets.h"
#include "wire/tls.h"

namespace drover {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::pair<Fd, Fd> SocketPair(int flags = SOCK_NONBLOCK) {
  std::array<int, 2> fds = {};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM | flags, 0, fds.data()) == 0);
  return {Fd(fds[0]), Fd(fds[1])};
}

// A started channel, and all that has come out of it.
struct End {
  void Start(std::unique_ptr<Channel> made) {
    channel = std::move(made);
    channel->Start({[this](std::string_view frame) { frames.emplace_back(frame); },
                    [this](const Error& why) { closed = why; }, [this] { ++drains; }});
  }

  std::unique_ptr<Channel> channel;
  std::vector<std::string> frames;
  std::optional<Error> closed;
  int drains = 0;
};

class LoopTest : public ::testing::Test {
 protected:
  void Turn(int count = 1) {
    for (int i = 0; i < count; ++i) {
      loop_->Post([this] { loop_->Stop(); });
      loop_->Run();
    }
  }

  bool RunUntil(const std::function<bool()>& done) {
    const Duration deadline = loop_->Uptime() + std::chrono::seconds(60);
    while (!done() && loop_->Uptime() < deadline) Turn();
    return done();
  }

  std::unique_ptr<IoLoop> loop_ = IoLoop::Create();
};

TEST_F(LoopTest, TimersFireInOrderUnlessCancelled) {
  std::vector<int> fired;
  loop_->After(Duration(1), [&] { fired.push_back(1); });
  loop_->After(Duration(5), [&] { fired.push_back(5); });
  loop_->After(kUnlimited, [&] { fired.push_back(-1); });
  loop_->Cancel(loop_->After({}, [&] { fired.push_back(-1); }));
  ASSERT_TRUE(RunUntil([&] { return fired.size() >= 2; }));
  EXPECT_THAT(fired, ElementsAre(1, 5));
}

TEST_F(LoopTest, PostedCallbacksWaitForAllInputThatIsReady) {
  std::array<End, 20> ends;
  std::vector<Fd> peers;
  for (End& end : ends) {
    auto [near, far] = SocketPair();
    end.Start(MakePlainChannel(*loop_, std::move(near)));
    peers.push_back(std::move(far));
  }
  size_t handled_before = 0;
  loop_->After({}, [&] {
    for (const Fd& peer : peers) ASSERT_TRUE(WriteAll(peer.get(), std::string(4, '\0')).ok());
    loop_->Post([&] {
      for (const End& end : ends) handled_before += end.frames.size();
      loop_->Stop();
    });
  });
  loop_->Run();
  EXPECT_EQ(handled_before, ends.size());
}

TEST_F(LoopTest, AWorkerPostsBackInOrderAndFinishesItsTasks) {
  std::vector<int> seen;
  auto worker = StartWorkerThread();
  for (int i = 0; i < 1000; ++i) {
    worker->Run([&, i] { loop_->Post([&, i] { seen.push_back(i); }); });
  }
  worker->Run([&] { loop_->Post([&] { loop_->Stop(); }); });
  loop_->Run();
  worker.reset();
  EXPECT_EQ(seen.size(), 1000);
  EXPECT_TRUE(std::is_sorted(seen.begin(), seen.end()));
}

TEST_F(LoopTest, AWatchRepeatsWhileReadyAndLeavesADescriptorBlocking) {
  const auto [near, far] = SocketPair(0);
  const int fd = near.get();
  std::string got;
  const auto watch =
      loop_->WatchFd(fd, [&] { EXPECT_EQ(read(fd, &got.append(1, ' ').back(), 1), 1); }, {});
  watch->Want(true, false);
  ASSERT_TRUE(WriteAll(far.get(), "abc").ok());
  Turn(10);
  EXPECT_EQ(got, "abc");
  EXPECT_EQ(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);

  std::unique_ptr<IoLoop::Watch> second = loop_->WatchFd(fd, {}, [&] { second.reset(); });
  second->Want(false, true);
  EXPECT_TRUE(RunUntil([&] { return second == nullptr; }));
}

TEST_F(LoopTest, ARegularFileIsAlwaysReady) {
  const Fd file = *OpenFile("/proc/self/exe", O_RDONLY);
  int calls = 0;
  const auto watch = loop_->WatchFd(file.get(), [&] { ++calls; }, {});
  watch->Want(true, false);
  EXPECT_TRUE(RunUntil([&] { return calls >= 3; }));
}

TEST_F(LoopTest, SignalsReachTheirCallbacks) {
  int count = 0;
  loop_->OnSignal(SIGUSR1, [&] { count += 1; });
  loop_->OnSignal(SIGUSR2, [&] { count += 10; });
  raise(SIGUSR1);
  raise(SIGUSR2);
  EXPECT_TRUE(RunUntil([&] { return count == 11; }));
}

TEST_F(LoopTest, AnOversizedFrameClosesTheChannelAfterThoseBeforeIt) {
  auto [near, far] = SocketPair();
  End end;
  end.Start(MakePlainChannel(*loop_, std::move(near)));
  std::string bytes;
  AppendFrame(bytes, "fine");
  ASSERT_TRUE(WriteAll(far.get(), bytes + "\xff\xff\xff\xff").ok());
  ASSERT_TRUE(RunUntil([&] { return end.closed.has_value(); }));
  EXPECT_THAT(end.frames, ElementsAre("fine"));
  EXPECT_THAT(end.closed->message, HasSubstr("above the limit"));
}

TEST_F(LoopTest, ABusyPeerDoesNotStarveAnother) {
  auto [busy_near, busy_far] = SocketPair();
  auto [quiet_near, quiet_far] = SocketPair();
  End busy;
  End quiet;
  busy.Start(MakePlainChannel(*loop_, std::move(busy_near)));
  quiet.Start(MakePlainChannel(*loop_, std::move(quiet_near)));
  ASSERT_TRUE(WriteAll(busy_far.get(), std::string(40'000, '\0')).ok());
  ASSERT_TRUE(WriteAll(quiet_far.get(), std::string(4, '\0')).ok());
  ASSERT_TRUE(RunUntil([&] { return !quiet.frames.empty(); }));
  EXPECT_LT(busy.frames.size(), 2000);
  EXPECT_TRUE(RunUntil([&] { return busy.frames.size() == 10'000; }));
}

TEST_F(LoopTest, TcpWorksOverIpv4AndIpv6) {
  for (const char* address : {"127.0.0.1", "::1", "localhost"}) {
    Result<Fd> socket = ListenTcp(address, 0);
    if (!socket.ok() && address == std::string("::1")) continue;  // This host has no IPv6.
    const uint16_t port = LocalPort(socket->get());
    EXPECT_EQ(ListenTcp(address, port).error().code, ErrorCode::kBusy);
    End server;
    End client;
    const auto listener = Listener::Create(*loop_, *std::move(socket), [&](Fd accepted) {
      server.Start(MakePlainChannel(*loop_, std::move(accepted)));
    });
    client.Start(MakePlainChannel(*loop_, *ConnectTcp(address, port)));
    client.channel->Send(address);
    ASSERT_TRUE(RunUntil([&] { return !server.frames.empty(); }));
    EXPECT_THAT(server.frames, ElementsAre(address));
  }
}

TEST_F(LoopTest, AListenerGoesOnOnceThereAreDescriptorsAgain) {
  Fd socket = *ListenTcp("127.0.0.1", 0);
  const Fd client = *ConnectTcp("127.0.0.1", LocalPort(socket.get()));
  bool accepted = false;
  const auto listener = Listener::Create(*loop_, std::move(socket), [&](Fd) { accepted = true; });
  SetLogLevel(LogLevel::kError);
  rlimit usual = {};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  Turn(3);
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_FALSE(accepted);
  EXPECT_TRUE(RunUntil([&] { return accepted; }));
}

// The parameter is whether the channels have TLS.
class ChannelTest : public LoopTest, public ::testing::WithParamInterface<bool> {
 protected:
  ChannelTest() {
    auto [near, far] = SocketPair();
    client_.Start(Wrap(std::move(near), Tls::Side::kClient));
    server_.Start(Wrap(std::move(far), Tls::Side::kServer));
  }

  std::unique_ptr<Channel> Wrap(Fd socket, Tls::Side side) {
    return GetParam() ? tls_->Wrap(*loop_, std::move(socket), side, "key")
                      : MakePlainChannel(*loop_, std::move(socket));
  }

  std::unique_ptr<Tls> tls_ = *Tls::Create();
  End client_;
  End server_;
};
INSTANTIATE_TEST_SUITE_P(PlainAndTls, ChannelTest, ::testing::Bool());

TEST_P(ChannelTest, CarriesFramesOfEverySizeBothWays) {
  const std::vector<std::string> frames = {"a", "", std::string(kMaxFrameBytes, 'b'), "c"};
  for (const std::string& frame : frames) client_.channel->Send(frame);
  server_.channel->SendAll(frames);
  ASSERT_TRUE(RunUntil([&] { return client_.frames.size() + server_.frames.size() == 8; }));
  EXPECT_TRUE(client_.frames == frames && server_.frames == frames);
  EXPECT_EQ(client_.drains, 1);
  client_.channel->Send(std::string(kMaxFrameBytes + 1, 'd'));
  ASSERT_TRUE(RunUntil([&] { return client_.closed && server_.closed; }));
  EXPECT_THAT(client_.closed->message, HasSubstr("too large to send"));
}

TEST_P(ChannelTest, PausingHoldsFramesBackAndSlowsTheSender) {
  server_.channel->PauseReading(true);
  for (int i = 0; i < 100; ++i) client_.channel->Send(std::string(50'000, 'x'));
  Turn(50);
  EXPECT_TRUE(server_.frames.empty());
  EXPECT_GT(client_.channel->QueuedBytes(), 1'000'000);
  server_.channel->PauseReading(false);
  EXPECT_TRUE(RunUntil([&] { return server_.frames.size() == 100 && client_.drains == 1; }));
}

TEST_P(ChannelTest, APeersLastWordsArriveEvenIfWritingToItFails) {
  client_.channel->Send("hello");
  ASSERT_TRUE(RunUntil([&] { return !server_.frames.empty(); }));
  server_.channel->Send("goodbye");
  server_.channel.reset();
  client_.channel->Send("anyone there?");
  EXPECT_FALSE(client_.closed.has_value());
  ASSERT_TRUE(RunUntil([&] { return client_.closed.has_value(); }));
  EXPECT_THAT(client_.frames, ElementsAre("goodbye"));
}

TEST_P(ChannelTest, AHandlerMayReplaceTheHandlersOrDestroyTheChannel) {
  std::vector<std::string> seen;
  server_.channel->Start({[&](std::string_view first) {
    server_.channel->Start({[&](std::string_view second) {
      server_.channel.reset();
      seen.emplace_back(second);
    }});
    seen.emplace_back(first);
  }});
  for (const char* frame : {"1", "2", "3"}) client_.channel->Send(frame);
  ASSERT_TRUE(RunUntil([&] { return client_.closed.has_value(); }));
  EXPECT_THAT(seen, ElementsAre("1", "2"));
}

TEST_F(LoopTest, TlsWithAWrongKeyDeliversNothingAndBothEndsSayWhy) {
  const std::unique_ptr<Tls> tls = *Tls::Create();
  auto [near, far] = SocketPair();
  End client;
  End server;
  client.Start(tls->Wrap(*loop_, std::move(near), Tls::Side::kClient, "one key"));
  server.Start(tls->Wrap(*loop_, std::move(far), Tls::Side::kServer, "another"));
  for (End* end : {&client, &server}) end->channel->Send("secret");
  ASSERT_TRUE(RunUntil([&] { return client.closed && server.closed; }));
  for (const End* end : {&client, &server}) {
    EXPECT_TRUE(end->frames.empty());
    EXPECT_EQ(end->closed->code, ErrorCode::kDenied);
    EXPECT_THAT(end->closed->message, HasSubstr("different keys"));
  }
}

TEST_F(LoopTest, TlsRefusesAPeerThatSpeaksPlainly) {
  const std::unique_ptr<Tls> tls = *Tls::Create();
  auto [near, far] = SocketPair();
  End client;
  End server;
  client.Start(MakePlainChannel(*loop_, std::move(near)));
  server.Start(tls->Wrap(*loop_, std::move(far), Tls::Side::kServer, "key"));
  client.channel->Send("let me in");
  ASSERT_TRUE(RunUntil([&] { return server.closed.has_value(); }));
  EXPECT_TRUE(server.frames.empty());
  EXPECT_THAT(server.closed->message, HasSubstr("handshake failed"));
}

}  // namespace
}  // namespace drover
