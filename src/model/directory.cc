#include "model/directory.h"

#include <algorithm>

#include "base/text.h"

namespace drover {
namespace {

template <class Row>
using Table = std::vector<Shared<Row>>;

template <class Row>
void Compare(const Table<Row>& from, const Table<Row>& to, Table<Row>& put, Table<Row>& removed) {
  auto old = from.begin();
  for (const Shared<Row>& row : to) {
    while (old != from.end() && *old != row && KeyOf(**old) < KeyOf(*row))
      removed.push_back(*old++);
    const bool existed = old != from.end() && (*old == row || KeyOf(**old) == KeyOf(*row));
    if (!existed || (*old != row && **old != *row)) put.push_back(row);
    if (existed) ++old;
  }
  removed.insert(removed.end(), old, from.end());
}

template <class Row>
Table<Row> Merged(const Table<Row>& from, const Table<Row>& put, const Table<Row>& removed) {
  Table<Row> to;
  to.reserve(from.size() + put.size());
  auto fresh = put.begin();
  auto gone = removed.begin();
  for (const Shared<Row>& row : from) {
    while (fresh != put.end() && KeyOf(**fresh) < KeyOf(*row)) to.push_back(*fresh++);
    while (gone != removed.end() && KeyOf(**gone) < KeyOf(*row)) ++gone;
    if (fresh != put.end() && KeyOf(**fresh) == KeyOf(*row)) {
      to.push_back(*fresh++);
    } else if (gone == removed.end() || KeyOf(**gone) != KeyOf(*row)) {
      to.push_back(row);
    }
  }
  to.insert(to.end(), fresh, put.end());
  return to;
}

Directory WithoutRows(const Directory& directory) {
  return {.version = directory.version,
          .last_association_id = directory.last_association_id,
          .last_qos_id = directory.last_qos_id,
          .last_wckey_id = directory.last_wckey_id,
          .origin = directory.origin};
}

}  // namespace

std::optional<uint64_t> FindLimit(const TresLimits& limits, std::string_view name) {
  for (const TresLimit& limit : limits) {
    if (limit.name == name) return limit.count;
  }
  return std::nullopt;
}

std::string_view NameOf(FederationState state) {
  switch (state) {
    case FederationState::kActive:
      return "ACTIVE";
    case FederationState::kInactive:
      return "INACTIVE";
    case FederationState::kDrain:
      return "DRAIN";
    case FederationState::kDrainRemove:
      return "DRAIN+REMOVE";
    case FederationState::kDrained:
      return "DRAINED";
  }
  return "?";
}

const ClusterEntry* FindCluster(const Directory& directory, std::string_view name) {
  for (const auto& cluster : directory.clusters) {
    if (EqualsIgnoreCase(cluster->name, name)) return cluster.get();
  }
  return nullptr;
}

std::vector<Shared<ClusterEntry>> FederationOf(const Directory& directory,
                                               std::string_view cluster) {
  std::vector<Shared<ClusterEntry>> members;
  const ClusterEntry* const self = FindCluster(directory, cluster);
  if (self == nullptr || self->membership.federation.empty()) return members;
  for (const auto& other : directory.clusters) {
    if (other->membership.federation == self->membership.federation) members.push_back(other);
  }
  std::ranges::sort(members, {}, [](const auto& member) { return member->membership.id; });
  return members;
}

UserDefaults DefaultsOn(const User& user, std::string_view cluster) {
  for (const UserDefaults& defaults : user.defaults) {
    if (defaults.cluster == cluster) return defaults;
  }
  return {.cluster = std::string(cluster)};
}

DirectoryChange Difference(const Directory& from, const Directory& to) {
  DirectoryChange change{.put = WithoutRows(to)};
  ForEachTable([](auto&... tables) { Compare(tables...); }, from, to, change.put, change.removed);
  return change;
}

Directory Changed(const Directory& directory, const DirectoryChange& change) {
  Directory result = WithoutRows(change.put);
  ForEachTable([](auto& to, const auto&... tables) { to = Merged(tables...); }, result, directory,
               change.put, change.removed);
  return result;
}

Directory InitialDirectory(std::string_view cluster) {
  const std::string name = ToLower(cluster);
  const std::string root(kRootName);
  const std::string normal(kNormalQos);
  const AssociationId top{1};
  return {
      .version = 1,
      .last_association_id = 2,
      .last_qos_id = 1,
      .clusters = {Share(ClusterEntry{.name = name})},
      .accounts = {Share(Account{root, "default root account", root})},
      .users = {Share(User{.name = root,
                           .admin_level = AdminLevel::kAdministrator,
                           .defaults = {{.cluster = name, .account = root}}})},
      .associations = {Share(Association{
                           .id = top, .cluster = name, .account = root, .qos = {.own = {normal}}}),
                       Share(Association{.id = AssociationId{2},
                                         .parent = top,
                                         .cluster = name,
                                         .account = root,
                                         .user = root})},
      .qos = {Share(Qos{.id = QosId{1}, .name = normal, .description = "Normal QOS default"})}};
}

}  // namespace drover
