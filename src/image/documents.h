// The JSON documents of registries, images and Docker. No error repeats a document's text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "image/cache.h"

namespace drover {

// An image's manifest, or an index of manifests.
struct Manifest {
  struct Entry {
    std::string digest;
    std::string os;
    std::string architecture;
    std::string variant;
  };
  std::vector<Entry> entries;  // Only of an index.
  std::string config_digest;
  uint64_t layer_bytes = 0;  // Compressed. 0 if it does not say.
};

Result<Manifest> ParseManifest(std::string_view json);
// This node's, in the words of Go and OCI: amd64, arm64, ...
std::string OwnArchitecture();
// The digest of the entry that any Linux processor of that architecture can run.
Result<std::string> ChooseManifest(const Manifest& index, std::string_view architecture);

struct ImageDescription {
  ImageConfig config;
  std::string architecture;
};

Result<ImageDescription> ParseImageDescription(std::string_view json);
std::string FormatImageDescription(const ImageConfig& config);

struct Login {
  std::string user;
  std::string password;
  std::string identity_token;  // Instead of both.
};

// config.json, and Podman's auth.json.
struct DockerLogins {
  struct Entry {
    std::string server;  // As written: a host, perhaps with a path, or a URL.
    Login login;
    std::string helper;  // If set, docker-credential-HELPER has the login.
  };
  std::vector<Entry> entries;
  std::string store;  // The helper for all other servers.
};

Result<DockerLogins> ParseDockerLogins(std::string_view json);
Result<Login> ParseHelperAnswer(std::string_view json);
// What skopeo's --authfile reads.
std::string FormatAuthFile(std::string_view registry, const Login& login);

}  // namespace drover
