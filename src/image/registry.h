// Asking a registry, through skopeo.
#pragma once

#include <cstdint>
#include <string>

#include "image/logins.h"
#include "image/unpack.h"

namespace drover {

bool AllowsPlainHttp(const ImageCache& cache, const std::string& registry);

class Registry {
 public:
  // What a reference means now.
  struct Found {
    std::string named_digest;  // Of what the reference names, which may be an index.
    std::string digest;        // Of this node's manifest.
    uint64_t layer_bytes = 0;
  };

  // Reads the user's login. `workshop` must outlast the result.
  static Result<Registry> Open(const ImageCache& cache, const ImageReference& reference,
                               const Workshop& workshop);

  // kUnreachable if the registry gave no answer about the image.
  Result<Found> LookUp() const;
  // Into the workshop's OCI layout.
  Status Download(const Found& found) const;

 private:
  Registry(ImageReference reference, const Workshop& workshop)
      : reference_(std::move(reference)), workshop_(workshop) {}

  // `prefix` is what the options for the source start with. `words` end with the operands.
  ToolCall Call(const std::string& command, std::string_view prefix,
                const std::vector<std::string>& words) const;
  std::string Host() const;
  std::string Url(const std::string& digest) const;
  Result<std::string> FetchManifest(const std::string& digest) const;
  Error Explain(Error error) const;

  ImageReference reference_;
  const Workshop& workshop_;
  bool plain_http_ = false;
  FoundLogin found_;
  Fd auth_file_;  // Only if there is a login. It is on no disk, and no argument shows its content.
};

}  // namespace drover
