// Writes a snapshot to etcd, on a thread apart from the log's.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "etcd/election.h"
#include "store/store.h"

namespace drover {

// What the store and the writer tell each other. While `writing`, it is the writer's.
struct SnapshotUpload {
  EtcdSnapshot snapshot;
  std::string previous;  // The name of the latest in the catalog, if any.
  // What the store needs for trimming, and should not wait for: ContentKeys() of all that etcd has,
  // and ReadPositions().
  std::set<std::string> stored_content;
  std::map<std::string, uint64_t> positions;
  bool finished = false;
  std::atomic<bool> writing = false;
};

// The snapshot counts only once the store has put it in the catalog.
std::unique_ptr<SnapshotWriter> BeginUpload(EtcdAccess& access, std::shared_ptr<EtcdTerm> term,
                                            std::shared_ptr<SnapshotUpload> upload);

}  // namespace drover
