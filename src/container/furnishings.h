// What a container has besides its image.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/container.h"

namespace drover {

struct Furnishings {
  // Makes a folder of the node readable inside, and returns its path there. A mount is dear and a
  // link is cheap, so the files of one folder share a mount.
  std::string Expose(const std::string& folder);
  // The same for a file, whose links are followed first. Empty if there is no such file.
  std::string ExposeFile(const std::string& path);

  std::vector<ContainerMount> mounts;  // Of two with one target, the later is seen.
  // These two lie beneath kOwnFolderInside, and so last no longer than the container runs.
  std::map<std::string, std::string> links;  // Targets by path.
  std::map<std::string, std::string> files;  // Contents by path.
  // Links that are written among the container's own files.
  std::map<std::string, std::string> lasting_links;
};

// Without links. Empty if there is no such file.
std::string RealPath(const std::string& path);

}  // namespace drover
