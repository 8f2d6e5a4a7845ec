#include "image/shelves.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/folder_tree.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr uint64_t kBlockBytes = 512;
// Each level holds a descriptor. What lies deeper is not counted.
constexpr int kMaxMeasuredDepth = 256;

// They name ids that no container has, so `cp -a` fails on them there.
void DropAccessLists(int parent, const std::string& name) {
  const Fd file(openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  for (const char* list : {"system.posix_acl_access", "system.posix_acl_default"}) {
    if (fgetxattr(file.get(), list, nullptr, 0) > 0) fremovexattr(file.get(), list);
  }
}

uint64_t MeasureAt(int parent, const std::string& name, Modes modes, int depth,
                   std::set<ino_t>& linked) {
  struct stat info = {};
  if (fstatat(parent, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) return 0;
  const bool is_folder = S_ISDIR(info.st_mode);
  if (!is_folder && info.st_nlink > 1 && !linked.insert(info.st_ino).second) return 0;
  const mode_t wanted = is_folder ? S_IRWXU : S_IRUSR;
  if (modes == Modes::kOpenToOwner && (is_folder || S_ISREG(info.st_mode))) {
    if ((info.st_mode & wanted) != wanted)
      fchmodat(parent, name.c_str(), (info.st_mode & ALLPERMS) | wanted, 0);
    DropAccessLists(parent, name);
  }
  uint64_t bytes = static_cast<uint64_t>(info.st_blocks) * kBlockBytes;
  if (!is_folder || depth == kMaxMeasuredDepth) return bytes;
  const Fd folder(openat(parent, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (const Result<std::vector<std::string>> names = ListFolder(folder.get()); names.ok()) {
    for (const std::string& child : *names) {
      bytes += MeasureAt(folder.get(), child, modes, depth + 1, linked);
    }
  }
  return bytes;
}

std::string AliasPath(const ImageCache& cache, const std::string& reference) {
  return PathOf(cache, Shelf::kAliases, HashedName(reference));
}

}  // namespace

Result<Image> OpenImage(const ImageCache& cache, const std::string& key, std::string pinned) {
  const std::string folder = PathOf(cache, Shelf::kImages, key);
  ASSIGN_OR_RETURN(Fd lease, Lease(folder));
  ASSIGN_OR_RETURN(ImageRecord record, ReadRecord<ImageRecord>(RecordIn(folder)));
  return Image{.root = JoinPath(folder, "rootfs"),
               .config = std::move(record.config),
               .digest = std::move(record.digest),
               .pinned = std::move(pinned),
               .lease = std::move(lease)};
}

std::string AliasName(ImageReference reference) {
  reference.user.clear();
  if (!reference.digest.empty()) reference.tag.clear();
  return FormatImageReference(reference);
}

Result<AliasRecord> FindAlias(const ImageCache& cache, const std::string& reference) {
  ASSIGN_OR_RETURN(AliasRecord alias, ReadRecord<AliasRecord>(AliasPath(cache, reference)));
  if (alias.reference != reference) return Fail(ErrorCode::kNotFound, "it is another's");
  return alias;
}

void RememberAlias(const ImageCache& cache, const AliasRecord& alias) {
  std::ignore = WriteRecord(AliasPath(cache, alias.reference), alias);
}

std::vector<AliasRecord> ListAliases(const ImageCache& cache) {
  std::vector<AliasRecord> aliases;
  for (const std::string& name : NamesIn(PathOf(cache, Shelf::kAliases))) {
    Result<AliasRecord> alias = ReadRecord<AliasRecord>(PathOf(cache, Shelf::kAliases, name));
    if (alias.ok() && name == HashedName(alias->reference)) aliases.push_back(*std::move(alias));
  }
  std::ranges::sort(aliases, {}, &AliasRecord::reference);
  return aliases;
}

std::vector<ShelvedImage> ListImages(const ImageCache& cache) {
  std::vector<ShelvedImage> images;
  for (const std::string& key : NamesIn(PathOf(cache, Shelf::kImages))) {
    const std::string folder = PathOf(cache, Shelf::kImages, key);
    struct stat info = {};
    if (stat(folder.c_str(), &info) != 0) continue;
    Result<ImageRecord> record = ReadRecord<ImageRecord>(RecordIn(folder));
    images.push_back({key, record.ok() ? *std::move(record) : ImageRecord(),
                      std::chrono::seconds(info.st_mtim.tv_sec) +
                          std::chrono::nanoseconds(info.st_mtim.tv_nsec)});
  }
  std::ranges::sort(images, {}, &ShelvedImage::last_used);
  return images;
}

std::map<std::string, ContainerRecord> ListNamedContainers(const ImageCache& cache) {
  std::map<std::string, ContainerRecord> containers;
  for (const std::string& name : NamesIn(PathOf(cache, Shelf::kContainers))) {
    Result<ContainerRecord> record =
        ReadRecord<ContainerRecord>(RecordIn(PathOf(cache, Shelf::kContainers, name)));
    containers[name] = record.ok() ? *std::move(record) : ContainerRecord();
  }
  return containers;
}

Status RemoveImage(const ImageCache& cache, const std::string& key) {
  const std::string folder = PathOf(cache, Shelf::kImages, key);
  ASSIGN_OR_RETURN(Fd seized, Seize(folder));
  // Whoever makes a container holds a lease, so none appears from here on.
  for (const auto& [name, container] : ListNamedContainers(cache)) {
    if (container.key == key) {
      return Fail(ErrorCode::kBusy, "the container {} needs it", Printable(name));
    }
  }
  for (const AliasRecord& alias : ListAliases(cache)) {
    if (alias.key == key) unlink(AliasPath(cache, alias.reference).c_str());
  }
  return Discard(cache, folder, std::move(seized));
}

bool Evict(const ImageCache& cache, uint64_t room_bytes) {
  if (cache.limit_bytes == 0) return true;
  const std::vector<ShelvedImage> images = ListImages(cache);
  uint64_t total = std::min(room_bytes, cache.limit_bytes);
  for (const ShelvedImage& image : images) total += image.record.disk_bytes;
  for (const ShelvedImage& image : images) {
    if (total <= cache.limit_bytes) break;
    const Status removed = RemoveImage(cache, image.key);
    if (removed.ok() || removed.error().code == ErrorCode::kNotFound) {
      total -= image.record.disk_bytes;
    }
  }
  return total <= cache.limit_bytes;
}

uint64_t MeasureTree(const std::string& path, Modes modes) {
  std::set<ino_t> linked;
  return MeasureAt(AT_FDCWD, path, modes, 0, linked);
}

std::string FormatBytes(uint64_t bytes) {
  constexpr uint64_t kKib = 1024;
  constexpr uint64_t kMib = kKib * kKib;
  constexpr uint64_t kGib = kMib * kKib;
  if (bytes < kMib) return fmt::format("{} KiB", (bytes + kKib - 1) / kKib);
  const uint64_t unit = bytes < kGib ? kMib : kGib;
  const uint64_t tenths = bytes / (unit / 16) * 10 / 16;
  return fmt::format("{}.{} {}", tenths / 10, tenths % 10, unit == kMib ? "MiB" : "GiB");
}

}  // namespace drover
