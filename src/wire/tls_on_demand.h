// TLS for a process that may never need it.
#pragma once

#include <memory>
#include <optional>

#include "wire/loop.h"
#include "wire/tls.h"

namespace drover {

class TlsOnDemand {
 public:
  explicit TlsOnDemand(Tls::Rehearsal rehearsal) : rehearsal_(rehearsal) {}

  // Has it set up on another thread meanwhile. Not for a process that will fork.
  void Anticipate();
  // A failure may pass, so the next call tries again.
  Status SetUp();
  // As Tls::Wrap(), after SetUp().
  Result<std::unique_ptr<Channel>> Wrap(IoLoop& loop, Fd socket, Tls::Side side,
                                        std::string_view key);

 private:
  const Tls::Rehearsal rehearsal_;
  std::optional<Result<std::unique_ptr<Tls>>> tls_;
  std::unique_ptr<Worker> preparer_;  // Owns `tls_` while it lives.
};

}  // namespace drover
