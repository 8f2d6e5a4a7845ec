// Where containers keep what is written in them. Mounting and running them is container/'s job.
#pragma once

#include <string>

#include "image/cache.h"

namespace drover {

struct StoredContainer {
  std::string name;  // Empty for an unnamed one.
  Image image;       // A named container keeps it in the cache, even while not in use.
  // The caller may keep files of its own here, such as a lock or a running container's address.
  std::string folder;
  // Folders for an overlay on image.root, on one file system. `merged` is an empty mount point.
  std::string upper;
  std::string work;
  std::string merged;
  // The container's own copy of image.root, once CopyImageInto has made it. From then on it holds
  // what is written, and `upper` is not used.
  std::string copy;
  bool created = false;  // By this call.
  // The container stays while any process has this open. Close-on-exec.
  Fd lease;
};

// kNotFound if the user has none of that name on this node.
Result<StoredContainer> OpenContainer(const ImageCache& cache, const std::string& name);

// If the name is taken, even a moment ago, gives that container, with its own image and `created`
// false. With an empty name makes an unnamed one, which SweepCache removes once its lease is
// closed.
Result<StoredContainer> CreateContainer(const ImageCache& cache, const std::string& name,
                                        Image image);

// For kernels that let users mount no overlay. Sets `copy`. All or nothing, and done only once
// however many ask. Fails if something has been written to `upper`, which the copy would lack.
Status CopyImageInto(StoredContainer& container);

// Removes an unnamed container now. A named one is only released. Unmount it first.
Status ReleaseContainer(StoredContainer container);

// Removes what killed processes left: unnamed containers and half-made images. With nothing to
// remove it reads one folder. ObtainImage calls it before a pull.
void SweepCache(const ImageCache& cache);

}  // namespace drover
