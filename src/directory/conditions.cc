#include "directory/conditions.h"

#include <algorithm>

#include "base/text.h"
#include "model/limits.h"

namespace drover::directory {
namespace {

constexpr size_t kMaxConditionBytes = 4 * kMaxTextBytes;

// The first is what Name= means.
std::vector<Key> KeysOf(Entity entity) {
  using enum Key;
  switch (entity) {
    case Entity::kCluster:
      return {kCluster, kFederation};
    case Entity::kFlatFile:
      return {kCluster};
    case Entity::kFederation:
      return {kFederation, kCluster};
    case Entity::kAccount:
      return {kAccount, kCluster, kUser,       kPartition,   kParent,
              kQos,     kId,      kDefaultQos, kDescription, kOrganization};
    case Entity::kUser:
      return {kUser, kCluster,    kAccount,    kPartition,      kQos,
              kId,   kDefaultQos, kAdminLevel, kDefaultAccount, kDefaultWckey};
    case Entity::kCoordinator:
      return {kUser, kAccount};
    case Entity::kQos:
      return {kQos, kId, kDescription, kPreemptMode};
    case Entity::kWckey:
      return {kWckey, kCluster, kUser, kId};
    case Entity::kAssociation:
      return {kId, kCluster, kAccount, kUser, kPartition, kParent, kQos, kDefaultQos};
    case Entity::kTres:
      return {kName, kType, kId};
    case Entity::kTransaction:
      return {kId, kAction, kActor, kAccount, kUser, kCluster, kStart, kEnd};
  }
  return {kName};
}

}  // namespace

Result<Conditions> Conditions::Parse(Entity entity, std::span<const Clause> clauses) {
  Conditions conditions;
  conditions.entity_ = entity;
  const std::vector<Key> keys = KeysOf(entity);
  size_t bytes = 0;
  for (const Clause& clause : clauses) {
    bytes += clause.key.size() + clause.value.size();
    if (bytes > kMaxConditionBytes)
      return Fail(" The conditions are longer than {} bytes", kMaxConditionBytes);
    const Property* property = FindProperty(clause.key);
    Key key = property == nullptr ? Key::kLimit : property->key;
    if (key == Key::kName) key = keys.front();
    if (std::ranges::find(keys, key) == keys.end() || clause.op != Clause::Operator::kIs) {
      const bool settable = entity == Entity::kUser || entity == Entity::kAccount;
      return Fail(" Unknown condition: {}={}{}", Printable(clause.key), Printable(clause.value),
                  settable ? "\n Use keyword 'set' to modify value" : "");
    }
    // The command has lowered users' names, unless the system spells them so.
    const bool exact = key == Key::kUser || key == Key::kActor;
    Names items = SplitList(exact ? clause.value : ToLower(clause.value));
    if (items.empty()) items.emplace_back();
    Values& values = conditions.lists_[key];
    for (std::string& item : items) {
      if (key == Key::kAdminLevel) {
        ASSIGN_OR_RETURN(const AdminLevel level, ParseAdminLevel(item));
        item = NameOf(level);
      }
      if (values.all.insert(item).second) values.in_order.push_back(item);
    }
  }
  return conditions;
}

Names Conditions::Listed(Key key) const { return Has(key) ? lists_.at(key).in_order : Names(); }

bool Conditions::Allows(Key key, const std::string& value) const {
  const auto found = lists_.find(key);
  return found == lists_.end() || found->second.all.contains(value);
}

bool Conditions::PickAssociations() const {
  return Has(Key::kCluster) || Has(Key::kPartition) || Has(Key::kParent) || Has(Key::kQos) ||
         Has(Key::kDefaultQos) || Has(Key::kId) ||
         Has(entity_ == Entity::kUser ? Key::kAccount : Key::kUser);
}

bool Conditions::Match(const ClusterEntry& cluster) const {
  return Allows(Key::kCluster, cluster.name) &&
         Allows(Key::kFederation, cluster.membership.federation);
}

bool Conditions::Match(const Directory& directory, const Federation& federation) const {
  const auto is_named_member = [&](const Shared<ClusterEntry>& cluster) {
    return cluster->membership.federation == federation.name && Match(*cluster);
  };
  return Allows(Key::kFederation, federation.name) &&
         (!Has(Key::kCluster) || std::ranges::any_of(directory.clusters, is_named_member));
}

bool Conditions::Match(const Account& account) const {
  return Allows(Key::kAccount, account.name) && Allows(Key::kDescription, account.description) &&
         Allows(Key::kOrganization, account.organization);
}

bool Conditions::Match(const User& user) const {
  const auto allows_default = [&](Key key, std::string UserDefaults::* member) {
    return !Has(key) || std::ranges::any_of(user.defaults, [&](const UserDefaults& defaults) {
      return Allows(key, defaults.*member);
    });
  };
  return Allows(Key::kUser, user.name) &&
         Allows(Key::kAdminLevel, std::string(NameOf(user.admin_level))) &&
         allows_default(Key::kDefaultAccount, &UserDefaults::account) &&
         allows_default(Key::kDefaultWckey, &UserDefaults::wckey);
}

bool Conditions::Match(const Qos& qos) const {
  return Allows(Key::kQos, qos.name) && Allows(Key::kId, std::to_string(KeyOf(qos))) &&
         Allows(Key::kDescription, qos.description) &&
         Allows(Key::kPreemptMode, Show(qos, PropertyNamed("PreemptMode")));
}

bool Conditions::Match(const Wckey& wckey) const {
  return Allows(Key::kWckey, wckey.name) && Allows(Key::kCluster, wckey.cluster) &&
         Allows(Key::kUser, wckey.user) && Allows(Key::kId, std::to_string(wckey.id));
}

bool Conditions::Match(const DirectoryIndex& index, const Association& association,
                       bool with_subaccounts) const {
  if (!Allows(Key::kUser, association.user) || !Allows(Key::kCluster, association.cluster) ||
      !Allows(Key::kPartition, association.partition) ||
      !Allows(Key::kId, std::to_string(KeyOf(association))))
    return false;
  if (Has(Key::kFederation) && !Match(*FindCluster(index.directory(), association.cluster)))
    return false;
  for (const Association* above = &association; !Allows(Key::kAccount, above->account);) {
    above = with_subaccounts ? index.ParentOf(*above) : nullptr;
    if (above == nullptr) return false;
  }
  if (Has(Key::kParent)) {
    const Association* parent = association.user.empty() ? index.ParentOf(association) : nullptr;
    if (parent == nullptr || !Allows(Key::kParent, parent->account)) return false;
  }
  if (!Has(Key::kQos) && !Has(Key::kDefaultQos)) return true;
  const EffectiveSettings effective = index.Effective(association);
  return Allows(Key::kDefaultQos, effective.default_qos) &&
         (!Has(Key::kQos) || std::ranges::any_of(effective.qos, [&](const std::string& name) {
           return Allows(Key::kQos, name);
         }));
}

}  // namespace drover::directory
