#include "controller/replica.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "core/stored_forms.h"

namespace drover {
namespace {

constexpr size_t kIdentityBytes = 8;

// Empty if there is none.
Result<std::string> ReadEtcdMark(Disk& disk, const std::string& folder) {
  const auto file = disk.Open(JoinPath(folder, kEtcdMarkFile), Disk::IfMissing::kFail);
  if (!file.ok() && file.error().code == ErrorCode::kNotFound) return std::string();
  RETURN_IF_ERROR(file);
  return (*file)->Read(0, 2 * kIdentityBytes);
}

Status WriteEtcdMark(Disk& disk, const std::string& folder, const std::string& identity) {
  ASSIGN_OR_RETURN(const auto file,
                   disk.Open(JoinPath(folder, kEtcdMarkFile), Disk::IfMissing::kCreate));
  RETURN_IF_ERROR(file->Write(0, identity));
  RETURN_IF_ERROR(file->Sync());
  return disk.SyncFolder(folder);
}

Status RemoveEtcdMark(Disk& disk, const std::string& folder) {
  RETURN_IF_ERROR(disk.Remove(JoinPath(folder, kEtcdMarkFile)));
  return disk.SyncFolder(folder);
}

// A slip in slurm.conf is likelier than a loss, and accepting that would end every job.
Error DoubtPrefix(const EtcdConfig& config, const Error& otherwise) {
  return Fail(otherwise.code,
              "this controller has had a state in etcd, but there is none under {}; check "
              "DroverEtcdEndpoints, prefix= in DroverEtcdParameters, and ClusterName, from which "
              "the default prefix is made. If they are as they were: {}",
              config.prefix, otherwise.message);
}

// What is missing stays so, and fails the job that needs it.
Status ForEachContent(const State& state, Store& from,
                      const std::function<void(const std::string&)>& visit) {
  for (const ContentHash& hash : LiveContent(state)) {
    const Result<std::string> bytes = from.GetContent({hash.data(), hash.size()});
    if (bytes.ok()) visit(*bytes);
    if (!bytes.ok() && bytes.error().code != ErrorCode::kNotFound) return bytes.error();
  }
  return {};
}

// All but Trim().
Status CopyStateTo(const State& state, Store& from, Store& to) {
  RETURN_IF_ERROR(ForEachContent(state, from, [&](const auto& bytes) { to.PutContent(bytes); }));
  ASSIGN_OR_RETURN(const std::unique_ptr<SnapshotWriter> writer, to.BeginSnapshot());
  return WriteWholeSnapshot(state, *writer);
}

}  // namespace

struct Replica::Copy {
  State state;
  std::unique_ptr<StandbyBooks> books;
  uint64_t first_position = 0;  // Of the books, when they were opened.
  std::optional<Recovery> recovery;
  bool loaded = false;
  std::unique_ptr<Store> folder_store;  // If that is where it is from, and etcd has no state.
  std::string identity;
  uint64_t index = 0;
  std::optional<uint64_t> recorded;   // As the books have it.
  std::optional<uint64_t> published;  // As the leader has been told.
};

Replica::Replica(EtcdClient& client, Place place) : client_(client), place_(std::move(place)) {}
Replica::~Replica() = default;

Status Replica::LockFolder() {
  RETURN_IF_ERROR(place_.disk.MakeFolder(place_.folder));
  ASSIGN_OR_RETURN(
      lock_, place_.disk.Open(JoinPath(place_.folder, "etcd.lock"), Disk::IfMissing::kCreate));
  Status locked = lock_->Lock();
  if (locked.ok() || locked.error().code != ErrorCode::kBusy) return locked;
  return Fail(ErrorCode::kBusy,
              "another controller is using {}; with etcd, each has a StateSaveLocation to itself",
              place_.folder);
}

EtcdSeat Replica::SeatFor(const std::shared_ptr<EtcdTerm>& term) const {
  return {client_.access(), term, name(), place_.names};
}

Status Replica::Follow() {
  Status status = Advance();
  if (!status.ok() && status.error().code == ErrorCode::kNotFound) {  // The leader has trimmed.
    copy_.reset();
    status = Advance();
  }
  if (!status.ok() && copy_ && (!copy_->loaded || status.error().code != ErrorCode::kUnreachable))
    copy_.reset();
  is_current_ = status.ok();
  return status;
}

Status Replica::Advance() {
  ASSIGN_OR_RETURN(view_, ReadEtcdView(client_));
  if (!view_.holds_state()) return copy_ && copy_->folder_store ? Status() : LoadFolder();
  if (!copy_ || copy_->identity != view_.catalog.identity || copy_->index > view_.head.last_index) {
    copy_.reset();
    RETURN_IF_ERROR(JoinState());
    RETURN_IF_ERROR(LoadSnapshot());
  }
  return ReadOn();
}

Status Replica::BeginCopy() {
  copy_ = std::make_unique<Copy>();
  ASSIGN_OR_RETURN(copy_->books, StandbyBooks::Open(place_.books, stored_, place_.index == 0,
                                                    client_.access().Now()));
  StandbyBooks& books = *copy_->books;
  ASSIGN_OR_RETURN(copy_->first_position, books.Position());
  copy_->recovery.emplace(copy_->state, books, copy_->first_position,
                          [&books](const Aside& aside) { return books.Take(aside); });
  return {};
}

// Were any controller to begin a state, one with an empty folder could win, and end every job.
Status Replica::LoadFolder() {
  copy_.reset();
  lacks_history_ = false;
  ASSIGN_OR_RETURN(const bool has_log, HoldsStore(place_.disk, place_.folder));
  if (const std::string& heir = view_.catalog.left_for;
      !heir.empty() && (!has_log || place_.index != 0)) {
    return Fail(
        "the state has left etcd for the StateSaveLocation of {}, which can bring it back only as "
        "the first SlurmctldHost",
        heir);
  }
  ASSIGN_OR_RETURN(const std::string mark, ReadEtcdMark(place_.disk, place_.folder));
  const bool was_in_etcd = !mark.empty() && !has_log;
  if (place_.index != 0) {
    const Error waits =
        Fail("etcd holds no state yet; it waits for {} to put one there", place_.names.front());
    return was_in_etcd ? DoubtPrefix(client_.access().config(), waits) : waits;
  }
  RETURN_IF_ERROR(BeginCopy());
  Copy& copy = *copy_;
  ASSIGN_OR_RETURN(copy.folder_store, copy.recovery->OpenFolder(place_.disk, place_.folder));
  copy.index = copy.folder_store->last_index();
  const Status reached = copy.recovery->Reach(copy.index, place_.disk, place_.folder,
                                              copy.index == 0 ? "etcd" : place_.folder);
  if (!reached.ok() && was_in_etcd) return DoubtPrefix(client_.access().config(), reached.error());
  RETURN_IF_ERROR(reached);
  uint64_t bytes = 0;
  RETURN_IF_ERROR(ForEachContent(copy.state, *copy.folder_store,
                                 [&](const std::string& content) { bytes += content.size(); }));
  if (const uint64_t quota_mib = client_.access().config().quota_mib; bytes >> 20 > quota_mib / 2) {
    return Fail("the jobs' scripts and environments take {} MiB, over half of etcd's quota of {}",
                bytes >> 20, quota_mib);
  }
  copy.loaded = true;
  return {};
}

// Sees to it that whatever the folder has belongs to the state in etcd.
Status Replica::JoinState() {
  const std::string& identity = view_.catalog.identity;
  ASSIGN_OR_RETURN(const std::string mark, ReadEtcdMark(place_.disk, place_.folder));
  ASSIGN_OR_RETURN(const bool has_log, HoldsStore(place_.disk, place_.folder));
  // Left by a move that was cut short.
  if (has_log && !mark.empty()) RETURN_IF_ERROR(RetireStore(place_.disk, place_.folder, identity));
  if (mark == identity) return {};
  if (has_log && mark.empty()) {
    return Fail(
        "{} and etcd each hold a state; move the folder's files away, or delete the keys under {}",
        place_.folder, client_.access().config().prefix);
  }
  receiver_.reset();
  RETURN_IF_ERROR(PutBooksAway(place_.books));
  return WriteEtcdMark(place_.disk, place_.folder, identity);
}

Status Replica::LoadSnapshot() {
  RETURN_IF_ERROR(BeginCopy());
  Copy& copy = *copy_;
  const std::vector<EtcdSnapshot>& all = view_.catalog.snapshots;
  const auto later = std::ranges::upper_bound(all, copy.first_position, {}, &EtcdSnapshot::index);
  const EtcdSnapshot& snapshot = later == all.begin() ? all.back() : *(later - 1);
  if (snapshot.index > copy.first_position)
    RETURN_IF_ERROR(MarkIncomplete(place_.books, copy.first_position == 0));
  lacks_history_ = AreIncomplete(place_.books);
  // This keeps the log for as long as the leader's books are on their way.
  copy.published = snapshot.index;
  RETURN_IF_ERROR(WritePosition(client_, name(), snapshot.index));
  RETURN_IF_ERROR(ReadEtcdSnapshot(client_, snapshot, [&](std::string_view record) {
    return ReadSnapshotRecord(record, copy.state);
  }));
  copy.identity = view_.catalog.identity;
  copy.index = snapshot.index;
  copy.loaded = true;
  return {};
}

Status Replica::ReadOn() {
  Copy& copy = *copy_;
  const auto replay = [&](uint64_t index, std::string_view batch) {
    copy.index = index;
    return copy.recovery->ReplayBatch(index, batch);
  };
  RETURN_IF_ERROR(ReadEtcdLog(client_, copy.index, view_.head.last_index, replay));
  if (copy.recorded != copy.index) {
    RETURN_IF_ERROR(copy.recovery->Reach(copy.index, place_.disk, place_.folder, "etcd"));
    copy.recorded = copy.index;
  }
  if (lacks_history_ || copy.published >= view_.catalog.snapshots.back().index) return {};
  RETURN_IF_ERROR(copy.books->Sync());
  RETURN_IF_ERROR(WritePosition(client_, name(), copy.index));
  copy.published = copy.index;
  return {};
}

Status Replica::FetchHistory() {
  if (!receiver_) receiver_.emplace(client_, name(), place_.books.incoming());
  ASSIGN_OR_RETURN(const bool whole, receiver_->Fetch());
  if (!whole) return {};
  receiver_.reset();
  copy_.reset();
  RETURN_IF_ERROR(AdoptCopy(place_.books));
  LogInfo("the history has been copied from the leader");
  return Follow();
}

// The mark comes before the catalog, so that the folder and etcd never both look like the state.
Result<std::unique_ptr<Store>> Replica::Found(const std::shared_ptr<EtcdTerm>& term) {
  const std::string identity = LowerHex(client_.access().Random(kIdentityBytes));
  Copy& copy = *copy_;
  RETURN_IF_ERROR(copy.books->Sync());
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                   FoundEtcdStore(SeatFor(term), view_, identity, copy.index));
  RETURN_IF_ERROR(CopyStateTo(copy.state, *copy.folder_store, *store));
  RETURN_IF_ERROR(WriteEtcdMark(place_.disk, place_.folder, identity));
  RETURN_IF_ERROR(store->Trim(LiveContent(copy.state)));
  RETURN_IF_ERROR(RetireStore(place_.disk, place_.folder, copy.index == 0 ? "" : identity));
  if (copy.index > 0) LogInfo("the state in {} has been moved to etcd", place_.folder);
  return store;
}

Result<Replica::Handover> Replica::TakeOver(const std::shared_ptr<EtcdTerm>& term) {
  RETURN_IF_ERROR(Follow());
  Result<std::unique_ptr<Store>> store =
      copy_->folder_store ? Found(term) : OpenEtcdStore(SeatFor(term), view_);
  const std::unique_ptr<Copy> copy = std::move(copy_);
  RETURN_IF_ERROR(store);
  receiver_.reset();
  if (lacks_history_)
    LogWarning("leading without the earlier history, which no leader was there to send");
  return Handover{std::move(copy->state), copy->recovery->TakeFeed(), *std::move(store)};
}

// Until the catalog says otherwise, the files that this writes are leftovers for JoinState().
Status Replica::Leave(const std::shared_ptr<EtcdTerm>& term) {
  ASSIGN_OR_RETURN(view_, ReadEtcdView(client_));
  if (!view_.holds_state()) {
    ASSIGN_OR_RETURN(const std::string mark, ReadEtcdMark(place_.disk, place_.folder));
    ASSIGN_OR_RETURN(const bool has_log, HoldsStore(place_.disk, place_.folder));
    // A move, one way or the other, was cut short with the whole state in the folder.
    if (has_log && !mark.empty()) return RemoveEtcdMark(place_.disk, place_.folder);
    return Fail("etcd holds no state under {}", client_.access().config().prefix);
  }
  RETURN_IF_ERROR(Follow());
  RETURN_IF_ERROR(copy_->books->Sync());
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> from, OpenEtcdStore(SeatFor(term), view_));
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> to,
                   Store::Create(place_.disk, place_.folder, copy_->index));
  RETURN_IF_ERROR(CopyStateTo(copy_->state, *from, *to));
  copy_.reset();
  RETURN_IF_ERROR(LeaveEtcd(SeatFor(term)));
  return RemoveEtcdMark(place_.disk, place_.folder);
}

}  // namespace drover
