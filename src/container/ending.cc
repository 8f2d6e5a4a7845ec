#include "container/ending.h"

#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/codec.h"
#include "container/mounted_root.h"
#include "image/squashfs.h"
#include "step/descriptors.h"

namespace drover {
namespace {

constexpr size_t kMaxEndingBytes = size_t{200} << 10;  // What fits a socket's buffer.

struct Ending {
  std::string cache_folder;
  std::string name;
  std::string image_root;
  std::string folder;
  std::string upper;
  std::string work;
  std::string merged;
  std::string copy;
  std::string save_path;
  ImageConfig config;
  std::vector<std::string> environment;
  uint32_t umask = 0;
  FIELDS(cache_folder, name, image_root, folder, upper, work, merged, copy, save_path, config,
         environment, umask)
};

// An image may have files that even their owner can't read, as /etc/shadow often is. The right
// holds only in our user namespace, and so only for the user's own files.
Status LetToolsReadOwnFiles() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) == 0) {
    sets[0].inheritable |= CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    if (syscall(SYS_capset, &header, sets.data()) == 0 &&
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0) == 0)
      return {};
  }
  return SystemError("cannot pass on the right to read the container");
}

Status Save(StoredContainer& container, const Ending& ending) {
  ASSIGN_OR_RETURN(MountedRoot root, MountedRoot::Attach(container, false));
  RETURN_IF_ERROR(root.Announce({}));
  RETURN_IF_ERROR(LetToolsReadOwnFiles());
  umask(ending.umask);
  Status saved = SaveSquashfs(root.path(), ending.config, ending.save_path, ending.environment);
  if (container.name.empty()) umount2(container.merged.c_str(), MNT_DETACH);
  return saved;
}

}  // namespace

Status LeaveEnding(int socket, const ImageCache& cache, const StoredContainer& container,
                   const std::string& save_path, const std::vector<std::string>& environment,
                   uint32_t job_umask) {
  if (!container.name.empty() && save_path.empty()) return {};
  Ending ending{cache.folder,     container.name,  container.image.root,
                container.folder, container.upper, container.work,
                container.merged, container.copy,  save_path};
  if (!save_path.empty()) {
    ending.config = container.image.config;
    ending.umask = job_umask;
    for (const std::string& entry : environment) {
      if (entry.starts_with("PATH=")) ending.environment.push_back(entry);
    }
  }
  std::vector<int> leases = {container.lease.get(), container.image.lease.get()};
  std::erase(leases, -1);
  return SendParcel(socket, EncodeMessage(ending), leases);
}

Status EndContainer(int socket, bool may_save) {
  ASSIGN_OR_RETURN(Parcel parcel, ReceiveParcel(socket, kMaxEndingBytes));
  Ending ending;
  RETURN_IF_ERROR(DecodeMessage(parcel.bytes, ending));
  if (parcel.descriptors.empty()) return Fail("there is no container to end");
  StoredContainer container{.name = ending.name,
                            .image = {.root = ending.image_root},
                            .folder = ending.folder,
                            .upper = ending.upper,
                            .work = ending.work,
                            .merged = ending.merged,
                            .copy = ending.copy,
                            .lease = std::move(parcel.descriptors.front())};
  const Status saved = may_save && !ending.save_path.empty() ? Save(container, ending) : Status();
  // What cannot be removed now is swept up later, and is no reason to fail a job.
  static_cast<void>(ReleaseContainer(std::move(container)));
  SweepCache({.folder = ending.cache_folder});
  return saved;
}

}  // namespace drover
