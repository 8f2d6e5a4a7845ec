#include "operator/json.h"

#include <openssl/sha.h>

#include <array>
#include <ctime>

namespace drover::kube {
namespace {

const Json& Nothing() {
  static const Json nothing;
  return nothing;
}

}  // namespace

const Json& At(const Json& object, JsonPath path) {
  const Json* place = &object;
  for (const std::string_view key : path) {
    const auto found = place->find(key);
    if (found == place->end()) return Nothing();
    place = &*found;
  }
  return *place;
}

std::string TextAt(const Json& object, JsonPath path) {
  const Json& value = At(object, path);
  return value.is_string() ? value.get<std::string>() : "";
}

int64_t NumberAt(const Json& object, JsonPath path, int64_t otherwise) {
  const Json& value = At(object, path);
  return value.is_number_integer() ? value.get<int64_t>() : otherwise;
}

bool FlagAt(const Json& object, JsonPath path) { return At(object, path) == true; }

std::string NameOf(const Json& object) { return TextAt(object, {"metadata", "name"}); }
std::string NamespaceOf(const Json& object) { return TextAt(object, {"metadata", "namespace"}); }
std::string UidOf(const Json& object) { return TextAt(object, {"metadata", "uid"}); }

std::string LabelOf(const Json& object, std::string_view key) {
  return TextAt(object, {"metadata", "labels", key});
}

std::string AnnotationOf(const Json& object, std::string_view key) {
  return TextAt(object, {"metadata", "annotations", key});
}

std::string OwnerUidOf(const Json& object) {
  for (const Json& owner : At(object, {"metadata", "ownerReferences"})) {
    if (FlagAt(owner, {"controller"})) return TextAt(owner, {"uid"});
  }
  return "";
}

bool IsBeingDeleted(const Json& object) {
  return !At(object, {"metadata", "deletionTimestamp"}).is_null();
}

const Json& ConditionOf(const Json& object, std::string_view type) {
  for (const Json& condition : At(object, {"status", "conditions"})) {
    if (TextAt(condition, {"type"}) == type) return condition;
  }
  return Nothing();
}

void SetUnlessEmpty(Json& object, const std::string& key, Json value) {
  if (!value.empty() && value != Json(std::string())) object[key] = std::move(value);
}

Json ParseJson(std::string_view text) {
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? Json() : std::move(value);
}

std::string JsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string Fingerprint(const Json& value) {
  constexpr size_t kShownBytes = 8;
  const std::string text = JsonText(value);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::string shown;
  for (size_t i = 0; i < kShownBytes; ++i) shown += fmt::format("{:02x}", digest[i]);
  return shown;
}

std::string Timestamp(Time time, bool fine) {
  const time_t seconds = UnixSeconds(time);
  tm parts = {};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  const std::string_view whole(text.data(), strftime(text.data(), text.size(), "%FT%T", &parts));
  if (!fine) return fmt::format("{}Z", whole);
  return fmt::format("{}.{:03}000Z", whole, time.time_since_epoch().count() % 1000);
}

Time ParseTimestamp(const std::string& text) {
  tm parts = {};
  if (strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr) return {};
  return Time(std::chrono::seconds(timegm(&parts)));
}

}  // namespace drover::kube
