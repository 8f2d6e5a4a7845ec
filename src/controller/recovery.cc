#include "controller/recovery.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "controller/history_feed.h"
#include "core/stored_forms.h"

namespace drover {
namespace {

constexpr size_t kReplayedRowsInTransaction = 50'000;

// The history learns only of what the log has, so a log that is behind it has lost something.
// Going on would kill the jobs that it has forgotten, and give out their ids again.
Status CheckForLoss(Disk& disk, const std::string& folder, std::string_view where, uint64_t in_log,
                    uint64_t in_history) {
  const std::string consent = JoinPath(folder, "accept-loss");
  const bool accepted = disk.Has(consent);
  if (in_log < in_history) {
    const std::string loss = fmt::format(
        "the log in {} ends at batch {}, but the history has seen {}", where, in_log, in_history);
    if (!accepted) {
      return Fail(
          "{}; restore the log or, to go on without the jobs that it has lost, run: touch {}", loss,
          consent);
    }
    LogWarning("{}; going on without the jobs that it has lost", loss);
  }
  return accepted ? disk.Remove(consent) : Status();
}

}  // namespace

Result<std::unique_ptr<Store>> Recovery::OpenFolder(Disk& disk, const std::string& folder) {
  const Store::Replay replay{
      .snapshot_record =
          [this](std::string_view record) { return ReadSnapshotRecord(record, state_); },
      .batch = [this](uint64_t index,
                      std::string_view batch) { return ReplayBatch(index, batch); }};
  return Store::Open(disk, folder, replay);
}

Status Recovery::ReplayBatch(uint64_t index, std::string_view bytes) {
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
  for (const std::string& aside : batch.asides) RETURN_IF_ERROR(TakeAside(aside));
  position_ = index;
  AddChanges(batch, changes, missed_);
  return missed_.size() < kReplayedRowsInTransaction ? Status() : RecordMissed();
}

Status Recovery::TakeAside(std::string_view bytes) {
  ASSIGN_OR_RETURN(Aside aside, DecodeAside(bytes));
  if (aside.kind == Aside::Kind::kCensus) {
    Append(std::move(aside.changes), missed_);
    return {};
  }
  // An import passes over the jobs that the history has.
  if (aside.kind == Aside::Kind::kImport) RETURN_IF_ERROR(RecordMissed());
  return on_aside_ ? on_aside_(aside) : Status();
}

Status Recovery::Reach(uint64_t last_index, Disk& disk, const std::string& folder,
                       std::string_view where) {
  RETURN_IF_ERROR(CheckForLoss(disk, folder, where, last_index, position_));
  CoverGap(last_index);
  // The log has lost some jobs, which so will never end.
  if (position_ > last_index) AddState(state_, missed_);
  position_ = last_index;
  return RecordMissed();
}

// The log before a snapshot is gone, so a history that was removed can't have all of it.
void Recovery::CoverGap(uint64_t reached) {
  if (position_ >= reached) return;
  LogWarning("the history is older than the log reaches; it lacks jobs that have left the queue");
  AddState(state_, missed_);
  position_ = reached;
}

Status Recovery::RecordMissed() {
  missed_.log_index = position_;
  return history_.Record(std::exchange(missed_, {}));
}

std::vector<ContentHash> LiveContent(const State& state) {
  std::vector<ContentHash> live;
  std::set<ContentHash> contexts;  // Far fewer than the jobs, as a rule.
  state.jobs.ForEachByUser([&](const Shared<JobRecord>& record) {
    if (record->content->script.empty()) return;
    live.push_back(ToContentHash(record->content->script));
    contexts.insert(ToContentHash(record->content->context));
  });
  live.insert(live.end(), contexts.begin(), contexts.end());
  std::ranges::sort(live);
  live.erase(std::ranges::unique(live).begin(), live.end());
  return live;
}

Status WriteWholeSnapshot(const State& state, SnapshotWriter& writer) {
  RETURN_IF_ERROR(
      WriteSnapshot(state, [&](std::string_view record) { return writer.Add(record); }));
  return writer.Finish();
}

}  // namespace drover
