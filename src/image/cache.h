// One user's images and containers on one node. Everything in image/ runs as that user, in any
// number of processes at once. docs/images.md describes the layout.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/files.h"
#include "base/time.h"

namespace drover {

struct ImageCache {
  std::string folder;        // Absolute. It exists, and is the user's alone.
  uint64_t limit_bytes = 0;  // For the unpacked images. 0: no limit.
  // How long a tag means the digest that it last did.
  Duration tag_lifetime = std::chrono::minutes(5);
  // HOST or HOST:PORT, which may be reached without TLS, as loopback ones may.
  std::vector<std::string> plain_http_registries;
};

// Takes one Printable line for the user, with no prefix or newline. May be empty.
using Progress = std::function<void(std::string_view line)>;

// How an image asks to be run.
struct ImageConfig {
  std::vector<std::string> environment;  // NAME=VALUE
  std::string workdir;                   // Empty if the image names none.
  std::vector<std::string> entrypoint;
  std::vector<std::string> command;
  FIELDS(environment, workdir, entrypoint, command)
};

struct Image {
  std::string root;  // The root file system. Shared by all who use the image: never write to it.
  ImageConfig config;
  // sha256:HEX of the manifest. For a file, "file:" and what tells it from its other versions.
  std::string digest;
  // A reference that gives this same image on another node: with its digest, or an absolute path.
  std::string pinned;
  // The image stays while any process has this open. Close-on-exec.
  Fd lease;
};

}  // namespace drover
