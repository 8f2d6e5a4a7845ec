#include "base/folder_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

// Each level holds a descriptor. Folders below this are moved up, and removed from there.
constexpr int kMaxDepth = 64;

bool IsMountPoint(int folder, int parent) {
  struct statx own = {};
  struct statx above = {};
  if (statx(folder, "", AT_EMPTY_PATH, 0, &own) != 0 ||
      statx(parent, "", AT_EMPTY_PATH, 0, &above) != 0) {
    return true;
  }
  // Subvolumes have device numbers of their own, so those are only the second choice.
  if ((own.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) != 0) {
    return (own.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  }
  return own.stx_dev_major != above.stx_dev_major || own.stx_dev_minor != above.stx_dev_minor;
}

class TreeRemover {
 public:
  // Returns the first errno that stood in the way, or 0.
  int Run(int parent, const std::string& name) {
    Remove(parent, name, 0);
    return problem_;
  }

 private:
  void Note(int number) {
    if (problem_ == 0 && number != ENOENT) problem_ = number;
  }

  void Remove(int parent, const std::string& name, int depth) {
    if (unlinkat(parent, name.c_str(), 0) == 0) return;
    if (errno != EISDIR) return Note(errno);
    const Fd folder = Enter(parent, name);
    if (!folder.valid()) return Note(errno);
    if (depth == kMaxDepth) return MoveUp(parent, name);
    if (depth == 0) top_ = folder.get();
    const Result<std::vector<std::string>> names = ListFolder(folder.get());
    if (!names.ok()) return Note(errno);
    for (const std::string& child : *names) Remove(folder.get(), child, depth + 1);
    while (depth == 0 && !moved_.empty()) {
      for (const std::string& child : std::exchange(moved_, {})) Remove(top_, child, 1);
    }
    if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) != 0) Note(errno);
  }

  static Fd Enter(int parent, const std::string& name) {
    const auto open_folder = [&] {
      return Fd(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    };
    Fd folder = open_folder();
    if (!folder.valid() && errno == EACCES &&
        fchmodat(parent, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0) {
      folder = open_folder();
    }
    if (!folder.valid()) return folder;
    if (IsMountPoint(folder.get(), parent)) {
      errno = EBUSY;
      return {};
    }
    if (faccessat(folder.get(), ".", W_OK | X_OK, 0) != 0) fchmod(folder.get(), S_IRWXU);
    return folder;
  }

  void MoveUp(int parent, const std::string& name) {
    std::string unused;
    do {
      unused = fmt::format(".deep{}", ++moves_);
    } while (faccessat(top_, unused.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0);
    if (renameat(parent, name.c_str(), top_, unused.c_str()) != 0) return Note(errno);
    moved_.push_back(std::move(unused));
  }

  int top_ = -1;
  int problem_ = 0;
  uint64_t moves_ = 0;
  std::vector<std::string> moved_;
};

}  // namespace

Result<std::vector<std::string>> ListFolder(int folder) {
  Fd own(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  DIR* stream = own.valid() ? fdopendir(own.get()) : nullptr;
  if (stream == nullptr) return SystemError("cannot list a folder");
  own.Release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(stream);
  return names;
}

std::vector<std::string> NamesIn(const std::string& folder) {
  const Fd opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Result<std::vector<std::string>> names = ListFolder(opened.get());
  return names.ok() ? *std::move(names) : std::vector<std::string>();
}

Status RemoveTree(const std::string& path) {
  const Fd parent(open(ParentFolder(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const int problem = parent.valid() ? TreeRemover().Run(parent.get(), BaseName(path)) : errno;
  if (problem == 0 || problem == ENOENT) return {};
  return ErrorFromErrno(problem, "cannot remove all of " + Printable(path));
}

}  // namespace drover
