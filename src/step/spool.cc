#include "step/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <set>

#include "base/codec.h"
#include "base/folder_tree.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr uint32_t kRecordVersion = 1;
constexpr size_t kMaxRecordBytes = size_t{1} << 20;
constexpr size_t kMaxIdBytes = 256;
constexpr size_t kMaxSpareFolders = 256;
constexpr std::string_view kSocketSuffix = ".sock";
// Scripts look for this name in $0 to learn that they run as a job.
constexpr const char* kScriptName = "slurm_script";

std::optional<RunKey> ParseRunName(std::string_view name) {
  if (name.ends_with(kSocketSuffix)) name.remove_suffix(kSocketSuffix.size());
  const std::vector<std::string> parts = Split(name, '.');
  if (parts.size() != 3) return std::nullopt;
  const Result<uint64_t> job = ParseUnsigned(parts[0]);
  const Result<uint32_t> attempt = ParseUint32(parts[1]);
  Result<uint32_t> step = ParseUint32(parts[2]);
  for (const StepId named : {StepId::kBatch, StepId::kExtern, StepId::kProlog, StepId::kEpilog}) {
    if (parts[2] == StepName(named)) step = Number(named);
  }
  if (!job.ok() || !attempt.ok() || !step.ok()) return std::nullopt;
  return RunKey{JobId{*job}, *attempt, StepId{*step}};
}

Status MakeOwnFolder(const std::string& path, mode_t mode) {
  RETURN_IF_ERROR(MakeFolders(path, mode));
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return SystemError("cannot examine {}", path);
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    return Fail("{} is not a folder of this user's: remove it, or change SlurmdSpoolDir", path);
  }
  if (chmod(path.c_str(), mode) != 0) return SystemError("cannot set the mode of {}", path);
  return {};
}

Result<std::string> ReadOrMakeId(const std::string& path) {
  Result<std::string> stored = ReadFile(path, kMaxIdBytes);
  if (stored.ok() && !stored->empty()) return stored;
  std::string id;
  for (const char byte : RandomBytes(8)) id += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  RETURN_IF_ERROR(ReplaceFile(path, id, 0600));
  return id;
}

Status StoreFor(const Owner& owner, const std::string& path, std::string_view bytes, mode_t mode) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_EXCL, mode));
  if (const Status written = WriteAll(file.get(), bytes); !written.ok()) {
    return Fail("{}: {}", path, written.error().message);
  }
  if (owner.uid != geteuid() && fchown(file.get(), owner.uid, owner.gid) != 0) {
    return SystemError("cannot give {} to its owner", path);
  }
  return {};
}

}  // namespace

std::string RunName(const RunKey& run) {
  return fmt::format("{}.{}.{}", Number(run.job), run.attempt, StepName(run.step));
}

Spool::Spool(std::string_view spool_folder, std::string_view node)
    : folder_(JoinPath(spool_folder, fmt::format("drover-{}", node))),
      runs_folder_(JoinPath(folder_, "runs")) {}

Result<std::string> Spool::Prepare() {
  RETURN_IF_ERROR(MakeOwnFolder(folder_, 0711));
  RETURN_IF_ERROR(MakeOwnFolder(runs_folder_, 0700));
  for (size_t spare = 0; spare < kMaxSpareFolders; ++spare) rmdir(SpareFolder(spare).c_str());
  spare_folders_ = 0;
  // It lies among the records so that it is lost when they are.
  ASSIGN_OR_RETURN(const std::string spool_id, ReadOrMakeId(JoinPath(runs_folder_, "id")));
  ASSIGN_OR_RETURN(const std::string boot_id,
                   ReadFile("/proc/sys/kernel/random/boot_id", kMaxIdBytes));
  return fmt::format("{}/{}", Trim(boot_id), spool_id);
}

Result<std::vector<RunKey>> Spool::List() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(runs_folder_.c_str()), closedir);
  if (!folder) return SystemError("cannot list {}", runs_folder_);
  std::set<RunKey> runs;
  while (const dirent* entry = readdir(folder.get())) {
    if (const std::optional<RunKey> run = ParseRunName(entry->d_name)) runs.insert(*run);
  }
  return std::vector<RunKey>(runs.begin(), runs.end());
}

std::string Spool::SocketPath(const RunKey& run) const {
  return RecordPath(run).append(kSocketSuffix);
}

Result<RunRecord> Spool::ReadAbandoned(const RunKey& run) const {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(RecordPath(run), O_RDONLY));
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Fail(ErrorCode::kBusy, "its supervisor is alive");
  }
  // A damaged record still shows that the run may have executed.
  const Result<std::string> bytes = ReadAll(file.get(), kMaxRecordBytes);
  RunRecord record;
  if (!bytes.ok() || !DecodeMessage(*bytes, record).ok()) return RunRecord();
  if (record.version > kRecordVersion) {
    LogWarning("{} was written by a later release, so how its run ended is unknown",
               RecordPath(run));
    return RunRecord();
  }
  return record;
}

void Spool::Remove(const RunKey& run) {
  if (run.step == StepId::kBatch) {
    const std::string folder = ScriptFolder(run);
    if (unlink(JoinPath(folder, kScriptName).c_str()) == 0 && spare_folders_ < kMaxSpareFolders &&
        std::rename(folder.c_str(), SpareFolder(spare_folders_).c_str()) == 0) {
      ++spare_folders_;
    } else {
      rmdir(folder.c_str());
    }
  } else if (const std::string folder = ParentFolder(X11AuthorityPath(run));
             access(folder.c_str(), F_OK) == 0) {
    static_cast<void>(RemoveTree(folder));
  }
  unlink(SocketPath(run).c_str());
  unlink(RecordPath(run).c_str());
}

void Spool::LendFolder(const RunKey& run) {
  if (run.step != StepId::kBatch || spare_folders_ == 0) return;
  // If this fails, the supervisor makes a folder.
  static_cast<void>(std::rename(SpareFolder(--spare_folders_).c_str(), ScriptFolder(run).c_str()));
}

Result<Fd> Spool::Lock() const {
  ASSIGN_OR_RETURN(Fd folder, OpenFile(runs_folder_, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(folder.get(), LOCK_EX)) != 0) {
    return SystemError("cannot lock {}", runs_folder_);
  }
  return folder;
}

Result<Fd> Spool::Claim(const RunKey& run) const {
  ASSIGN_OR_RETURN(Fd file, OpenFile(RecordPath(run), O_WRONLY | O_CREAT | O_EXCL));
  flock(file.get(), LOCK_EX);
  const Status written = WriteAll(
      file.get(), EncodeMessage(RunRecord{.version = kRecordVersion, .session = getsid(0)}));
  if (!written.ok()) return Fail("{}: {}", RecordPath(run), written.error().message);
  return file;
}

// Two encoded messages, one after the other, read as one with the fields of both.
Status Spool::RecordExit(const Fd& record, const Exited& exited) {
  return WriteAll(record.get(), EncodeMessage(RunRecord{.exited = exited}));
}

Status Spool::Sync(const Fd& record) const {
  ASSIGN_OR_RETURN(const Fd folder, OpenFile(runs_folder_, O_RDONLY | O_DIRECTORY));
  if (fsync(record.get()) != 0 || fsync(folder.get()) != 0) {
    return SystemError("cannot sync {}", runs_folder_);
  }
  return {};
}

Result<std::string> Spool::StoreScript(const RunKey& run, std::string_view script,
                                       const Owner& owner) const {
  const std::string folder = ScriptFolder(run);
  std::string path = JoinPath(folder, kScriptName);
  // Usually the agent has lent the run an empty folder.
  if (StoreFor(owner, path, script, 0500).ok()) return path;
  if (mkdir(folder.c_str(), 0711) != 0) {
    if (errno != EEXIST) return SystemError("cannot make the folder {}", folder);
    unlink(path.c_str());
  }
  RETURN_IF_ERROR(StoreFor(owner, path, script, 0500));
  return path;
}

Result<std::string> Spool::StoreX11Authority(const RunKey& run, std::string_view bytes,
                                             const Owner& owner) const {
  std::string path = X11AuthorityPath(run);
  // xauth makes a lock beside the file even to read it, so the folder is the owner's too.
  const std::string folder = ParentFolder(path);
  if (mkdir(folder.c_str(), 0700) != 0) return SystemError("cannot make the folder {}", folder);
  RETURN_IF_ERROR(StoreFor(owner, path, bytes, 0600));
  if (owner.uid != geteuid() && lchown(folder.c_str(), owner.uid, owner.gid) != 0) {
    return SystemError("cannot give {} to its owner", folder);
  }
  return path;
}

std::string Spool::X11AuthorityPath(const RunKey& run) const {
  return fmt::format("{}/x11-{}/xauthority", folder_, RunName(run));
}

std::string Spool::SpareFolder(size_t number) const {
  return fmt::format("{}/spare{}", folder_, number);
}

std::string Spool::RecordPath(const RunKey& run) const {
  return JoinPath(runs_folder_, RunName(run));
}

std::string Spool::ScriptFolder(const RunKey& run) const {
  return fmt::format("{}/job{}.{}", folder_, Number(run.job), run.attempt);
}

}  // namespace drover
