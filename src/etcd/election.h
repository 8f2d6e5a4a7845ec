// Which controller leads: the one that last wrote the leader key.
//
// etcd decides that, and refuses the writes of every earlier leader. The lease only says when a
// standby may try: once it has seen no write of the leader's for that long, by its own clock.
// etcd's own leases would not do: they last 2 s or more, and begin again whenever etcd changes its
// leader.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "etcd/client.h"
#include "etcd/layout.h"

namespace drover {

// One controller's time as the leader. Safe on any thread.
class EtcdTerm {
 public:
  EtcdTerm(uint64_t epoch, int64_t revision, Duration begins)
      : epoch_(epoch), revision_(revision), begins_(begins) {}

  uint64_t epoch() const { return epoch_; }
  // The condition of each of its writes.
  EtcdTxn::Condition fence() const { return {kLeaderKey, revision_}; }
  // The uptime from which the lease of the leader before is sure to be over.
  Duration begins() const { return begins_; }

  // Shows the standbys that the leader lives. A failure ends the term.
  Status Pulse(EtcdClient& client);
  // For a write of the pulse or the head that was begun at `sent`, and has succeeded.
  void Renew(Duration sent);
  // Whether no other can be leading.
  bool IsFresh(const EtcdAccess& access) const;
  void End() { over_ = true; }
  bool over() const { return over_; }

  // How full etcd is, as last measured and with what has been written since.
  std::atomic<uint64_t> used_bytes = 0;
  // Whether something large has been removed, which only a compaction frees.
  std::atomic<bool> has_garbage = true;

 private:
  const uint64_t epoch_;
  const int64_t revision_;
  const Duration begins_;
  std::atomic<Duration> renewed_ = -kUnlimited;
  std::atomic<bool> over_ = false;
};

// What a write gives whose fence no longer holds.
Error Deposed();

// For one thread at a time.
class EtcdElection {
 public:
  EtcdElection(EtcdClient& client, std::string name);

  // Looks at who leads. Returns for how much longer that one's lease runs, or zero.
  Result<Duration> Observe();
  // As it was last observed.
  const EtcdClaim& claim() const { return claim_; }
  // Null if anything has changed since Observe(). If the lease had not run out, the term begins
  // when it has.
  Result<std::shared_ptr<EtcdTerm>> Claim();

 private:
  EtcdClient& client_;
  const std::string name_;
  const std::string nonce_;
  EtcdClaim claim_;
  std::vector<int64_t> revisions_;  // Of the leader key, the pulse and the head.
  Duration quiet_since_{};
  uint64_t failures_ = 0;
  uint64_t forced_epoch_ = 0;  // Of the last claim that did not wait for the lease.
  bool vacant_ = false;
};

// Ends the term, and lets another lead at once.
Status Vacate(EtcdClient& client, EtcdTerm& term);

}  // namespace drover
