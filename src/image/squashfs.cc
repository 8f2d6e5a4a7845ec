#include "image/squashfs.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/random.h"
#include "base/text.h"
#include "image/enroot_config.h"
#include "image/unpack.h"

namespace drover {
namespace {

// An OCI image's configuration, at the top of the files that Drover saves.
constexpr const char* kDescriptionName = ".image-config.json";
constexpr size_t kMaxDescriptionBytes = size_t{8} << 20;
constexpr const char* kPackage = "squashfs-tools";

// The tools would size themselves by the host, and not by what the job was given.
std::string Processors() {
  cpu_set_t allowed;
  return std::to_string(sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                            : 1);
}

// Follows no link, which would be resolved against the host's root. Empty if there is no such file.
std::string ReadInside(const std::string& root, const char* folder_name, const char* name) {
  const Fd folder(
      open(JoinPath(root, folder_name).c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat info = {};
  if (fstatat(folder.get(), name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(info.st_mode)) {
    return "";
  }
  const Fd file(openat(folder.get(), name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  Result<std::string> text = ReadAll(file.get(), kMaxDescriptionBytes);
  return text.ok() ? *std::move(text) : "";
}

Status Pack(const std::string& root, const ImageConfig& config, const std::string& path,
            const std::vector<std::string>& environment) {
  ASSIGN_OR_RETURN(const Fd description, FileInMemory(FormatImageDescription(config)));
  RETURN_IF_ERROR(RunTool(
      {.tool = {"mksquashfs", kPackage},
       .arguments = {root, path, "-noappend", "-no-progress", "-exit-on-error", "-all-root",
                     "-no-xattrs", "-one-file-system", "-comp", "gzip", "-Xcompression-level", "1",
                     "-mem", "128M", "-processors", Processors(), "-p",
                     fmt::format("{} f 644 0 0 cat {}", kDescriptionName,
                                 PathOfDescriptor(description))},
       .environment = environment,
       .kept = {description.get()}}));
  return {};
}

}  // namespace

Result<ImageDescription> UnpackSquashfs(const Workshop& workshop, const Fd& file) {
  const std::string root = RootFolder(workshop);
  // Its status is 2 where the image has device files, which a user can't make.
  RETURN_IF_ERROR(
      RunTool({.tool = {"unsquashfs", kPackage},
               .arguments = {"-no-progress", "-no-xattrs", "-data-queue", "16", "-frag-queue", "16",
                             "-processors", Processors(), "-dest", root, PathOfDescriptor(file)},
               .environment = workshop.environment,
               .kept = {workshop.scratch.lease(), file.get()},
               .fence = workshop.scratch.path(),
               .warning_status = 2,
               .on_wait = Occasionally([&] { workshop.say("unpacking"); })}));
  const std::string text = ReadInside(root, ".", kDescriptionName);
  if (text.empty()) {
    return ImageDescription{
        ParseEnrootConfig(ReadInside(root, "etc", "environment"), ReadInside(root, "etc", "rc"))};
  }
  // It would stand in the way of the next one's.
  chmod(root.c_str(), 0755);
  unlink(JoinPath(root, kDescriptionName).c_str());
  return ParseImageDescription(text);
}

Status SaveSquashfs(const std::string& root, const ImageConfig& config, const std::string& path,
                    const std::vector<std::string>& environment) {
  const std::string draft =
      JoinPath(ParentFolder(path), fmt::format(".saving-{}", HashedName(RandomBytes(16))));
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.valid()) return SystemError("its folder");
  Status status = Pack(root, config, draft, environment);
  if (status.ok() && (fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0))
    status = SystemError("writing it");
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

}  // namespace drover
