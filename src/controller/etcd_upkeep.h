// What a leader does for etcd beside writing its log: it measures and frees space, and sends its
// books to the standbys that lack them.
#pragma once

#include <memory>

#include "controller/standby_books.h"
#include "etcd/courier.h"

namespace drover {

// For one thread at a time. Its calls block. Nothing that fails here harms the log.
class EtcdUpkeep {
 public:
  EtcdUpkeep(EtcdClient& client, std::shared_ptr<EtcdTerm> term, const BookFiles& books);

  void Measure();
  // Returns how long to wait before the next.
  Duration Step();

 private:
  Status Compact();

  EtcdClient& client_;
  const std::shared_ptr<EtcdTerm> term_;
  FileSender sender_;
  bool asks_follower_ = false;
  Duration next_search_{};
  Duration next_measurement_{};
  Duration next_compaction_{};
  Duration next_sending_{};
  Duration busy_until_{};
};

}  // namespace drover
