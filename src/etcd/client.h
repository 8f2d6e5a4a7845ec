// Asks etcd, going from member to member until one answers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "etcd/access.h"

namespace drover {

// For one thread at a time. Keys count from the configured prefix. Calls block, and give up with
// kUnreachable after three leases, or somewhat later if they carry much.
class EtcdClient {
 public:
  // `give_up` is optional, and is asked before each try.
  explicit EtcdClient(EtcdAccess& access, std::function<bool()> give_up = nullptr);

  EtcdAccess& access() const { return access_; }
  // How many tries have failed so far.
  uint64_t failures() const { return failures_; }

  // A try that had no answer may have taken effect, or may do so at any later time. So a
  // transaction that must not happen twice needs a condition which it breaks itself.
  Result<EtcdOutcome> Run(EtcdTxn txn);
  Result<std::vector<EtcdItem>> Read(EtcdTxn::Range range);
  // Goes on through the range, `range.limit` items at a time.
  Status Scan(EtcdTxn::Range range, const std::function<Status(const EtcdItem&)>& visit);
  Status Compact(int64_t revision);
  Result<EtcdMemberStatus> Examine();
  // Has all clients turn to etcd's own leader, if that answers. It spares each write two hops.
  void PreferLeadingMember();

 private:
  Status Persist(size_t bytes, const std::function<Status(size_t member, Duration timeout)>& ask);

  EtcdAccess& access_;
  const std::function<bool()> give_up_;
  const std::unique_ptr<EtcdLine> line_;
  uint64_t failures_ = 0;
};

// The one item of a read of one key. If there is none, its revision is zero.
EtcdItem OnlyItem(const std::vector<EtcdItem>& items);

}  // namespace drover
