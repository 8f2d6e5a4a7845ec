#include "simulate/accounts.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "directory/change.h"
#include "directory/flat_file.h"
#include "model/scheduling_config.h"

namespace drover::simulate {
namespace {

using Names = std::set<std::string>;

constexpr size_t kMaxNamesInNote = 5;

std::string Some(const Names& names) {
  std::vector<std::string> first;
  for (const std::string& name : names) {
    first.push_back(first.size() < kMaxNamesInNote ? Printable(name) : "...");
    if (first.size() > kMaxNamesInNote) break;
  }
  return Join(first, ", ");
}

// Older Slurms dump the QOS that associations may use, but not the QOS themselves.
void FindQosIn(const std::string& file, Names& used, Names& defined) {
  for (const std::string& text : Split(file, '\n')) {
    // A line that can't be read is reported by the load.
    const Result<directory::FlatLine> line = directory::ParseFlatLine(Trim(text));
    if (!line.ok()) continue;
    if (line->title == "qos") defined.insert(ToLower(line->name));
    for (const Clause& clause : line->clauses) {
      if (!EqualsIgnoreCase(clause.key, "QOS") && !EqualsIgnoreCase(clause.key, "DefaultQOS"))
        continue;
      for (const std::string& item : SplitList(clause.value))
        used.insert(ToLower(item.substr(item.front() == '+' || item.front() == '-' ? 1 : 0)));
    }
  }
}

void AddQos(const Names& names, Directory& directory) {
  for (const std::string& name : names) {
    if (name != kNormalQos)
      directory.qos.push_back(Share(Qos{.id = QosId{++directory.last_qos_id}, .name = name}));
  }
}

Status LoadFile(const AccountsFile& file, Site& site) {
  const std::string& cluster = site.directory.clusters.front()->name;
  Result<directory::Proposal> loaded = directory::Propose(
      Share(site.directory),
      {cluster, site.config.tracked_gres,
       [](const DirectoryIndex&) { return std::vector<directory::ActiveJob>(); }},
      {std::string(kRootName), true},
      {.verb = ChangeDirectory::Verb::kLoad,
       .where = {{"cluster", cluster}},
       .flat_file = file.text});
  if (!loaded.ok()) return Fail("{}: {}", file.name, Trim(loaded.error().message));
  if (loaded->outcome.found) site.directory = std::move(loaded->next);
  return {};
}

// Returns each as USER in ACCOUNT. A new account goes beneath root.
Names AddAssociations(const Trace& trace, const Names& qos, Directory& directory) {
  const std::string cluster = directory.clusters.front()->name;
  const DirectoryIndex known(Share(directory), cluster);
  std::map<std::string, Names> members;
  for (const TraceJob& job : trace.jobs) members[AccountOf(directory, job)].insert(UserOf(job));
  const auto associate = [&](AssociationId parent, const std::string& account, std::string user) {
    Association row{AssociationId{++directory.last_association_id}, parent, cluster, account,
                    std::move(user)};
    row.qos.own.assign(qos.begin(), qos.end());
    directory.associations.push_back(Share(std::move(row)));
    return directory.associations.back()->id;
  };
  Names added;
  Names new_users;
  for (const auto& [account, users] : members) {
    const Association* existing = known.OfAccount(account);
    if (existing == nullptr) directory.accounts.push_back(Share(Account{.name = account}));
    const AssociationId parent =
        existing != nullptr ? existing->id : associate(known.root()->id, account, "");
    for (const std::string& user : users) {
      if (std::ranges::count(known.OfUser(user), account, &Association::account) != 0) continue;
      associate(parent, account, user);
      added.insert(fmt::format("{} in {}", user, account));
      if (known.FindUser(user) == nullptr && new_users.insert(user).second)
        directory.users.push_back(Share(User{.name = user, .defaults = {{cluster, account}}}));
    }
  }
  const auto by_name = [](const auto& a, const auto& b) { return a->name < b->name; };
  std::ranges::sort(directory.accounts, by_name);
  std::ranges::sort(directory.users, by_name);
  return added;
}

void NoteGaps(const std::string& file, const Names& bare_qos, const Names& added, Site& site) {
  if (!bare_qos.empty()) {
    site.notes.push_back(fmt::format(
        "{} has no line for QOS {}, so that has no limits. Add one as QOS - 'NAME':MaxWall=60.",
        file, Some(bare_qos)));
  }
  if (!added.empty()) {
    site.notes.push_back(fmt::format("{} lacks {}, added with one share each: {}.", file,
                                     Counted(added.size(), "association"), Some(added)));
  }
  const SchedulingConfig& config = *site.config.scheduling;
  if (!config.enforce.limits)
    site.notes.emplace_back("No limit holds, since AccountingStorageEnforce lacks limits.");
  if (!config.priority.multifactor || config.priority.fair_share_weight == 0)
    site.notes.emplace_back("Shares do not count, since the policy gives fair share no weight.");
}

}  // namespace

Status FillDirectory(const Trace& trace, const std::optional<AccountsFile>& file, Site& site) {
  Names qos = {std::string(kNormalQos)};
  Names defined = qos;
  for (const TraceJob& job : trace.jobs) qos.insert(ToLower(job.qos));
  for (const Partition& partition : site.config.partitions) qos.insert(ToLower(partition.qos));
  if (file) FindQosIn(file->text, qos, defined);
  qos.erase("");
  AddQos(qos, site.directory);
  if (file) {
    RETURN_IF_ERROR(LoadFile(*file, site));
  } else {
    Association root = *site.directory.associations.front();
    root.qos.own.assign(qos.begin(), qos.end());
    site.directory.associations.front() = Share(std::move(root));
  }
  const Names added = AddAssociations(trace, qos, site.directory);
  std::erase_if(qos, [&](const std::string& name) { return defined.contains(name); });
  if (file) NoteGaps(file->name, qos, added, site);
  return {};
}

std::string UserOf(const TraceJob& job) { return job.user.empty() ? "unknown" : ToLower(job.user); }

std::string AccountOf(const Directory& directory, const TraceJob& job) {
  if (!job.account.empty()) return ToLower(job.account);
  const std::string name = UserOf(job);
  const auto user = std::ranges::lower_bound(directory.users, name, {}, &User::name);
  if (user == directory.users.end() || (*user)->name != name) return "users";
  return DefaultsOn(**user, directory.clusters.front()->name).account;
}

}  // namespace drover::simulate
