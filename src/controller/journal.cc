#include "controller/journal.h"

#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "controller/recovery.h"
#include "core/stored_forms.h"

namespace drover {
namespace {

constexpr Duration kPauseAfterFailedSnapshot = std::chrono::seconds(30);
constexpr Duration kPauseBetweenDeliveryNews = std::chrono::seconds(1);

// Returns the content that the state refers to.
Result<std::vector<ContentHash>> Write(const State& state, SnapshotWriter& writer) {
  RETURN_IF_ERROR(WriteWholeSnapshot(state, writer));
  return LiveContent(state);
}

}  // namespace

Result<std::unique_ptr<Journal>> Journal::Open(const std::string& folder,
                                               const Controller::Surroundings& surroundings,
                                               HistorySink& history, State& state) {
  if (surroundings.open_journal) return surroundings.open_journal(surroundings, history, state);
  Disk& disk = surroundings.disk;
  if (disk.Has(JoinPath(folder, kEtcdMarkFile))) {
    return Fail(
        "the state of {} is in etcd; put DroverEtcdEndpoints back and, to go on without etcd, "
        "first run `drover etcd leave`",
        folder);
  }
  ASSIGN_OR_RETURN(const uint64_t position, history.Position());
  Recovery recovery(state, history, position);
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, recovery.OpenFolder(disk, folder));
  RETURN_IF_ERROR(recovery.Reach(store->last_index(), disk, folder, folder));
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
  if (store_->is_replicated()) history_.KeepAsides();
}

Status Journal::Commit(const Effects& effects, Cluster& cluster) {
  ShareDelivery();
  if (!effects.batch.entries.empty() || !history_.asides().empty()) {
    std::string bytes = EncodeBatch(effects.batch);
    // Two encoded messages in a row are one with the fields of both.
    if (!history_.asides().empty()) bytes += EncodeBatch({.asides = history_.asides()});
    const auto began = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(store_->Commit(bytes));
    Observe(commit_times_, std::chrono::steady_clock::now() - began);
    feed_.Append(store_->last_index(), effects.batch, effects.changes);
    history_.Append(store_->last_index(), effects);
  } else if (store_->is_replicated()) {
    RETURN_IF_ERROR(store_->Tend());
  } else {
    return {};
  }
  if (!snapshot_under_way_ && store_->WantsSnapshot() && loop_.Uptime() >= no_snapshot_before_)
    BeginSnapshot(cluster);
  return {};
}

void Journal::ShareDelivery() {
  if (!store_->is_replicated() || loop_.Uptime() < no_delivery_news_before_) return;
  const uint64_t delivered = sink_.DeliveredThrough();
  if (std::exchange(shared_delivery_, delivered) == delivered) return;
  history_.Share({Aside::Kind::kDelivery, {.log_index = delivered}});
  no_delivery_news_before_ = loop_.Uptime() + kPauseBetweenDeliveryNews;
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
    Result<std::vector<ContentHash>> live =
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

void Journal::EndSnapshot(const Result<std::vector<ContentHash>>& live_content) {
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
