// Between a state and its stored form: replaying a log, and writing a snapshot.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "controller/asides.h"
#include "controller/event_feed.h"
#include "core/state.h"
#include "store/store.h"

namespace drover {

// While this file is in StateSaveLocation, the log is in etcd. It holds EtcdCatalog::identity.
inline constexpr const char* kEtcdMarkFile = "etcd-state";

// Rebuilds the state from the log, and gives the history what it missed.
class Recovery {
 public:
  // Is given the asides that are no changes for `history`.
  using AsideHandler = std::function<Status(const Aside&)>;

  Recovery(State& state, HistorySink& history, uint64_t history_position,
           AsideHandler on_aside = nullptr)
      : state_(state),
        history_(history),
        position_(history_position),
        on_aside_(std::move(on_aside)) {}

  // Replays the log in a folder, all the way.
  Result<std::unique_ptr<Store>> OpenFolder(Disk& disk, const std::string& folder);

  Status ReplayBatch(uint64_t index, std::string_view bytes);
  // Brings the history up to the last batch. More may follow. A log that is behind the history has
  // lost something, which is an error unless `folder` has the administrator's consent.
  Status Reach(uint64_t last_index, Disk& disk, const std::string& folder, std::string_view where);

  EventFeed TakeFeed() { return std::move(feed_); }

 private:
  Status TakeAside(std::string_view bytes);
  void CoverGap(uint64_t reached);
  Status RecordMissed();

  State& state_;
  HistorySink& history_;
  uint64_t position_;
  const AsideHandler on_aside_;
  HistoryChanges missed_;
  EventFeed feed_;
};

// The hashes of the scripts and environments that the state refers to, each once.
std::vector<ContentHash> LiveContent(const State& state);
Status WriteWholeSnapshot(const State& state, SnapshotWriter& writer);

}  // namespace drover
