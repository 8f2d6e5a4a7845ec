// What --container-image may name. Uses nothing but base/, so that the short commands can link it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

inline constexpr std::string_view kDockerHub = "docker.io";
// How a squashfs file starts.
inline constexpr std::string_view kSquashfsMagic = "hsqs";

struct ImageReference {
  enum class Kind : uint8_t {
    kRegistry,
    kFile,  // A squashfs file or an archive: its content tells which.
    kOciArchive,
    kDockerArchive,
  };
  Kind kind = Kind::kRegistry;

  std::string user;      // Which of the user's logins to take. Usually empty.
  std::string registry;  // HOST[:PORT]
  std::string repository;
  std::string tag;     // Empty only where there is a digest.
  std::string digest;  // sha256:HEX, or empty.

  std::string path;  // For all kinds but kRegistry.
};

// [docker://][USER@][REGISTRY#]IMAGE[:TAG][@sha256:HEX], REGISTRY/IMAGE, oci-archive:PATH,
// docker-archive:PATH, or a path: one that starts with /, ./ or ../, or that ends as squashfs files
// and archives do. Does no I/O. An error never repeats a password.
Result<ImageReference> ParseImageReference(std::string_view text);

// As ParseImageReference, but a path is made absolute, and a name of any other form is a path too
// if `folder` has a squashfs file of that name. Call it as the user.
Result<ImageReference> LocateImage(std::string_view text, const std::string& folder);

// With every default spelt out. ParseImageReference reads it back.
std::string FormatImageReference(const ImageReference& reference);

bool IsDigest(std::string_view text);

// A container's name is a file's name: it has no slash, colon or control character.
Status CheckContainerName(std::string_view name);

}  // namespace drover
