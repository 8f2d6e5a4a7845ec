#include "container/mounted_root.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "base/codec.h"
#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr uint32_t kRecordVersion = 1;

bool SettingIs(std::string_view path, std::string_view value) {
  const Result<std::string> text = ReadFile(JoinPath("/proc/sys", path), 64);
  return text.ok() && Trim(*text) == value;
}

Error NamespacesAreOff(const Error& error) {
  if (SettingIs("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return Fail(
        "{}; AppArmor forbids it: give {} a profile that allows userns, or set the sysctl "
        "kernel.apparmor_restrict_unprivileged_userns to 0",
        error.message, kContainerProgram);
  }
  return Fail(
      "{}; see the sysctls user.max_user_namespaces and user.max_mnt_namespaces, and any "
      "seccomp filter on the agent",
      error.message);
}

Status WriteOwnFile(const char* name, const std::string& text) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(JoinPath("/proc/self", name), O_WRONLY));
  return WriteAll(file.get(), text);
}

Status MakeNamespaces() {
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return SystemError("cannot make a user namespace");
  Status mapped = WriteOwnFile("setgroups", "deny");
  if (mapped.ok()) mapped = WriteOwnFile("uid_map", fmt::format("{0} {0} 1", uid));
  if (mapped.ok()) mapped = WriteOwnFile("gid_map", fmt::format("{0} {0} 1", gid));
  return mapped.ok() ? mapped : Fail("cannot use a user namespace: {}", mapped.error().message);
}

// The folders go by descriptors, since a comma or colon in a path would end it.
Status MountOverlay(const StoredContainer& container, bool scratch) {
  ASSIGN_OR_RETURN(const Fd lower, OpenFile(container.image.root, O_PATH));
  ASSIGN_OR_RETURN(const Fd upper, OpenFile(container.upper, O_PATH));
  ASSIGN_OR_RETURN(const Fd work, OpenFile(container.work, O_PATH));
  const std::string options =
      fmt::format("userxattr,lowerdir={0}{1},upperdir={0}{2},workdir={0}{3}{4}", "/proc/self/fd/",
                  lower.get(), upper.get(), work.get(), scratch ? ",volatile" : "");
  if (mount("overlay", container.merged.c_str(), "overlay", 0, options.c_str()) != 0)
    return SystemError("cannot mount an overlay");
  // The kernel settles for this when it cannot make its work folder, as on a full disk.
  if (access(container.merged.c_str(), W_OK) == 0 || errno != EROFS) return {};
  umount2(container.merged.c_str(), MNT_DETACH);
  return Fail("the overlay cannot be written to");
}

Status MountAfresh(StoredContainer& container, bool scratch) {
  if (const Status made = MakeNamespaces(); !made.ok()) return NamespacesAreOff(made.error());
  if (!container.copy.empty()) return {};
  const Status mounted = MountOverlay(container, scratch);
  if (mounted.ok()) return {};
  const Status copied = CopyImageInto(container);
  if (copied.ok()) return {};
  return Fail("{}, and copying the image failed too: {}", mounted.error().message,
              copied.error().message);
}

bool IsMountPoint(const std::string& path) {
  struct stat own = {};
  struct stat above = {};
  return stat(path.c_str(), &own) == 0 && stat(ParentFolder(path).c_str(), &above) == 0 &&
         own.st_dev != above.st_dev;
}

struct Other {
  RunningContainer record;
  std::array<Fd, 2> outer;  // Its user and mount namespaces.
  std::vector<Fd> inner;
};

// kNotFound if the keeper has gone.
Result<Other> Reach(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  const auto is_dead = [&] { return flock(file.get(), LOCK_SH | LOCK_NB) == 0; };
  const auto open_all = [&]() -> Result<Other> {
    Other other;
    ASSIGN_OR_RETURN(const std::string bytes, ReadAll(file.get(), kMaxEnvironmentBytes));
    RETURN_IF_ERROR(DecodeMessage(bytes, other.record));
    if (other.record.version > kRecordVersion)
      return Fail("the container is in use by a later release of Drover");
    const std::string process = fmt::format("/proc/{}", other.record.namespaces.keeper);
    ASSIGN_OR_RETURN(other.outer[0], OpenFile(process + "/ns/user", O_RDONLY));
    ASSIGN_OR_RETURN(other.outer[1], OpenFile(process + "/ns/mnt", O_RDONLY));
    for (const int32_t number : other.record.namespaces.descriptors) {
      ASSIGN_OR_RETURN(Fd one, OpenFile(fmt::format("{}/fd/{}", process, number), O_RDONLY));
      other.inner.push_back(std::move(one));
    }
    return other;
  };
  if (!is_dead()) {
    Result<Other> other = open_all();
    // If it is still locked, the process id was the keeper's throughout.
    if (!is_dead()) return other;
  }
  unlink(path.c_str());
  return Fail(ErrorCode::kNotFound, "it has ended");
}

}  // namespace

Status CheckUserNamespaces() {
  if (SettingIs("user/max_user_namespaces", "0"))
    return Fail("user namespaces are off: set the sysctl user.max_user_namespaces above 0");
  if (geteuid() != 0 && SettingIs("kernel/unprivileged_userns_clone", "0"))
    return Fail("user namespaces are off: set the sysctl kernel.unprivileged_userns_clone to 1");
  return {};
}

Result<bool> MountedRoot::JoinOthers(const std::string& records) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(records.c_str()), closedir);
  std::optional<Other> best;
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] == '.') continue;
    Result<Other> other = Reach(JoinPath(records, entry->d_name));
    if (!other.ok() && other.error().code == ErrorCode::kNotFound) continue;
    ASSIGN_OR_RETURN(best, std::move(other));
    if (best->record.joinable) break;
  }
  if (!best) return false;
  for (const Fd& one : best->outer) {
    if (setns(one.get(), 0) != 0) return SystemError("cannot reach the running container's files");
  }
  if (!best->record.joinable) return true;
  running_ = std::move(best->record);
  held_ = std::move(best->inner);
  running_->namespaces = {.keeper = getpid()};
  for (const Fd& one : held_) running_->namespaces.descriptors.push_back(one.get());
  return true;
}

Result<MountedRoot> MountedRoot::Attach(StoredContainer& container, bool scratch) {
  MountedRoot root;
  bool joined = false;
  if (!container.name.empty()) {
    const std::string records = JoinPath(container.folder, "users");
    RETURN_IF_ERROR(MakeFolders(records, 0700));
    ASSIGN_OR_RETURN(root.turn_, OpenFile(records, O_RDONLY | O_DIRECTORY));
    if (flock(root.turn_.get(), LOCK_EX) != 0) return SystemError("cannot lock {}", records);
    root.record_path_ = JoinPath(records, std::to_string(getpid()));
    ASSIGN_OR_RETURN(joined, root.JoinOthers(records));
  }
  if (!joined) {
    RETURN_IF_ERROR(MountAfresh(container, scratch));
  } else if (container.copy.empty() && !IsMountPoint(container.merged)) {
    // Whoever came first has made a copy since we looked.
    RETURN_IF_ERROR(CopyImageInto(container));
  }
  root.path_ = container.copy.empty() ? container.merged : container.copy;
  return root;
}

Status MountedRoot::Announce(RunningContainer own) {
  if (record_path_.empty()) return {};
  own.version = kRecordVersion;
  own.namespaces.keeper = getpid();
  // Those who have been killed leave their records, and not every start looks at them all.
  unlink(record_path_.c_str());
  ASSIGN_OR_RETURN(record_, OpenFile(record_path_, O_WRONLY | O_CREAT | O_EXCL));
  flock(record_.get(), LOCK_EX);
  const Status written = WriteAll(record_.get(), EncodeMessage(own));
  if (!written.ok()) {
    record_.Reset();
    return Fail("{}: {}", record_path_, written.error().message);
  }
  turn_.Reset();
  return {};
}

}  // namespace drover
