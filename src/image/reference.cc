#include "image/reference.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

using Kind = ImageReference::Kind;

constexpr size_t kMaxNameBytes = 255;
constexpr size_t kMaxTagBytes = 128;
constexpr size_t kMaxPathBytes = 4095;
constexpr size_t kMaxContainerNameBytes = 200;
constexpr size_t kDigestDigits = 64;
constexpr std::string_view kDigestPrefix = "sha256:";
constexpr std::string_view kOciArchive = "oci-archive:";
constexpr std::string_view kDockerArchive = "docker-archive:";
constexpr auto kFileEndings =
    std::to_array<std::string_view>({".sqsh", ".squashfs", ".sqfs", ".tar", ".tar.gz", ".tgz"});
constexpr auto kHubNames = std::to_array<std::string_view>(
    {kDockerHub, "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"});

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLowerOrDigit(char c) { return (c >= 'a' && c <= 'z') || IsDigit(c); }
bool IsLetterOrDigit(char c) { return IsLowerOrDigit(c) || (c >= 'A' && c <= 'Z'); }

bool RemovePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool LooksLikePath(std::string_view text) {
  if (text.starts_with('/') || text.starts_with("./") || text.starts_with("../")) return true;
  return text.find("://") == std::string_view::npos &&
         std::ranges::any_of(kFileEndings, [text](auto ending) { return text.ends_with(ending); });
}

Result<ImageReference> FileReference(Kind kind, std::string_view path) {
  if (path.empty() || path.size() > kMaxPathBytes || path.find('\0') != std::string_view::npos) {
    return Fail("{} is not the path of an image file", Quoted(path));
  }
  return ImageReference{.kind = kind, .path = std::string(path)};
}

bool IsRegistry(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']')) {
    if (!ParseUnsigned(text.substr(colon + 1), UINT16_MAX).ok()) return false;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    return text.size() > 2 && text.find_first_not_of("0123456789abcdef:", 1) == text.size() - 1;
  }
  return !text.empty() && text.size() <= kMaxNameBytes && IsLowerOrDigit(text.front()) &&
         IsLowerOrDigit(text.back()) && std::ranges::all_of(text, [](char c) {
           return IsLowerOrDigit(c) || c == '.' || c == '-';
         });
}

// Letters and digits, joined by one period, one or two underscores, or dashes.
bool IsRepositoryPart(std::string_view part) {
  if (part.empty() || !IsLowerOrDigit(part.front()) || !IsLowerOrDigit(part.back())) return false;
  for (size_t at = 0; at < part.size(); ++at) {
    const size_t start = at;
    while (!IsLowerOrDigit(part[at])) ++at;
    const std::string_view joint = part.substr(start, at - start);
    const bool dashes = joint.find_first_not_of('-') == std::string_view::npos;
    if (!dashes && joint != "." && joint != "_" && joint != "__") return false;
  }
  return true;
}

bool IsTag(std::string_view tag) {
  const auto is_word = [](char c) { return IsLetterOrDigit(c) || c == '_'; };
  return !tag.empty() && tag.size() <= kMaxTagBytes && is_word(tag.front()) &&
         std::ranges::all_of(tag, [&](char c) { return is_word(c) || c == '.' || c == '-'; });
}

Status TakeDigest(std::string_view& text, ImageReference& reference) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos) return {};
  const std::string_view digest = text.substr(at + 1);
  if (!digest.starts_with(kDigestPrefix) && !digest.starts_with("sha512:")) return {};
  if (!IsDigest(digest)) return Fail("a digest is sha256: and 64 lower-case hexadecimal digits");
  reference.digest = digest;
  text = text.substr(0, at);
  return {};
}

Status TakeUser(std::string_view& text, ImageReference& reference) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos) return {};
  reference.user = text.substr(0, at);
  text.remove_prefix(at + 1);
  if (reference.user.empty() || reference.user != Printable(reference.user)) {
    return Fail("the user before @ is not a name");
  }
  return {};
}

Status TakeRegistry(std::string_view& text, ImageReference& reference) {
  size_t end = text.find('#');
  size_t next = end + 1;
  if (end == std::string_view::npos) {
    // As Docker has it, the first part names a host only if it looks like one.
    end = text.find('/');
    next = end + 1;
    const std::string_view first = text.substr(0, end);
    if (end == std::string_view::npos ||
        (first != "localhost" && first.find_first_of(".:") == std::string_view::npos)) {
      reference.registry = kDockerHub;
      return {};
    }
  } else if (end > 0 && text[end - 1] == '\\') {
    --end;
  }
  reference.registry = ToLower(text.substr(0, end));
  text.remove_prefix(next);
  if (!IsRegistry(reference.registry)) {
    return Fail("{} is not a registry's HOST or HOST:PORT", Quoted(reference.registry));
  }
  if (std::ranges::count(kHubNames, reference.registry) != 0) reference.registry = kDockerHub;
  return {};
}

Status TakeName(std::string_view text, ImageReference& reference) {
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    reference.tag = text.substr(colon + 1);
    text = text.substr(0, colon);
    if (!IsTag(reference.tag)) return Fail("{} is not a tag", Quoted(reference.tag));
  } else if (reference.digest.empty()) {
    reference.tag = "latest";
  }
  if (text.empty()) return Fail("it names no image");
  if (text != ToLower(text)) return Fail("an image's name is in lower case");
  if (text.size() > kMaxNameBytes || !std::ranges::all_of(Split(text, '/'), IsRepositoryPart)) {
    return Fail("{} is not an image's name; start a file's with ./", Quoted(text));
  }
  const bool official = reference.registry == kDockerHub && text.find('/') == std::string::npos;
  reference.repository = (official ? "library/" : "") + std::string(text);
  return {};
}

Result<ImageReference> ParseRegistryReference(std::string_view text) {
  ImageReference reference;
  RETURN_IF_ERROR(TakeDigest(text, reference));
  RETURN_IF_ERROR(TakeUser(text, reference));
  RETURN_IF_ERROR(TakeRegistry(text, reference));
  RETURN_IF_ERROR(TakeName(text, reference));
  return reference;
}

// USER:PASSWORD@HOST, as opposed to IMAGE:TAG@DIGEST.
bool HoldsPassword(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    text.remove_prefix(scheme + 3);
  }
  for (const std::string_view digest : {"@sha256:", "@sha512:"}) {
    text = text.substr(0, text.rfind(digest));
  }
  const size_t at = text.rfind('@');
  return at != std::string_view::npos && text.find(':') < at;
}

bool IsSquashfsFile(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::string magic(kSquashfsMagic.size(), '\0');
  return file.valid() && pread(file.get(), magic.data(), magic.size(), 0) > 0 &&
         magic == kSquashfsMagic;
}

}  // namespace

Result<ImageReference> ParseImageReference(std::string_view text) {
  if (RemovePrefix(text, kOciArchive)) return FileReference(Kind::kOciArchive, text);
  if (RemovePrefix(text, kDockerArchive)) return FileReference(Kind::kDockerArchive, text);
  if (LooksLikePath(text)) return FileReference(Kind::kFile, text);
  if (HoldsPassword(text)) {
    return Fail(
        "invalid container image: a password does not belong in it, where others can see it; put "
        "it in ~/.config/enroot/.credentials");
  }
  std::string_view rest = text;
  RemovePrefix(rest, "docker://");
  if (const size_t scheme = rest.find("://"); scheme != std::string_view::npos) {
    return Fail(
        "invalid container image {}: {} is not a source of images; use a registry, a squashfs file "
        "or an archive, such as `docker save` writes",
        Quoted(text), Quoted(rest.substr(0, scheme + 3)));
  }
  Result<ImageReference> reference = ParseRegistryReference(rest);
  if (reference.ok()) return reference;
  return Fail("invalid container image {}: {}", Quoted(text), reference.error().message);
}

Result<ImageReference> LocateImage(std::string_view text, const std::string& folder) {
  Result<ImageReference> reference = ParseImageReference(text);
  if (!reference.ok() || reference->kind == Kind::kRegistry) {
    if (!IsSquashfsFile(JoinPath(folder, text))) return reference;
    reference = FileReference(Kind::kFile, text);
    RETURN_IF_ERROR(reference);
  }
  std::string_view path = reference->path;
  RemovePrefix(path, "./");
  reference->path = JoinPath(folder, path.starts_with('/') ? reference->path : path);
  return reference;
}

std::string FormatImageReference(const ImageReference& reference) {
  if (reference.kind == Kind::kOciArchive) return std::string(kOciArchive) + reference.path;
  if (reference.kind == Kind::kDockerArchive) return std::string(kDockerArchive) + reference.path;
  if (reference.kind == Kind::kFile) {
    return (LooksLikePath(reference.path) ? "" : "./") + reference.path;
  }
  std::string text = reference.user.empty() ? "" : reference.user + '@';
  text += reference.registry + '#' + reference.repository;
  if (!reference.tag.empty()) text += ':' + reference.tag;
  if (!reference.digest.empty()) text += '@' + reference.digest;
  return LooksLikePath(text) ? "docker://" + text : text;
}

bool IsDigest(std::string_view text) {
  return RemovePrefix(text, kDigestPrefix) && text.size() == kDigestDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Status CheckContainerName(std::string_view name) {
  if (name.empty() || name.size() > kMaxContainerNameBytes || name == "." || name == ".." ||
      name.find_first_of("/:") != std::string_view::npos || name != Printable(name)) {
    return Fail(
        "invalid container name {}: use up to {} bytes, with no slash, colon or control character",
        Quoted(name), kMaxContainerNameBytes);
  }
  return {};
}

}  // namespace drover
