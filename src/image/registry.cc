#include "image/registry.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/text.h"
#include "image/shelves.h"

namespace drover {
namespace {

constexpr uint32_t kLoopbackNetwork = 127;

bool HasAny(std::string_view text, std::initializer_list<std::string_view> signs) {
  return std::ranges::any_of(
      signs, [text](std::string_view sign) { return text.find(sign) != std::string_view::npos; });
}

void Hide(std::string& text, const std::string& secret) {
  if (secret.empty()) return;
  for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 3)) {
    text.replace(at, secret.size(), "***");
  }
}

}  // namespace

bool AllowsPlainHttp(const ImageCache& cache, const std::string& registry) {
  const std::string host =
      registry.ends_with(']') ? registry : registry.substr(0, registry.rfind(':'));
  in_addr address = {};
  if (host == "localhost" || host == "[::1]" ||
      (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
       ntohl(address.s_addr) >> 24 == kLoopbackNetwork)) {
    return true;
  }
  return std::ranges::any_of(cache.plain_http_registries, [&](const std::string& listed) {
    return EqualsIgnoreCase(listed, registry) || EqualsIgnoreCase(listed, host);
  });
}

Result<Registry> Registry::Open(const ImageCache& cache, const ImageReference& reference,
                                const Workshop& workshop) {
  Registry registry(reference, workshop);
  registry.plain_http_ = AllowsPlainHttp(cache, reference.registry);
  ASSIGN_OR_RETURN(registry.found_, FindLogin(reference, workshop.environment));
  if (registry.found_.login) {
    ASSIGN_OR_RETURN(registry.auth_file_,
                     FileInMemory(FormatAuthFile(registry.Host(), *registry.found_.login)));
  }
  return registry;
}

// skopeo would take a name with no period or port for a part of an image's name on Docker Hub.
std::string Registry::Host() const {
  const std::string& host = reference_.registry;
  if (host == "localhost" || host.find_first_of(".:") != std::string::npos) return host;
  return host + (plain_http_ ? ":80" : ":443");
}

std::string Registry::Url(const std::string& digest) const {
  return fmt::format("docker://{}/{}{}", Host(), reference_.repository,
                     digest.empty() ? ':' + reference_.tag : '@' + digest);
}

ToolCall Registry::Call(const std::string& command, std::string_view prefix,
                        const std::vector<std::string>& words) const {
  ToolCall call = SkopeoCall(
      workshop_,
      {command, fmt::format("{}tls-verify={}", prefix, !plain_http_),
       auth_file_.valid() ? fmt::format("{}authfile={}", prefix, PathOfDescriptor(auth_file_))
                          : fmt::format("{}no-creds", prefix)});
  call.arguments.insert(call.arguments.end(), words.begin(), words.end());
  if (auth_file_.valid()) call.kept.push_back(auth_file_.get());
  return call;
}

Result<std::string> Registry::FetchManifest(const std::string& digest) const {
  Result<std::string> text =
      RunTool(Call("inspect", "--", {"--command-timeout=2m", "--raw", Url(digest)}));
  if (!text.ok()) return Explain(text.error());
  return text;
}

Result<Registry::Found> Registry::LookUp() const {
  Found found;
  ASSIGN_OR_RETURN(std::string text, FetchManifest(reference_.digest));
  ASSIGN_OR_RETURN(Manifest manifest, ParseManifest(text));
  // An index that was asked for by digest is checked here. Download() checks all below it.
  ToolCall hashing = SkopeoCall(workshop_, {"manifest-digest", "/proc/self/fd/0"});
  hashing.input = text;
  ASSIGN_OR_RETURN(const std::string printed, RunTool(hashing));
  found.digest = Trim(printed);
  if (!IsDigest(found.digest) ||
      (!reference_.digest.empty() && found.digest != reference_.digest)) {
    return Fail("the registry sent a manifest that does not match its digest");
  }
  found.named_digest = found.digest;
  if (!manifest.entries.empty()) {
    ASSIGN_OR_RETURN(found.digest, ChooseManifest(manifest, OwnArchitecture()));
    ASSIGN_OR_RETURN(text, FetchManifest(found.digest));
    ASSIGN_OR_RETURN(manifest, ParseManifest(text));
  }
  found.layer_bytes = manifest.layer_bytes;
  return found;
}

Status Registry::Download(const Found& found) const {
  // umoci reads no zstd, so such layers are packed anew.
  ToolCall call =
      Call("copy", "--src-",
           {"--quiet", "--remove-signatures", "--retry-times=2", "--dest-compress-format=gzip",
            "--dest-compress-level=1", Url(found.digest), LayoutUrl(workshop_)});
  call.on_wait = Occasionally([&] {
    const uint64_t bytes = MeasureTree(LayoutFolder(workshop_), Modes::kLeave);
    if (found.layer_bytes == 0) return workshop_.say("downloaded " + FormatBytes(bytes));
    workshop_.say(fmt::format("downloaded {} of {}",
                              FormatBytes(std::min(bytes, found.layer_bytes)),
                              FormatBytes(found.layer_bytes)));
  });
  const Result<std::string> copied = RunTool(call);
  return copied.ok() ? Status() : Explain(copied.error());
}

Error Registry::Explain(Error error) const {
  if (error.code == ErrorCode::kNotFound || SaysDiskIsFull(error)) return error;
  // Words of the image's name must not pass for the signs below.
  std::vector<std::string> words = Split(ToLower(error.message), ' ');
  std::erase_if(words, [this](const std::string& word) {
    return word.find(reference_.registry) != std::string::npos || word == ToLower(reference_.tag);
  });
  const std::string said = Join(words, " ");
  if (found_.login) {
    Hide(error.message, found_.login->password);
    Hide(error.message, found_.login->identity_token);
  }
  const std::string& host = reference_.registry;
  const std::string file = Printable(found_.file);
  if (HasAny(said, {"http response to https client"})) {
    return Fail(
        "{} speaks plain HTTP, which is allowed only for loopback and for the registries "
        "that containers.conf lists",
        host);
  }
  if (HasAny(said, {"unauthorized", "authentication required", "invalid username/password",
                    "denied: ", "forbidden"})) {
    if (found_.login) {
      return Fail(ErrorCode::kDenied,
                  "{} refused the login from {}: it is wrong, or has no access to an image of that "
                  "name",
                  host, file);
    }
    return Fail(ErrorCode::kDenied,
                "{0} refused access without a login: the name is wrong, or {1} needs a line "
                "`machine {0} login USER password SECRET`",
                host, file);
  }
  if (HasAny(said, {"manifest unknown", "name unknown", "not found", "statuscode: 404"})) {
    return Fail(ErrorCode::kNotFound, "{} has no image of that name and {}", host,
                reference_.digest.empty() ? "tag" : "digest");
  }
  if (HasAny(said,
             {"dial tcp", "deadline exceeded", "timeout", "connection reset", "eof",
              "toomanyrequests", "too many requests", "service unavailable", "bad gateway"})) {
    return Fail(ErrorCode::kUnreachable, "{} does not answer: {}", host, error.message);
  }
  return error;
}

}  // namespace drover
