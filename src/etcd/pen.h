// A leader's writes, each of which takes effect once, in order, and only while it leads.
#pragma once

#include <memory>
#include <string>

#include "etcd/election.h"
#include "etcd/log_reader.h"

namespace drover {

// For one thread at a time. Any failure ends the term, and is of kind kUnreachable.
class EtcdPen {
 public:
  // `view` must have been read during the term.
  EtcdPen(EtcdClient& client, EtcdTerm& term, const EtcdView& view);

  const EtcdHead& head() const { return head_; }
  const Status& health() const { return health_; }
  void Break(const Error& why);

  // These gather into a transaction, and first send what they have if that would be too large.
  void Put(EtcdTxn::Put put);
  void Remove(EtcdTxn::Range range);
  // Sends the rest, with which the log reaches to `last_index`.
  Status Flush(uint64_t last_index);
  Status Flush() { return Flush(head_.last_index); }

 private:
  void MakeRoom(size_t bytes);
  Status Send(const EtcdHead& next);

  EtcdClient& client_;
  EtcdTerm& term_;
  EtcdHead head_;
  int64_t head_revision_;
  EtcdTxn txn_;
  size_t value_bytes_ = 0;
  Status health_;
};

}  // namespace drover
