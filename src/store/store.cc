#include "store/store.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <utility>
#include <vector>

#include "base/files.h"
#include "store/content_packs.h"
#include "store/log.h"
#include "store/record_file.h"

namespace drover {
namespace {

// In units of Disk::growth_bytes().
constexpr size_t kLeastGrowthsBetweenSnapshots = 32;
// Beyond this, the time that a restart takes to replay matters more than the snapshots' cost.
constexpr size_t kGrowthsOfLongReplay = 256;
constexpr size_t kMaxUnflushedGrowths = 32;

// What a snapshot's writer, on its own thread, tells the store.
struct SnapshotProgress {
  uint64_t index = 0;
  std::atomic<bool> writing = false;
  std::atomic<uint64_t> finished_bytes = 0;
};

// A snapshot is numbered by the last batch that it covers. Each record starts with a sign that
// tells the caller's from the last, which shows that the file is whole.
class SnapshotFile : public SnapshotWriter {
 public:
  SnapshotFile(FileSeries series, RecordFile file, std::shared_ptr<SnapshotProgress> progress)
      : series_(std::move(series)), file_(std::move(file)), progress_(std::move(progress)) {
    progress_->writing = true;
  }

  ~SnapshotFile() override {
    if (!progress_->writing) return;
    static_cast<void>(series_.RemoveDraft());  // If not now, then by the next snapshot.
    progress_->writing = false;
  }

  Status Add(std::string_view record) override {
    if (health_.ok()) health_ = file_.Add(std::string(kMore).append(record));
    return health_;
  }

  Status Finish() override {
    if (health_.ok()) health_ = file_.Add(kEnd);
    if (health_.ok()) health_ = file_.Publish(series_, progress_->index);
    RETURN_IF_ERROR(health_);
    health_ = Fail("the snapshot is already finished");
    progress_->finished_bytes = file_.size();
    progress_->writing = false;
    return {};
  }

  // Returns its size.
  static Result<uint64_t> Replay(const FileSeries& series, uint64_t index,
                                 const std::function<Status(std::string_view)>& visit) {
    bool ended = false;
    const auto visit_record = [&](const Record& record) {
      ended = record.payload == kEnd;
      return record.payload.starts_with(kMore) ? visit(record.payload.substr(kMore.size()))
                                               : Status();
    };
    ASSIGN_OR_RETURN(const RecordFile file, RecordFile::ReadSealed(series, index, 1, visit_record));
    if (!ended) return file.Damaged("its end is missing");
    return file.size();
  }

 private:
  static constexpr std::string_view kMore = "+";
  static constexpr std::string_view kEnd = ".";

  const FileSeries series_;
  RecordFile file_;
  const std::shared_ptr<SnapshotProgress> progress_;
  Status health_;
};

class FolderStore : public Store {
 public:
  FolderStore(Disk& disk, const std::string& folder)
      : disk_(disk), snapshots_(disk, folder, "snapshot"), content_(disk, folder) {}

  Status Lock(const std::string& folder) {
    RETURN_IF_ERROR(disk_.MakeFolder(folder));
    ASSIGN_OR_RETURN(lock_, disk_.Open(JoinPath(folder, "drover.lock"), Disk::IfMissing::kCreate));
    if (Status locked = lock_->Lock(); !locked.ok()) {
      if (locked.error().code != ErrorCode::kBusy) return locked;
      return Fail(ErrorCode::kBusy, "another controller is using {}", folder);
    }
    // A killed process may have left names that we can see and a power cut would still undo.
    return disk_.SyncFolder(folder);
  }

  Status Create(const std::string& folder, uint64_t last_index) {
    RETURN_IF_ERROR(Lock(folder));
    RETURN_IF_ERROR(content_.Recover());
    const uint64_t first = last_index + 1;
    RETURN_IF_ERROR(RecordFile::Create(FileSeries(disk_, folder, "log"), first, first));
    ASSIGN_OR_RETURN(log_, OpenFileLog(disk_, folder, last_index, nullptr));
    last_index_ = last_index;
    return {};
  }

  Status Open(const std::string& folder, const Replay& replay) {
    RETURN_IF_ERROR(Lock(folder));
    // With a long queue, each of the two takes seconds.
    std::future<Status> content =
        std::async(disk_.is_concurrent() ? std::launch::async : std::launch::deferred,
                   [this] { return content_.Recover(); });
    RETURN_IF_ERROR(ReplayAll(folder, replay));
    return content.get();
  }

  Status ReplayAll(const std::string& folder, const Replay& replay) {
    ASSIGN_OR_RETURN(const std::vector<uint64_t> indexes, snapshots_.List());
    const uint64_t checkpoint = indexes.empty() ? 0 : indexes.back();
    if (!indexes.empty()) {
      ASSIGN_OR_RETURN(snapshot_bytes_,
                       SnapshotFile::Replay(snapshots_, checkpoint, replay.snapshot_record));
    }
    const auto visit = [&](uint64_t index, std::string_view batch) {
      grown_bytes_ += kRecordHeaderBytes + batch.size();
      return replay.batch(index, batch);
    };
    ASSIGN_OR_RETURN(log_, OpenFileLog(disk_, folder, checkpoint, visit));
    last_index_ = log_->last_index();
    return snapshots_.RemoveDraft();
  }

  std::string PutContent(std::string_view bytes) override {
    const size_t before = content_.unflushed_bytes();
    std::string hash = content_.Put(bytes);
    grown_bytes_ += content_.unflushed_bytes() - before;
    if (health_.ok() && content_.unflushed_bytes() > kMaxUnflushedGrowths * disk_.growth_bytes()) {
      health_ = content_.Flush();
    }
    return hash;
  }

  Result<std::string> GetContent(const std::string& hash) override { return content_.Get(hash); }

  // Content goes first, or a crash could leave a batch that names what is not there.
  Status Commit(std::string_view batch) override {
    if (health_.ok()) health_ = content_.Flush();
    if (health_.ok()) health_ = log_->Append(batch);
    RETURN_IF_ERROR(health_);
    last_index_ = log_->last_index();
    grown_bytes_ += kRecordHeaderBytes + batch.size();
    return {};
  }

  uint64_t last_index() const override { return last_index_; }

  bool WantsSnapshot() const override {
    const uint64_t least = kLeastGrowthsBetweenSnapshots * disk_.growth_bytes();
    const uint64_t most =
        std::max(kGrowthsOfLongReplay * disk_.growth_bytes(), snapshot_bytes_ / 2);
    return health_.ok() && !progress_->writing &&
           grown_bytes_ >= std::clamp(snapshot_bytes_, least, most);
  }

  Result<std::unique_ptr<SnapshotWriter>> BeginSnapshot() override {
    if (progress_->writing) return Fail(ErrorCode::kBusy, "a snapshot is already being written");
    grown_bytes_ = 0;  // Even if this one fails, so that the next try is not at once.
    if (health_.ok()) health_ = content_.Flush();
    if (health_.ok()) health_ = log_->MarkCheckpoint();
    RETURN_IF_ERROR(health_);
    ASSIGN_OR_RETURN(RecordFile draft, RecordFile::Draft(snapshots_, 1));
    content_.Mark();
    progress_ = std::make_shared<SnapshotProgress>();
    progress_->index = last_index_;
    return std::unique_ptr<SnapshotWriter>(
        std::make_unique<SnapshotFile>(snapshots_, std::move(draft), progress_));
  }

  Status Trim(const std::vector<ContentHash>& live_content) override {
    RETURN_IF_ERROR(health_);
    if (progress_->finished_bytes == 0) return Fail("the latest snapshot is not finished");
    snapshot_bytes_ = progress_->finished_bytes;
    RETURN_IF_ERROR(snapshots_.RemoveBefore(progress_->index));
    RETURN_IF_ERROR(log_->DropThrough(progress_->index));
    content_.Sweep(live_content);
    health_ = content_.Flush();
    return health_;
  }

 private:
  Disk& disk_;
  std::unique_ptr<DiskFile> lock_;
  const FileSeries snapshots_;
  ContentPacks content_;
  std::unique_ptr<Log> log_;
  uint64_t last_index_ = 0;
  uint64_t snapshot_bytes_ = 0;
  uint64_t grown_bytes_ = 0;  // Of log and content, since the latest snapshot was begun.
  std::shared_ptr<SnapshotProgress> progress_ = std::make_shared<SnapshotProgress>();
  // After a failed write or sync, nothing is known of what the disk holds.
  Status health_;
};

Result<std::vector<std::string>> FilesOfStore(Disk& disk, const std::string& folder) {
  std::vector<std::string> paths;
  for (const char* kind : {"log", "snapshot", "content"}) {
    const FileSeries series(disk, folder, kind);
    ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, series.List());
    for (const uint64_t number : numbers) paths.push_back(series.Path(number));
  }
  return paths;
}

}  // namespace

Result<bool> HoldsStore(Disk& disk, const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesOfStore(disk, folder));
  return !paths.empty();
}

Status RetireStore(Disk& disk, const std::string& folder, const std::string& tag) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesOfStore(disk, folder));
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(tag.empty() ? disk.Remove(path)
                                : disk.Rename(path, fmt::format("{}.moved-{}", path, tag)));
  }
  return disk.SyncFolder(folder);
}

Result<std::unique_ptr<Store>> Store::Create(Disk& disk, const std::string& folder,
                                             uint64_t last_index) {
  auto store = std::make_unique<FolderStore>(disk, folder);
  RETURN_IF_ERROR(store->Create(folder, last_index));
  return std::unique_ptr<Store>(std::move(store));
}

Result<std::unique_ptr<Store>> Store::Open(Disk& disk, const std::string& folder,
                                           const Replay& replay) {
  auto store = std::make_unique<FolderStore>(disk, folder);
  RETURN_IF_ERROR(store->Open(folder, replay));
  return std::unique_ptr<Store>(std::move(store));
}

}  // namespace drover
