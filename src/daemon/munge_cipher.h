// Proves both ends of a TLS connection with MUNGE. The TLS key is public, so the handshake alone
// only hides the traffic. Each end then sends a credential whose payload is derived from that
// handshake, which makes it worthless on any other connection. docs/authentication.md has the
// steps.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "daemon/munge.h"
#include "daemon/peer.h"
#include "daemon/quota.h"
#include "wire/caller.h"
#include "wire/tls.h"

namespace drover {

inline const Tls::NamedKey& PublicKeyForMunge() {
  static const Tls::NamedKey key = {"munge", "Credentials follow the handshake."};
  return key;
}

// What all of a process's connections share. Belongs to its loop's thread.
class MungeDesk {
 public:
  explicit MungeDesk(Loop& loop);

  Loop& loop() { return loop_; }
  Worker& WorkerForMunge();
  // Apart, so that a slow directory or name server holds up users and no daemon.
  Worker& WorkerForNames();
  CallerDirectory& callers() { return callers_; }  // Only for that worker.
  Quota& quota() { return quota_; }

 private:
  Loop& loop_;
  CallerDirectory callers_;
  Quota quota_;
  size_t turn_ = 0;
  std::array<std::unique_ptr<Worker>, 2> munge_workers_;
  std::unique_ptr<Worker> name_worker_;
};

struct MungeTerms {
  Munge munge;
  std::string slurm_user;
  std::optional<uint32_t> slurm_uid;  // If this host has such a user.
};

// The dialling end, which accepts only a daemon.
std::unique_ptr<Cipher> ProveToDaemon(std::unique_ptr<TlsSession> tls,
                                      std::shared_ptr<MungeDesk> desk, MungeTerms terms);

// The accepting end. `peer` has the address, and gets any user before the cipher is established.
std::unique_ptr<Cipher> IdentifyPeer(std::unique_ptr<TlsSession> tls,
                                     std::shared_ptr<MungeDesk> desk, MungeTerms terms,
                                     std::shared_ptr<Peer> peer);

}  // namespace drover
