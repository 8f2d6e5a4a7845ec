#include "image/unpack.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/folder_tree.h"
#include "base/text.h"

namespace drover {
namespace {

using Kind = ImageReference::Kind;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxDocumentBytes = size_t{8} << 20;
constexpr std::chrono::seconds kFirstReportPause{2};
constexpr std::chrono::seconds kLongestReportPause{30};

Result<std::string> ReadBlob(const Workshop& workshop, std::string digest) {
  if (!IsDigest(digest)) return Fail("it is not a container image");
  std::ranges::replace(digest, ':', '/');
  return ReadFile(LayoutFolder(workshop) + "/blobs/" + digest, kMaxDocumentBytes);
}

Result<ImageDescription> DescribeLayout(const Workshop& workshop) {
  ASSIGN_OR_RETURN(std::string text,
                   ReadFile(LayoutFolder(workshop) + "/index.json", kMaxDocumentBytes));
  ASSIGN_OR_RETURN(const Manifest index, ParseManifest(text));
  ASSIGN_OR_RETURN(text, ReadBlob(workshop, index.entries.empty() ? "" : index.entries[0].digest));
  ASSIGN_OR_RETURN(const Manifest manifest, ParseManifest(text));
  ASSIGN_OR_RETURN(text, ReadBlob(workshop, manifest.config_digest));
  return ParseImageDescription(text);
}

Status CopyToLayout(const Workshop& workshop, std::vector<std::string> words, const Fd& file) {
  words.insert(words.begin(), {"copy", "--quiet", "--remove-signatures"});
  words.push_back(LayoutUrl(workshop));
  ToolCall call = SkopeoCall(workshop, std::move(words));
  call.kept.push_back(file.get());
  call.fence = workshop.scratch.path();
  RETURN_IF_ERROR(RunTool(call));
  return {};
}

Status CopyDockerArchive(const Workshop& workshop, const Fd& file) {
  return CopyToLayout(
      workshop,
      {"--dest-oci-accept-uncompressed-layers", "docker-archive:" + PathOfDescriptor(file)}, file);
}

// skopeo's own oci-archive: fails for a user where the archive's files belong to another.
Status CopyOciArchive(const Workshop& workshop, const Fd& file) {
  const std::string folder = BenchFolder(workshop) + "/archive";
  RETURN_IF_ERROR(MakeFolders(folder, 0700));
  RETURN_IF_ERROR(RunTool({.tool = {"tar", "tar"},
                           .arguments = {"--extract", "--no-same-owner", "--directory", folder,
                                         "--file", PathOfDescriptor(file)},
                           .kept = {workshop.scratch.lease(), file.get()},
                           .fence = folder}));
  if (access((folder + "/index.json").c_str(), F_OK) != 0) return Fail("it has no index.json");
  RETURN_IF_ERROR(CopyToLayout(
      workshop, {"--dest-compress-format=gzip", "--dest-compress-level=1", "oci:" + folder}, file));
  return RemoveTree(folder);
}

Status CopyEitherArchive(const Workshop& workshop, const Fd& file) {
  Status docker = CopyDockerArchive(workshop, file);
  if (docker.ok() || docker.error().code == ErrorCode::kNotFound ||
      SaysDiskIsFull(docker.error())) {
    return docker;
  }
  RETURN_IF_ERROR(RemoveTree(LayoutFolder(workshop)));
  Status oci = CopyOciArchive(workshop, file);
  if (oci.ok() || SaysDiskIsFull(oci.error())) return oci;
  return Fail("it is not a squashfs file, nor a Docker archive ({}), nor an OCI archive ({})",
              docker.error().message, oci.error().message);
}

}  // namespace

std::string BenchFolder(const Workshop& workshop) { return workshop.scratch.path() + "/bench"; }
std::string LayoutFolder(const Workshop& workshop) { return BenchFolder(workshop) + "/layout"; }
std::string LayoutUrl(const Workshop& workshop) {
  return "oci:" + LayoutFolder(workshop) + ":image";
}
std::string RootFolder(const Workshop& workshop) { return workshop.scratch.path() + "/rootfs"; }

ToolCall SkopeoCall(const Workshop& workshop, std::vector<std::string> arguments) {
  const std::string bench = BenchFolder(workshop);
  arguments.insert(arguments.begin(), "--tmpdir=" + bench);
  // Its notes on blobs would go to the home folder, or for root to /var/lib.
  return {
      .tool = {"skopeo", "skopeo"},
      .arguments = std::move(arguments),
      .environment = workshop.environment,
      .extra_environment = {"XDG_DATA_HOME=" + bench, "XDG_RUNTIME_DIR=" + bench, "TMPDIR=" + bench,
                            fmt::format("_CONTAINERS_ROOTLESS_UID={}", std::max(geteuid(), 1U))},
      .kept = {workshop.scratch.lease()}};
}

std::function<void()> Occasionally(std::function<void()> report) {
  return [report = std::move(report), pause = kFirstReportPause,
          due = Clock::now() + kFirstReportPause]() mutable {
    if (Clock::now() < due) return;
    report();
    pause = std::min(pause + kFirstReportPause, kLongestReportPause);
    due = Clock::now() + pause;
  };
}

Result<ImageDescription> UnpackLayout(const Workshop& workshop) {
  ASSIGN_OR_RETURN(ImageDescription description, DescribeLayout(workshop));
  RETURN_IF_ERROR(RunTool({.tool = Umoci(),
                           .arguments = {"raw", "unpack", "--rootless", "--image",
                                         LayoutFolder(workshop) + ":image", RootFolder(workshop)},
                           .environment = workshop.environment,
                           .kept = {workshop.scratch.lease()},
                           .fence = workshop.scratch.path(),
                           .on_wait = Occasionally([&] { workshop.say("unpacking"); })}));
  return description;
}

Result<ImageDescription> UnpackFile(const Workshop& workshop, Kind kind, const Fd& file) {
  std::string magic(kSquashfsMagic.size(), '\0');
  std::ignore = pread(file.get(), magic.data(), magic.size(), 0);
  if (kind == Kind::kFile && magic == kSquashfsMagic) return UnpackSquashfs(workshop, file);
  RETURN_IF_ERROR(FindTool(Umoci(), workshop.environment));
  RETURN_IF_ERROR(kind == Kind::kDockerArchive ? CopyDockerArchive(workshop, file)
                  : kind == Kind::kOciArchive  ? CopyOciArchive(workshop, file)
                                               : CopyEitherArchive(workshop, file));
  return UnpackLayout(workshop);
}

}  // namespace drover
