#include "image/inventory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"
#include "image/containers.h"
#include "image/reference.h"
#include "image/shelves.h"

namespace drover {
namespace {

constexpr size_t kIdDigits = 12;

std::string Line(std::vector<std::string> fields) {
  for (std::string& field : fields) field = Printable(field);
  return Join(fields, "\t") + '\n';
}

std::string IdOf(const std::string& key) {
  return (key.starts_with("sha256-") ? key.substr(key.find('-') + 1) : HashedName(key))
      .substr(0, kIdDigits);
}

bool IsLeased(const std::string& folder) {
  const Result<Fd> seized = Seize(folder);
  return !seized.ok() && seized.error().code == ErrorCode::kBusy;
}

class Inventory {
 public:
  explicit Inventory(const ImageCache& cache) : cache_(cache), aliases_(ListAliases(cache)) {}

  std::string List() const {
    std::string text;
    std::set<std::string> needed;
    for (const auto& [name, record] : ListNamedContainers(cache_)) {
      const std::string folder = PathOf(cache_, Shelf::kContainers, name);
      struct stat info = {};
      stat(folder.c_str(), &info);
      const uint64_t bytes = MeasureTree(folder + "/upper", Modes::kLeave) +
                             MeasureTree(folder + "/copy", Modes::kLeave);
      text += Line({"container", name, IdOf(record.key), std::to_string(bytes),
                    std::to_string(info.st_mtime), IsLeased(folder) ? "running" : "idle"});
      needed.insert(record.key);
    }
    for (const ShelvedImage& image : ListImages(cache_)) {
      const auto used = std::chrono::duration_cast<std::chrono::seconds>(image.last_used);
      const char* unleased = needed.contains(image.key) ? "held" : "idle";
      text += Line({"image", NameOf(image), IdOf(image.key),
                    std::to_string(image.record.disk_bytes), std::to_string(used.count()),
                    IsLeased(PathOf(cache_, Shelf::kImages, image.key)) ? "running" : unleased});
    }
    return text;
  }

  std::string Prune() const {
    std::string text;
    for (const ShelvedImage& image : ListImages(cache_)) {
      if (RemoveImage(cache_, image.key).ok())
        text += Line({"removed", "", "image", NameOf(image)});
    }
    return text;
  }

  // Containers go first, so that their images are free to.
  std::string Remove(std::vector<std::string> words) const {
    std::string text;
    const auto containers = ListNamedContainers(cache_);
    for (const std::string& word : words) {
      if (!containers.contains(word)) continue;
      const std::string folder = PathOf(cache_, Shelf::kContainers, word);
      const auto discard = [&]() -> Status {
        ASSIGN_OR_RETURN(Fd seized, Seize(folder));
        return Discard(cache_, folder, std::move(seized));
      };
      text += Outcome(word, "container", word, discard());
    }
    std::erase_if(words, [&](const std::string& word) { return containers.contains(word); });
    for (const ShelvedImage& image : ListImages(cache_)) {
      std::optional<Status> removed;
      for (const std::string& word : words) {
        if (!Names(word, image)) continue;
        if (!removed) removed = RemoveImage(cache_, image.key);
        text += Outcome(word, "image", NameOf(image), *removed);
      }
    }
    return text;
  }

 private:
  static std::string Outcome(const std::string& word, const std::string& kind,
                             const std::string& name, const Status& status) {
    if (status.ok()) return Line({"removed", word, kind, name});
    return Line({"kept", word, status.error().message});
  }

  // A tag or a path, if one still means it. A tag may have moved on to another image.
  std::string NameOf(const ShelvedImage& image) const {
    std::string name = image.record.source;
    bool by_digest = true;
    for (const AliasRecord& alias : aliases_) {
      if (alias.key != image.key || (!by_digest && alias.reference != image.record.source))
        continue;
      name = alias.reference;
      by_digest = !alias.named_digest.empty() && name.ends_with(alias.named_digest);
    }
    return name;
  }

  bool Names(const std::string& word, const ShelvedImage& image) const {
    if (word == IdOf(image.key) || word == NameOf(image)) return true;
    Result<ImageReference> reference = ParseImageReference(word);
    if (!reference.ok()) return false;
    const std::string name = AliasName(*std::move(reference));
    return std::ranges::any_of(aliases_, [&](const AliasRecord& alias) {
      return alias.key == image.key && alias.reference == name;
    });
  }

  const ImageCache& cache_;
  const std::vector<AliasRecord> aliases_;
};

}  // namespace

Result<std::string> TakeInventory(const ImageCache& cache,
                                  const std::vector<std::string>& arguments) {
  const std::string action = arguments.empty() ? "" : arguments.front();
  SweepCache(cache);
  if (action == "list") return Inventory(cache).List();
  if (action == "prune") return Inventory(cache).Prune();
  if (action == "remove") return Inventory(cache).Remove({arguments.begin() + 1, arguments.end()});
  return Fail("this node's cache of images knows no request {}; use `drover images`",
              Quoted(action));
}

int RunInventory(const ImageCache& cache, const std::vector<std::string>& arguments) {
  const Result<std::string> text = TakeInventory(cache, arguments);
  if (text.ok()) return WriteAll(STDOUT_FILENO, *text).ok() ? 0 : 1;
  std::ignore = WriteAll(STDERR_FILENO, text.error().message + '\n');
  return 1;
}

}  // namespace drover
