#include "http/server.h"

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <future>

#include "base/files.h"
#include "wire/sockets.h"

namespace drover {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr Duration kBrief = std::chrono::milliseconds(100);
constexpr Duration kAmple = std::chrono::seconds(60);
constexpr std::string_view kLastRequest = "GET /echo HTTP/1.1\r\nConnection: close\r\n\r\n";

class HttpServerTest : public testing::Test {
 protected:
  void Start() {
    server_ = *HttpServer::Listen({.limits = limits_});
    server_->Serve([this](HttpExchange& http) { Answer(http); });
  }

  void Answer(HttpExchange& http) {
    const HttpHead& head = http.head();
    if (head.path == "/endless") {
      http.Begin(200, "text/plain");
      size_t written = 0;
      for (const std::string piece(1 << 16, 'x'); http.Write(piece).ok();) written += piece.size();
      written_.set_value(written);
    } else if (head.path == "/wait" || head.path == "/broken") {
      http.Begin(200, "text/plain");
      static_cast<void>(http.Write("begun"));
      if (head.path == "/broken") return http.Abort();
      EXPECT_FALSE(http.Pause(kAmple));
    } else if (head.path == "/unread") {
      http.Respond(401, "text/plain", "no");
    } else if (const Result<std::string> body = http.ReadBody(); body.ok()) {
      http.Respond(200, "text/plain",
                   fmt::format("<{} {} {} {}>", head.path, head.Parameter("q").value_or("-"),
                               head.Cookie("c").value_or("-"), *body),
                   {{"X-Path", head.path}});
    }
  }

  Fd Dial(std::string_view bytes) {
    Fd socket = *ConnectTcp("127.0.0.1", server_->port());
    EXPECT_TRUE(WriteAll(socket.get(), bytes).ok());
    return socket;
  }

  // Until the server closes, or has sent `end`.
  static std::string Hear(const Fd& socket, std::string_view end = {}) {
    std::string heard;
    std::array<char, 4096> piece{};
    for (pollfd watched{socket.get(), POLLIN, 0};
         end.empty() || heard.find(end) == std::string::npos;) {
      EXPECT_EQ(poll(&watched, 1, static_cast<int>(kAmple.count() / 2)), 1);
      const ssize_t count = recv(socket.get(), piece.data(), piece.size(), 0);
      if (count <= 0) break;
      heard.append(piece.data(), count);
    }
    return heard;
  }

  std::string Ask(std::string_view bytes) { return Hear(Dial(bytes)); }

  HttpLimits limits_{.head_bytes = 1024, .body_bytes = 64, .head_time = kAmple};
  std::promise<size_t> written_;
  std::unique_ptr<HttpServer> server_;
};

TEST_F(HttpServerTest, AnswersPipelinedRequestsInOrder) {
  Start();
  EXPECT_THAT(
      Ask("POST /a%20b?q=1+%32 HTTP/1.1\r\nCookie: cc=0; c=3\r\nContent-Length: 2\r\n\r\nhi"
          "POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n1\r\ny\r\n0\r\n\r\n"
          "HEAD /d HTTP/1.1\r\nConnection: close\r\n\r\n"),
      testing::ContainsRegex("<\\/a b 1 2 3 hi>.*<\\/c - - xy>.*Length: 9\r\n\r\n$"));
}

TEST_F(HttpServerTest, RefusesMalformedRequests) {
  Start();
  for (const char* request :
       {"\x16\x03\x01\x02\x01 not HTTP", "GET /%zz HTTP/1.1\r\n\r\n", "GET /%00 HTTP/1.1\r\n\r\n",
        "GET nowhere HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nNo colon\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"}) {
    EXPECT_THAT(Ask(request), StartsWith("HTTP/1.1 400 ")) << request;
  }
}

TEST_F(HttpServerTest, RefusesWhatIsTooLargeBeforeItEnds) {
  Start();
  const std::string filler(2000, 'a');
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_THAT(Ask("GET /" + filler), StartsWith("HTTP/1.1 431 "));
  EXPECT_THAT(Ask("GET / HTTP/1.1\r\nX: " + filler), StartsWith("HTTP/1.1 431 "));
  EXPECT_THAT(Ask(chunked + "1;" + filler), StartsWith("HTTP/1.1 431 "));
  EXPECT_THAT(Ask("POST / HTTP/1.1\r\nContent-Length: 65\r\n\r\n"), StartsWith("HTTP/1.1 413 "));
  EXPECT_THAT(Ask(chunked + "41\r\nabc"), StartsWith("HTTP/1.1 413 "));
}

TEST_F(HttpServerTest, RefusesWhatIsTooSlow) {
  limits_.head_time = limits_.body_time = limits_.idle_time = kBrief * 5;
  Start();
  EXPECT_THAT(Ask("GET / HTTP/1.1\r\nX"), StartsWith("HTTP/1.1 408 "));
  EXPECT_THAT(Ask("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\na"), StartsWith("HTTP/1.1 408 "));
  EXPECT_EQ(Ask(""), "");
}

TEST_F(HttpServerTest, AsksForABodyOnlyIfTheHandlerWantsIt) {
  Start();
  const std::string rest = " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
  EXPECT_THAT(Ask("POST /unread" + rest), StartsWith("HTTP/1.1 401 "));
  const Fd socket = Dial("POST /echo" + rest);
  EXPECT_THAT(Hear(socket, "\r\n\r\n"), StartsWith("HTTP/1.1 100 "));
  ASSERT_TRUE(WriteAll(socket.get(), "hi").ok());
  EXPECT_THAT(Hear(socket, ">"), EndsWith("hi>"));
}

TEST_F(HttpServerTest, AnUnreadBodyIsNotTakenForARequest) {
  Start();
  EXPECT_THAT(Ask(fmt::format("POST /unread HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}",
                              kLastRequest.size(), kLastRequest)),
              EndsWith("\r\n\r\nno"));
}

TEST_F(HttpServerTest, AHeadersValueStaysOnItsLine) {
  Start();
  EXPECT_THAT(Ask("GET /%0d%0aY:1 HTTP/1.0\r\n\r\n"), HasSubstr("X-Path: /?"
                                                                "?Y:1\r\n"));
}

TEST_F(HttpServerTest, AStalledReaderHoldsUpOnlyItsOwnHandler) {
  limits_.stall_time = kBrief;
  Start();
  const Fd stalled = Dial("GET /endless HTTP/1.1\r\n\r\n");
  EXPECT_THAT(Ask(kLastRequest), StartsWith("HTTP/1.1 200 "));
  // No more than the kernel's buffers.
  EXPECT_LT(written_.get_future().get(), size_t{64} << 20);
}

TEST_F(HttpServerTest, AnAbortedResponseLacksItsLastChunk) {
  Start();
  EXPECT_THAT(Ask("GET /broken HTTP/1.1\r\n\r\n"), EndsWith("begun\r\n"));
}

TEST_F(HttpServerTest, NewcomersDisplaceTheIdleButNotTheBusy) {
  limits_.connections = 2;
  Start();
  const Fd busy = Dial("GET /wait HTTP/1.1\r\n\r\n");
  Hear(busy, "begun");
  const Fd idle = Dial("GET /");
  const Fd newcomer = Dial("GET /wait HTTP/1.1\r\n\r\n");
  EXPECT_THAT(Hear(newcomer, "begun"), HasSubstr("begun"));
  EXPECT_EQ(Hear(idle), "");
  EXPECT_THAT(Ask(""), StartsWith("HTTP/1.1 503 "));
  server_.reset();
  EXPECT_THAT(Hear(busy), Not(HasSubstr("0\r\n\r\n")));
}

}  // namespace
}  // namespace drover
