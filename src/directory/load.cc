// sacctmgr load: adds what the file has and the directory lacks, and sets what the file sets.
#include <algorithm>

#include "base/text.h"
#include "directory/edits.h"
#include "directory/flat_file.h"
#include "model/limits.h"

namespace drover::directory {
namespace {

class Loader {
 public:
  Loader(Edit& edit, bool clean) : edit_(edit), draft_(edit.draft), clean_(clean) {}

  Status Read(std::string_view text) {
    if (text.size() > kMaxTextBytes) return Fail("it is longer than {} bytes", kMaxTextBytes);
    ASSIGN_OR_RETURN(const FlatLine line, ParseFlatLine(text));
    if (line.title.empty()) return {};
    ASSIGN_OR_RETURN(Settings settings, Resolve(line.clauses));
    const std::string name = ToLower(line.name);
    RETURN_IF_ERROR(CheckName(name));
    if (line.title == "qos") return ReadQos(name, std::move(settings));
    if (line.title == "cluster" || line.title == "machine") return ReadCluster(name, settings);
    if (cluster_.empty()) return Fail("the Cluster line must come first");
    if (line.title == "account" || line.title == "project") return ReadAccount(name, settings);
    if (line.title == "user") return ReadUser(line.name, settings);
    if (line.title != "parent")
      return Fail("{} is not Cluster, Parent, Account, User or QOS", Quoted(line.title));
    if (!settings.empty()) return Fail("a Parent line takes no options");
    if (draft_.Find(cluster_, name) == nullptr)
      return Fail("parent {} must be added before its children", Quoted(name));
    parent_ = name;
    return {};
  }

  // What may refer to later lines.
  Status Finish() {
    if (cluster_.empty()) return Fail(" The file has no Cluster line");
    for (const auto& [name, settings] : qos_settings_) {
      Qos qos = *draft_.FindQos(name);
      RETURN_IF_ERROR(Assign(qos, settings, draft_.vocabulary()));
      RETURN_IF_ERROR(draft_.Put(std::move(qos)));
    }
    for (const Shared<Association>& row : edit_.before.associations) {
      if (clean_ && row->cluster == cluster_ && !named_.contains(row->id)) draft_.Erase(row->id);
    }
    for (const auto& [user, account] : default_accounts_) {
      if (!draft_.IsMember(cluster_, account, user))
        return Fail(" User {} is not in its default account {}", Quoted(user), Quoted(account));
    }
    // A dump names the accounts that a user coordinates on other clusters too.
    return DropLooseEnds(draft_);
  }

  const std::string& cluster() const { return cluster_; }

 private:
  Status ReadQos(const std::string& name, Settings settings) {
    if (draft_.FindQos(name) == nullptr)
      RETURN_IF_ERROR(draft_.Put(Qos{.name = name, .description = name}));
    qos_settings_.emplace_back(name, std::move(settings));
    return {};
  }

  Status ReadCluster(const std::string& name, const Settings& settings) {
    if (!cluster_.empty()) return Fail("You can only add one cluster at a time.");
    cluster_ = edit_.where.Has(Key::kCluster) ? edit_.where.Listed(Key::kCluster).back() : name;
    if (draft_.FindCluster(cluster_) == nullptr)
      RETURN_IF_ERROR(draft_.AddCluster({cluster_, true}));
    named_.insert(draft_.Find(cluster_, kRootName, kRootName)->id);
    Association root = Start(std::string(kRootName), "", "");
    if (root.qos == QosChoice()) root.qos.own = {std::string(kNormalQos)};
    return Keep(root, settings);
  }

  Status ReadAccount(const std::string& name, Settings& settings) {
    ASSIGN_OR_RETURN(const auto description, Take(settings, Key::kDescription));
    ASSIGN_OR_RETURN(const auto organization, Take(settings, Key::kOrganization));
    const Account* known = draft_.FindAccount(name);
    const Account old =
        known != nullptr ? *known : Account{name, name, parent_ == kRootName ? name : parent_};
    RETURN_IF_ERROR(draft_.Put(Account{name, description.value_or(old.description),
                                       organization.value_or(old.organization)}));
    Association row = Start(name, "", "");
    if (name != kRootName) RETURN_IF_ERROR(draft_.Move(row, parent_));
    return Keep(row, settings);
  }

  Status ReadUser(const std::string& spelled, Settings& settings) {
    const std::string name = draft_.FindUser(spelled) != nullptr ? spelled : ToLower(spelled);
    ASSIGN_OR_RETURN(const auto partition, Take(settings, Key::kPartition));
    ASSIGN_OR_RETURN(const auto level, Take(settings, Key::kAdminLevel));
    ASSIGN_OR_RETURN(const auto coordinates, Take(settings, Key::kCoordinators));
    ASSIGN_OR_RETURN(const auto account, Take(settings, Key::kDefaultAccount));
    ASSIGN_OR_RETURN(const auto wckey, Take(settings, Key::kDefaultWckey));
    ASSIGN_OR_RETURN(const auto wckeys, Take(settings, Key::kWckey));
    User user = draft_.FindUser(name) != nullptr ? *draft_.FindUser(name) : User{name};
    if (level) {
      ASSIGN_OR_RETURN(user.admin_level, ParseAdminLevel(*level));
    }
    for (const std::string& own : SplitList(coordinates.value_or("")))
      Insert(user.coordinator_of, own);
    UserDefaults defaults = DefaultsOn(user, cluster_);
    RETURN_IF_ERROR(draft_.Put(std::move(user)));
    for (const std::string& key : SplitList(wckeys.value_or("") + "," + wckey.value_or(""))) {
      if (!draft_.HasWckey(cluster_, name, key))
        RETURN_IF_ERROR(draft_.Put(Wckey{0, cluster_, name, key}));
      if (defaults.wckey.empty() || key == wckey) defaults.wckey = key;
    }
    if (account && !account->empty()) defaults.account = default_accounts_[name] = *account;
    if (defaults.account.empty()) defaults.account = parent_;
    RETURN_IF_ERROR(draft_.SetDefaults(name, defaults));
    Association row = Start(parent_, name, partition.value_or(""));
    row.parent = draft_.Find(cluster_, parent_)->id;
    return Keep(row, settings);
  }

  // A clean load keeps ids, and with them usage, but no settings.
  Association Start(const std::string& account, const std::string& user,
                    const std::string& partition) const {
    Association row{{}, {}, cluster_, account, user, partition};
    const Association* known = draft_.Find(cluster_, account, user, partition);
    if (known == nullptr) return row;
    if (!clean_) return *known;
    row.id = known->id;
    row.usage_resets = known->usage_resets;
    return row;
  }

  Status Keep(Association& row, const Settings& settings) {
    RETURN_IF_ERROR(Assign(row, settings, draft_.vocabulary()));
    RETURN_IF_ERROR(draft_.Put(row));
    // With those above it, so that a clean load leaves no orphan.
    const Association* kept = draft_.Find(cluster_, row.account, row.user, row.partition);
    for (; kept != nullptr; kept = draft_.Find(kept->parent)) named_.insert(kept->id);
    return {};
  }

  Edit& edit_;
  Draft& draft_;
  const bool clean_;
  std::string cluster_;
  std::string parent_{kRootName};
  std::set<AssociationId> named_;
  std::map<std::string, std::string> default_accounts_;
  std::vector<std::pair<std::string, Settings>> qos_settings_;
};

void Report(Edit& edit, const std::string& cluster) {
  const DirectoryChange change = Difference(edit.before, edit.draft.Finish());
  const auto names = [](const auto& rows) {
    Names list;
    for (const auto& row : rows) list.push_back(row->name);
    return list;
  };
  const auto lines = [&](const std::vector<Shared<Association>>& rows) {
    Names list;
    for (const Shared<Association>& row : rows) list.push_back(Describe(edit, *row));
    return list;
  };
  edit.SayList("QOS", names(change.put.qos));
  edit.SayList("Accounts", names(change.put.accounts));
  edit.SayList("Users", names(change.put.users));
  edit.SayList("WCKeys", names(change.put.wckeys));
  edit.SayList("Associations", lines(change.put.associations));
  edit.SayList("Deleting associations", lines(change.removed.associations));
  if (!edit.report.empty()) edit.report.insert(0, fmt::format("For cluster {}\n", cluster));
}

}  // namespace

Status Load(Edit& edit, std::string_view flat_file, bool clean) {
  if (flat_file.size() > kMaxFlatFileBytes)
    return Fail(" The file is larger than {} bytes", kMaxFlatFileBytes);
  if (flat_file.starts_with("\xEF\xBB\xBF")) flat_file.remove_prefix(3);
  Loader loader(edit, clean);
  for (size_t number = 1; !flat_file.empty(); ++number) {
    const size_t end = std::min(flat_file.find_first_of("\r\n"), flat_file.size());
    if (const Status status = loader.Read(flat_file.substr(0, end)); !status.ok())
      return Fail(" Problem with line({}): {}", number, Trim(status.error().message));
    flat_file.remove_prefix(end);
    flat_file.remove_prefix(flat_file.starts_with("\r\n") ? 2
                                                          : std::min<size_t>(1, flat_file.size()));
  }
  RETURN_IF_ERROR(loader.Finish());
  Report(edit, loader.cluster());
  return {};
}

}  // namespace drover::directory
