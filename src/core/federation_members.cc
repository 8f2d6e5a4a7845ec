#include "core/federation_members.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace drover {
namespace {

bool HasAnyIgnoringCase(const std::vector<std::string>& list,
                        const std::vector<std::string>& wanted) {
  return std::ranges::find_first_of(list, wanted, EqualsIgnoreCase) != list.end();
}

bool IsChosenBy(const ClusterChoice& choice, const ClusterEntry& cluster) {
  if (!choice.names.empty() && !HasAnyIgnoringCase(choice.names, {cluster.name})) return false;
  if (choice.constraint.empty()) return true;
  const bool negated = choice.constraint.starts_with('!');
  const std::vector<std::string> features = SplitList(choice.constraint.substr(negated ? 1 : 0));
  return HasAnyIgnoringCase(cluster.features, features) != negated;
}

}  // namespace

FederationMembers::FederationMembers(Shared<Directory> directory, std::string_view self)
    : directory_(std::move(directory)), all_(FederationOf(*directory_, self)) {
  const ClusterEntry* const entry = Find(self);
  self_ = entry != nullptr ? *entry : ClusterEntry{std::string(self)};
  for (const Shared<ClusterEntry>& member : all_) {
    if (member->name != self_.name) siblings_.push_back(member->name);
  }
}

bool FederationMembers::IsSibling(std::string_view name) const { return IsListed(siblings_, name); }

const ClusterEntry* FederationMembers::Find(std::string_view name) const {
  return directory_ ? FindCluster(*directory_, name) : nullptr;
}

std::string FederationMembers::OriginOf(JobId id) const {
  for (const Shared<ClusterEntry>& member : all_) {
    if (member->membership.id == OriginIdOf(id) && member->name != self()) return member->name;
  }
  return "";
}

std::vector<std::string> FederationMembers::Viable(const FederatedPart& part, bool may_move) const {
  std::vector<std::string> viable;
  const auto consider = [&](const ClusterEntry& cluster) {
    const FederationState state = cluster.membership.state;
    const bool open = state == FederationState::kActive ||
                      (state != FederationState::kInactive && IsListed(part.viable, cluster.name));
    if (open && IsChosenBy(part.choice, cluster)) viable.push_back(cluster.name);
  };
  // The id of a job from an earlier membership may now be another cluster's to give out.
  if (all_.empty() || !may_move || part.origin_id != id()) {
    consider(self_);
  } else {
    for (const Shared<ClusterEntry>& member : all_) consider(*member);
  }
  return viable;
}

bool FederationMembers::DifferFrom(const FederationMembers& other) const {
  const auto same = [](const ClusterEntry& a, const ClusterEntry& b) {
    return a.name == b.name && a.membership == b.membership && a.features == b.features;
  };
  const auto entry = [](const Shared<ClusterEntry>& member) -> const ClusterEntry& {
    return *member;
  };
  return !same(self_, other.self_) || !std::ranges::equal(all_, other.all_, same, entry, entry);
}

}  // namespace drover
