// The controller's durable memory: restores the state, commits each batch, and takes snapshots.
#pragma once

#include <memory>
#include <string>

#include "controller/controller.h"
#include "controller/event_feed.h"
#include "controller/history_feed.h"
#include "controller/meters.h"
#include "core/cluster.h"
#include "store/store.h"

namespace drover {

class Journal {
 public:
  // Fills `state`, and brings the history up to it.
  static Result<std::unique_ptr<Journal>> Open(const std::string& folder,
                                               const Controller::Surroundings& surroundings,
                                               HistorySink& history, State& state);
  Journal(const Controller::Surroundings& surroundings, std::unique_ptr<Store> store,
          HistorySink& history, EventFeed replayed = {});

  // Returns once the effects may be released. `cluster` must be as they left it.
  Status Commit(const Effects& effects, Cluster& cluster);

  // Whether there is room for another job.
  Status CheckRoom() const { return store_->CheckRoom(); }
  BatchContent PutContent(const SubmitJob& submission);
  Result<std::string> GetScript(const std::string& hash) { return store_->GetContent(hash); }
  Status FillContent(const BatchContent& content, Launch& launch);

  HistoryFeed& history() { return history_; }
  const EventFeed& feed() const { return feed_; }
  const Histogram& commit_times() const { return commit_times_; }

 private:
  void ShareDelivery();
  void BeginSnapshot(Cluster& cluster);
  void EndSnapshot(const Result<std::vector<ContentHash>>& live_content);

  Loop& loop_;
  Worker& snapshot_worker_;
  std::unique_ptr<Store> store_;
  HistorySink& sink_;
  HistoryFeed history_;
  EventFeed feed_;
  Histogram commit_times_ = LatencyHistogram();
  bool snapshot_under_way_ = false;
  Duration no_snapshot_before_{};
  uint64_t shared_delivery_ = 0;
  Duration no_delivery_news_before_{};
};

}  // namespace drover
