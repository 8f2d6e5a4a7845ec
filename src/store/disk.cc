#include "store/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/files.h"
#include "base/users.h"

namespace drover {
namespace {

class RealFile : public DiskFile {
 public:
  RealFile(std::string path, Fd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  Result<uint64_t> Size() override {
    struct stat status = {};
    if (fstat(fd_.get(), &status) != 0) return SystemError("cannot examine {}", path_);
    return static_cast<uint64_t>(status.st_size);
  }

  Result<std::string> Read(uint64_t offset, size_t count) override {
    std::string bytes(count, '\0');
    size_t done = 0;
    while (done < count) {
      const ssize_t got =
          pread(fd_.get(), &bytes[done], count - done, static_cast<off_t>(offset + done));
      if (got == 0) break;
      if (got < 0 && errno != EINTR) return SystemError("cannot read {}", path_);
      if (got > 0) done += got;
    }
    bytes.resize(done);
    return bytes;
  }

  Status Write(uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t put = pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (put < 0 && errno == EINTR) continue;
      if (put < 0) return SystemError("cannot write {}", path_);
      bytes.remove_prefix(put);
      offset += put;
    }
    return {};
  }

  Status Truncate(uint64_t size) override {
    if (ftruncate(fd_.get(), static_cast<off_t>(size)) == 0) return {};
    return SystemError("cannot shorten {}", path_);
  }

  Status Sync() override {
    if (fdatasync(fd_.get()) == 0) return {};
    return SystemError("cannot sync {}", path_);
  }

  Status Lock() override {
    if (flock(fd_.get(), LOCK_EX | LOCK_NB) == 0) return {};
    if (errno == EWOULDBLOCK) return Fail(ErrorCode::kBusy, "{} is locked", path_);
    return SystemError("cannot lock {}", path_);
  }

 private:
  const std::string path_;
  const Fd fd_;
};

// In a folder such as /tmp, anyone could leave a log that has jobs run as root. The folder's owner
// passes, since some file systems give that owner every file.
Status CheckOwner(const Fd& file, const std::string& path) {
  struct stat own = {};
  struct stat folder = {};
  if (fstat(file.get(), &own) != 0 || stat(ParentFolder(path).c_str(), &folder) != 0) {
    return SystemError("cannot examine {}", path);
  }
  if (own.st_uid == geteuid() || own.st_uid == 0 || own.st_uid == folder.st_uid) return {};
  return Fail(
      ErrorCode::kDenied,
      "{} belongs to {}; if the controller wrote it, give it to SlurmUser, and if not, remove it",
      path, UserName(own.st_uid));
}

class RealDisk : public Disk {
 public:
  size_t growth_bytes() const override { return size_t{256} << 10; }
  bool is_concurrent() const override { return true; }

  Status MakeFolder(const std::string& path) override {
    if (access(path.c_str(), F_OK) == 0) return {};
    RETURN_IF_ERROR(MakeFolders(path, 0700));
    return SyncFolder(JoinPath(path, ".."));
  }

  Result<std::vector<std::string>> ListFolder(const std::string& path) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(path.c_str()), closedir);
    if (!listing) return SystemError("cannot list {}", path);
    std::vector<std::string> names;
    for (;;) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr) break;
      names.emplace_back(entry->d_name);
    }
    if (errno != 0) return SystemError("cannot list {}", path);
    return names;
  }

  Status SyncFolder(const std::string& path) override {
    ASSIGN_OR_RETURN(const Fd folder, OpenFile(path, O_RDONLY | O_DIRECTORY));
    if (fsync(folder.get()) == 0) return {};
    return SystemError("cannot sync {}", path);
  }

  Result<std::unique_ptr<DiskFile>> Open(const std::string& path, IfMissing if_missing) override {
    const int flags = O_RDWR | O_NOFOLLOW | (if_missing == IfMissing::kCreate ? O_CREAT : 0);
    ASSIGN_OR_RETURN(Fd fd, OpenFile(path, flags, 0600));
    RETURN_IF_ERROR(CheckOwner(fd, path));
    return std::unique_ptr<DiskFile>(std::make_unique<RealFile>(path, std::move(fd)));
  }

  bool Has(const std::string& path) override {
    const Result<Fd> file = OpenFile(path, O_PATH | O_NOFOLLOW);
    return file.ok() && CheckOwner(*file, path).ok();
  }

  Status Rename(const std::string& from, const std::string& to) override {
    if (std::rename(from.c_str(), to.c_str()) == 0) return {};
    return SystemError("cannot rename {} to {}", from, to);
  }

  Status Remove(const std::string& path) override {
    if (unlink(path.c_str()) == 0) return {};
    return SystemError("cannot remove {}", path);
  }
};

}  // namespace

std::unique_ptr<Disk> OpenRealDisk() { return std::make_unique<RealDisk>(); }

}  // namespace drover
