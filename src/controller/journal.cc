#include "controller/journal.h"

#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "core/stored_forms.h"

namespace drover {
namespace {

constexpr size_t kReplayedRowsInTransaction = 50'000;
constexpr Duration kPauseAfterFailedSnapshot = std::chrono::seconds(30);

// Rebuilds the state from the log, and gives the history what it missed.
class Recovery {
 public:
  Recovery(State& state, HistorySink& history, uint64_t history_position)
      : state_(state), history_(history), position_(history_position) {}

  Status ReplayBatch(uint64_t index, std::string_view bytes) {
    CoverGap(index - 1);
    Batch batch;
    Changes changes;
    const auto apply = [&]() -> Status {
      ASSIGN_OR_RETURN(batch, DecodeBatch(bytes));
      for (const Entry& entry : batch.entries) RETURN_IF_ERROR(Apply(state_, entry, changes));
      return {};
    };
    if (const Status status = apply(); !status.ok())
      return Fail("batch {} of the log: {}", index, status.error().message);
    feed_.Append(index, batch, changes);
    if (index <= position_) return {};
    position_ = index;
    AddChanges(batch, changes, missed_);
    return missed_.size() < kReplayedRowsInTransaction ? Status() : RecordMissed();
  }

  Status Finish(uint64_t last_index) {
    CoverGap(last_index);
    // The log has lost some jobs, which so will never end.
    if (position_ > last_index) AddState(state_, missed_);
    position_ = last_index;
    return RecordMissed();
  }

  EventFeed TakeFeed() { return std::move(feed_); }

 private:
  // The log before a snapshot is gone, so a history that was removed can't have all of it.
  void CoverGap(uint64_t reached) {
    if (position_ >= reached) return;
    LogWarning("the history is older than the log reaches; it lacks jobs that have left the queue");
    AddState(state_, missed_);
    position_ = reached;
  }

  Status RecordMissed() {
    missed_.log_index = position_;
    return history_.Record(std::exchange(missed_, {}));
  }

  State& state_;
  HistorySink& history_;
  uint64_t position_;
  HistoryChanges missed_;
  EventFeed feed_;
};

// The history learns only of what the log has, so a log that is behind it has lost something.
// Going on would kill the jobs that it has forgotten, and give out their ids again.
Status CheckForLoss(Disk& disk, const std::string& folder, uint64_t in_log, uint64_t in_history) {
  const std::string consent = JoinPath(folder, "accept-loss");
  const bool accepted = disk.Open(consent, Disk::IfMissing::kFail).ok();
  if (in_log < in_history) {
    const std::string loss = fmt::format(
        "the log in {} ends at batch {}, but the history has seen {}", folder, in_log, in_history);
    if (!accepted) {
      return Fail(
          "{}; restore the log or, to go on without the jobs that it has lost, run: touch {}", loss,
          consent);
    }
    LogWarning("{}; going on without the jobs that it has lost", loss);
  }
  return accepted ? disk.Remove(consent) : Status();
}

// Returns the content that the state refers to.
Result<std::set<std::string>> Write(const State& state, SnapshotWriter& writer) {
  RETURN_IF_ERROR(
      WriteSnapshot(state, [&](std::string_view record) { return writer.Add(record); }));
  RETURN_IF_ERROR(writer.Finish());
  std::set<std::string> live;
  state.jobs.ForEach([&](const Shared<JobRecord>& record) {
    if (record->content->script.empty()) return;
    live.insert(record->content->script);
    live.insert(record->content->context);
  });
  return live;
}

}  // namespace

Result<std::unique_ptr<Journal>> Journal::Open(const std::string& folder,
                                               const Controller::Surroundings& surroundings,
                                               HistorySink& history, State& state) {
  ASSIGN_OR_RETURN(const uint64_t position, history.Position());
  Recovery recovery(state, history, position);
  const Store::Replay replay{
      .snapshot_record = [&](std::string_view record) { return ReadSnapshotRecord(record, state); },
      .batch = [&](uint64_t index,
                   std::string_view batch) { return recovery.ReplayBatch(index, batch); }};
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(surroundings.disk, folder, replay));
  RETURN_IF_ERROR(CheckForLoss(surroundings.disk, folder, store->last_index(), position));
  RETURN_IF_ERROR(recovery.Finish(store->last_index()));
  return std::make_unique<Journal>(surroundings, std::move(store), history, recovery.TakeFeed());
}

Journal::Journal(const Controller::Surroundings& surroundings, std::unique_ptr<Store> store,
                 HistorySink& history, EventFeed replayed)
    : loop_(surroundings.loop),
      snapshot_worker_(surroundings.snapshot_worker),
      store_(std::move(store)),
      sink_(history),
      history_(surroundings.loop, surroundings.history_worker, history, store_->last_index()),
      feed_(std::move(replayed)) {
  feed_.EndReplay(store_->last_index());
}

Status Journal::Commit(const Effects& effects, Cluster& cluster) {
  if (effects.batch.entries.empty()) return {};
  const auto began = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(store_->Commit(EncodeBatch(effects.batch)));
  Observe(commit_times_, std::chrono::steady_clock::now() - began);
  feed_.Append(store_->last_index(), effects.batch, effects.changes);
  history_.Append(store_->last_index(), effects);
  if (!snapshot_under_way_ && store_->WantsSnapshot() && loop_.Uptime() >= no_snapshot_before_)
    BeginSnapshot(cluster);
  return {};
}

void Journal::BeginSnapshot(Cluster& cluster) {
  Result<std::unique_ptr<SnapshotWriter>> begun = store_->BeginSnapshot();
  if (!begun.ok()) return EndSnapshot(begun.error());
  snapshot_under_way_ = true;
  struct Work {
    State state;
    std::unique_ptr<SnapshotWriter> writer;
    Status history_safe;
  };
  auto work = std::make_shared<Work>(Work{cluster.FreezeState(), *std::move(begun)});
  const auto write = [this, work] {
    Result<std::set<std::string>> live =
        work->history_safe.ok() ? Write(work->state, *work->writer) : work->history_safe.error();
    *work = {};
    loop_.Post([this, live = std::move(live)] { EndSnapshot(live); });
  };
  // A restart replays nothing before the snapshot, so the history must have all that on disk first.
  history_.CatchUp([this, work, write](const Status& recorded) {
    work->history_safe = recorded.ok() ? sink_.Sync() : recorded;
    loop_.Post([this, write] { snapshot_worker_.Run(write); });
  });
}

void Journal::EndSnapshot(const Result<std::set<std::string>>& live_content) {
  snapshot_under_way_ = false;
  const Status status = live_content.ok() ? store_->Trim(*live_content) : live_content.error();
  if (status.ok()) return;
  LogError("the log grows until a snapshot can be taken: {}", status.error().message);
  no_snapshot_before_ = loop_.Uptime() + kPauseAfterFailedSnapshot;
}

BatchContent Journal::PutContent(const SubmitJob& submission) {
  return {store_->PutContent(submission.script),
          store_->PutContent(EncodeContext(submission.context))};
}

Status Journal::FillContent(const BatchContent& content, Launch& launch) {
  ASSIGN_OR_RETURN(launch.script, store_->GetContent(content.script));
  ASSIGN_OR_RETURN(const std::string context, store_->GetContent(content.context));
  ASSIGN_OR_RETURN(launch.context, DecodeContext(context));
  return {};
}

}  // namespace drover
