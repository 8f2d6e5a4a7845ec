#include "directory/draft.h"

#include <algorithm>

#include "base/text.h"

namespace drover::directory {
namespace {

void Fill(auto& map, const auto& table) {
  for (const auto& row : table) map.emplace_hint(map.end(), KeyOf(*row), row);
}

void Pour(const auto& map, auto& table) {
  table.reserve(map.size());
  for (const auto& [key, row] : map) table.push_back(row);
}

auto* FindIn(const auto& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second.get();
}

template <class Row>
Status PutIn(auto& map, Row row) {
  auto& place = map[KeyOf(row)];
  place = Share(std::move(row));
  if (map.size() > kMaxRows) return Fail(" A table would have more than {} rows", kMaxRows);
  return {};
}

Result<uint32_t> NextId(uint32_t& last) {
  if (last == UINT32_MAX) return Fail(" All ids have been used");
  return ++last;
}

}  // namespace

Draft::Draft(const Directory& directory, Names tracked_gres, std::string default_qos)
    : counters_{.version = directory.version + 1,
                .last_association_id = directory.last_association_id,
                .last_qos_id = directory.last_qos_id,
                .last_wckey_id = directory.last_wckey_id,
                .origin = directory.origin},
      vocabulary_{.tracked_gres = std::move(tracked_gres)},
      default_qos_(std::move(default_qos)) {
  Fill(clusters_, directory.clusters);
  Fill(federations_, directory.federations);
  Fill(accounts_, directory.accounts);
  Fill(users_, directory.users);
  Fill(associations_, directory.associations);
  Fill(qos_, directory.qos);
  Fill(wckeys_, directory.wckeys);
  for (const auto& row : directory.associations) places_.emplace(PlaceOf(*row), row.get());
  for (const auto& row : directory.qos) vocabulary_.qos.insert(row->name);
  for (const auto& row : directory.wckeys)
    wckey_places_.emplace(row->cluster, row->user, row->name);
}

Directory Draft::Finish() const {
  Directory directory = counters_;
  Pour(clusters_, directory.clusters);
  Pour(federations_, directory.federations);
  Pour(accounts_, directory.accounts);
  Pour(users_, directory.users);
  Pour(associations_, directory.associations);
  Pour(qos_, directory.qos);
  Pour(wckeys_, directory.wckeys);
  return directory;
}

const ClusterEntry* Draft::FindCluster(const std::string& name) const {
  return FindIn(clusters_, name);
}
const Federation* Draft::FindFederation(const std::string& name) const {
  return FindIn(federations_, name);
}
const Account* Draft::FindAccount(const std::string& name) const { return FindIn(accounts_, name); }
const User* Draft::FindUser(const std::string& name) const { return FindIn(users_, name); }
const Association* Draft::Find(AssociationId id) const { return FindIn(associations_, Number(id)); }

bool Draft::HasMember(const std::string& federation, uint32_t id) const {
  return std::ranges::any_of(clusters_, [&](const auto& entry) {
    return entry.second->membership.id == id && entry.second->membership.federation == federation;
  });
}

const Qos* Draft::FindQos(const std::string& name) const {
  for (const auto& [id, row] : qos_) {
    if (row->name == name) return row.get();
  }
  return nullptr;
}

const Association* Draft::Find(std::string_view cluster, std::string_view account,
                               std::string_view user, std::string_view partition) const {
  const auto found = places_.find({cluster, user, account, partition});
  return found == places_.end() ? nullptr : found->second;
}

bool Draft::IsMember(std::string_view cluster, std::string_view account,
                     std::string_view user) const {
  const auto next = places_.lower_bound({cluster, user, account, {}});
  return next != places_.end() && next->second->cluster == cluster && next->second->user == user &&
         next->second->account == account;
}

std::string Draft::FirstAccountOf(std::string_view cluster, std::string_view user) const {
  const auto next = places_.lower_bound({cluster, user, {}, {}});
  const bool found =
      next != places_.end() && next->second->cluster == cluster && next->second->user == user;
  return found ? next->second->account : "";
}

bool Draft::HasWckey(const std::string& cluster, const std::string& user,
                     const std::string& name) const {
  return wckey_places_.contains({cluster, user, name});
}

Status Draft::Put(ClusterEntry row) {
  RETURN_IF_ERROR(CheckName(row.name));
  return PutIn(clusters_, std::move(row));
}

Status Draft::Put(Federation row) {
  RETURN_IF_ERROR(CheckName(row.name));
  return PutIn(federations_, std::move(row));
}

Status Draft::Put(Account row) {
  RETURN_IF_ERROR(CheckName(row.name));
  return PutIn(accounts_, std::move(row));
}

Status Draft::Put(User row) {
  RETURN_IF_ERROR(CheckName(row.name));
  return PutIn(users_, std::move(row));
}

Status Draft::Put(Association row) {
  if (!row.partition.empty()) RETURN_IF_ERROR(CheckName(row.partition));
  if (row.id == AssociationId::kNone) {
    ASSIGN_OR_RETURN(const uint32_t id, NextId(counters_.last_association_id));
    row.id = AssociationId{id};
  }
  const AssociationId id = row.id;
  Erase(id);
  RETURN_IF_ERROR(PutIn(associations_, std::move(row)));
  const Association* kept = Find(id);
  places_.emplace(PlaceOf(*kept), kept);
  return {};
}

Status Draft::Put(Qos row) {
  RETURN_IF_ERROR(CheckName(row.name));
  if (row.id == QosId::kNone) {
    ASSIGN_OR_RETURN(const uint32_t id, NextId(counters_.last_qos_id));
    row.id = QosId{id};
  }
  vocabulary_.qos.insert(row.name);
  return PutIn(qos_, std::move(row));
}

Status Draft::Put(Wckey row) {
  RETURN_IF_ERROR(CheckName(row.name));
  if (row.id == 0) {
    ASSIGN_OR_RETURN(row.id, NextId(counters_.last_wckey_id));
  }
  wckey_places_.emplace(row.cluster, row.user, row.name);
  return PutIn(wckeys_, std::move(row));
}

Status Draft::AddCluster(const ClusterEntry& cluster) {
  const std::string root(kRootName);
  RETURN_IF_ERROR(Put(cluster));
  const std::string qos = FindQos(default_qos_) != nullptr ? default_qos_ : std::string(kNormalQos);
  RETURN_IF_ERROR(
      Put(Association{.cluster = cluster.name, .account = root, .qos = {.own = {qos}}}));
  RETURN_IF_ERROR(Put(Association{.parent = Find(cluster.name, root)->id,
                                  .cluster = cluster.name,
                                  .account = root,
                                  .user = root}));
  return SetDefaults(root, {.cluster = cluster.name, .account = root});
}

Status Draft::Move(Association& association, const std::string& parent) const {
  const Association* above = Find(association.cluster, parent);
  if (above == nullptr) {
    return Fail(
        " Parent account {} doesn't exist on cluster {}\n"
        "        Contact your admin to add this account.",
        Quoted(parent), association.cluster);
  }
  association.parent = above->id;
  for (size_t depth = 1; above != nullptr; above = Find(above->parent)) {
    if (above->id == association.id)
      return Fail(" Account {} can't be beneath itself", Quoted(association.account));
    if (++depth > kMaxAccountDepth)
      return Fail(" Accounts may be at most {} deep", kMaxAccountDepth);
  }
  return {};
}

Status Draft::SetDefaults(const std::string& user, const UserDefaults& defaults) {
  const User* found = FindUser(user);
  if (found == nullptr) return Fail(" You specified a non-existent user {}.", Quoted(user));
  User row = *found;
  UserDefaults merged = DefaultsOn(row, defaults.cluster);
  if (!defaults.account.empty()) merged.account = defaults.account;
  if (!defaults.wckey.empty()) merged.wckey = defaults.wckey;
  const auto place =
      std::ranges::lower_bound(row.defaults, merged.cluster, {}, &UserDefaults::cluster);
  if (place != row.defaults.end() && place->cluster == merged.cluster) {
    *place = merged;
  } else {
    row.defaults.insert(place, merged);
  }
  return Put(std::move(row));
}

void Draft::Erase(AssociationId id) {
  if (const Association* row = Find(id)) places_.erase(PlaceOf(*row));
  associations_.erase(Number(id));
}

void Draft::Erase(const Qos& qos) {
  vocabulary_.qos.erase(qos.name);
  qos_.erase(KeyOf(qos));
}

void Draft::Erase(const Wckey& wckey) {
  wckey_places_.erase({wckey.cluster, wckey.user, wckey.name});
  wckeys_.erase(KeyOf(wckey));
}

}  // namespace drover::directory
