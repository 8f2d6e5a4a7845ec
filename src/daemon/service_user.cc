#include "daemon/service_user.h"

#include <grp.h>
#include <unistd.h>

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
