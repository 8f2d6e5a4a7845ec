#include "etcd/etcd_store.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "etcd/pen.h"
#include "etcd/snapshot_upload.h"

namespace drover {
namespace {

// In units of EtcdAccess::chunk_bytes().
constexpr size_t kLeastChunksBetweenSnapshots = 32;
constexpr size_t kMaxUnflushedChunks = 32;
constexpr size_t kCachedChunks = 128;  // For each half of the cache.

// In percent of the quota. What is above the last is for the ends of jobs, and for etcd's slack.
constexpr uint64_t kMostPercentBetweenSnapshots = 3;
constexpr uint64_t kMostPercentForStandbys = 12;
constexpr uint64_t kTightPercent = 50;
constexpr uint64_t kFullPercent = 60;

constexpr size_t kMaxOlderSnapshots = 32;
constexpr size_t kRemovalsWithBatch = 64;
constexpr Duration kLeastPauseWhenTight = std::chrono::seconds(2);
constexpr uint64_t kSnapshotBytesForEachMillisecondOfPause = 1024;

void RemoveState(EtcdPen& pen) {
  for (const char* keys : {kLogKeys, kSnapshotKeys, kContentKeys, kPositionKeys, kCopyKeys})
    pen.Remove(KeysUnder(keys));
}

class EtcdStore final : public Store {
 public:
  EtcdStore(EtcdSeat seat, const EtcdView& view)
      : seat_(std::move(seat)),
        client_(seat_.access, [term = seat_.term] { return term->over(); }),
        pen_(client_, *seat_.term, view),
        catalog_(view.catalog) {}

  // An earlier leader may have left the first chunks of a batch.
  Status Resume() {
    grown_from_ = catalog_.snapshots.back().written_bytes;
    pen_.Remove({BatchKeys(last_index() + 1), KeysUnder(kLogKeys).end});
    return pen_.Flush();
  }

  Status Found(const std::string& identity, uint64_t last_index) {
    catalog_ = {
        .version = kEtcdFormatVersion, .identity = identity, .cluster = seat_.access.cluster()};
    pen_.Remove({kCatalogKey});
    RemoveState(pen_);
    return pen_.Flush(last_index);
  }

  std::string PutContent(std::string_view bytes) override {
    std::string hash = HashOfContent(bytes);
    std::string keys = ContentKeys(hash);
    dead_.erase(keys);
    if (!put_.insert(std::move(keys)).second) return hash;
    unflushed_.emplace(hash, bytes);
    unflushed_bytes_ += bytes.size();
    if (unflushed_bytes_ > kMaxUnflushedChunks * chunk_bytes()) {
      WriteContent();
      static_cast<void>(pen_.Flush());  // The next commit fails too.
    }
    return hash;
  }

  Result<std::string> GetContent(const std::string& hash) override {
    for (const auto* held : {&unflushed_, &cache_, &older_cache_}) {
      if (const auto found = held->find(hash); found != held->end()) return found->second;
    }
    RETURN_IF_ERROR(pen_.health());
    Result<std::string> bytes = ReadEtcdContent(client_, hash);
    if (bytes.ok()) Cache(hash, *bytes);
    // Or the job would be logged as one that failed to launch.
    if (!bytes.ok() && bytes.error().code != ErrorCode::kNotFound) pen_.Break(bytes.error());
    return bytes;
  }

  Status Commit(std::string_view batch) override {
    RemoveDeadContent();
    WriteContent();
    const uint64_t index = last_index() + 1;
    for (EtcdTxn::Put& put : Chunks(BatchKeys(index), batch, chunk_bytes()))
      pen_.Put(std::move(put));
    return pen_.Flush(index);
  }

  uint64_t last_index() const override { return pen_.head().last_index; }
  bool is_replicated() const override { return true; }

  Status Tend() override {
    if (dead_.empty()) return pen_.health();
    RemoveDeadContent();
    return pen_.Flush();
  }

  Status CheckRoom() const override {
    if (!IsAbove(kFullPercent)) return {};
    return Fail(
        "Unable to write the job's script: etcd holds {} MiB, and the rest of its quota of {} MiB "
        "is kept for the jobs that it has; there is room again when some have left the queue",
        seat_.term->used_bytes >> 20, seat_.access.config().quota_mib);
  }

  bool WantsSnapshot() const override {
    if (!pen_.health().ok() || (upload_ && upload_->writing)) return false;
    const EtcdSnapshot& latest = catalog_.snapshots.back();
    const uint64_t least = std::min<uint64_t>(kLeastChunksBetweenSnapshots * chunk_bytes(),
                                              OfQuota(kMostPercentBetweenSnapshots));
    if (pen_.head().written_bytes - grown_from_ >= std::max(least, latest.bytes)) return true;
    // Only a snapshot frees the content of the jobs that have gone, and what is kept for standbys.
    const Duration pause =
        kLeastPauseWhenTight + Duration(latest.bytes / kSnapshotBytesForEachMillisecondOfPause);
    const bool may_free =
        last_index() > latest.index || catalog_.snapshots.size() > 1 || !put_.empty() || !upload_;
    return may_free && IsAbove(kTightPercent) && seat_.access.Uptime() >= last_begun_ + pause;
  }

  Result<std::unique_ptr<SnapshotWriter>> BeginSnapshot() override {
    if (upload_ && upload_->writing)
      return Fail(ErrorCode::kBusy, "a snapshot is already being written");
    WriteContent();
    RETURN_IF_ERROR(pen_.Flush());  // Which also makes its name new.
    const EtcdHead& head = pen_.head();
    grown_from_ = head.written_bytes;
    last_begun_ = seat_.access.Uptime();
    put_.clear();
    dead_.clear();  // The upload finds them again.
    upload_ = std::make_shared<SnapshotUpload>();
    upload_->snapshot = {.index = head.last_index,
                         .name = fmt::format("{:020}-{:020}", head.epoch, head.serial),
                         .written_bytes = head.written_bytes};
    if (!catalog_.snapshots.empty()) upload_->previous = catalog_.snapshots.back().name;
    return BeginUpload(seat_.access, seat_.term, upload_);
  }

  Status Trim(const std::vector<ContentHash>& live_content) override {
    RETURN_IF_ERROR(pen_.health());
    if (!upload_ || !upload_->finished) return Fail("the latest snapshot is not finished");
    upload_->finished = false;
    catalog_.snapshots.push_back(upload_->snapshot);
    DropOldSnapshots(upload_->positions);
    const EtcdSnapshot& oldest = catalog_.snapshots.front();
    // The catalog goes first, in case these do not share a transaction.
    pen_.Put({kCatalogKey, EncodeValue(catalog_)});
    pen_.Put({kPositionKeys + seat_.name, std::to_string(upload_->snapshot.index)});
    pen_.Remove({kSnapshotKeys, SnapshotKeys(oldest.name)});
    pen_.Remove({kLogKeys, BatchKeys(oldest.index + 1)});
    RETURN_IF_ERROR(pen_.Flush());
    dead_ = std::exchange(upload_->stored_content, {});
    for (const ContentHash& hash : live_content)
      dead_.erase(ContentKeys({hash.data(), hash.size()}));
    for (const std::string& keys : put_) dead_.erase(keys);
    return {};
  }

 private:
  size_t chunk_bytes() const { return seat_.access.chunk_bytes(); }

  uint64_t OfQuota(uint64_t percent) const {
    return (seat_.access.config().quota_mib << 20) / 100 * percent;
  }

  // With room for the next snapshot, which is written before the last one goes.
  bool IsAbove(uint64_t percent) const {
    const uint64_t next = catalog_.snapshots.empty() ? 0 : catalog_.snapshots.back().bytes;
    return seat_.term->used_bytes + unflushed_bytes_ + next > OfQuota(percent);
  }

  void WriteContent() {
    for (auto& [hash, bytes] : std::exchange(unflushed_, {})) {
      for (EtcdTxn::Put& put : Chunks(ContentKeys(hash), bytes, chunk_bytes()))
        pen_.Put(std::move(put));
      Cache(hash, std::move(bytes));
    }
    unflushed_bytes_ = 0;
  }

  // Requires that the pen is flushed before anything more is put.
  void RemoveDeadContent() {
    for (size_t i = 0; i < kRemovalsWithBatch && !dead_.empty(); ++i)
      pen_.Remove(KeysUnder(dead_.extract(dead_.begin()).value()));
  }

  void Cache(const std::string& hash, std::string bytes) {
    constexpr size_t kEntryOverheadBytes = 128;
    if (cached_bytes_ >= kCachedChunks * chunk_bytes()) {
      older_cache_ = std::exchange(cache_, {});
      cached_bytes_ = 0;
    }
    cached_bytes_ += bytes.size() + kEntryOverheadBytes;
    cache_.emplace(hash, std::move(bytes));
  }

  // A standby derives its history from the log, and so needs a snapshot from before its position.
  void DropOldSnapshots(const std::map<std::string, uint64_t>& positions) {
    uint64_t slowest = UINT64_MAX;
    for (const auto& [name, position] : positions) {
      if (name != seat_.name && IsListed(seat_.names, name)) slowest = std::min(slowest, position);
    }
    std::vector<EtcdSnapshot>& all = catalog_.snapshots;
    const uint64_t allowance = IsAbove(kTightPercent) ? 0 : OfQuota(kMostPercentForStandbys);
    size_t first = all.size() - 1;
    uint64_t cost = 0;
    while (first > 0 && all[first].index > slowest && all.size() - first <= kMaxOlderSnapshots) {
      cost += all[first - 1].bytes + all[first].written_bytes - all[first - 1].written_bytes;
      if (cost > allowance) break;
      --first;
    }
    all.erase(all.begin(), all.begin() + static_cast<ptrdiff_t>(first));
  }

  const EtcdSeat seat_;
  EtcdClient client_;
  EtcdPen pen_;
  EtcdCatalog catalog_;
  uint64_t grown_from_ = 0;  // The head's written_bytes when the latest snapshot was begun.
  Duration last_begun_ = -kUnlimited;
  std::shared_ptr<SnapshotUpload> upload_;

  // By ContentKeys(): what was put since the latest snapshot was begun, and what is to be removed.
  std::set<std::string> put_;
  std::set<std::string> dead_;
  // By hash. When the first cache is full it takes the place of the second.
  std::map<std::string, std::string> unflushed_;
  std::map<std::string, std::string> cache_;
  std::map<std::string, std::string> older_cache_;
  size_t unflushed_bytes_ = 0;
  size_t cached_bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Store>> OpenEtcdStore(EtcdSeat seat, const EtcdView& view) {
  CHECK(view.holds_state());
  auto store = std::make_unique<EtcdStore>(std::move(seat), view);
  RETURN_IF_ERROR(store->Resume());
  return std::unique_ptr<Store>(std::move(store));
}

Result<std::unique_ptr<Store>> FoundEtcdStore(EtcdSeat seat, const EtcdView& view,
                                              const std::string& identity, uint64_t last_index) {
  auto store = std::make_unique<EtcdStore>(std::move(seat), view);
  RETURN_IF_ERROR(store->Found(identity, last_index));
  return std::unique_ptr<Store>(std::move(store));
}

Status LeaveEtcd(const EtcdSeat& seat) {
  EtcdClient client(seat.access);
  ASSIGN_OR_RETURN(const EtcdView view, ReadEtcdView(client));
  EtcdPen pen(client, *seat.term, view);
  pen.Put({kCatalogKey, EncodeValue(EtcdCatalog{.version = kEtcdFormatVersion,
                                                .identity = view.catalog.identity,
                                                .left_for = seat.name})});
  RemoveState(pen);
  return pen.Flush();
}

}  // namespace drover
