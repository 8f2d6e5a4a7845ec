#include "image/documents.h"

#include <sys/utsname.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "image/reference.h"

namespace drover {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr uint64_t kMaxLayerBytes = uint64_t{1} << 44;

// libcrypto has these two, but loading it would slow the start of every container.
std::string ToBase64(std::string_view bytes) {
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 6; count -= 6) text += kBase64Digits[bits >> (count - 6) & 63];
  }
  if (count > 0) text += kBase64Digits[bits << (6 - count) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::string FromBase64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text) {
    const size_t value = kBase64Digits.find(digit);
    if (value == std::string_view::npos) continue;
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

Result<Json> ParseObject(std::string_view text, std::string_view what) {
  Json json = Json::parse(text, nullptr, false);
  if (!json.is_object()) return Fail("{} is not valid JSON", what);
  return json;
}

// These take what is missing, null or of another type as empty.
const Json& Member(const Json& object, const char* name, Json::value_t type) {
  static const Json none;
  const auto found = object.find(name);
  return found != object.end() && found->type() == type ? *found : none;
}
const Json& ObjectIn(const Json& json, const char* name) {
  return Member(json, name, Json::value_t::object);
}
const Json& ArrayIn(const Json& json, const char* name) {
  return Member(json, name, Json::value_t::array);
}
std::string TextOf(const Json& json) { return json.is_string() ? json.get<std::string>() : ""; }
std::string TextIn(const Json& json, const char* name) {
  return TextOf(Member(json, name, Json::value_t::string));
}
std::vector<std::string> TextsIn(const Json& json, const char* name) {
  std::vector<std::string> texts;
  for (const Json& item : ArrayIn(json, name)) texts.push_back(TextOf(item));
  return texts;
}

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

Result<Manifest> ParseManifest(std::string_view text) {
  ASSIGN_OR_RETURN(const Json json, ParseObject(text, "the image's manifest"));
  Manifest manifest{.config_digest = TextIn(ObjectIn(json, "config"), "digest")};
  for (const Json& entry : ArrayIn(json, "manifests")) {
    const Json& platform = ObjectIn(entry, "platform");
    manifest.entries.push_back({TextIn(entry, "digest"), TextIn(platform, "os"),
                                TextIn(platform, "architecture"), TextIn(platform, "variant")});
  }
  for (const Json& layer : ArrayIn(json, "layers")) {
    const Json& size = Member(layer, "size", Json::value_t::number_unsigned);
    if (!size.is_null()) manifest.layer_bytes += std::min(size.get<uint64_t>(), kMaxLayerBytes);
  }
  // They become file names.
  const auto is_sound = [](const Manifest::Entry& entry) { return IsDigest(entry.digest); };
  if (!std::ranges::all_of(manifest.entries, is_sound) ||
      (!manifest.config_digest.empty() && !IsDigest(manifest.config_digest))) {
    return Fail("the image's manifest has a digest that is not SHA-256");
  }
  return manifest;
}

std::string OwnArchitecture() {
  utsname system = {};
  uname(&system);
  const std::string_view machine = system.machine;
  if (machine == "x86_64") return "amd64";
  if (machine == "aarch64") return "arm64";
  return machine.starts_with("arm") ? "arm" : std::string(machine);
}

Result<std::string> ChooseManifest(const Manifest& index, std::string_view architecture) {
  const Manifest::Entry* best = nullptr;
  std::vector<std::string> others;
  for (const Manifest::Entry& entry : index.entries) {
    if (entry.os == "linux" && entry.architecture == architecture) {
      if (best == nullptr || entry.variant < best->variant) best = &entry;
    } else if (!entry.os.empty() && entry.os != "unknown") {
      others.push_back(Printable(entry.os + '/' + entry.architecture));
    }
  }
  if (best != nullptr) return best->digest;
  const auto anywhere = std::ranges::find(index.entries, "", &Manifest::Entry::architecture);
  if (anywhere != index.entries.end()) return anywhere->digest;
  return Fail("it is not built for linux/{}, only for {}", architecture, Join(others, ", "));
}

Result<ImageDescription> ParseImageDescription(std::string_view text) {
  ASSIGN_OR_RETURN(const Json json, ParseObject(text, "the image's configuration"));
  const Json& config = ObjectIn(json, "config");
  ImageDescription description{{TextsIn(config, "Env"), TextIn(config, "WorkingDir"),
                                TextsIn(config, "Entrypoint"), TextsIn(config, "Cmd")},
                               TextIn(json, "architecture")};
  std::erase_if(description.config.environment, [](const std::string& entry) {
    const size_t equals = entry.find('=');
    return equals == 0 || equals == std::string::npos || entry.find('\0') != std::string::npos;
  });
  return description;
}

std::string FormatImageDescription(const ImageConfig& config) {
  Json json;
  json["architecture"] = OwnArchitecture();
  json["os"] = "linux";
  Json& inner = json["config"];
  inner["Env"] = config.environment;
  inner["WorkingDir"] = config.workdir;
  inner["Entrypoint"] = config.entrypoint;
  inner["Cmd"] = config.command;
  return Dump(json) + '\n';
}

Result<DockerLogins> ParseDockerLogins(std::string_view text) {
  if (Trim(text).empty()) return DockerLogins();
  ASSIGN_OR_RETURN(const Json json, ParseObject(text, "it"));
  DockerLogins logins{.store = TextIn(json, "credsStore")};
  for (const auto& item : ObjectIn(json, "credHelpers").items()) {
    logins.entries.push_back({.server = item.key(), .helper = TextOf(item.value())});
  }
  for (const auto& item : ObjectIn(json, "auths").items()) {
    const Json& entry = item.value();
    Login login{TextIn(entry, "username"), TextIn(entry, "password"),
                TextIn(entry, "identitytoken")};
    const std::string pair = FromBase64(TextIn(entry, "auth"));
    if (const size_t colon = pair.find(':'); colon != std::string::npos) {
      login.user = pair.substr(0, colon);
      login.password = pair.substr(colon + 1);
    }
    // `docker login` leaves an empty entry for what it has put in the store.
    const bool stored = login.password.empty() && login.identity_token.empty();
    if (stored && logins.store.empty()) continue;
    logins.entries.push_back({item.key(), std::move(login), stored ? logins.store : ""});
  }
  return logins;
}

Result<Login> ParseHelperAnswer(std::string_view text) {
  ASSIGN_OR_RETURN(const Json json, ParseObject(text, "its answer"));
  Login login{TextIn(json, "Username"), TextIn(json, "Secret")};
  if (login.user == "<token>") login.identity_token = std::exchange(login.password, "");
  return login;
}

std::string FormatAuthFile(std::string_view registry, const Login& login) {
  Json json;
  Json& entry = json["auths"][std::string(registry)];
  entry["auth"] = ToBase64(login.user + ':' + login.password);
  if (!login.identity_token.empty()) entry["identitytoken"] = login.identity_token;
  return Dump(json);
}

}  // namespace drover
