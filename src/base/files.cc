#include "base/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/paths.h"
#include "base/text.h"

namespace drover {
namespace {

// After a read or write that failed: whether to try it again.
bool WaitToRetry(int fd, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd ready = {.fd = fd, .events = event};
  return poll(&ready, 1, -1) >= 0 || errno == EINTR;
}

Result<std::string> ReadNamed(int fd, size_t max_bytes, std::string_view name) {
  std::string bytes;
  std::array<char, 16384> chunk;
  while (true) {
    const ssize_t count = read(fd, chunk.data(), chunk.size());
    if (count == 0) return bytes;
    if (count < 0) {
      if (WaitToRetry(fd, POLLIN)) continue;
      return SystemError("cannot read {}", name);
    }
    if (static_cast<size_t>(count) > max_bytes - bytes.size()) {
      return Fail("{} is too large: the limit is {} bytes", name, max_bytes);
    }
    bytes.append(chunk.data(), static_cast<size_t>(count));
  }
}

Status WriteNamed(int fd, std::string_view bytes, std::string_view action) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (!WaitToRetry(fd, POLLOUT)) {
      return SystemError("{}", action);
    }
  }
  return {};
}

std::string_view WithoutTrailingSlashes(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  return path;
}

}  // namespace

void Fd::Reset(int fd) {
  const int saved_errno = errno;
  if (fd_ >= 0 && fd_ != fd) close(fd_);
  errno = saved_errno;
  fd_ = fd;
}

Result<Fd> OpenFile(const std::string& path, int flags, mode_t mode) {
  const std::string name = Printable(path);
  if (path.find('\0') != std::string::npos) return Fail("cannot open {}: it holds a NUL", name);
  while (true) {
    const int fd = open(path.c_str(), flags | O_CLOEXEC, mode);
    if (fd >= 0) return Fd(fd);
    if (errno != EINTR) return SystemError("cannot open {}", name);
  }
}

Result<std::string> ReadAll(int fd, size_t max_bytes) {
  return ReadNamed(fd, max_bytes, "the input");
}

Result<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY | O_NOCTTY));
  return ReadNamed(file.get(), max_bytes, Printable(path));
}

Status WriteAll(int fd, std::string_view bytes) { return WriteNamed(fd, bytes, "cannot write"); }

Status ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string action = "cannot write " + Printable(path);
  std::string temporary = JoinPath(ParentFolder(path), "." + BaseName(path) + ".XXXXXX");
  const Fd file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file.valid()) return SystemError("{}", action);
  Status status = WriteNamed(file.get(), bytes, action);
  if (status.ok() &&
      (fchmod(file.get(), mode) != 0 || std::rename(temporary.c_str(), path.c_str()) != 0)) {
    status = SystemError("{}", action);
  }
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

Status MakeFolders(const std::string& path, mode_t mode) {
  if (IsFolder(path)) return {};
  if (const std::string parent = ParentFolder(path); errno == ENOENT && parent != path) {
    RETURN_IF_ERROR(MakeFolders(parent, 0755 | (mode & 0777)));
  }
  if (mkdir(path.c_str(), mode) == 0) return {};
  const int problem = errno;
  if (problem == EEXIST && IsFolder(path)) return {};
  return ErrorFromErrno(problem, "cannot make the folder " + Printable(path));
}

std::string ParentFolder(std::string_view path) {
  path = WithoutTrailingSlashes(path);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(WithoutTrailingSlashes(path.substr(0, slash + 1)));
}

std::string BaseName(std::string_view path) {
  path = WithoutTrailingSlashes(path);
  return std::string(path == "/" ? path : path.substr(path.rfind('/') + 1));
}

std::string JoinPath(std::string_view folder, std::string_view path) {
  if (folder.empty() || path.starts_with('/')) return std::string(path);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(path);
}

}  // namespace drover
