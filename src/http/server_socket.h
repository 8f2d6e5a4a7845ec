// An accepted connection's bytes, plain or through TLS, read and written with deadlines.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

struct ssl_st;
struct ssl_ctx_st;

namespace drover {

using ServerTls = std::shared_ptr<ssl_ctx_st>;

Result<ServerTls> LoadServerTls(const std::string& certificate_file, const std::string& key_file);

// The errors are kTimedOut, and kInterrupted for a connection that has ended in any way.
class ServerSocket {
 public:
  using Clock = std::chrono::steady_clock;

  // Does not own `fd`, which must be non-blocking. `tls` may be null.
  ServerSocket(int fd, const ServerTls& tls);

  int fd() const { return fd_; }
  bool secure() const { return ssl_ != nullptr; }

  // Appends at least one byte. The first call also shakes hands.
  Status ReadMore(std::string& buffer, Clock::time_point deadline);
  Status WriteAll(std::string_view bytes, Duration stall_time);
  // Closing with input unread would reset the connection, and the peer might never see the answer.
  void SayGoodbye();

 private:
  // After a read or write that returned `result` and did nothing.
  Status AwaitRetry(int64_t result, int16_t plain_event, Clock::time_point deadline);

  int fd_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace drover
