// Getting an image, from the cache if it is there.
#pragma once

#include <string>
#include <vector>

#include "image/cache.h"
#include "image/reference.h"

namespace drover {

struct ImageRequest {
  ImageReference reference;  // From LocateImage.
  // The job's, as NAME=VALUE. It says where the logins, the proxy and the tools are.
  std::vector<std::string> environment;
  std::string home;  // For where `environment` has no HOME.
  Progress progress;
};

// A cache hit starts no process and reports no progress. Otherwise this blocks while it, or another
// process, pulls the image. The caller may be killed at any time: the tools die with it, and what
// they leave is never taken for an image. Requires: SIGCHLD is not ignored.
Result<Image> ObtainImage(const ImageCache& cache, const ImageRequest& request);

}  // namespace drover
