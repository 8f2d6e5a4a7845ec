#include "container/root_tree.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <optional>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr int kMaxLinksInPath = 40;
constexpr size_t kMaxAccountFileBytes = size_t{64} << 20;

std::optional<std::string> LinkTarget(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return size > 0 ? std::optional(std::string(target.data(), size)) : std::nullopt;
}

}  // namespace

Result<std::string> RootTree::Resolve(std::string_view path) const {
  std::vector<std::string> ahead;  // The next comes last.
  const auto push = [&](std::string_view text) {
    const std::vector<std::string> names = Split(text, '/');
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
  };
  push(path);
  std::string reached;
  for (int links = 0; !ahead.empty();) {
    const std::string name = std::move(ahead.back());
    ahead.pop_back();
    if (name == ".." && !reached.empty()) reached.erase(reached.rfind('/'));
    if (name.empty() || name == "." || name == "..") continue;
    std::string next = fmt::format("{}/{}", reached, name);
    const std::optional<std::string> target = LinkTarget(root_ + next);
    if (!target) {
      reached = std::move(next);
      continue;
    }
    if (++links > kMaxLinksInPath) return Fail("{} is a loop of links in the image", Quoted(path));
    if (target->starts_with('/')) reached.clear();
    push(*target);
  }
  return reached.empty() ? "/" : reached;
}

bool RootTree::HasFolder(std::string_view path) const {
  const Result<std::string> inside = Resolve(path);
  struct stat status = {};
  return inside.ok() && lstat((root_ + *inside).c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

Status RootTree::MakeFolder(std::string_view path, uint32_t mode) const {
  if (HasFolder(path)) return {};
  ASSIGN_OR_RETURN(const std::string inside, Resolve(path));
  return MakeFolders(root_ + inside, mode);
}

Status RootTree::PlaceLink(const std::string& path, const std::string& target) const {
  ASSIGN_OR_RETURN(const std::string folder, Resolve(ParentFolder(path)));
  const std::string link = JoinPath(root_ + folder, BaseName(path));
  if (symlink(target.c_str(), link.c_str()) == 0) return {};
  if (errno == ENOENT) {
    RETURN_IF_ERROR(MakeFolders(root_ + folder, 0755));
  } else if (LinkTarget(link) == target) {
    return {};
  } else {
    unlink(link.c_str());
  }
  if (symlink(target.c_str(), link.c_str()) == 0) return {};
  return SystemError("cannot make the link {} in the container", Printable(path));
}

// The first line with an id gives it its name.
Status RootTree::AddAccount(std::string_view path, const std::string& name, uint32_t id,
                            std::string_view rest) const {
  ASSIGN_OR_RETURN(const std::string inside, Resolve(path));
  const std::string file = root_ + inside;
  std::string before =
      fmt::format("root:x:0:{}\n", path == "/etc/passwd" ? "0::/root:/bin/sh" : "");
  if (struct stat status = {}; lstat(file.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode) || id == 0) return {};
    ASSIGN_OR_RETURN(before, ReadFile(file, kMaxAccountFileBytes));
  } else {
    RETURN_IF_ERROR(MakeFolders(ParentFolder(file), 0755));
  }
  const std::string own = fmt::format("{}:x:{}:", name, id);
  std::string text = fmt::format("{}{}\n", own, rest);
  for (const std::string& line : Split(before, '\n')) {
    if (line.starts_with(own)) return id == 0 ? ReplaceFile(file, before, 0644) : Status();
    if (!line.empty() && !line.starts_with(name + ':')) text.append(line).append(1, '\n');
  }
  return ReplaceFile(file, text, 0644);
}

Status RootTree::AddUser(const Owner& owner, const std::string& home) const {
  RETURN_IF_ERROR(AddAccount("/etc/passwd", owner.user, owner.uid,
                             fmt::format("{}::{}:/bin/sh", owner.gid, home)));
  return AddAccount("/etc/group", owner.group, owner.gid, "");
}

}  // namespace drover
