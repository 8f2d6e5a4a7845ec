#include "container/ending.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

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

Status Save(StoredContainer& container, const Ending& ending) {
  ASSIGN_OR_RETURN(MountedRoot root, MountedRoot::Attach(container, false));
  RETURN_IF_ERROR(root.Announce({}));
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
