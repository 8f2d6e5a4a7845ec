#include "image/containers.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>

#include "base/folder_tree.h"
#include "base/text.h"
#include "image/reference.h"
#include "image/shelves.h"
#include "image/tool.h"

namespace drover {
namespace {

constexpr std::string_view kCopyName = "copy";

StoredContainer Describe(std::string name, std::string folder, Image image, Fd lease) {
  StoredContainer container{.name = std::move(name),
                            .image = std::move(image),
                            .folder = std::move(folder),
                            .lease = std::move(lease)};
  container.upper = JoinPath(container.folder, "upper");
  container.work = JoinPath(container.folder, "work");
  container.merged = JoinPath(container.folder, "merged");
  if (faccessat(container.lease.get(), std::string(kCopyName).c_str(), F_OK, 0) == 0) {
    container.copy = JoinPath(container.folder, kCopyName);
  }
  return container;
}

Status Furnish(const Scratch& scratch) {
  for (const char* name : {"upper", "work", "merged"}) {
    // The overlay's root takes its mode from `upper`.
    if (mkdirat(scratch.lease(), name, 0755) != 0) {
      return SystemError("cannot make a container in {}", scratch.path());
    }
  }
  return {};
}

// So that no loss of power leaves a container without its record.
Status WriteDurably(const std::string& path, const ContainerRecord& record) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_EXCL));
  RETURN_IF_ERROR(WriteAll(file.get(), EncodeMessage(record)));
  if (fdatasync(file.get()) != 0) return SystemError("cannot write {}", path);
  return {};
}

}  // namespace

Result<StoredContainer> OpenContainer(const ImageCache& cache, const std::string& name) {
  RETURN_IF_ERROR(CheckContainerName(name));
  std::string folder = PathOf(cache, Shelf::kContainers, name);
  ASSIGN_OR_RETURN(Fd lease, Lease(folder));
  const auto damaged = [&name](const Error& error) {
    return Fail("the container {0} is damaged: {1}; remove it with `drover images rm {0}`", name,
                error.message);
  };
  const Result<ContainerRecord> record = ReadRecord<ContainerRecord>(RecordIn(folder));
  if (!record.ok()) return damaged(record.error());
  Result<Image> image = OpenImage(cache, record->key, record->pinned);
  if (!image.ok()) return damaged(image.error());
  return Describe(name, std::move(folder), *std::move(image), std::move(lease));
}

Result<StoredContainer> CreateContainer(const ImageCache& cache, const std::string& name,
                                        Image image) {
  if (!name.empty()) RETURN_IF_ERROR(CheckContainerName(name));
  ASSIGN_OR_RETURN(Scratch scratch, Scratch::Make(cache));
  RETURN_IF_ERROR(Furnish(scratch));
  const std::string folder =
      name.empty() ? scratch.path() : PathOf(cache, Shelf::kContainers, name);
  if (!name.empty()) {
    RETURN_IF_ERROR(
        WriteDurably(RecordIn(scratch.path()), {BaseName(ParentFolder(image.root)), image.pinned}));
  }
  while (true) {
    Result<Fd> lease = name.empty() ? scratch.KeepLeased() : scratch.KeepAs(folder);
    if (lease.ok()) {
      StoredContainer container = Describe(name, folder, std::move(image), *std::move(lease));
      container.created = true;
      return container;
    }
    if (lease.error().code != ErrorCode::kBusy) return lease.error();
    Result<StoredContainer> rival = OpenContainer(cache, name);
    if (rival.ok() || rival.error().code != ErrorCode::kNotFound) return rival;
  }
}

Status CopyImageInto(StoredContainer& container) {
  if (!container.copy.empty()) return {};
  // Both kinds of container are as far below the cache's folder.
  const ImageCache cache{.folder = ParentFolder(ParentFolder(ParentFolder(container.folder)))};
  ASSIGN_OR_RETURN(const Turn turn, Turn::Await(cache, container.folder, {}));
  const std::string copy = JoinPath(container.folder, kCopyName);
  if (access(copy.c_str(), F_OK) != 0) {
    if (!NamesIn(container.upper).empty()) {
      return Fail("what the container {} holds needs an overlay, which this node no longer allows",
                  Quoted(container.name));
    }
    ASSIGN_OR_RETURN(const Scratch scratch, Scratch::Make(cache));
    const std::string draft = JoinPath(scratch.path(), kCopyName);
    const Result<std::string> copied =
        RunTool({.tool = {"cp", "coreutils"},
                 .arguments = {"-a", "--reflink=auto", container.image.root, draft},
                 .kept = {scratch.lease()}});
    if (!copied.ok()) return Fail("cannot copy the image: {}", copied.error().message);
    if ((!container.name.empty() && syncfs(scratch.lease()) != 0) ||
        std::rename(draft.c_str(), copy.c_str()) != 0) {
      return SystemError("cannot copy the image");
    }
  }
  container.copy = copy;
  return {};
}

Status ReleaseContainer(StoredContainer container) {
  container.image.lease.Reset();
  return container.name.empty() ? RemoveTree(container.folder) : Status();
}

void SweepCache(const ImageCache& cache) {
  for (const std::string& name : NamesIn(PathOf(cache, Shelf::kScratch))) {
    const std::string folder = PathOf(cache, Shelf::kScratch, name);
    if (const Result<Fd> seized = Seize(folder); seized.ok()) std::ignore = RemoveTree(folder);
  }
}

}  // namespace drover
