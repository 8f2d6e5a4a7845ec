// sacctmgr add. The reports are worded as Slurm's.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "directory/edits.h"
#include "directory/federations.h"

namespace drover::directory {
namespace {

struct Label {
  std::string_view property;
  std::string_view text;  // Empty: the property's name, padded.
};

constexpr auto kAssociationLabels = std::to_array<Label>({
    {"Fairshare"},
    {"GrpJobs"},
    {"GrpJobsAccrue", "GrpJobsAccrue            "},
    {"GrpSubmitJobs"},
    {"GrpTRES"},
    {"GrpTRESMins"},
    {"GrpTRESRunMins"},
    {"GrpWall"},
    {"MaxJobs"},
    {"MaxJobsAccrue", "MaxJobsPrioAcc"},
    {"MaxSubmitJobs"},
    {"MaxTRES"},
    {"MaxTRESPerNode"},
    {"MaxTRESMins"},
    {"MaxTRESRUNMins"},
    {"MaxWall"},
    {"MinPrioThresh"},
    {"Parent"},
    {"Priority"},
    {"QOS"},
    {"DefQOS"},
});

constexpr auto kQosLabels = std::to_array<Label>({
    {"Description", "Description    "},
    {"Flags"},
    {"GraceTime"},
    {"GrpJobs"},
    {"GrpJobsAccrue"},
    {"GrpSubmitJobs"},
    {"GrpTRES"},
    {"GrpTRESMins"},
    {"GrpTRESRunMins"},
    {"GrpWall"},
    {"MaxJobsAccruePerAccount"},
    {"MaxJobsAccruePerUser"},
    {"MaxJobsPerAccount"},
    {"MaxJobsPerUser", "MaxJobsPerUser "},
    {"MaxSubmitJobsPerAccount"},
    {"MaxSubmitJobsPerUser"},
    {"MaxTRESPerAccount"},
    {"MaxTRESPerJob"},
    {"MaxTRESPerNode"},
    {"MaxTRESPerUser"},
    {"MinPrioThresh"},
    {"MinTRESPerJob"},
    {"MaxTRESMins"},
    {"MaxTRESRunMinsPerAccount"},
    {"MaxTRESRunMinsPerUser"},
    {"MaxWall"},
    {"Preempt"},
    {"PreemptMode"},
    {"PreemptExemptTime"},
    {"Priority"},
    {"UsageFactor"},
    {"UsageThreshold"},
    {"LimitFactor"},
});

std::string Line(const Label& label, size_t width, std::string_view value) {
  if (value.empty()) return "";
  if (!label.text.empty()) return fmt::format("  {}= {}\n", label.text, value);
  return fmt::format("  {:<{}}= {}\n", label.property, width, value);
}

bool IsSet(const Settings& settings, Key key) {
  return std::ranges::any_of(settings,
                             [&](const Setting& set) { return set.property->key == key; });
}

Result<Names> ChosenClusters(const Edit& edit) {
  Names clusters = edit.where.Listed(Key::kCluster);
  for (const std::string& name : clusters) {
    if (edit.draft.FindCluster(name) != nullptr) continue;
    return Fail(
        " This cluster {} doesn't exist.\n        Contact your admin to add it to accounting.",
        Quoted(name));
  }
  if (clusters.empty()) {
    for (const auto& [name, cluster] : edit.draft.clusters()) clusters.push_back(name);
  }
  return clusters;
}

// Each name may be combined with each of every other list.
Status CheckProduct(std::initializer_list<size_t> sizes) {
  size_t product = 1;
  for (const size_t size : sizes) {
    product *= std::max<size_t>(size, 1);
    if (product > kMaxRows / 10) return Fail(" More than {} rows in one command", kMaxRows / 10);
  }
  return {};
}

Status AddClusters(Edit& edit) {
  if (!edit.where.Has(Key::kCluster)) return Fail(" Need name of cluster to add.");
  ASSIGN_OR_RETURN(const auto place, FederationSettings::Take(edit));
  ASSIGN_OR_RETURN(const std::string settings, DescribeSettings(edit));
  Names added;
  for (const std::string& name : edit.where.Listed(Key::kCluster)) {
    // A controller enters its own cluster, which the guides then have one add.
    const ClusterEntry* known = edit.draft.FindCluster(name);
    if (known != nullptr && known->added) continue;
    ClusterEntry cluster = known == nullptr ? ClusterEntry{name} : *known;
    cluster.added = true;
    RETURN_IF_ERROR(known == nullptr ? edit.draft.AddCluster(cluster) : edit.draft.Put(cluster));
    RETURN_IF_ERROR(place.ApplyTo(edit, name));
    Association root = *edit.draft.Find(name, kRootName);
    RETURN_IF_ERROR(Assign(root, edit.set, edit.draft.vocabulary()));
    RETURN_IF_ERROR(edit.draft.Put(std::move(root)));
    added.push_back("Name           = " + name);
  }
  edit.SayList(" Adding Cluster(s)", added);
  if (added.empty() || (place.empty() && settings.empty())) return {};
  edit.report += " Setting\n" + place.Describe();
  if (!settings.empty()) edit.report += "  Default Limits:\n" + settings;
  return {};
}

Status AddAccounts(Edit& edit) {
  Draft& draft = edit.draft;
  const Names names = edit.where.Listed(Key::kAccount);
  ASSIGN_OR_RETURN(const auto description, Take(edit.set, Key::kDescription));
  ASSIGN_OR_RETURN(const auto organization, Take(edit.set, Key::kOrganization));
  ASSIGN_OR_RETURN(const auto named_parent, Take(edit.set, Key::kParent));
  const std::string parent = named_parent.value_or(std::string(kRootName));
  ASSIGN_OR_RETURN(const std::string settings, DescribeSettings(edit, parent));
  if (names.empty()) return Fail(" Need name of account to add.");
  ASSIGN_OR_RETURN(const Names clusters, ChosenClusters(edit));
  RETURN_IF_ERROR(CheckProduct({names.size(), clusters.size()}));
  Names accounts;
  Names associations;
  for (const std::string& name : names) {
    if (draft.FindAccount(name) == nullptr) {
      RETURN_IF_ERROR(
          draft.Put(Account{name, description.value_or(name),
                            organization.value_or(parent == kRootName ? name : parent)}));
      accounts.push_back(name);
    }
    for (const std::string& cluster : clusters) {
      if (draft.Find(cluster, name) != nullptr) continue;
      Association row{.cluster = cluster, .account = name};
      if (const Status placed = draft.Move(row, parent); !placed.ok())
        return Fail("{}\n No associations created.", placed.error().message);
      RETURN_IF_ERROR(Assign(row, edit.set, draft.vocabulary()));
      RETURN_IF_ERROR(draft.Put(std::move(row)));
      associations.push_back(fmt::format("A = {:<10.10} C = {:<10.10}", name, cluster));
    }
  }
  edit.SayList(" Adding Account(s)", accounts);
  if (!accounts.empty()) {
    edit.Say(" Settings\n  Description     = {}\n  Organization    = {}",
             description.value_or("Account Name"), organization.value_or("Parent/Account Name"));
  }
  edit.SayList(" Associations", associations);
  if (!associations.empty() && (named_parent || !edit.set.empty() || description || organization))
    edit.report += " Settings\n" + settings;
  return {};
}

// The default one goes last.
Names WithDefault(Names names, const std::optional<std::string>& chosen) {
  if (!chosen) return names;
  std::erase(names, *chosen);
  names.push_back(*chosen);
  return names;
}

// What each of some users is to have on each of some clusters.
struct UserPlaces {
  Names accounts;
  Names partitions;
  Names wckeys;
  UserDefaults defaults;
  // For the report.
  Names new_associations;
  Names new_wckeys;
};

Status Enrol(Edit& edit, const std::string& user, const std::string& cluster, UserPlaces& wanted) {
  Draft& draft = edit.draft;
  const UserDefaults had = DefaultsOn(*draft.FindUser(user), cluster);
  UserDefaults defaults{cluster};
  for (const std::string& account : wanted.accounts) {
    const Association* parent = draft.Find(cluster, account);
    if (parent == nullptr) continue;
    for (const std::string& partition : wanted.partitions) {
      if (draft.Find(cluster, account, user, partition) != nullptr) continue;
      Association row{{}, parent->id, cluster, account, user, partition};
      RETURN_IF_ERROR(Assign(row, edit.set, draft.vocabulary()));
      RETURN_IF_ERROR(draft.Put(std::move(row)));
      wanted.new_associations.push_back(
          fmt::format("U = {:<9.9} A = {:<10.10} C = {:<10.10}{}", user, account, cluster,
                      partition.empty() ? "" : fmt::format(" P = {:<10.10}", partition)));
      if (account == wanted.defaults.account || (had.account.empty() && defaults.account.empty()))
        defaults.account = account;
    }
  }
  for (const std::string& name : wanted.wckeys) {
    if (draft.HasWckey(cluster, user, name)) continue;
    RETURN_IF_ERROR(draft.Put(Wckey{0, cluster, user, name}));
    wanted.new_wckeys.push_back(
        fmt::format("U = {:<9.9} W = {:<10.10} C = {:<10.10}", user, name, cluster));
    if (name == wanted.defaults.wckey || (had.wckey.empty() && defaults.wckey.empty()))
      defaults.wckey = name;
  }
  if (defaults.account.empty() && defaults.wckey.empty()) return {};
  return draft.SetDefaults(user, defaults);
}

Result<UserPlaces> ReadUserPlaces(Edit& edit, const Names& clusters) {
  ASSIGN_OR_RETURN(const auto account, Take(edit.set, Key::kDefaultAccount));
  ASSIGN_OR_RETURN(const auto wckey, Take(edit.set, Key::kDefaultWckey));
  ASSIGN_OR_RETURN(const auto wckeys, Take(edit.set, Key::kWckey));
  UserPlaces wanted{.accounts = WithDefault(edit.where.Listed(Key::kAccount), account),
                    .partitions = edit.where.Listed(Key::kPartition),
                    .wckeys = WithDefault(SplitList(wckeys.value_or("")), wckey),
                    .defaults = {.account = account.value_or(""), .wckey = wckey.value_or("")}};
  if (wanted.partitions.empty()) wanted.partitions.emplace_back();
  if (wanted.accounts.empty() && wanted.wckeys.empty())
    return Fail(" Need name of account to add user to.");
  for (const std::string& name : wanted.accounts) {
    const auto has = [&](const auto& cluster) { return edit.draft.Find(cluster, name) != nullptr; };
    if (edit.where.Has(Key::kCluster) ? std::ranges::all_of(clusters, has)
                                      : std::ranges::any_of(clusters, has))
      continue;
    return Fail(
        " This account {} doesn't exist{}.\n        Contact your admin to add this account.\n"
        " No associations or wckeys created.",
        Quoted(name), edit.draft.FindAccount(name) == nullptr ? "" : " on every cluster named");
  }
  return wanted;
}

Status AddUsers(Edit& edit) {
  const Names names = edit.where.Listed(Key::kUser);
  if (names.empty()) return Fail(" Need name of user to add.");
  ASSIGN_OR_RETURN(const Names clusters, ChosenClusters(edit));
  ASSIGN_OR_RETURN(const auto named_level, Take(edit.set, Key::kAdminLevel));
  ASSIGN_OR_RETURN(const AdminLevel level, ParseAdminLevel(named_level.value_or("none")));
  ASSIGN_OR_RETURN(UserPlaces wanted, ReadUserPlaces(edit, clusters));
  ASSIGN_OR_RETURN(const std::string settings, DescribeSettings(edit));
  RETURN_IF_ERROR(CheckProduct({names.size(), clusters.size(), wanted.partitions.size(),
                                wanted.accounts.size() + wanted.wckeys.size()}));
  Names users;
  for (const std::string& name : names) {
    const User* known = edit.draft.FindUser(name);
    if (known == nullptr) {
      if (wanted.accounts.empty()) return Fail(" Need name of account to add user to.");
      RETURN_IF_ERROR(edit.draft.Put(User{name, level}));
      users.push_back(name);
    } else if (named_level && known->admin_level != level) {
      return Fail(" User {} exists: change its AdminLevel with 'modify user'", Quoted(name));
    }
    for (const std::string& cluster : clusters) RETURN_IF_ERROR(Enrol(edit, name, cluster, wanted));
  }
  edit.SayList(" Adding User(s)", users);
  const std::string own = Line({"Default Account"}, 16, wanted.defaults.account) +
                          Line({"Default WCKey"}, 16, wanted.defaults.wckey) +
                          Line({"Admin Level"}, 16, named_level ? NameOf(level) : "");
  if (!users.empty() && !own.empty()) edit.report += " Settings =\n" + own;
  edit.SayList(" Associations =", wanted.new_associations);
  edit.SayList(" WCKeys =", wanted.new_wckeys);
  if (!wanted.new_associations.empty()) edit.report += " Non Default Settings\n" + settings;
  return {};
}

Status AddWckeys(Edit& edit) {
  UserPlaces wanted{.wckeys = edit.where.Listed(Key::kWckey)};
  const Names users = edit.where.Listed(Key::kUser);
  if (wanted.wckeys.empty() || users.empty()) return Fail(" Need a wckey and a user to add it to.");
  ASSIGN_OR_RETURN(const Names clusters, ChosenClusters(edit));
  RETURN_IF_ERROR(CheckProduct({users.size(), clusters.size(), wanted.wckeys.size()}));
  for (const std::string& user : users) {
    if (edit.draft.FindUser(user) == nullptr)
      return Fail(" You specified a non-existent user {}.", Quoted(user));
    for (const std::string& cluster : clusters) RETURN_IF_ERROR(Enrol(edit, user, cluster, wanted));
  }
  edit.SayList(" WCKeys =", wanted.new_wckeys);
  return {};
}

Status AddCoordinators(Edit& edit) {
  const Names users = edit.where.Listed(Key::kUser);
  const Names accounts = edit.where.Listed(Key::kAccount);
  if (users.empty()) return Fail(" You need to specify a user list here.");
  if (accounts.empty()) return Fail(" You need to specify an account list here.");
  RETURN_IF_ERROR(CheckProduct({users.size(), accounts.size()}));
  for (const std::string& account : accounts) {
    if (edit.draft.FindAccount(account) == nullptr)
      return Fail(" You specified a non-existent account {}.", Quoted(account));
  }
  for (const std::string& name : users) {
    const User* known = edit.draft.FindUser(name);
    if (known == nullptr) return Fail(" You specified a non-existent user {}.", Quoted(name));
    User user = *known;
    for (const std::string& account : accounts) Insert(user.coordinator_of, account);
    RETURN_IF_ERROR(edit.draft.Put(std::move(user)));
  }
  edit.SayList(" Adding Coordinator User(s)", users);
  edit.SayList(" To Account(s) and all sub-accounts", accounts);
  return {};
}

std::string DescribeQos(const Qos& qos, const Settings& settings) {
  std::string lines;
  for (const Label& label : kQosLabels) {
    const Property& property = PropertyNamed(label.property);
    const Key key = property.key;
    if (key != Key::kDescription && !IsSet(settings, key)) continue;
    std::string value = Show(qos, property);
    if (key == Key::kGraceTime) value = std::to_string(qos.grace_time / std::chrono::seconds(1));
    if (key == Key::kPreemptMode) value = ToUpper(value);
    // Four decimals here, and six in listings.
    if (key == Key::kUsageFactor || key == Key::kUsageThreshold || key == Key::kLimitFactor)
      value = value.substr(0, value.size() - 2);
    lines += Line(label, 25, value);
  }
  return lines;
}

Status AddQos(Edit& edit) {
  if (!edit.where.Has(Key::kQos)) return Fail(" Need name of qos to add.");
  Names added;
  Qos qos;
  for (const std::string& name : edit.where.Listed(Key::kQos)) {
    if (edit.draft.vocabulary().qos.contains(name)) continue;
    qos = {.name = name, .description = name};
    RETURN_IF_ERROR(Assign(qos, edit.set, edit.draft.vocabulary()));
    RETURN_IF_ERROR(edit.draft.Put(qos));
    added.push_back(name);
  }
  edit.SayList(" Adding QOS(s)", added);
  if (added.size() > 1 && !IsSet(edit.set, Key::kDescription)) qos.description = "QOS Name";
  if (!added.empty()) edit.report += " Settings\n" + DescribeQos(qos, edit.set);
  return {};
}

}  // namespace

Result<std::string> DescribeSettings(const Edit& edit, const std::string& parent) {
  Association example;
  RETURN_IF_ERROR(Assign(example, edit.set, edit.draft.vocabulary()));
  std::string lines;
  for (const Label& label : kAssociationLabels) {
    const Property& property = PropertyNamed(label.property);
    if (property.key == Key::kShares && !IsSet(edit.set, Key::kShares)) continue;
    lines += Line(label, 14, property.key == Key::kParent ? parent : Show(example, property));
  }
  return lines;
}

Status Add(Edit& edit, Entity entity) {
  switch (entity) {
    case Entity::kCluster:
      return AddClusters(edit);
    case Entity::kFederation:
      return AddFederations(edit);
    case Entity::kAccount:
      return AddAccounts(edit);
    case Entity::kUser:
      return AddUsers(edit);
    case Entity::kQos:
      return AddQos(edit);
    default:
      break;
  }
  if (!edit.set.empty()) return UnknownOption(edit.set[0].clause.key, edit.set[0].clause.value);
  if (entity == Entity::kCoordinator) return AddCoordinators(edit);
  return entity == Entity::kWckey ? AddWckeys(edit) : Fail("No valid entity in add command");
}

}  // namespace drover::directory
