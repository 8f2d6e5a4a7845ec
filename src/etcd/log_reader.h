// Reads the state that a leader has put in etcd. Nothing here needs an old revision, so compaction
// never gets in the way. What has been trimmed meanwhile gives kNotFound.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "etcd/client.h"
#include "etcd/layout.h"

namespace drover {

struct EtcdView {
  bool holds_state() const { return !catalog.snapshots.empty() && catalog.left_for.empty(); }

  EtcdCatalog catalog;
  EtcdHead head;
  int64_t head_revision = 0;
};

// Refuses a later format, and another cluster's state.
Result<EtcdView> ReadEtcdView(EtcdClient& client);
Status ReadEtcdSnapshot(EtcdClient& client, const EtcdSnapshot& snapshot,
                        const std::function<Status(std::string_view record)>& visit);
Status ReadEtcdLog(EtcdClient& client, uint64_t after, uint64_t through,
                   const std::function<Status(uint64_t index, std::string_view batch)>& visit);
Result<std::string> ReadEtcdContent(EtcdClient& client, const std::string& hash);

// The batch up to which each controller has its history on disk. The leader keeps the log after
// that for as long as there is room.
Result<std::map<std::string, uint64_t>> ReadPositions(EtcdClient& client);
Status WritePosition(EtcdClient& client, const std::string& name, uint64_t position);

}  // namespace drover
