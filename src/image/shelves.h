// Finding, listing and evicting what a cache holds.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "image/layout.h"
#include "image/reference.h"

namespace drover {

// Leases the image. kNotFound if the cache lacks it.
Result<Image> OpenImage(const ImageCache& cache, const std::string& key, std::string pinned);

// Who asks makes no difference to what a name means, and nor does a tag beside a digest.
std::string AliasName(ImageReference reference);
Result<AliasRecord> FindAlias(const ImageCache& cache, const std::string& reference);
// A failure only costs a later lookup.
void RememberAlias(const ImageCache& cache, const AliasRecord& alias);
std::vector<AliasRecord> ListAliases(const ImageCache& cache);

struct ShelvedImage {
  std::string key;
  ImageRecord record;  // Empty if it is damaged.
  std::chrono::nanoseconds last_used{};
};

// The least recently used comes first.
std::vector<ShelvedImage> ListImages(const ImageCache& cache);
// By name.
std::map<std::string, ContainerRecord> ListNamedContainers(const ImageCache& cache);

// kBusy if it is leased, or if a named container needs it.
Status RemoveImage(const ImageCache& cache, const std::string& key);

// Removes images that are not needed until `room_bytes` more would fit under the limit. Says
// whether they now would.
bool Evict(const ImageCache& cache, uint64_t room_bytes);

enum class Modes : uint8_t { kLeave, kOpenToOwner };
// What the tree takes on the disk. kOpenToOwner also lets the owner read each file and change each
// folder, as root could in the image, and removes their ACLs.
uint64_t MeasureTree(const std::string& path, Modes modes);

// As in 512 KiB, 3.4 MiB or 12.0 GiB.
std::string FormatBytes(uint64_t bytes);

}  // namespace drover
