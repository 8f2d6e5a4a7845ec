#include "daemon/key_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/random.h"
#include "base/users.h"

namespace drover {
namespace {

constexpr size_t kMinKeyBytes = 32;
constexpr size_t kMaxKeyBytes = 8192;

}  // namespace

Status MakeKeyFile(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return {};
  // As text, so that it can be pasted into a secret store.
  std::string key;
  for (const char byte : RandomBytes(kMinKeyBytes)) {
    key += fmt::format("{:02x}", static_cast<unsigned>(static_cast<unsigned char>(byte)));
  }
  RETURN_IF_ERROR(MakeFolders(ParentFolder(path), 0755));
  // It appears whole or not at all, and never replaces one that another daemon has just made.
  const std::string draft = fmt::format("{}.{}", path, getpid());
  const Result<Fd> file = OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file.ok()) return Fail("cannot make the key file {}: {}", path, file.error().message);
  Status status = WriteAll(file->get(), key);
  if (status.ok() &&
      (fsync(file->get()) != 0 || (link(draft.c_str(), path.c_str()) != 0 && errno != EEXIST))) {
    status = SystemError("cannot make the key file {}", path);
  }
  unlink(draft.c_str());
  return status;
}

Result<std::string> ReadKeyFile(const std::string& path, uint32_t slurm_uid) {
  const Result<Fd> file = OpenFile(path, O_RDONLY | O_NONBLOCK);
  if (!file.ok() && file.error().code == ErrorCode::kDenied) {
    return Fail("{}; run: chown {} {}", file.error().message, UserName(geteuid()), path);
  }
  if (!file.ok()) {
    return Fail("{}; copy the key file from the controller's host, or set DroverKeyFile",
                file.error().message);
  }
  struct stat status = {};
  if (fstat(file->get(), &status) != 0) return SystemError("cannot examine {}", path);
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return Fail("other users can read or change the key file; run: chmod 600 {}", path);
  }
  if (status.st_uid != 0 && status.st_uid != slurm_uid && status.st_uid != geteuid()) {
    return Fail("the key file {} belongs to {}; give it to root or SlurmUser", path,
                UserName(status.st_uid));
  }
  ASSIGN_OR_RETURN(std::string key, ReadAll(file->get(), kMaxKeyBytes));
  if (key.size() < kMinKeyBytes) {
    return Fail("the key file {} has fewer than {} bytes; remove it to have a new one made", path,
                kMinKeyBytes);
  }
  // Editors and secret stores add and drop a final line break.
  while (key.size() > kMinKeyBytes && (key.back() == '\n' || key.back() == '\r')) key.pop_back();
  return key;
}

Result<std::vector<HeldKey>> ReadKeyRing(const std::string& path, uint32_t slurm_uid,
                                         const std::vector<HeldKey>& held) {
  std::vector<HeldKey> ring;
  for (const std::string& name : {path, path + ".old"}) {
    struct stat status = {};
    if (stat(name.c_str(), &status) != 0 && !ring.empty()) break;
    std::string stamp = fmt::format("{} {} {}.{}", status.st_dev, status.st_ino,
                                    status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    Result<std::string> key = ReadKeyFile(name, slurm_uid);
    if (const auto known = std::ranges::find(held, stamp, &HeldKey::stamp);
        !key.ok() && known != held.end() && access(name.c_str(), R_OK) != 0) {
      key = known->bytes;
    }
    RETURN_IF_ERROR(key);
    ring.push_back({*std::move(key), std::move(stamp)});
  }
  return ring;
}

}  // namespace drover
