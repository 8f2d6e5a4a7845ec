#include "container/furnishings.h"

#include <array>
#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "container/inside_paths.h"

namespace drover {

std::string RealPath(const std::string& path) {
  std::array<char, PATH_MAX> real;
  return realpath(path.c_str(), real.data()) != nullptr ? real.data() : "";
}

std::string Furnishings::Expose(const std::string& folder) {
  for (const ContainerMount& mount : mounts) {
    if (mount.source == folder && mount.target.starts_with(kNodeFoldersInside)) return mount.target;
  }
  mounts.push_back({folder, fmt::format("{}/{}", kNodeFoldersInside, mounts.size()), true});
  return mounts.back().target;
}

std::string Furnishings::ExposeFile(const std::string& path) {
  const std::string real = RealPath(path);
  return real.empty() ? "" : JoinPath(Expose(ParentFolder(real)), BaseName(real));
}

}  // namespace drover
