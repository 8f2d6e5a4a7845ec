#include "step/local_stream.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <optional>
#include <vector>

#include "wire/framing.h"
#include "wire/sockets.h"

namespace drover {
namespace {

class LocalStreamTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends = {};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    caller_.Reset(ends[0]);
    supervisor_ = AcceptLocalStream(*loop_, Fd(ends[1]), "secret");
    supervisor_->Start({.on_frame = [this](std::string_view frame) { heard_.emplace_back(frame); },
                        .on_closed = [this](const Error& why) { closed_ = why; }});
  }

  // Bytes on a Unix socket are there at once, so one turn reads them.
  void Turn() {
    loop_->Post([this] { loop_->Stop(); });
    loop_->Run();
  }

  void Say(std::string_view bytes) {
    ASSERT_TRUE(WriteAll(caller_.get(), bytes).ok());
    Turn();
  }

  std::unique_ptr<IoLoop> loop_ = IoLoop::Create();
  Fd caller_;
  std::unique_ptr<Channel> supervisor_;
  std::vector<std::string> heard_;
  std::optional<Error> closed_;
};

TEST_F(LocalStreamTest, CarriesFramesBothWaysAfterTheSecret) {
  const std::unique_ptr<Channel> srun = OpenLocalStream(*loop_, std::move(caller_), "secret");
  srun->Send("early");
  srun->Start({.on_frame = [this](std::string_view frame) { heard_.emplace_back(frame); }});
  Turn();
  supervisor_->Send("answer");
  Turn();
  EXPECT_THAT(heard_, ::testing::ElementsAre("early", "answer"));
}

TEST_F(LocalStreamTest, TakesTheSecretInPieces) {
  std::string bytes = "Lsecret";
  AppendFrame(bytes, "order");
  for (const char& byte : bytes) Say({&byte, 1});
  EXPECT_THAT(heard_, ::testing::ElementsAre("order"));
}

TEST_F(LocalStreamTest, JudgesOnlyAWholeSecretAndTellsAWrongCallerNothing) {
  supervisor_->Send("private");
  Say("LX");
  EXPECT_FALSE(closed_);
  std::string rest = "ecret";
  AppendFrame(rest, "order");
  Say(rest);
  ASSERT_TRUE(closed_);
  EXPECT_EQ(closed_->code, ErrorCode::kDenied);
  EXPECT_THAT(heard_, ::testing::IsEmpty());
  char byte = 0;
  EXPECT_EQ(recv(caller_.get(), &byte, 1, 0), 0);
}

TEST_F(LocalStreamTest, IsNeverOneOverTcp) {
  EXPECT_TRUE(IsLocalStream(caller_));
  EXPECT_FALSE(IsLocalStream(*ListenTcp("127.0.0.1", 0)));
}

}  // namespace
}  // namespace drover
