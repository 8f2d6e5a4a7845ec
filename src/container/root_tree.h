// A container's root file system, seen from outside. An image's links may lead anywhere, so every
// path is resolved as it would be inside, and nothing beyond the root is touched.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/job.h"

namespace drover {

class RootTree {
 public:
  explicit RootTree(std::string root) : root_(std::move(root)) {}

  const std::string& root() const { return root_; }
  // The same place inside, named without links or dots. It need not exist.
  Result<std::string> Resolve(std::string_view path) const;
  bool HasFolder(std::string_view path) const;
  Status MakeFolder(std::string_view path, uint32_t mode) const;
  // Replaces a file or link that is there.
  Status PlaceLink(const std::string& path, const std::string& target) const;
  // Gives the user and their group their names in /etc/passwd and /etc/group.
  Status AddUser(const Owner& owner, const std::string& home) const;

 private:
  Status AddAccount(std::string_view path, const std::string& name, uint32_t id,
                    std::string_view rest) const;

  std::string root_;
};

}  // namespace drover
