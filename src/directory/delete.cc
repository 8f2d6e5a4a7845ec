// sacctmgr delete.
#include <algorithm>

#include "base/text.h"
#include "directory/edits.h"
#include "directory/federations.h"

namespace drover::directory {
namespace {

void EraseWithAllBeneath(Edit& edit, std::vector<const Association*> stack) {
  while (!stack.empty()) {
    const Association* top = stack.back();
    stack.pop_back();
    if (edit.draft.Find(top->id) == nullptr) continue;
    edit.draft.Erase(top->id);
    for (const DirectoryIndex& index : edit.indexes)
      stack.insert(stack.end(), index.ChildrenOf(*top).begin(), index.ChildrenOf(*top).end());
  }
}

Names DescribeAll(const Edit& edit, const std::vector<const Association*>& rows) {
  Names lines;
  for (const Association* row : rows) lines.push_back(Describe(edit, *row, 10));
  return lines;
}

Status DeleteClusters(Edit& edit) {
  Names names;
  for (const Shared<ClusterEntry>& cluster : edit.before.clusters) {
    if (!edit.where.Match(*cluster)) continue;
    if (std::ranges::count(edit.site.running, cluster->name, ToLower) != 0)
      return Fail(" Cluster {} is running, and can't be deleted", Quoted(cluster->name));
    edit.draft.EraseCluster(cluster->name);
    names.push_back(cluster->name);
  }
  EraseWithAllBeneath(edit, Picked(edit, Entity::kCluster));
  edit.SayList(" Deleting clusters...", names);
  return {};
}

Status DeleteAccounts(Edit& edit) {
  const std::vector<const Association*> picked = Picked(edit, Entity::kAccount);
  Names names;
  for (const Association* row : picked) {
    if (row->account == kRootName)
      return Fail(" You are not allowed to remove the root account.\n Use remove cluster instead.");
    Insert(names, row->account);
  }
  if (edit.where.PickAssociations()) {
    edit.SayList(" Deleting account associations...", DescribeAll(edit, picked));
  } else {
    edit.SayList(" Deleting accounts...", names);
  }
  EraseWithAllBeneath(edit, picked);
  return {};
}

Status DeleteUserAssociations(Edit& edit, const std::vector<const Association*>& picked) {
  Draft& draft = edit.draft;
  edit.SayList(" Deleting user associations...", DescribeAll(edit, picked));
  EraseWithAllBeneath(edit, picked);
  Names left_with_none;
  for (const Association* row : picked) {
    const User* user = draft.FindUser(row->user);
    if (user == nullptr || user->admin_level != AdminLevel::kNone || !user->coordinator_of.empty())
      continue;
    if (std::ranges::any_of(draft.clusters(), [&](const auto& cluster) {
          return !draft.FirstAccountOf(cluster.first, row->user).empty();
        }))
      continue;
    Insert(left_with_none, row->user);
    draft.EraseUser(row->user);
  }
  edit.SayList(" Deleting users (No Associations)...", left_with_none);
  return {};
}

Status DeleteUsers(Edit& edit) {
  const std::vector<const Association*> picked = Picked(edit, Entity::kUser);
  if (std::ranges::any_of(picked, [](const Association* row) {
        return row->user == kRootName && row->account == kRootName;
      }))
    return Fail(" You are not allowed to remove the root user.");
  if (edit.where.PickAssociations()) return DeleteUserAssociations(edit, picked);
  Names names;
  for (const Shared<User>& user : edit.before.users) {
    if (!edit.where.Match(*user)) continue;
    edit.draft.EraseUser(user->name);
    names.push_back(user->name);
  }
  EraseWithAllBeneath(edit, picked);
  edit.SayList(" Deleting users...", names);
  return {};
}

Status DeleteCoordinators(Edit& edit) {
  Names lines;
  for (const Shared<User>& old : edit.before.users) {
    if (!edit.where.Allows(Key::kUser, old->name)) continue;
    User user = *old;
    for (const std::string& account : old->coordinator_of) {
      if (!edit.where.Allows(Key::kAccount, account)) continue;
      std::erase(user.coordinator_of, account);
      lines.push_back(fmt::format("U = {:<9} A = {:<10}", user.name, account));
    }
    if (user != *old) RETURN_IF_ERROR(edit.draft.Put(std::move(user)));
  }
  if (lines.empty()) return {};
  edit.SayList(" Removing Coordinators with user name", edit.where.Listed(Key::kUser));
  edit.SayList(" From Account(s)", edit.where.Listed(Key::kAccount));
  edit.SayList(" Removed Coordinators (sub accounts not listed)...", lines);
  return {};
}

Status DeleteQos(Edit& edit) {
  Names names;
  for (const Shared<Qos>& qos : edit.before.qos) {
    if (!edit.where.Match(*qos)) continue;
    if (qos->name == kNormalQos) return Fail(" You are not allowed to remove the QOS normal.");
    edit.draft.Erase(*qos);
    Insert(names, qos->name);
  }
  const auto is_gone = [&](const std::string& name) { return Contains(names, name); };
  std::string defaults;
  for (const Shared<Association>& old : edit.before.associations) {
    if (is_gone(old->default_qos)) {
      defaults +=
          fmt::format("  DefQOS = {:<10} C = {:<10} A = {:<20}{}\n", old->default_qos, old->cluster,
                      old->account, old->user.empty() ? "" : fmt::format(" U = {:<9}", old->user));
    }
    Association row = *old;
    row.qos.Fields([&](auto&... lists) { (std::erase_if(lists, is_gone), ...); });
    if (row != *old) RETURN_IF_ERROR(edit.draft.Put(std::move(row)));
  }
  if (!defaults.empty()) {
    return Fail(
        " Associations listed below have these as their Default QOS.\n{}"
        " Please either remove the qos' listed above from list and resubmit,\n"
        " or change the default qos to remove the qos.\n Changes Discarded",
        defaults);
  }
  for (const Shared<Qos>& old : edit.before.qos) {
    Qos row = *old;
    if (!is_gone(row.name) && std::erase_if(row.preempts, is_gone) > 0)
      RETURN_IF_ERROR(edit.draft.Put(std::move(row)));
  }
  edit.SayList(" Deleting QOS(s)...", names);
  return {};
}

Status DeleteWckeys(Edit& edit) {
  Names lines;
  for (const Shared<Wckey>& wckey : edit.before.wckeys) {
    if (!edit.where.Match(*wckey)) continue;
    edit.draft.Erase(*wckey);
    lines.push_back(
        fmt::format("C = {:<10} W = {:<20} U = {:<9}", wckey->cluster, wckey->name, wckey->user));
  }
  edit.SayList(" Deleting WCKeys...", lines);
  return {};
}

Status DeleteRows(Edit& edit, Entity entity) {
  switch (entity) {
    case Entity::kCluster:
      return DeleteClusters(edit);
    case Entity::kFederation:
      return DeleteFederations(edit);
    case Entity::kAccount:
      return DeleteAccounts(edit);
    case Entity::kUser:
      return DeleteUsers(edit);
    case Entity::kCoordinator:
      return DeleteCoordinators(edit);
    case Entity::kQos:
      return DeleteQos(edit);
    case Entity::kWckey:
      return DeleteWckeys(edit);
    default:
      return Fail("No valid entity in delete command");
  }
}

}  // namespace

Status DropLooseEnds(Draft& draft) {
  const Directory rows = draft.Finish();
  for (const Shared<Account>& account : rows.accounts) {
    if (std::ranges::none_of(rows.clusters, [&](const Shared<ClusterEntry>& cluster) {
          return draft.Find(cluster->name, account->name) != nullptr;
        }))
      draft.EraseAccount(account->name);
  }
  for (const Shared<Wckey>& wckey : rows.wckeys) {
    if (draft.FindUser(wckey->user) == nullptr || draft.FindCluster(wckey->cluster) == nullptr)
      draft.Erase(*wckey);
  }
  for (const Shared<User>& old : rows.users) {
    User user = *old;
    std::erase_if(user.coordinator_of,
                  [&](const std::string& name) { return draft.FindAccount(name) == nullptr; });
    for (auto& [cluster, account, wckey] : user.defaults) {
      if (!draft.IsMember(cluster, account, user.name))
        account = draft.FirstAccountOf(cluster, user.name);
      if (!draft.HasWckey(cluster, user.name, wckey)) wckey.clear();
    }
    std::erase_if(user.defaults,
                  [](const UserDefaults& own) { return own.account.empty() && own.wckey.empty(); });
    if (user != *old) RETURN_IF_ERROR(draft.Put(std::move(user)));
  }
  return {};
}

Status Delete(Edit& edit, Entity entity) {
  if (edit.where.empty()) return Fail(" No conditions given to remove, not executing.");
  if (!edit.set.empty()) return UnknownOption(edit.set[0].clause.key, edit.set[0].clause.value);
  RETURN_IF_ERROR(DeleteRows(edit, entity));
  return DropLooseEnds(edit.draft);
}

}  // namespace drover::directory
