// TLS 1.3 in which both ends prove that they hold one pre-shared key. No certificates.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/files.h"
#include "wire/channel.h"
#include "wire/io_loop.h"
#include "wire/socket_channel.h"

namespace drover {

// Fails with kDenied if the two ends have no key in common.
class TlsSession : public Cipher {
 public:
  // Bytes that are the same at both ends and on no other connection (RFC 9266).
  // Requires: established().
  virtual std::string Binding() const = 0;
};

// Loads OpenSSL and costs milliseconds to make, so a process makes one. It may be made before a
// fork.
class Tls {
 public:
  enum class Side : uint8_t { kClient, kServer };

  // A command that will shake hands once gains nothing from a rehearsal.
  enum class Rehearsal : uint8_t { kYes, kNo };

  struct NamedKey {
    std::string name;  // Sent in the clear.
    std::string key;
  };

  // Names it by a fingerprint. Requires: Create() has succeeded.
  static NamedKey NameKey(std::string_view key);

  static Result<std::unique_ptr<Tls>> Create(Rehearsal rehearsal = Rehearsal::kYes);
  virtual ~Tls() = default;

  // `key` is the key file's bytes or a step's secret. Frames sent before the handshake is over are
  // queued. A peer that does not finish it in time is dropped.
  virtual std::unique_ptr<Channel> Wrap(IoLoop& loop, Fd socket, Side side,
                                        std::string_view key) = 0;
  // A client offers the first of `keys`, and a server takes any.
  virtual std::unique_ptr<TlsSession> Begin(Side side, std::span<const NamedKey> keys) = 0;
};

}  // namespace drover
