// sacctmgr modify.
#include <algorithm>

#include "base/text.h"
#include "directory/edits.h"
#include "directory/federations.h"

namespace drover::directory {
namespace {

// Those beneath the picked ones, whose usage is a part of theirs.
Status ResetUsageBeneath(Edit& edit, const std::vector<const Association*>& picked) {
  for (const DirectoryIndex& index : edit.indexes) {
    for (std::vector<const Association*> stack = picked; !stack.empty();) {
      const Association* parent = stack.back();
      stack.pop_back();
      for (const Association* child : index.ChildrenOf(*parent)) {
        Association row = *edit.draft.Find(child->id);
        if (row.usage_resets != child->usage_resets) continue;
        ++row.usage_resets;
        RETURN_IF_ERROR(edit.draft.Put(std::move(row)));
        stack.push_back(child);
      }
    }
  }
  return {};
}

Status ModifyAssociations(Edit& edit, Entity entity, std::string_view heading,
                          const std::optional<std::string>& parent = std::nullopt) {
  if (edit.set.empty() && !parent) return {};
  RETURN_IF_ERROR(DescribeSettings(edit));  // A bad value is an error even if nothing is picked.
  const std::vector<const Association*> picked = Picked(edit, entity);
  Names lines;
  bool resets_usage = false;
  for (const Association* old : picked) {
    Association row = *old;
    RETURN_IF_ERROR(Assign(row, edit.set, edit.draft.vocabulary()));
    if (parent) RETURN_IF_ERROR(edit.draft.Move(row, *parent));
    resets_usage = row.usage_resets != old->usage_resets;
    RETURN_IF_ERROR(edit.draft.Put(std::move(row)));
    lines.push_back(Describe(edit, *old));
  }
  edit.SayList(heading, lines);
  return resets_usage ? ResetUsageBeneath(edit, picked) : Status();
}

Status ModifyClusters(Edit& edit) {
  ASSIGN_OR_RETURN(const auto place, FederationSettings::Take(edit));
  ASSIGN_OR_RETURN(const std::string settings, DescribeSettings(edit));
  Names names;
  for (const Shared<ClusterEntry>& cluster : edit.before.clusters) {
    if (!edit.where.Match(*cluster)) continue;
    RETURN_IF_ERROR(place.ApplyTo(edit, cluster->name));
    names.push_back(cluster->name);
  }
  if (names.empty()) return {};
  edit.report += " Setting\n" + place.Describe();
  if (!edit.set.empty()) edit.report += "  Default Limits:\n" + settings;
  if (!place.empty()) edit.SayList(" Modified cluster...", names);
  return ModifyAssociations(edit, Entity::kCluster,
                            " Modified cluster defaults for associations...");
}

// The names of the accounts or users that the conditions pick.
template <class Row>
Names PickedNames(const Edit& edit, Entity entity, const std::vector<Shared<Row>>& table) {
  std::set<std::string> associated;
  if (edit.where.PickAssociations()) {
    for (const Association* row : Picked(edit, entity))
      associated.insert(row->user.empty() ? row->account : row->user);
  }
  Names names;
  for (const Shared<Row>& row : table) {
    if (edit.where.Match(*row) &&
        (!edit.where.PickAssociations() || associated.contains(row->name)))
      names.push_back(row->name);
  }
  return names;
}

Status ModifyAccounts(Edit& edit) {
  ASSIGN_OR_RETURN(const auto description, Take(edit.set, Key::kDescription));
  ASSIGN_OR_RETURN(const auto organization, Take(edit.set, Key::kOrganization));
  ASSIGN_OR_RETURN(const auto parent, Take(edit.set, Key::kParent));
  if (description || organization) {
    const Names names = PickedNames(edit, Entity::kAccount, edit.before.accounts);
    for (const std::string& name : names) {
      const Account& old = *edit.draft.FindAccount(name);
      RETURN_IF_ERROR(edit.draft.Put(Account{name, description.value_or(old.description),
                                             organization.value_or(old.organization)}));
    }
    edit.SayList(" Modified accounts...", names);
  }
  return ModifyAssociations(edit, Entity::kAccount, " Modified account associations...", parent);
}

// On each of the picked clusters on which the user has such an account or wckey.
Status SetDefault(Edit& edit, const std::string& user, const UserDefaults& wanted) {
  const bool is_account = !wanted.account.empty();
  bool found = false;
  for (const auto& [cluster, entry] : edit.draft.clusters()) {
    if (!edit.where.Allows(Key::kCluster, cluster)) continue;
    if (is_account ? !edit.draft.IsMember(cluster, wanted.account, user)
                   : !edit.draft.HasWckey(cluster, user, wanted.wckey))
      continue;
    RETURN_IF_ERROR(edit.draft.SetDefaults(user, {cluster, wanted.account, wanted.wckey}));
    found = true;
  }
  if (found) return {};
  return Fail(
      " Can't modify because these users aren't associated with new default {} {}...\n"
      "  U = {} C = {}",
      is_account ? "account" : "wckey", Quoted(is_account ? wanted.account : wanted.wckey), user,
      ToLower(edit.site.cluster));
}

Status Rename(Edit& edit, const std::string& from, const std::string& to) {
  Draft& draft = edit.draft;
  if (from == kRootName) return Fail(" You are not allowed to rename the root user.");
  if (draft.FindUser(to) != nullptr) return Fail(" There is already a user {}", Quoted(to));
  User user = *draft.FindUser(from);
  user.name = to;
  draft.EraseUser(from);
  RETURN_IF_ERROR(draft.Put(std::move(user)));
  for (const Shared<Association>& old : edit.before.associations) {
    if (old->user != from) continue;
    Association row = *draft.Find(old->id);
    row.user = to;
    RETURN_IF_ERROR(draft.Put(std::move(row)));
  }
  for (const Shared<Wckey>& old : edit.before.wckeys) {
    if (old->user != from) continue;
    draft.Erase(*old);
    RETURN_IF_ERROR(draft.Put(Wckey{old->id, old->cluster, to, old->name}));
  }
  return {};
}

Status ModifyUsers(Edit& edit) {
  ASSIGN_OR_RETURN(const auto named_level, Take(edit.set, Key::kAdminLevel));
  ASSIGN_OR_RETURN(const AdminLevel level, ParseAdminLevel(named_level.value_or("none")));
  ASSIGN_OR_RETURN(const auto account, Take(edit.set, Key::kDefaultAccount));
  ASSIGN_OR_RETURN(const auto wckey, Take(edit.set, Key::kDefaultWckey));
  ASSIGN_OR_RETURN(const auto new_name, Take(edit.set, Key::kNewName));
  Names names;
  if (named_level || account || wckey || new_name)
    names = PickedNames(edit, Entity::kUser, edit.before.users);
  if (new_name && names.size() > 1) return Fail(" You can only rename one user at a time.");
  for (const std::string& name : names) {
    User user = *edit.draft.FindUser(name);
    if (named_level) user.admin_level = level;
    RETURN_IF_ERROR(edit.draft.Put(std::move(user)));
    if (account) RETURN_IF_ERROR(SetDefault(edit, name, {.account = *account}));
    if (wckey) RETURN_IF_ERROR(SetDefault(edit, name, {.wckey = *wckey}));
  }
  edit.SayList(" Modified users...", names);
  RETURN_IF_ERROR(ModifyAssociations(edit, Entity::kUser, " Modified user associations..."));
  return new_name && !names.empty() ? Rename(edit, names[0], *new_name) : Status();
}

Status ModifyQos(Edit& edit) {
  Names names;
  for (const Shared<Qos>& old : edit.before.qos) {
    if (!edit.where.Match(*old)) continue;
    Qos row = *old;
    RETURN_IF_ERROR(Assign(row, edit.set, edit.draft.vocabulary()));
    RETURN_IF_ERROR(edit.draft.Put(std::move(row)));
    names.push_back(old->name);
  }
  edit.SayList(" Modified qos...", names);
  return {};
}

}  // namespace

std::vector<const Association*> Picked(const Edit& edit, Entity entity) {
  std::vector<const Association*> picked;
  const bool of_users = entity == Entity::kUser || edit.where.Has(Key::kUser);
  for (const DirectoryIndex& index : edit.indexes) {
    for (const Shared<Association>& row : edit.before.associations) {
      if (row->cluster != index.cluster() || row->user.empty() == of_users ||
          !edit.where.Match(index, *row))
        continue;
      if (entity == Entity::kUser      ? edit.where.Match(*index.FindUser(row->user))
          : entity == Entity::kAccount ? edit.where.Match(*index.FindAccount(row->account))
                                       : row->parent == AssociationId::kNone)
        picked.push_back(row.get());
    }
  }
  std::ranges::reverse(picked);
  return picked;
}

std::string Describe(const Edit& edit, const Association& association, size_t account_width) {
  const std::string cluster = fmt::format("C = {:<10} ", association.cluster);
  if (!association.user.empty()) {
    return fmt::format("{}A = {:<{}} U = {:<9}{}", cluster, association.account, account_width,
                       association.user,
                       association.partition.empty() ? "" : " P = " + association.partition);
  }
  const Association* parent = edit.draft.Find(association.parent);
  return fmt::format("{}A = {}{}", cluster, association.account,
                     parent == nullptr ? "" : " of " + parent->account);
}

Status Modify(Edit& edit, Entity entity) {
  if (edit.set.empty()) return Fail(" You didn't give me anything to set");
  switch (entity) {
    case Entity::kCluster:
      return ModifyClusters(edit);
    case Entity::kFederation:
      return ModifyFederations(edit);
    case Entity::kAccount:
      return ModifyAccounts(edit);
    case Entity::kUser:
      return ModifyUsers(edit);
    case Entity::kQos:
      return ModifyQos(edit);
    default:
      return Fail("No valid entity in modify command");
  }
}

}  // namespace drover::directory
