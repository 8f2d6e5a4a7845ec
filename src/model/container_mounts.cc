#include "model/container_mounts.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

// They describe what every mount is anyway.
constexpr auto kUsualFlags =
    std::to_array<std::string_view>({"bind", "rbind", "private", "rprivate", "slave", "rslave",
                                     "nosuid", "x-create=auto", "x-create=dir", "x-create=file"});

Result<ContainerMount> ParseMount(const std::string& text, const std::string& folder) {
  const std::vector<std::string> parts = Split(text, ':');
  if (parts.size() > 3 || parts[0].empty())
    return Fail("{} is not SOURCE[:TARGET[:FLAGS]]", Quoted(text));
  if (parts[0] == "umount")
    return Fail("umount is not supported; hide a folder with tmpfs:TARGET instead");
  ContainerMount mount{.source = parts[0]};
  if (mount.source != kTmpfsSource && !mount.source.starts_with('/')) {
    if (folder.empty()) return Fail("the source {} is not a full path", Quoted(mount.source));
    if (mount.source.starts_with("./")) mount.source.erase(0, 2);
    mount.source = mount.source == "." ? folder : JoinPath(folder, mount.source);
  }
  mount.target = parts.size() > 1 && !parts[1].empty() ? parts[1] : mount.source;
  if (!mount.target.starts_with('/'))
    return Fail("the target of {} is not a full path", Quoted(text));
  for (const std::string& flag : Split(parts.size() > 2 ? parts[2] : "", '+')) {
    if (flag == "ro" || flag == "rw") {
      mount.read_only = flag == "ro";
    } else if (std::ranges::count(kUsualFlags, flag) == 0) {
      return Fail("{} is not a mount flag that Drover has; use ro, rw or rprivate", Quoted(flag));
    }
  }
  return mount;
}

}  // namespace

Result<std::vector<ContainerMount>> ParseContainerMounts(std::string_view text,
                                                         const std::string& folder) {
  std::vector<ContainerMount> mounts;
  for (const std::string& item : SplitList(text)) {
    ASSIGN_OR_RETURN(ContainerMount mount, ParseMount(item, folder));
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

std::string FormatContainerMounts(const std::vector<ContainerMount>& mounts) {
  std::vector<std::string> items;
  items.reserve(mounts.size());
  for (const auto& [source, target, read_only] : mounts) {
    // A space at the very end of an item would be trimmed when it is read again.
    const char* writable = Trim(target) == target ? "" : ":rw";
    items.push_back(fmt::format("{}:{}{}", source, target, read_only ? ":ro" : writable));
  }
  return Join(items, ",");
}

}  // namespace drover
