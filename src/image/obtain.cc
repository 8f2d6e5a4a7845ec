#include "image/obtain.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/folder_tree.h"
#include "base/text.h"
#include "image/containers.h"
#include "image/registry.h"
#include "image/shelves.h"

namespace drover {
namespace {

std::string KeyOf(std::string digest) {
  std::ranges::replace(digest, ':', '-');
  return digest;
}

// Tells a file from its other versions without reading it.
std::string VersionOf(const struct stat& file) {
  return fmt::format("file:{:x}.{:x}.{:x}.{:x}.{:x}.{:x}.{:x}", file.st_ctim.tv_nsec,
                     file.st_ctim.tv_sec, file.st_mtim.tv_nsec, file.st_mtim.tv_sec, file.st_size,
                     file.st_ino, file.st_dev);
}

class Obtainer {
 public:
  Obtainer(const ImageCache& cache, const ImageRequest& request)
      : cache_(cache),
        request_(request),
        reference_(request.reference),
        name_(AliasName(reference_)) {}

  Result<Image> FromRegistry() {
    if (Result<Image> image = Recall(false); image.ok()) return image;
    ASSIGN_OR_RETURN(Turn turn, Turn::Await(cache_, "name " + name_, request_.progress));
    if (Result<Image> image = Recall(false); image.ok()) return image;
    turns_.push_back(std::move(turn));
    RETURN_IF_ERROR(OpenWorkshop());
    ASSIGN_OR_RETURN(const Registry registry, Registry::Open(cache_, reference_, *workshop_));
    const Result<Registry::Found> found = registry.LookUp();
    if (!found.ok()) return FallBack(found.error());

    ImageReference pinned = reference_;
    pinned.digest = found->named_digest;
    const auto pull = [&]() -> Result<ImageDescription> {
      RETURN_IF_ERROR(FindTool(Umoci(), workshop_->environment));
      Say(found->layer_bytes == 0 ? "pulling" : "pulling " + FormatBytes(found->layer_bytes));
      Evict(cache_, found->layer_bytes);
      RETURN_IF_ERROR(registry.Download(*found));
      return UnpackLayout(*workshop_);
    };
    ASSIGN_OR_RETURN(Image image, OpenOrMake(found->digest, FormatImageReference(pinned), pull));
    for (const std::string& name : {name_, AliasName(pinned)}) {
      RememberAlias(cache_, {name, KeyOf(found->digest), pinned.digest, WallClockNow()});
    }
    return image;
  }

  Result<Image> FromFile() {
    // Opening it checks the user's right to it, and has NFS fetch its attributes anew.
    ASSIGN_OR_RETURN(const Fd file, OpenFile(reference_.path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
    struct stat before = {};
    if (fstat(file.get(), &before) != 0 || !S_ISREG(before.st_mode)) {
      return Fail("it is not a regular file");
    }
    const std::string version = VersionOf(before);
    const std::string key = KeyOf(version);
    if (Result<Image> image = OpenImage(cache_, key, name_); image.ok()) return image;

    const auto unpack = [&]() -> Result<ImageDescription> {
      RETURN_IF_ERROR(OpenWorkshop());
      Say("unpacking " + FormatBytes(static_cast<uint64_t>(before.st_size)));
      if (const Result<AliasRecord> older = FindAlias(cache_, name_); older.ok()) {
        std::ignore = RemoveImage(cache_, older->key);
      }
      Result<ImageDescription> description = UnpackFile(*workshop_, reference_.kind, file);
      struct stat after = {};
      fstat(file.get(), &after);
      after.st_ctim = before.st_ctim;  // It moves when a new file takes the name, too.
      if (VersionOf(after) != version) return Fail("it changed while it was being read");
      return description;
    };
    ASSIGN_OR_RETURN(Image image, OpenOrMake(version, name_, unpack));
    RememberAlias(cache_, {.reference = name_, .key = key, .checked = WallClockNow()});
    return image;
  }

  Error Explain(Error error) const {
    if (SaysDiskIsFull(error)) {
      error.message = fmt::format(
          "the disk that holds {} is full; `drover images prune` removes your unused images",
          cache_.folder);
    }
    return Fail(error.code, "cannot get the image {}: {}", Printable(name_), error.message);
  }

 private:
  Result<Image> Recall(bool however_old) const {
    ASSIGN_OR_RETURN(const AliasRecord alias, FindAlias(cache_, name_));
    const Duration age = WallClockNow() - alias.checked;
    if (!however_old && reference_.digest.empty() &&
        (age < Duration() || age >= cache_.tag_lifetime)) {
      return Fail("it is due to be looked up again");
    }
    ImageReference pinned = reference_;
    pinned.digest = alias.named_digest;
    return OpenImage(cache_, alias.key, FormatImageReference(pinned));
  }

  // A registry that is down stops no job that it has served before.
  Result<Image> FallBack(const Error& error) {
    if (error.code != ErrorCode::kUnreachable) return error;
    Result<Image> image = Recall(true);
    if (!image.ok()) return error;
    Say(fmt::format("using the cached copy, since {} does not answer", reference_.registry));
    // Those who wait behind this step need not each sit out the same silence.
    if (Result<AliasRecord> alias = FindAlias(cache_, name_); alias.ok()) {
      alias->checked = WallClockNow();
      RememberAlias(cache_, *alias);
    }
    return image;
  }

  void Say(std::string_view news) const {
    const std::string line = Printable(fmt::format("{}: {}", name_, news));
    for (const Turn& turn : turns_) turn.Post(line);
    if (request_.progress) request_.progress(line);
  }

  Status OpenWorkshop() {
    if (cache_.folder.find(':') != std::string::npos) {
      return Fail("skopeo can't use the cache {}, since its path has a colon", cache_.folder);
    }
    SweepCache(cache_);
    ASSIGN_OR_RETURN(Scratch scratch, Scratch::Make(cache_));
    workshop_.emplace(Workshop{scratch_.emplace(std::move(scratch)), request_.environment,
                               [this](std::string_view news) { Say(news); }});
    if (VariableOf(request_.environment, "HOME").empty()) {
      workshop_->environment.insert(workshop_->environment.begin(), "HOME=" + request_.home);
    }
    return MakeFolders(BenchFolder(*workshop_), 0700);
  }

  // `make` fills the workshop's root folder.
  Result<Image> OpenOrMake(const std::string& digest, const std::string& pinned,
                           const std::function<Result<ImageDescription>()>& make) {
    const std::string key = KeyOf(digest);
    ASSIGN_OR_RETURN(Turn turn, Turn::Await(cache_, key, request_.progress));
    if (Result<Image> image = OpenImage(cache_, key, pinned); image.ok()) return image;
    turns_.push_back(std::move(turn));
    const std::string folder = PathOf(cache_, Shelf::kImages, key);
    if (Result<Fd> damaged = Seize(folder); damaged.ok()) {
      RETURN_IF_ERROR(Discard(cache_, folder, *std::move(damaged)));
    }
    ASSIGN_OR_RETURN(const ImageDescription description, make());
    ASSIGN_OR_RETURN(const uint64_t disk_bytes, Finish(digest, description.config));
    ASSIGN_OR_RETURN(const Fd lease, scratch_->KeepAs(folder));
    if (const std::string own = OwnArchitecture();
        !description.architecture.empty() && description.architecture != own) {
      Say(fmt::format("it is built for {}, and this node is {}", description.architecture, own));
    }
    if (!Evict(cache_, 0)) {
      Say(fmt::format("the images in use take more than the cache's limit of {}",
                      FormatBytes(cache_.limit_bytes)));
    }
    Say("ready, " + FormatBytes(disk_bytes) + " on disk");
    return OpenImage(cache_, key, pinned);
  }

  Result<uint64_t> Finish(const std::string& digest, const ImageConfig& config) {
    const std::string root = RootFolder(*workshop_);
    struct stat info = {};
    if (lstat(root.c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) {
      return Fail("its root is not a folder");
    }
    RETURN_IF_ERROR(RemoveTree(BenchFolder(*workshop_)));
    const ImageRecord record{digest, config, MeasureTree(root, Modes::kOpenToOwner), name_};
    RETURN_IF_ERROR(WriteRecord(RecordIn(scratch_->path()), record));
    // Or a loss of power could leave an image in place whose files are empty.
    if (syncfs(scratch_->lease()) != 0) return SystemError("cannot write it to the disk");
    return record.disk_bytes;
  }

  const ImageCache& cache_;
  const ImageRequest& request_;
  const ImageReference& reference_;
  const std::string name_;
  std::vector<Turn> turns_;
  std::optional<Scratch> scratch_;
  std::optional<Workshop> workshop_;
};

}  // namespace

Result<Image> ObtainImage(const ImageCache& cache, const ImageRequest& request) {
  Obtainer obtainer(cache, request);
  Result<Image> image = request.reference.kind == ImageReference::Kind::kRegistry
                            ? obtainer.FromRegistry()
                            : obtainer.FromFile();
  if (!image.ok()) return obtainer.Explain(image.error());
  return image;
}

}  // namespace drover
