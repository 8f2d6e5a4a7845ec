#include "http/server_socket.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace drover {
namespace {

constexpr size_t kSocketPieceBytes = size_t{16} << 10;
constexpr Duration kGoodbyeTime = std::chrono::seconds(1);

Error PeerHasGone() { return Fail(ErrorCode::kInterrupted, "the connection has ended"); }

Error TlsFileError(std::string_view what, const std::string& path) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  const char* reason =
      ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  return Fail("cannot use the {} in {}: {}", what, path,
              reason != nullptr ? reason : "it is of another kind than the certificate's");
}

bool AwaitReady(int fd, int16_t event, ServerSocket::Clock::time_point deadline) {
  const auto left = std::chrono::ceil<Duration>(deadline - ServerSocket::Clock::now());
  pollfd watched{fd, event, 0};
  return left > Duration() &&
         poll(&watched, 1, static_cast<int>(std::min<int64_t>(left.count(), INT32_MAX))) != 0;
}

}  // namespace

Result<ServerTls> LoadServerTls(const std::string& certificate_file, const std::string& key_file) {
  ServerTls tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!tls) return Fail("OpenSSL cannot make a server's context");
  SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(tls.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(tls.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(tls.get(), SSL_SESS_CACHE_OFF);
  // Otherwise it would ask at the terminal for a key's passphrase.
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(tls.get(), certificate_file.c_str()) != 1)
    return TlsFileError("certificate", certificate_file);
  if (SSL_CTX_use_PrivateKey_file(tls.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    return TlsFileError("key", key_file);
  }
  return tls;
}

ServerSocket::ServerSocket(int fd, const ServerTls& tls)
    : fd_(fd), ssl_(tls ? SSL_new(tls.get()) : nullptr, SSL_free) {
  if (!tls) return;
  CHECK(ssl_ != nullptr && SSL_set_fd(ssl_.get(), fd) == 1);
  SSL_set_accept_state(ssl_.get());
}

Status ServerSocket::AwaitRetry(int64_t result, int16_t plain_event, Clock::time_point deadline) {
  int16_t event = plain_event;
  if (ssl_) {
    const int error = SSL_get_error(ssl_.get(), static_cast<int>(result));
    ERR_clear_error();
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return PeerHasGone();
    event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
    return PeerHasGone();
  }
  if (AwaitReady(fd_, event, deadline)) return {};
  return Fail(ErrorCode::kTimedOut, "the peer is too slow");
}

Status ServerSocket::ReadMore(std::string& buffer, Clock::time_point deadline) {
  // A sender that never pauses must meet its deadline too.
  if (Clock::now() >= deadline) return Fail(ErrorCode::kTimedOut, "the peer is too slow");
  std::array<char, kSocketPieceBytes> piece;
  for (;;) {
    const int64_t count = ssl_ ? SSL_read(ssl_.get(), piece.data(), piece.size())
                               : recv(fd_, piece.data(), piece.size(), 0);
    if (count > 0) {
      buffer.append(piece.data(), static_cast<size_t>(count));
      return {};
    }
    RETURN_IF_ERROR(AwaitRetry(count, POLLIN, deadline));
  }
}

Status ServerSocket::WriteAll(std::string_view bytes, Duration stall_time) {
  while (!bytes.empty()) {
    const int64_t count =
        ssl_ ? SSL_write(ssl_.get(), bytes.data(),
                         static_cast<int>(std::min(bytes.size(), kSocketPieceBytes)))
             : send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count > 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else {
      RETURN_IF_ERROR(AwaitRetry(count, POLLOUT, Clock::now() + stall_time));
    }
  }
  return {};
}

void ServerSocket::SayGoodbye() {
  if (ssl_ && SSL_is_init_finished(ssl_.get()) == 1) SSL_shutdown(ssl_.get());
  ERR_clear_error();
  shutdown(fd_, SHUT_WR);
  const Clock::time_point deadline = Clock::now() + kGoodbyeTime;
  std::array<char, kSocketPieceBytes> unwanted;
  while (AwaitReady(fd_, POLLIN, deadline) && recv(fd_, unwanted.data(), unwanted.size(), 0) > 0) {
  }
}

}  // namespace drover
