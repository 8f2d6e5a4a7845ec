#include "step/private_folders.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "base/codec.h"
#include "base/folder_tree.h"
#include "base/log.h"
#include "base/random.h"
#include "daemon/hook_runner.h"
#include "model/hook_variables.h"
#include "step/private_folders_record.h"
#include "step/spool.h"
#include "wire/io_loop.h"

namespace drover {
namespace {

using Record = PrivateFoldersRecord;

constexpr size_t kMaxFolderRecordBytes = size_t{1} << 20;
constexpr uint32_t kInitScriptSeconds = 10;
constexpr std::string_view kSharedMemory = "/dev/shm";
constexpr std::string_view kHoldersSuffix = ".holders";
// How long a job may be between its prolog here and its first step, as other nodes run theirs.
constexpr time_t kLongestPrologSeconds = 86'400;

std::string RecordsFolder(const std::string& spool_folder, const std::string& node) {
  return JoinPath(spool_folder, fmt::format("drover-{}/private", node));
}

std::string JobName(const RunKey& run) {
  return fmt::format("{}.{}", Number(run.job), run.attempt);
}

std::string RecordPath(const RunPlan& plan) {
  return JoinPath(RecordsFolder(plan.context.spool_folder, plan.context.node),
                  JobName(plan.launch.run));
}

Result<Record> ReadRecord(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxFolderRecordBytes));
  Record record;
  if (!DecodeMessage(bytes, record).ok() || record.version != Record::kVersion ||
      !record.folder.starts_with('/')) {
    return Fail("{} is damaged, or from a later release", path);
  }
  return record;
}

// Where the files of `target` lie. Its number keeps /a/b apart from /a_b.
std::string SourceOf(const Record& record, size_t target) {
  std::string name = record.rules.folders[target];
  std::ranges::replace(name, '/', '_');
  return fmt::format("{}/{}{}", record.folder, target, name);
}

// The supervisor has nothing else to do until a script has ended.
Status RunScript(const RunPlan& plan, const Record& record, const char* setting,
                 const std::string& program, uint32_t seconds) {
  if (program.empty()) return {};
  Environment variables =
      HookVariables(plan.job(), plan.settings.cluster_name, plan.context.config_path);
  variables["SLURMD_NODENAME"] = plan.context.node;
  variables["SLURM_JOB_MOUNTPOINT_SRC"] = record.folder;
  if (plan.mount_namespace >= 0) {
    variables["SLURM_NS"] = fmt::format("/proc/{}/fd/{}", getpid(), plan.mount_namespace);
  }
  const Hook hook{.setting = setting,
                  .program = program,
                  .environment = ToEntries(variables),
                  .time_limit = std::chrono::seconds(seconds)};
  Status status;
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  const std::unique_ptr<HookRunner> runner = MakeHookRunner(*loop, 1);
  runner->Run(hook, [&](const HookOutcome& outcome) {
    if (!outcome.ok()) status = Fail("{}", DescribeFailure(hook, outcome));
    loop->Stop();
  });
  loop->Run();
  return status;
}

// A thread may have a mount namespace of its own.
Status OnOwnThread(const std::function<Status()>& action) {
  Status status;
  std::thread([&] { status = action(); }).join();
  return status;
}

Status MountPrivateFolders(const Record& record) {
  if (unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | (record.rules.shared ? MS_SLAVE : MS_PRIVATE),
            nullptr) != 0) {
    return SystemError("cannot make the job's mount namespace");
  }
  // Before any mount, since BasePath may lie in a folder that is about to be hidden.
  ASSIGN_OR_RETURN(const Fd own, OpenFile(record.folder, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  for (size_t i = 0; i < record.rules.folders.size(); ++i) {
    const std::string& target = record.rules.folders[i];
    const std::string source =
        fmt::format("/proc/self/fd/{}/{}", own.get(), BaseName(SourceOf(record, i)));
    const int mounted =
        target == kSharedMemory
            ? mount("tmpfs", target.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777")
            : mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr);
    if (mounted != 0) return SystemError("cannot mount the job's own {}", target);
  }
  return {};
}

Result<Fd> MakeNamespace(const Record& record) {
  Fd made;
  const auto make = [&]() -> Status {
    RETURN_IF_ERROR(MountPrivateFolders(record));
    ASSIGN_OR_RETURN(made, OpenFile("/proc/thread-self/ns/mnt", O_RDONLY));
    return {};
  };
  RETURN_IF_ERROR(OnOwnThread(make));
  return made;
}

// Record locks on the holders' file end with their process, and the kernel says whose they are.
// Byte 0 gives the turn to join. A supervisor that has the namespace as descriptor N locks byte N
// + 1.
bool LockByte(int holders, off_t byte, short type) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return TEMP_FAILURE_RETRY(fcntl(holders, F_SETLKW, &lock)) == 0;
}

// The path of a holder's descriptor. Empty if there is no holder.
std::string FindHolder(int holders) {
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 1};
  if (fcntl(holders, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return "";
  return fmt::format("/proc/{}/fd/{}", lock.l_pid, lock.l_start - 1);
}

// Not valid if there is no holder.
Result<Fd> BorrowNamespace(int holders) {
  constexpr int kMaxTries = 1000;
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const std::string path = FindHolder(holders);
    if (path.empty()) return Fd();
    // Should the holder have gone meanwhile, its pid could be anybody's: hence the second look.
    Result<Fd> place = OpenFile(path, O_PATH);
    if (place.ok() && FindHolder(holders) == path) {
      return OpenFile(fmt::format("/proc/self/fd/{}", place->get()), O_RDONLY);
    }
    std::this_thread::sleep_for(Duration(5));
  }
  return Fail("cannot join the job's mount namespace through {}", FindHolder(holders));
}

// The record goes last, so that whatever stays is tried again. With LOCK_NB in `how`, a removal
// that is under way is left to itself.
Status Remove(const std::string& path, int how = LOCK_EX) {
  const Fd turn(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!turn.valid() && errno == ENOENT) return {};
  if (flock(turn.get(), how) != 0) {
    return errno == EWOULDBLOCK ? Status() : SystemError("cannot lock {}", path);
  }
  const Result<Record> record = ReadRecord(path);
  struct stat info = {};
  if (record.ok()) {
    RETURN_IF_ERROR(RemoveTree(record->folder));
  } else if (stat(path.c_str(), &info) == 0 && info.st_size > 0) {
    return record.error();
  }
  unlink(path.c_str());
  unlink((path + std::string(kHoldersSuffix)).c_str());
  return {};
}

}  // namespace

Status MakePrivateFolders(const RunPlan& plan) {
  const PrivateFolders& rules = plan.equipment.isolation.private_folders;
  if (rules.base_path.empty()) return {};
  // With a name that nobody can take first, should others be able to write in BasePath.
  Record record{Record::kVersion, fmt::format("{}/{}.", rules.base_path, Number(plan.job().id)),
                rules};
  for (const char byte : RandomBytes(6)) {
    record.folder += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  RETURN_IF_ERROR(RunScript(plan, record, "InitScript", rules.init_script, kInitScriptSeconds));

  // The record comes first, so that no crash leaves a folder that nothing knows of.
  const std::string path = RecordPath(plan);
  RETURN_IF_ERROR(MakeFolders(ParentFolder(path), 0700));
  RETURN_IF_ERROR(Remove(path));
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_EXCL));
  RETURN_IF_ERROR(WriteAll(file.get(), EncodeMessage(record)));
  if (fdatasync(file.get()) != 0) return SystemError("cannot write {}", path);
  // InitScript may have made it, to give it a quota.
  if ((mkdir(record.folder.c_str(), 0700) != 0 && errno != EEXIST) ||
      chmod(record.folder.c_str(), 0700) != 0) {
    return SystemError("cannot make the folder {}", record.folder);
  }
  for (size_t i = 0; i < rules.folders.size(); ++i) {
    if (rules.folders[i] == kSharedMemory) continue;
    const std::string source = SourceOf(record, i);
    if (mkdir(source.c_str(), 0700) != 0 || chmod(source.c_str(), S_ISVTX | 0777) != 0) {
      return SystemError("cannot make the folder {}", source);
    }
  }
  return {};
}

Status RemovePrivateFolders(const RunPlan& plan) { return Remove(RecordPath(plan)); }

Status HoldJobNamespace(RunPlan& plan) {
  if (!plan.settings.hooks.contain) return {};
  const std::string path = RecordPath(plan);
  const Result<Record> record = ReadRecord(path);
  if (!record.ok()) return record.error().code == ErrorCode::kNotFound ? Status() : record.error();
  ASSIGN_OR_RETURN(Fd holders, OpenFile(path + std::string(kHoldersSuffix), O_RDWR | O_CREAT));
  if (!LockByte(holders.get(), 0, F_WRLCK)) return SystemError("cannot lock {}", path);
  ASSIGN_OR_RETURN(Fd space, BorrowNamespace(holders.get()));
  if (!space.valid()) {
    ASSIGN_OR_RETURN(space, MakeNamespace(*record));
    RunPlan within = plan;
    within.mount_namespace = space.get();
    RETURN_IF_ERROR(RunScript(within, *record, "CloneNSScript", record->rules.clone_script,
                              record->rules.clone_script_seconds));
  }
  if (!LockByte(holders.get(), space.get() + 1, F_RDLCK) || !LockByte(holders.get(), 0, F_UNLCK)) {
    return SystemError("cannot lock {}", path);
  }
  holders.Release();
  plan.mount_namespace = space.Release();
  return {};
}

void BidNamespaceFarewell(const RunPlan& plan) {
  if (plan.mount_namespace < 0) return;
  const Result<Record> record = ReadRecord(RecordPath(plan));
  const Status ran = record.ok()
                         ? RunScript(plan, *record, "CloneNSEpilog", record->rules.clone_epilog,
                                     record->rules.clone_epilog_seconds)
                         : record.error();
  if (!ran.ok()) LogError("job {}: {}", Number(plan.job().id), ran.error().message);
}

Status EnterJobNamespace(const RunPlan& plan) {
  if (plan.mount_namespace < 0 ||
      (unshare(CLONE_FS) == 0 && setns(plan.mount_namespace, CLONE_NEWNS) == 0)) {
    return {};
  }
  return SystemError("cannot enter the job's mount namespace");
}

Status InJobNamespace(const RunPlan& plan, const std::function<Status()>& action) {
  if (plan.mount_namespace < 0) return action();
  return OnOwnThread([&]() -> Status {
    RETURN_IF_ERROR(EnterJobNamespace(plan));
    return action();
  });
}

bool HasPrivateFolders(const std::string& spool_folder, const std::string& node) {
  return !NamesIn(RecordsFolder(spool_folder, node)).empty();
}

void SweepPrivateFolders(const std::string& spool_folder, const std::string& node) {
  const std::string folder = RecordsFolder(spool_folder, node);
  const std::vector<std::string> names = NamesIn(folder);
  if (names.empty()) return;
  // After the names: a job that had begun by then has its extern step among these until it ends.
  const Result<std::vector<RunKey>> runs = Spool(spool_folder, node).List();
  if (!runs.ok()) return;
  for (const std::string& name : names) {
    const std::string path = JoinPath(folder, name);
    struct stat info = {};
    if (name.ends_with(kHoldersSuffix)) {
      const std::string record = path.substr(0, path.size() - kHoldersSuffix.size());
      if (access(record.c_str(), F_OK) != 0) unlink(path.c_str());
      continue;
    }
    if (std::ranges::count(*runs, name, JobName) != 0 || stat(path.c_str(), &info) != 0) continue;
    const bool has_begun = std::ranges::count(names, name + std::string(kHoldersSuffix)) != 0;
    if (!has_begun && time(nullptr) - info.st_mtime < kLongestPrologSeconds) continue;
    if (const Status removed = Remove(path, LOCK_EX | LOCK_NB); !removed.ok())
      LogError("{}", removed.error().message);
  }
}

}  // namespace drover
