#include "wire/locate.h"

#include <dirent.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/paths.h"
#include "base/text.h"
#include "base/users.h"
#include "wire/sockets.h"

namespace drover {
namespace {

std::string UsualParent(uint32_t uid) {
  return uid == 0 ? "/run/drover" : fmt::format("/tmp/drover-{}", uid);
}

std::string UsualFolder(uint32_t uid, std::string_view cluster_name) {
  return fmt::format("{}/{}", UsualParent(uid), cluster_name);
}

// Makes a folder that is ours alone to write, or checks that the one which is there is.
Status ClaimFolder(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return SystemError("cannot make {}", path);
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return SystemError("cannot examine {}", path);
  if (!S_ISDIR(status.st_mode)) return Fail("{} cannot hold sockets: it is not a folder", path);
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Fail(ErrorCode::kDenied,
                "{} cannot hold sockets: it must belong to {}, and no one else may write to it",
                path, UserName(geteuid()));
  }
  if ((status.st_mode & 0777) != mode && chmod(path.c_str(), mode) != 0) {
    return SystemError("cannot set the mode of {}", path);
  }
  return {};
}

bool IsSlurmUser(const ClientConfig& config, uint32_t uid) {
  const Result<uint32_t> slurm_uid = ParseUid(config.slurm_user);
  return slurm_uid.ok() && *slurm_uid == uid;
}

std::vector<std::string> ListSockets(const std::string& folder, std::string_view suffix = ".sock") {
  std::vector<std::string> paths;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return paths;
  while (const dirent* entry = readdir(listing)) {
    if (std::string_view(entry->d_name).ends_with(suffix)) {
      paths.push_back(JoinPath(folder, entry->d_name));
    }
  }
  closedir(listing);
  return paths;
}

Result<Fd> ConnectIfTrusted(const std::string& path, const ClientConfig& config) {
  ASSIGN_OR_RETURN(Fd socket, ConnectUnix(path));
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return SystemError("cannot learn who listens on {}", path);
  }
  if (peer.uid == 0 || peer.uid == geteuid() || IsSlurmUser(config, peer.uid)) return socket;
  return Fail(ErrorCode::kDenied, "{} is served by {}, who is not root, SlurmUser or you", path,
              UserName(peer.uid));
}

}  // namespace

// Looking up SlurmUser may ask a directory server, so it is left for the cases that are in doubt.
std::string FindSocketFolder(const ClientConfig& config) {
  if (!config.socket_folder.empty()) return config.socket_folder;
  std::string roots = UsualFolder(0, config.cluster_name);
  if (const uint32_t uid = geteuid(); uid != 0) {
    const std::string own = UsualFolder(uid, config.cluster_name);
    return Exists(own) && (ListSockets(roots).empty() || IsSlurmUser(config, uid)) ? own : roots;
  }
  if (Exists(roots)) return roots;
  const Result<uint32_t> slurm_uid = ParseUid(config.slurm_user);
  return slurm_uid.ok() ? UsualFolder(*slurm_uid, config.cluster_name) : roots;
}

Result<std::string> PrepareSocketFolder(std::string_view cluster_name,
                                        const std::string& socket_folder, bool owner_only) {
  const uint32_t uid = geteuid();
  std::string folder = socket_folder;
  if (folder.empty()) {
    if (cluster_name.empty() || cluster_name.front() == '.' ||
        cluster_name.find('/') != std::string_view::npos) {
      return Fail("the cluster name {} cannot be a folder's name", Quoted(cluster_name));
    }
    RETURN_IF_ERROR(ClaimFolder(UsualParent(uid), uid == 0 ? 0755 : 0700));
    folder = UsualFolder(uid, cluster_name);
  } else {
    RETURN_IF_ERROR(MakeFolders(ParentFolder(folder), 0755));
  }
  RETURN_IF_ERROR(ClaimFolder(folder, uid == 0 && !owner_only ? 0755 : 0700));
  return folder;
}

std::string ServiceSocketPath(std::string_view cluster_name) {
  return fmt::format("/run/slurmctld/{}.sock", cluster_name);
}

Result<Fd> ConnectToLocalDaemon(const ClientConfig& config) {
  const std::string folder = FindSocketFolder(config);
  const std::string controllers = JoinPath(folder, kControllerSocket);
  Result<Fd> direct = ConnectIfTrusted(controllers, config);
  if (direct.ok()) return direct;
  Error failure = direct.error();
  if (config.socket_folder.empty()) {
    direct = ConnectIfTrusted(ServiceSocketPath(config.cluster_name), config);
    if (direct.ok()) return direct;
  }
  for (const std::string& path : ListSockets(folder)) {
    if (path == controllers) continue;
    Result<Fd> relay = ConnectIfTrusted(path, config);
    if (relay.ok()) return relay;
    if (failure.code == ErrorCode::kNotFound) failure = relay.error();
  }
  if (failure.code != ErrorCode::kNotFound) return Error{ErrorCode::kUnreachable, failure.message};
  return Fail(ErrorCode::kUnreachable,
              "no daemon of cluster {} runs on this host (none has a socket in {}); start one with "
              "'drover up', slurmctld, slurmd or sackd",
              config.cluster_name, folder);
}

std::string StreamSocketPath(const std::string& folder, std::string_view node) {
  return JoinPath(folder, node).append(kStreamSocketSuffix);
}

Result<Fd> ConnectToLocalNode(const ClientConfig& config, std::string_view node) {
  return ConnectIfTrusted(StreamSocketPath(FindSocketFolder(config), node), config);
}

bool HasLocalNode(const ClientConfig& config, std::string_view node) {
  if (!node.empty()) return Exists(StreamSocketPath(FindSocketFolder(config), node));
  return !ListSockets(FindSocketFolder(config), kStreamSocketSuffix).empty();
}

bool HasDaemonSocket(const ClientConfig& config) {
  std::vector<std::string> paths = ListSockets(FindSocketFolder(config));
  if (config.socket_folder.empty()) paths.push_back(ServiceSocketPath(config.cluster_name));
  return std::any_of(paths.begin(), paths.end(),
                     [](const std::string& path) { return access(path.c_str(), W_OK) == 0; });
}

}  // namespace drover
