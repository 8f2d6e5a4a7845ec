// A cluster's federation, as its copy of the directory has it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/directory.h"
#include "model/federation.h"

namespace drover {

class FederationMembers {
 public:
  FederationMembers() = default;
  FederationMembers(Shared<Directory> directory, std::string_view self);

  const std::string& self() const { return self_.name; }
  // 0 outside a federation, where there are no members.
  uint32_t id() const { return self_.membership.id; }
  const std::vector<Shared<ClusterEntry>>& all() const { return all_; }
  // The names of the other members.
  const std::vector<std::string>& siblings() const { return siblings_; }
  bool IsSibling(std::string_view name) const;
  // Any cluster of the directory. One that has left may still owe news of a job. Null if none.
  const ClusterEntry* Find(std::string_view name) const;
  // The sibling that gave out the id. Empty if none did.
  std::string OriginOf(JobId id) const;

  // Where the job may run. A cluster that drains keeps the jobs that it had, and gets no others.
  std::vector<std::string> Viable(const FederatedPart& part, bool may_move) const;
  // Whether Viable could answer otherwise with those.
  bool DifferFrom(const FederationMembers& other) const;

 private:
  Shared<Directory> directory_;
  ClusterEntry self_;
  std::vector<Shared<ClusterEntry>> all_;
  std::vector<std::string> siblings_;
};

}  // namespace drover
