// The changes that a controller has yet to deliver to slurmdbd, in an SQLite file of its own.
//
// Each part has a random token, and slurmdbd commits the token of the last that it has with its
// rows. So after any restart the two find where to go on, or find that one of them has lost
// something. A part is synced before it is sent.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "accounting/history_changes.h"
#include "accounting/sql.h"

namespace drover {

// For one thread at a time.
class Outbox final : public HistorySink {
 public:
  struct Oldest {
    int64_t number = 0;  // Of the last of these parts, as is the next. Numbers only grow.
    uint64_t token = 0;
    std::vector<std::string> images;  // Empty if nothing waits.
  };

  static Result<std::unique_ptr<Outbox>> Open(const std::string& path);
  explicit Outbox(std::shared_ptr<Database> database) : database_(std::move(database)) {}

  // If the controller has a history of its own, queues all of it and of the directory's
  // transactions, takes its position, and renames its file to end in .moved.
  Status TakeOver(const std::string& history_path, const std::string& directory_path, Time now);

  Result<uint64_t> Position() override;
  Status Record(const HistoryChanges& changes) override;
  Status Sync() override { return {}; }
  uint64_t DeliveredThrough() override { return delivered_through_; }

  // Drops the parts up to the one with that token. Returns false, and does nothing, if that is
  // neither here nor the last that was dropped.
  Result<bool> Acknowledge(uint64_t token);
  // Drops the parts of these log indexes, which another controller has delivered. Those of
  // TakeOver() have index 0.
  Status DropBatches(uint64_t first, uint64_t last);
  // As many as make one transaction.
  Result<Oldest> ReadOldest();
  // The number of the newest part, or 0 if none waits.
  Result<int64_t> Newest();
  // How many records wait. Safe on any thread.
  uint64_t waiting() const { return waiting_; }

 private:
  Status Insert(const HistoryChanges& part);
  Status Count();

  std::shared_ptr<Database> database_;
  std::atomic<uint64_t> waiting_ = 0;
  std::map<int64_t, uint64_t> positions_;  // That each Record() reached, by its last part's number.
  std::atomic<uint64_t> delivered_through_ = 0;
};

}  // namespace drover
