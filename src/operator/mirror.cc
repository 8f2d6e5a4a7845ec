#include "operator/mirror.h"

#include "base/log.h"

namespace drover::kube {
namespace {

constexpr int kListPageSize = 500;
constexpr int kWatchSeconds = 300;
constexpr int kGone = 410;
// A watch that ends sooner is not reopened at once, whatever it ended with.
constexpr Duration kSoundWatch = std::chrono::seconds(1);

// Without the largest parts, which nothing here reads.
Object Slimmed(Json object) {
  if (Json& metadata = object["metadata"]; metadata.is_object()) metadata.erase("managedFields");
  if (At(object, {"status", "images"}).is_array()) object["status"].erase("images");
  return std::make_shared<const Json>(std::move(object));
}

}  // namespace

Mirror::Mirror(Api api, Scope scope, std::function<void(const std::string&)> on_change)
    : api_(std::move(api)),
      scope_(std::move(scope)),
      on_change_(std::move(on_change)),
      thread_([this] { Follow(); }) {}

Mirror::~Mirror() {
  alarm_.Stop();
  api_.Cancel();
  thread_.join();
}

Object Mirror::Find(const std::string& space, const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find({space, name});
  return found == objects_.end() ? nullptr : found->second;
}

std::vector<Object> Mirror::List(const std::string& space) const {
  const std::lock_guard lock(mutex_);
  std::vector<Object> list;
  for (auto next = objects_.lower_bound({space, ""});
       next != objects_.end() && (space.empty() || next->first.first == space); ++next)
    list.push_back(next->second);
  return list;
}

void Mirror::Follow() {
  Backoff backoff;
  for (Duration pause{}; alarm_.Sleep(pause);) {
    const Duration start = SteadyNow();
    const bool lists = version_.empty();
    const Status outcome = lists ? ListAll() : WatchOnce();
    const bool lasted = !lists && SteadyNow() - start >= kSoundWatch;
    if (lasted && outcome.ok()) backoff.Reset();
    pause = outcome.ok() && (lists || lasted) ? Duration() : backoff.Next();
    if (!outcome.ok() && outcome.error().code != ErrorCode::kInterrupted)
      LogWarning("cannot follow {}: {}", scope_.kind.plural, outcome.error().message);
  }
}

Status Mirror::ListAll() {
  ++api_.counters().lists;
  Objects all;
  std::string rest;
  std::string version;
  do {
    ASSIGN_OR_RETURN(
        Json page,
        api_.Get(Query(fmt::format("limit={}&continue={}", kListPageSize, PercentEncoded(rest)))));
    for (Json& item : page["items"]) {
      if (!item.is_object()) continue;
      const Object object = Slimmed(std::move(item));
      all[{NamespaceOf(*object), NameOf(*object)}] = object;
    }
    rest = TextAt(page, {"metadata", "continue"});
    version = TextAt(page, {"metadata", "resourceVersion"});
  } while (!rest.empty());
  if (version.empty()) return Fail("the list has no resourceVersion");
  version_ = version;
  {
    const std::lock_guard lock(mutex_);
    objects_.swap(all);
  }
  filled_ = true;
  on_change_("");
  return {};
}

Status Mirror::WatchOnce() {
  const std::string path =
      Query(fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                        kWatchSeconds, PercentEncoded(version_)));
  Status told;
  Status watched = api_.Watch(path, [&](Json event) {
    const std::string type = TextAt(event, {"type"});
    if (type != "ERROR" && At(event, {"object", "metadata"}).is_object()) {
      Absorb(type, std::move(event["object"]));
      return true;
    }
    // The server no longer has the changes since our version, or has lost us some other way.
    version_.clear();
    if (NumberAt(event, {"object", "code"}) != kGone)
      told = Fail("the watch broke off: {}", TextAt(event, {"object", "message"}));
    return false;
  });
  if (watched.ok()) return told;
  if (watched.error().code == ErrorCode::kNotFound) version_.clear();
  return watched;
}

void Mirror::Absorb(const std::string& type, Json object) {
  version_ = TextAt(object, {"metadata", "resourceVersion"});
  if (type == "BOOKMARK") return;
  const std::pair key(NamespaceOf(object), NameOf(object));
  {
    const std::lock_guard lock(mutex_);
    if (type == "DELETED") {
      objects_.erase(key);
    } else {
      objects_[key] = Slimmed(std::move(object));
    }
  }
  on_change_(key.first);
}

std::string Mirror::Query(std::string_view parameters) const {
  return fmt::format("{}?{}&labelSelector={}", PathOf(scope_.kind, scope_.space), parameters,
                     PercentEncoded(scope_.selector));
}

}  // namespace drover::kube
