// Carries the log's changes to the history, on the history's own thread. While the database fails,
// changes wait here and jobs go on.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "accounting/history_changes.h"
#include "controller/asides.h"
#include "core/cluster.h"
#include "wire/loop.h"

namespace drover {

// Adds to `to` what the history keeps of a batch, and of the changes that it made.
void AddChanges(const Batch& batch, const Changes& changes, HistoryChanges& to);

// Likewise what it keeps of a state, with a roll call.
void AddState(const State& state, HistoryChanges& to);

// Belongs to the loop's thread, and must outlive the worker.
class HistoryFeed {
 public:
  HistoryFeed(Loop& loop, Worker& worker, HistorySink& sink, uint64_t log_index);
  ~HistoryFeed() { loop_.Cancel(timer_); }

  // For each batch, once it is durable.
  void Append(uint64_t log_index, const Effects& effects);
  // Whenever a configuration has come into force, since the log does not have it.
  void TakeCensus(const Cluster& cluster);
  // All that the state has, for a history that has lost track. The state must be as the log has it.
  void Restate(const Cluster& cluster);
  // How many changes are not yet in the database.
  uint64_t backlog() const { return gathered_.size() + handed_over_; }
  // Calls `then` on the history's thread, after trying to record all that was appended so far.
  void CatchUp(std::function<void(const Status& recorded)> then);

  // For a log that standbys follow. Until then, Share() does nothing.
  void KeepAsides() { keeps_asides_ = true; }
  bool keeps_asides() const { return keeps_asides_; }
  void Share(const Aside& aside);
  // Those that the next batch must carry. Append() clears them.
  const std::vector<std::string>& asides() const { return asides_; }

 private:
  void Schedule();
  Status Record(HistoryChanges changes);

  Loop& loop_;
  Worker& worker_;
  HistoryChanges gathered_;
  bool keeps_asides_ = false;
  std::vector<std::string> asides_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
  std::atomic<uint64_t> handed_over_ = 0;

  // These belong to the worker.
  HistorySink& sink_;
  HistoryChanges backlog_;
  uint64_t recorded_index_ = 0;
  bool failing_ = false;
};

}  // namespace drover
