// Copies a pod's files from the operator's ConfigMap, which the kubelet keeps current, to where
// they are read.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

class PodFiles {
 public:
  // `root` is put before every path.
  explicit PodFiles(std::string root = "") : root_(std::move(root)) {}

  // Returns whether a file that the daemon reads has changed.
  Result<bool> Refresh();
  // For a file beside slurm.conf.
  Result<bool> Write(std::string_view name, const std::string& text, mode_t mode = 0644);

 private:
  Result<std::string> ReadMounted(std::string_view folder, std::string_view name) const;
  Result<bool> RefreshDatabaseSettings();
  Status RefreshAccounts(const std::string& name);
  Result<bool> Put(const std::string& path, const std::string& text, mode_t mode);

  const std::string root_;
  std::map<std::string, std::string> written_;     // By path.
  std::map<std::string, std::string> from_image_;  // The passwd and group that it came with.
};

// The lines of a passwd or group file, less those with a name or an id that `added` has, and then
// those of `added`.
std::string MergeAccounts(std::string_view original, std::string_view added);

}  // namespace drover
