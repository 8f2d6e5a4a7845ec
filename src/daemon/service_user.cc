#include "daemon/service_user.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "base/users.h"

namespace drover {

Status MakeOwnFolder(const std::string& path, mode_t mode, uint32_t owner) {
  if (access(path.c_str(), F_OK) == 0) return {};
  RETURN_IF_ERROR(MakeFolders(path, mode));
  if (owner != geteuid() && lchown(path.c_str(), owner, static_cast<gid_t>(-1)) != 0) {
    return SystemError("cannot give {} to SlurmUser", path);
  }
  return {};
}

Status MakeStateFolder(const std::string& path, uint32_t owner) {
  RETURN_IF_ERROR(MakeOwnFolder(path, 0700, owner));
  struct stat status = {};
  std::error_code error;
  if (owner == geteuid() || lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != 0 || (status.st_mode & S_IWOTH) != 0 ||
      !std::filesystem::is_empty(path, error)) {
    return {};
  }
  if (lchown(path.c_str(), owner, static_cast<gid_t>(-1)) != 0) {
    return SystemError("cannot give {} to SlurmUser", path);
  }
  return {};
}

Status BecomeUser(uint32_t uid) {
  if (uid == geteuid()) return {};
  ASSIGN_OR_RETURN(const UserEntry user, FindUser(uid));
  if (initgroups(user.name.c_str(), user.gid) != 0 || setgid(user.gid) != 0 ||
      setuid(user.uid) != 0) {
    return SystemError("cannot become SlurmUser {}", user.name);
  }
  return {};
}

}  // namespace drover
