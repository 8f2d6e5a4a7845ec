// The controller's durable memory: a log of batches, snapshots that let old log go, and scripts and
// environments kept once each by content. What batches and snapshot records hold is the caller's.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "store/disk.h"

namespace drover {

// As Store::PutContent() returns it, but with no memory of its own: there is one for each job.
using ContentHash = std::array<char, 32>;

ContentHash ToContentHash(std::string_view hash);

// May be used on any one thread while the Store goes on.
class SnapshotWriter {
 public:
  virtual ~SnapshotWriter() = default;
  virtual Status Add(std::string_view record) = 0;
  // Makes the snapshot durable and current. Without this it leaves no trace.
  virtual Status Finish() = 0;
};

// Belongs to one thread. After a failed Commit every later one fails too.
class Store {
 public:
  struct Replay {
    std::function<Status(std::string_view record)> snapshot_record;
    std::function<Status(uint64_t index, std::string_view batch)> batch;
  };

  // Locks `folder`, making it if need be, and replays the latest snapshot and the batches after it.
  // A torn tail is cut off. Earlier damage, or a later format version, is an error that says where.
  static Result<std::unique_ptr<Store>> Open(Disk& disk, const std::string& folder,
                                             const Replay& replay);
  // For a folder without a store. Its log goes on after `last_index`, and it can't be opened until
  // a snapshot has been finished.
  static Result<std::unique_ptr<Store>> Create(Disk& disk, const std::string& folder,
                                               uint64_t last_index);
  virtual ~Store() = default;

  // Returns the SHA-256 of `bytes`, 32 bytes. They can be read at once, and are durable no later
  // than the next batch.
  virtual std::string PutContent(std::string_view bytes) = 0;
  virtual Result<std::string> GetContent(const std::string& hash) = 0;

  // Returns once the batch is durable, as number last_index(). The first is 1.
  virtual Status Commit(std::string_view batch) = 0;
  virtual uint64_t last_index() const = 0;

  // Whether the log has grown enough, beside the latest snapshot, to make another worth its cost.
  virtual bool WantsSnapshot() const = 0;
  // For the state as of last_index(). One at a time.
  virtual Result<std::unique_ptr<SnapshotWriter>> BeginSnapshot() = 0;
  // After its Finish(): lets go of the log before the snapshot, and of content that is neither in
  // `live_content` nor was put since BeginSnapshot().
  virtual Status Trim(const std::vector<ContentHash>& live_content) = 0;

  // Whether other controllers follow this log. The other two are for such a store.
  virtual bool is_replicated() const { return false; }
  // For a turn that has no batch. A failure is as that of a Commit().
  virtual Status Tend() { return {}; }
  // Fails while the room that is left is needed for the jobs that there are.
  virtual Status CheckRoom() const { return {}; }
};

// As Store::PutContent() returns it.
std::string HashOfContent(std::string_view bytes);

Result<bool> HoldsStore(Disk& disk, const std::string& folder);
// Adds ".moved-" and `tag` to the names of a store's files. Without a tag, it removes them.
Status RetireStore(Disk& disk, const std::string& folder, const std::string& tag);

}  // namespace drover
