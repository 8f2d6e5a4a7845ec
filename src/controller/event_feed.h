// The latest events, for those who follow them. They are derived from the log's batches, as these
// are committed or replayed, so each has the same position in every controller that reads the log.
#pragma once

#include <deque>
#include <vector>

#include "core/state.h"
#include "model/watching.h"

namespace drover {

class EventFeed {
 public:
  // Roughly, of the memory that its events keep alive.
  static constexpr size_t kMaxBytes = size_t{64} << 20;
  static constexpr size_t kPageBytes = size_t{1} << 20;

  // Only once the batch is durable.
  void Append(uint64_t index, const Batch& batch, const Changes& changes);
  // Says where the log ends, which may be at a snapshot.
  void EndReplay(uint64_t last_index);

  // After all that there is.
  FeedPosition head() const { return {last_batch_ + 1, 0}; }
  // How many events follow. SIZE_MAX if some of those are no longer kept.
  size_t CountAfter(FeedPosition position) const;
  // A page of all users' events. After a gap it is empty, and goes on from the head.
  FeedPage Read(FeedPosition after) const;

 private:
  // A FeedEvent in half the room.
  struct Item {
    FeedPosition position;
    Time time;
    FeedEvent::Kind kind = FeedEvent::Kind::kJobChanged;
    uint32_t bytes = 0;
    Shared<KeptRecord> job;
    Shared<FeedEvent> other;  // If it is about no job.
  };

  static std::vector<Item> JobItems(const Batch& batch, const Changes& changes);

  std::deque<Item> items_;
  size_t bytes_ = 0;
  uint64_t last_batch_ = 0;
  FeedPosition floor_{1, 0};  // All that came after it is kept.
};

}  // namespace drover
