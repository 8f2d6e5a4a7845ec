// Authenticated channels over loopback, with real munged processes and real key files.
#include "daemon/authenticator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <vector>

#include "base/random.h"
#include "daemon/command_socket.h"
#include "daemon/munge_cipher.h"
#include "wire/client.h"
#include "wire/locate.h"

namespace drover {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kMunged = "/usr/sbin/munged";

class AuthenticatorTest : public ::testing::Test {
 protected:
  AuthenticatorTest() { CHECK(mkdtemp(folder_.data()) != nullptr); }

  ~AuthenticatorTest() override {
    for (const pid_t pid : mungeds_) {
      kill(pid, SIGKILL);
      waitpid(pid, nullptr, 0);
    }
    std::filesystem::remove_all(folder_);
  }

  std::string NewKey(const std::string& name) {
    std::string path = JoinPath(folder_, name);
    CHECK(ReplaceFile(path, RandomBytes(64) + "x", 0600).ok());
    return path;
  }

  AuthConfig StartMunged() {
    const std::string key = NewKey(fmt::format("munge{}", mungeds_.size()));
    AuthConfig config{.type = AuthConfig::Type::kMunge, .munge_socket = key + ".sock"};
    const std::vector<std::string> options = {"--key-file=" + key, "--socket=" + key + ".sock",
                                              "--pid-file=" + key + ".pid",
                                              "--seed-file=" + key + ".seed"};
    const pid_t pid = fork();
    if (pid == 0) {
      close(STDERR_FILENO);
      execl(kMunged, kMunged, "--force", "--foreground", options[0].c_str(), options[1].c_str(),
            options[2].c_str(), options[3].c_str(), nullptr);
      _exit(1);
    }
    mungeds_.push_back(pid);
    while (!CheckMunge(config).ok()) {
      CHECK(waitpid(pid, nullptr, WNOHANG) == 0);
      usleep(10'000);
    }
    return config;
  }

  // It echoes each frame.
  void Serve(const AuthConfig& config) {
    server_ = *Authenticator::Open(*loop_, config);
    listener_ = server_->Serve(Listen(), [this](std::unique_ptr<Channel> channel, Peer peer) {
      peers_.push_back(std::move(peer));
      channel->Start({[to = channel.get()](std::string_view frame) { to->Send(frame); }});
      served_.push_back(std::move(channel));
    });
  }

  Fd Listen() {
    Fd socket = *ListenTcp("127.0.0.1", 0);
    endpoint_ = {"127.0.0.1", LocalPort(socket.get())};
    return socket;
  }

  // The first frame that comes back, or why the channel closed.
  std::string Exchange(std::unique_ptr<Channel> channel, std::string_view frame) {
    std::string answer;
    const auto finish = [&](std::string_view text) {
      answer = text;
      channel.reset();
      loop_->Stop();
    };
    channel->Start({finish, [&](const Error& why) { finish(why.message); }});
    channel->Send(frame);
    loop_->Run();
    return answer;
  }

  std::string Ping(const AuthConfig& config) {
    return Exchange(*(*Authenticator::Open(*loop_, config))->Dial(endpoint_), "ping");
  }

  // TLS with MUNGE's public key, and nothing proved: what anyone can have.
  std::unique_ptr<Channel> Anonymous(Fd socket, Tls::Side side) {
    return MakeSocketChannel(*loop_, std::move(socket),
                             tls_->Begin(side, std::span(&PublicKeyForMunge(), 1)));
  }

  std::string Present(std::string_view frame) {
    return Exchange(Anonymous(*ConnectTcp(endpoint_.address, endpoint_.port), Tls::Side::kClient),
                    frame);
  }

  std::string folder_ = ::testing::TempDir() + "drover-auth-XXXXXX";
  std::vector<pid_t> mungeds_;
  std::unique_ptr<IoLoop> loop_ = IoLoop::Create();
  std::unique_ptr<Tls> tls_ = *Tls::Create();
  std::unique_ptr<Authenticator> server_;
  std::unique_ptr<Listener> listener_;
  Endpoint endpoint_;
  std::vector<Peer> peers_;
  std::vector<std::unique_ptr<Channel>> served_;
};

TEST_F(AuthenticatorTest, OneMungeKeyIsAccepted) {
  const AuthConfig munge = StartMunged();
  Serve(munge);
  EXPECT_EQ(Ping(munge), "ping");
  ASSERT_EQ(peers_.size(), 1U);
  EXPECT_FALSE(peers_[0].user);
  EXPECT_EQ(peers_[0].address, "127.0.0.1");
}

TEST_F(AuthenticatorTest, AnotherMungeKeyIsRefused) {
  Serve(StartMunged());
  EXPECT_THAT(Ping(StartMunged()), HasSubstr("wrong MUNGE key"));
  EXPECT_TRUE(peers_.empty());
}

TEST_F(AuthenticatorTest, AMungedThatIsDownIsNamed) {
  const AuthConfig down{.type = AuthConfig::Type::kMunge, .munge_socket = folder_ + "/none"};
  Serve(down);
  EXPECT_THAT(Ping(StartMunged()), HasSubstr("the other end says: munged is not answering"));
  EXPECT_THAT(Ping(down), HasSubstr("error: munged is not answering"));
}

TEST_F(AuthenticatorTest, ACredentialFromAnotherConnectionIsRefused) {
  const AuthConfig munge = StartMunged();
  // A listener that is no daemon keeps what it is sent, and hangs up.
  std::string kept;
  std::unique_ptr<Channel> caught;
  const auto impostor = Listener::Create(*loop_, Listen(), [&](Fd socket) {
    caught = Anonymous(std::move(socket), Tls::Side::kServer);
    caught->Start({[&](std::string_view frame) {
      kept = frame;
      caught.reset();
    }});
  });
  EXPECT_THAT(Ping(munge), HasSubstr("closed"));
  ASSERT_THAT(kept, StartsWith("CMUNGE:"));
  Serve(munge);
  EXPECT_THAT(Present(kept), StartsWith("Rforeign MUNGE credential"));
  EXPECT_THAT(Present(kept), StartsWith("Rreplayed MUNGE credential"));
  EXPECT_TRUE(peers_.empty());
}

TEST_F(AuthenticatorTest, OnesOwnCredentialSentBackIsRefused) {
  const AuthConfig munge = StartMunged();
  std::unique_ptr<Channel> caught;
  const auto mirror = Listener::Create(*loop_, Listen(), [&](Fd socket) {
    caught = Anonymous(std::move(socket), Tls::Side::kServer);
    caught->Start({[&](std::string_view frame) { caught->Send(frame); }});
  });
  EXPECT_THAT(Ping(munge), HasSubstr("foreign MUNGE credential"));
}

TEST_F(AuthenticatorTest, AStrangerGetsNoFurtherWithoutACredential) {
  Serve(StartMunged());
  for (const std::string& frame :
       {std::string("A"), std::string(), std::string("Cjunk"), std::string(5000, 'C')}) {
    EXPECT_THAT(Present(frame), StartsWith("R"));
  }
  EXPECT_TRUE(peers_.empty());
}

TEST_F(AuthenticatorTest, AKeyAndMungeDoNotMix) {
  const AuthConfig munge = StartMunged();
  const AuthConfig key{.type = AuthConfig::Type::kKey, .key_file = NewKey("key")};
  Serve(munge);
  EXPECT_THAT(Ping(key), HasSubstr("AuthType"));
  ASSERT_TRUE(server_->Reload(key).ok());
  EXPECT_THAT(Ping(munge), HasSubstr("AuthType"));
  EXPECT_EQ(Ping(key), "ping");
}

TEST_F(AuthenticatorTest, TheOldKeyIsAcceptedForAsLongAsItsFileIsThere) {
  const AuthConfig fresh{.type = AuthConfig::Type::kKey, .key_file = NewKey("key")};
  const AuthConfig old{.type = AuthConfig::Type::kKey, .key_file = NewKey("key.old")};
  Serve(fresh);
  EXPECT_EQ(Ping(fresh), "ping");
  EXPECT_EQ(Ping(old), "ping");
  std::filesystem::rename(old.key_file, folder_ + "/retired");
  ASSERT_TRUE(server_->Reload(fresh).ok());
  EXPECT_THAT(Ping({.type = AuthConfig::Type::kKey, .key_file = folder_ + "/retired"}),
              HasSubstr("different keys"));
}

TEST_F(AuthenticatorTest, ADaemonWithMungeDialsNowhereForACommand) {
  Serve(StartMunged());
  EXPECT_FALSE(server_->DialForCommand(endpoint_).ok());
}

TEST_F(AuthenticatorTest, ACommandReachesAnotherDaemonThroughItsLocalOne) {
  const AuthConfig key{.type = AuthConfig::Type::kKey, .key_file = NewKey("key")};
  server_ = *Authenticator::Open(*loop_, key);
  Hello hello;
  listener_ = server_->Serve(Listen(), [&](std::unique_ptr<Channel> channel, const Peer&) {
    channel->Start({[&, to = channel.get()](std::string_view frame) {
      if (hello.protocol == 0) return CHECK(Decode(frame, hello).ok());
      to->Send(Encode(ReplyFrame{Script{"far"}}));
    }});
    served_.push_back(std::move(channel));
  });
  const ClientConfig config{.socket_folder = folder_, .auth = key};
  const auto local = *CommandSocket::Open(JoinPath(folder_, kControllerSocket), true);
  local->Serve(*loop_, *server_, [&](std::unique_ptr<Channel> channel, const Caller&) {
    channel->Start(
        {[to = channel.get()](std::string_view) { to->Send(Encode(ReplyFrame{Script{"near"}})); }});
    served_.push_back(std::move(channel));
  });
  std::string answers;
  std::thread command([&] {
    for (const Result<Script>& answer :
         {Client(config, {"far", endpoint_}).Call(GetScript()), Client(config).Call(GetScript())}) {
      answers += (answer.ok() ? answer->text : answer.error().message) + " ";
    }
    loop_->Post([&] { loop_->Stop(); });
  });
  loop_->Run();
  command.join();
  EXPECT_EQ(answers, "far near ");
  EXPECT_EQ(hello.caller.owner.uid, geteuid());
}

TEST(CallerOf, AUserIsNoOneElse) {
  const Peer user{.user = Caller{.owner = {.uid = 7, .user = "seven"}}};
  const Hello as_root{kProtocolVersion, Hello::Role::kRelay, Caller{.owner = {.uid = 0}}};
  EXPECT_EQ(CallerOf(user, as_root)->owner.uid, 7U);
  EXPECT_EQ(CallerOf(Peer(), as_root)->owner.uid, 0U);
  EXPECT_THAT(CallerOf(user, {kProtocolVersion, Hello::Role::kAgent}).error().message,
              AllOf(HasSubstr("root or SlurmUser"), HasSubstr("seven")));
}

}  // namespace
}  // namespace drover
