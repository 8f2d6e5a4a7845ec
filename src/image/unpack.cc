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
constexpr std::string_view kNotAnImage =
    "it is neither a squashfs file nor a whole archive of an OCI or Docker image";

// A missing tool or a full disk, which say nothing about the file.
bool IsNodesLack(const Error& error) {
  return error.code == ErrorCode::kNotFound || SaysDiskIsFull(error);
}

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

// umoci reads no zstd, and skopeo labels every layer of a Docker archive as gzip.
Status CopyToLayout(const Workshop& workshop, const std::string& source, const Fd& file) {
  ToolCall call =
      SkopeoCall(workshop, {"copy", "--quiet", "--remove-signatures", "--dest-compress-format=gzip",
                            "--dest-compress-level=1", source, LayoutUrl(workshop)});
  call.kept.push_back(file.get());
  call.fence = workshop.scratch.path();
  RETURN_IF_ERROR(RunTool(call));
  return {};
}

Status RunTar(const Workshop& workshop, std::vector<std::string> arguments, const Fd& file) {
  const Result<std::string> ran = RunTool({.tool = {"tar", "tar"},
                                           .arguments = std::move(arguments),
                                           .kept = {workshop.scratch.lease(), file.get()},
                                           .fence = BenchFolder(workshop)});
  if (ran.ok()) return {};
  return IsNodesLack(ran.error()) ? ran.error() : Fail("{}", kNotAnImage);
}

// skopeo reads a plain Docker archive in place. It fails on a compressed one, and, as a user, on an
// OCI archive whose files belong to another. tar opens those first.
Status CopyArchive(const Workshop& workshop, Kind kind, const Fd& file) {
  if (kind != Kind::kOciArchive) {
    Status copied = CopyToLayout(workshop, "docker-archive:" + PathOfDescriptor(file), file);
    if (copied.ok() || IsNodesLack(copied.error())) return copied;
    RETURN_IF_ERROR(RemoveTree(LayoutFolder(workshop)));
  }
  const std::string folder = BenchFolder(workshop) + "/archive";
  RETURN_IF_ERROR(MakeFolders(folder, 0700));
  RETURN_IF_ERROR(
      RunTar(workshop, {"-xf", PathOfDescriptor(file), "--no-same-owner", "-C", folder}, file));
  const std::vector<std::string> names = NamesIn(folder);
  if (kind != Kind::kDockerArchive && std::ranges::count(names, "oci-layout") != 0) {
    RETURN_IF_ERROR(CopyToLayout(workshop, "oci:" + folder, file));
    return RemoveTree(folder);
  }
  if (kind == Kind::kOciArchive) return Fail("it is not an OCI archive");
  if (std::ranges::count(names, "manifest.json") == 0) return Fail("{}", kNotAnImage);
  const std::string plain = folder + ".tar";
  RETURN_IF_ERROR(RunTar(workshop, {"-cf", plain, "-C", folder, "."}, file));
  RETURN_IF_ERROR(RemoveTree(folder));
  RETURN_IF_ERROR(CopyToLayout(workshop, "docker-archive:" + plain, file));
  return RemoveTree(plain);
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
  RETURN_IF_ERROR(CopyArchive(workshop, kind, file));
  return UnpackLayout(workshop);
}

}  // namespace drover
