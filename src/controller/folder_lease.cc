#include "controller/folder_lease.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "store/fencing.h"

namespace drover {
namespace {

constexpr std::string_view kLeaseLock = "leader.lock";
constexpr std::string_view kLeaseRecord = "leader";
constexpr std::string_view kLeaseBeat = "leader-beat";
constexpr std::string_view kLeaseVersion = "1";
// Each is rewritten in place with one write, so no reader finds it missing or short.
constexpr size_t kLeaseFileBytes = 512;
// So many heartbeats of one leader, each seen with the lock in hand, show that locks are local.
constexpr uint32_t kBeatsOfLocalLocks = 3;

std::string ReleaseOf(std::string_view record) { return fmt::format("{} released", record); }

}  // namespace

FolderLease::FolderLease(Disk& disk, std::string folder, Holder holder)
    : disk_(disk), folder_(std::move(folder)), holder_(std::move(holder)) {}

// Each is opened anew and closed again, since NFS shows other hosts' changes only so.
Result<std::string> FolderLease::Read(std::string_view name) {
  const auto file = disk_.Open(JoinPath(folder_, name), Disk::IfMissing::kCreate);
  RETURN_IF_ERROR(file);
  ASSIGN_OR_RETURN(const std::string text, (*file)->Read(0, kLeaseFileBytes));
  return std::string(Trim(std::string_view(text).substr(0, text.find('\n'))));
}

Status FolderLease::Write(std::string_view name, std::string text, bool durably) {
  text.resize(kLeaseFileBytes - 1, ' ');
  text.push_back('\n');
  ASSIGN_OR_RETURN(const auto file, disk_.Open(JoinPath(folder_, name), Disk::IfMissing::kCreate));
  RETURN_IF_ERROR(file->Write(0, text));
  return durably ? file->Sync() : Status();
}

Result<std::unique_ptr<DiskFile>> FolderLease::TryLock() {
  ASSIGN_OR_RETURN(auto file, disk_.Open(JoinPath(folder_, kLeaseLock), Disk::IfMissing::kCreate));
  const Status locked = file->Lock();
  if (locked.ok()) return file;
  if (locked.error().code != ErrorCode::kBusy) return locked.error();
  return std::unique_ptr<DiskFile>();
}

void FolderLease::NoteSigns(const std::string& record, const std::string& beat, bool locked) {
  const bool same_leader = changed_at_ != kUnlimited && record == record_seen_;
  if (!locked) beats_despite_lock_ = 0;
  if (same_leader && beat == beat_seen_) return;
  if (locked && same_leader && ++beats_despite_lock_ == kBeatsOfLocalLocks) {
    LogWarning(
        "the file system of {} does not share locks between hosts, so a takeover will wait for "
        "SlurmctldTimeout",
        folder_);
  }
  record_seen_ = record;
  beat_seen_ = beat;
  changed_at_ = holder_.uptime();
}

// A backup in a folder of its own would lead an empty cluster, and kill the real one's jobs.
Status FolderLease::CheckFounded() {
  if (holder_.may_found) return {};
  ASSIGN_OR_RETURN(const std::vector<std::string> names, disk_.ListFolder(folder_));
  if (std::ranges::any_of(names, [](std::string_view name) { return name.starts_with("log-"); }))
    return {};
  return Fail(
      "the primary has never run in StateSaveLocation {}; start it, and share that folder between "
      "the controllers or set DroverEtcdEndpoints",
      folder_);
}

// A lock belongs to a file and not to its name. SQLite's are in files that it makes again.
Status FolderLease::BreakLocks() {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, disk_.ListFolder(folder_));
  for (const std::string& name : names) {
    if (name == kLeaseLock || name == "drover.lock" || name.ends_with(".db-shm"))
      RETURN_IF_ERROR(disk_.Remove(JoinPath(folder_, name)));
  }
  ASSIGN_OR_RETURN(lock_, TryLock());
  return lock_ ? Status() : Fail("another controller is taking over {} too", folder_);
}

// The leader writes its beat and then reads the record, and this does the reverse, so at least one
// of the two sees the other.
Status FolderLease::Claim(std::string_view last_record, bool cleanly) {
  const std::vector<std::string> words = Split(last_record, ' ');
  const Result<uint64_t> last_epoch = ParseUnsigned(words.size() < 2 ? "" : words[1], INT64_MAX);
  epoch_ = std::max(last_epoch.ok() ? *last_epoch + 1 : 1,
                    static_cast<uint64_t>(UnixSeconds(holder_.now())));
  std::string record = fmt::format("{} {} {}", kLeaseVersion, epoch_, holder_.host);
  RETURN_IF_ERROR(Write(kLeaseRecord, record, true));
  RETURN_IF_ERROR(RemoveUnplacedCopies(disk_, folder_));
  ASSIGN_OR_RETURN(const std::string beat, Read(kLeaseBeat));
  leads_from_ = holder_.uptime() + (cleanly && beat == beat_seen_ ? Duration() : kLength);
  record_ = std::move(record);
  return {};
}

Result<bool> FolderLease::Pursue(Duration patience) {
  if (record_.empty()) {
    ASSIGN_OR_RETURN(std::unique_ptr<DiskFile> lock, TryLock());
    ASSIGN_OR_RETURN(const std::string record, Read(kLeaseRecord));
    ASSIGN_OR_RETURN(const std::string beat, Read(kLeaseBeat));
    if (const auto version = ParseUnsigned(record.substr(0, record.find(' ')));
        version.ok() && *version > 1)
      return Fail("{} was written by a later release", JoinPath(folder_, kLeaseRecord));
    NoteSigns(record, beat, lock != nullptr);
    if (record.empty()) RETURN_IF_ERROR(CheckFounded());
    const Duration silence = holder_.uptime() - changed_at_;
    const bool vacant = record.empty() || beat == ReleaseOf(record);
    const bool died = beats_despite_lock_ < kBeatsOfLocalLocks && silence >= kLength;
    const bool cleanly = lock && (vacant || died);
    if (!cleanly && silence < std::max(patience, kLength)) return false;
    lock_ = std::move(lock);
    // A free lock is no proof of death: a file server frees that of a host that is cut off.
    must_fence_ = !cleanly || !vacant;
    if (!cleanly) LogWarning("the leader has been silent for too long; breaking its lock");
    Status claimed = cleanly ? Status() : BreakLocks();
    if (claimed.ok()) claimed = Claim(record, cleanly);
    if (!claimed.ok()) {
      Release();
      return claimed.error();
    }
  }
  if (must_fence_ && holder_.uptime() >= leads_from_) {
    const Status fenced = ReplaceAppendedFiles(disk_, folder_, epoch_, [this] { return Renew(); });
    must_fence_ = !Renew().ok();
    // A full disk is no reason to leave the cluster without a leader.
    if (!fenced.ok() && !must_fence_)
      LogWarning("a late write of the last leader could still land: {}", fenced.error().message);
  }
  if (Renew().ok()) return !must_fence_ && holder_.uptime() >= leads_from_;
  Release();
  return false;
}

Status FolderLease::Renew() {
  RETURN_IF_ERROR(Write(kLeaseBeat, fmt::format("{} {}", record_, ++beats_), false));
  ASSIGN_OR_RETURN(const std::string record, Read(kLeaseRecord));
  if (record == record_) return {};
  return Fail("{} has taken over {}", Quoted(record.substr(record.rfind(' ') + 1)), folder_);
}

void FolderLease::Release() {
  // Before `leads_from_`, the last leader may not yet know that it has lost.
  if (!record_.empty() && !must_fence_ && holder_.uptime() >= leads_from_) {
    if (const Result<std::string> record = Read(kLeaseRecord); record.ok() && *record == record_)
      static_cast<void>(Write(kLeaseBeat, ReleaseOf(record_), false));  // Else the next one waits.
  }
  record_.clear();
  lock_.reset();
  changed_at_ = kUnlimited;
}

}  // namespace drover
