#include "directory/listing.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "directory/federations.h"
#include "directory/flat_file.h"

namespace drover::directory {
namespace {

constexpr size_t kMaxColumns = 128;
constexpr size_t kBytesInPage = size_t{256} << 10;
constexpr size_t kRecordsInPage = 1024;  // Of each table.
constexpr size_t kFirstGresId = 1001;

// What one line is about. Any of these may be missing.
struct Subject {
  const Account* account = nullptr;
  const User* user = nullptr;
  const DirectoryIndex* index = nullptr;
  const Association* association = nullptr;
  const Qos* qos = nullptr;
  const Wckey* wckey = nullptr;
  Names cells;  // If the line is made already.
};

class Lister final : public Listing {
 public:
  Lister(const Shared<Directory>& directory, Viewpoint viewpoint, ListDirectory request)
      : directory_(directory), view_(std::move(viewpoint)), request_(std::move(request)) {
    for (const Shared<ClusterEntry>& cluster : directory->clusters)
      indexes_.emplace_back(directory, cluster->name);
  }

  Status Select() {
    if (request_.as_records) return SelectRecords();
    ASSIGN_OR_RETURN(where_, Conditions::Parse(request_.entity, request_.where));
    ASSIGN_OR_RETURN(columns_, FindColumns(request_));
    if (request_.entity == Entity::kFlatFile) return SelectFlatFile();
    if (request_.entity == Entity::kAccount || request_.entity == Entity::kUser) {
      SelectNamed();
    } else if (request_.entity == Entity::kAssociation) {
      subjects_ = MatchingAssociations();
    } else if (request_.entity == Entity::kTres) {
      SelectTres();
    } else if (request_.entity == Entity::kFederation) {
      SelectFederations();
    } else {
      SelectOthers();
    }
    return {};
  }

  Result<DirectoryRows> NextPage() override {
    if (request_.as_records) return NextRecords();
    DirectoryRows page;
    for (size_t bytes = 0; !finished() && bytes < kBytesInPage; ++next_) {
      Subject& subject = subjects_[next_];
      page.rows.push_back({subject.cells.empty() ? Cells(subject) : std::move(subject.cells)});
      for (const std::string& cell : page.rows.back().items)
        bytes += sizeof(std::string) + cell.size();
    }
    return page;
  }

  bool finished() const override { return next_ >= std::max(subjects_.size(), longest_table_); }

 private:
  Status SelectRecords() {
    records_ = *directory_;
    std::erase_if(records_.users, [&](const auto& user) { return !MaySeeUser(user->name); });
    std::erase_if(records_.wckeys, [&](const auto& wckey) { return !MaySeeUser(wckey->user); });
    std::erase_if(records_.accounts, [&](const auto& account) {
      return view_.hidden.accounts && !Coordinates(account->name);
    });
    if (view_.hidden.users || view_.hidden.accounts) {
      // Their parents may be hidden, so each takes along what it inherits.
      records_.associations.clear();
      for (const Subject& one : MatchingAssociations())
        records_.associations.push_back(Share(AsShown(one)));
    }
    ForEachTable(
        [&](const auto& table) { longest_table_ = std::max(longest_table_, table.size()); },
        records_);
    return {};
  }

  DirectoryRows NextRecords() {
    Directory part{.version = records_.version};
    ForEachTable(
        [&](const auto& all, auto& some) {
          for (size_t i = next_; i < std::min(all.size(), next_ + kRecordsInPage); ++i)
            some.push_back(all[i]);
        },
        records_, part);
    next_ += kRecordsInPage;
    return {.records = std::move(part)};
  }

  bool Coordinates(std::string_view account) const {
    return std::ranges::any_of(indexes_, [&](const DirectoryIndex& index) {
      return index.IsCoordinatorOf(view_.actor.name, account);
    });
  }

  bool MaySeeUser(const std::string& user) const {
    if (!view_.hidden.users || user == view_.actor.name) return true;
    return std::ranges::any_of(indexes_, [&](const DirectoryIndex& index) {
      return std::ranges::any_of(index.OfUser(user), [&](const Association* row) {
        return index.IsCoordinatorOf(view_.actor.name, row->account);
      });
    });
  }

  bool MaySee(const DirectoryIndex& index, const Association& row) const {
    const bool hidden = view_.hidden.users || view_.hidden.accounts;
    return !hidden || (!row.user.empty() && row.user == view_.actor.name) ||
           index.IsCoordinatorOf(view_.actor.name, row.account);
  }

  std::vector<Subject> MatchingAssociations() const {
    std::vector<Subject> found;
    for (const DirectoryIndex& index : indexes_) {
      for (const Association* row : index.InTreeOrder()) {
        if (!where_.Match(index, *row, request_.with_subaccounts) || !MaySee(index, *row)) continue;
        const User* user = index.FindUser(row->user);
        if (request_.only_defaults &&
            (user == nullptr || DefaultsOn(*user, row->cluster).account != row->account))
          continue;
        found.push_back({.user = user, .index = &index, .association = row});
      }
    }
    return found;
  }

  // Accounts or users, each on a line for each of its associations if those are asked for.
  void SelectNamed() {
    const bool of_users = request_.entity == Entity::kUser;
    std::map<std::string_view, std::vector<Subject>> associations;
    if (request_.with_associations || where_.PickAssociations()) {
      for (const Subject& one : MatchingAssociations())
        associations[of_users ? one.association->user : one.association->account].push_back(one);
    }
    const auto add = [&](const std::string& name, const Subject& alone) {
      const auto own = associations.find(name);
      if (own == associations.end() || !request_.with_associations) {
        if (request_.with_associations || !where_.PickAssociations() || own != associations.end())
          subjects_.push_back(alone);
        return;
      }
      for (Subject& subject : own->second) {
        subject.account = alone.account;
        subjects_.push_back(subject);
      }
    };
    if (of_users) {
      for (const Shared<User>& user : directory_->users) {
        if (where_.Match(*user) && MaySeeUser(user->name)) add(user->name, {.user = user.get()});
      }
      return;
    }
    for (const Shared<Account>& account : directory_->accounts) {
      if (where_.Match(*account) && (!view_.hidden.accounts || Coordinates(account->name)))
        add(account->name, {.account = account.get()});
    }
  }

  const ClusterEntry& EntryOf(const DirectoryIndex& index) const {
    return *FindCluster(*directory_, index.cluster());
  }

  // A line for each member. A federation has a line of its own in a tree, or if it has no member.
  void SelectFederations() {
    const auto add = [&](const std::string& federation, const ClusterEntry* member) {
      Names& cells = subjects_.emplace_back().cells;
      for (const Property* column : columns_) {
        std::string& cell = cells.emplace_back();
        if (column->key == Key::kFederation || column->key == Key::kName) {
          if (member == nullptr || !request_.tree) cell = federation;
        } else if (member != nullptr) {
          cell = column->key == Key::kCluster ? member->name
                                              : MembershipCell(*member, column->key).value_or("");
        }
      }
    };
    for (const Shared<Federation>& federation : directory_->federations) {
      if (!where_.Match(*directory_, *federation)) continue;
      const size_t first = subjects_.size();
      if (request_.tree) add(federation->name, nullptr);
      for (const Shared<ClusterEntry>& cluster : directory_->clusters) {
        if (cluster->membership.federation == federation->name)
          add(federation->name, cluster.get());
      }
      if (subjects_.size() == first) add(federation->name, nullptr);
    }
  }

  void SelectOthers() {
    for (const DirectoryIndex& index : indexes_) {
      if (request_.entity == Entity::kCluster && where_.Match(EntryOf(index)))
        subjects_.push_back({.index = &index, .association = index.root()});
    }
    for (const Shared<Qos>& qos : directory_->qos) {
      if (request_.entity == Entity::kQos && where_.Match(*qos))
        subjects_.push_back({.qos = qos.get()});
    }
    if (request_.entity != Entity::kWckey) return;
    for (const Shared<Wckey>& wckey : directory_->wckeys) {
      if (where_.Match(*wckey) && MaySeeUser(wckey->user))
        subjects_.push_back({.wckey = wckey.get()});
    }
    std::ranges::sort(subjects_, {}, [](const Subject& subject) {
      return std::tie(subject.wckey->cluster, subject.wckey->name, subject.wckey->user);
    });
  }

  void SelectTres() {
    const auto add = [&](const std::string& type, const std::string& name, size_t number) {
      const std::map<Key, std::string> values = {
          {Key::kType, type}, {Key::kName, name}, {Key::kId, std::to_string(number)}};
      if (!std::ranges::all_of(values,
                               [&](const auto& v) { return where_.Allows(v.first, v.second); }))
        return;
      Names& cells = subjects_.emplace_back().cells;
      for (const Property* column : columns_)
        cells.push_back(values.contains(column->key) ? values.at(column->key) : "");
    };
    size_t id = 1;
    for (const std::string type :
         {"cpu", "mem", "energy", "node", "billing", "fs", "vmem", "pages"})
      add(type, type == "fs" ? "disk" : "", id++);
    id = kFirstGresId;
    for (const std::string& name : view_.contact.tracked_gres) {
      const bool is_license = name.starts_with("license/");
      add(is_license ? "license" : "gres", is_license ? name.substr(name.find('/') + 1) : name,
          id++);
    }
  }

  Status SelectFlatFile() {
    const Names names = where_.Listed(Key::kCluster);
    if (names.size() != 1) return Fail(" We need a cluster to dump.");
    const auto index = std::ranges::find(indexes_, names[0], &DirectoryIndex::cluster);
    if (index == indexes_.end()) return Fail(" Cluster {} doesn't exist.", Printable(names[0]));
    if (LevelOf(*index, view_.actor) == AdminLevel::kNone)
      return Fail(ErrorCode::kDenied,
                  " Your user does not have sufficient privileges to dump files.");
    for (std::string& line : Dump(*index)) subjects_.push_back({.cells = {std::move(line)}});
    return {};
  }

  // With what it inherits.
  Association AsShown(const Subject& subject) const {
    Association shown = *subject.association;
    if (request_.without_inherited) return shown;
    EffectiveSettings effective = subject.index->Effective(shown);
    shown.max = std::move(effective.max);
    shown.priority = effective.priority;
    shown.min_priority_threshold = effective.min_priority_threshold;
    shown.default_qos = effective.default_qos;
    if (!request_.raw_qos || shown.qos == QosChoice()) {
      shown.qos = {.own = std::move(effective.qos)};
    } else if (const Association* parent = subject.index->ParentOf(shown);
               parent != nullptr && shown.qos.own.empty()) {
      shown.qos.own = subject.index->Effective(*parent).qos;
    }
    return shown;
  }

  Names Cells(const Subject& subject) const {
    Association shown;
    if (subject.association != nullptr) shown = AsShown(subject);
    Names cells;
    for (const Property* column : columns_) {
      std::optional<std::string> cell = OwnCell(subject, column->key);
      if (subject.qos != nullptr) cell = Show(*subject.qos, *column);
      if (!cell && subject.association != nullptr) cell = TreeCell(*subject.index, shown, *column);
      cells.push_back(cell.value_or(""));
    }
    return cells;
  }

  // What is not the association's.
  std::optional<std::string> OwnCell(const Subject& subject, Key key) const {
    if (key == Key::kCoordinators) return request_.with_coordinators ? Coordination(subject) : "";
    if (const Wckey* wckey = subject.wckey) {
      if (key == Key::kWckey || key == Key::kName) return wckey->name;
      if (key == Key::kCluster) return wckey->cluster;
      if (key == Key::kUser) return wckey->user;
      if (key == Key::kId) return std::to_string(wckey->id);
    }
    if (const Account* account = subject.account) {
      if (key == Key::kName || (key == Key::kAccount && subject.association == nullptr))
        return account->name;
      if (key == Key::kDescription) return account->description;
      if (key == Key::kOrganization) return account->organization;
    }
    if (const User* user = subject.user) {
      const std::string cluster =
          subject.index != nullptr ? subject.index->cluster() : ToLower(view_.cluster);
      if (key == Key::kUser || key == Key::kName) return user->name;
      if (key == Key::kAdminLevel) return std::string(NameOf(user->admin_level));
      if (key == Key::kDefaultAccount) return DefaultsOn(*user, cluster).account;
      if (key == Key::kDefaultWckey) return DefaultsOn(*user, cluster).wckey;
    }
    if (request_.entity != Entity::kCluster) return std::nullopt;
    const std::string& name = subject.index->cluster();
    const ClusterContact& contact =
        !view_.contact.host.empty() && EqualsIgnoreCase(name, view_.cluster)
            ? view_.contact
            : EntryOf(*subject.index).contact;
    if (key == Key::kName) return name;
    if (key == Key::kControlHost) return contact.host;
    if (key == Key::kControlPort) return std::to_string(contact.port);
    if (key == Key::kRpc) return std::to_string(contact.protocol);
    return MembershipCell(EntryOf(*subject.index), key);
  }

  // An account's coordinators, or the accounts that a user coordinates.
  std::string Coordination(const Subject& subject) const {
    Names names;
    for (const DirectoryIndex& index : indexes_) {
      if (subject.account != nullptr) {
        for (const Shared<User>& user : directory_->users) {
          if (!user->coordinator_of.empty() && MaySeeUser(user->name) &&
              index.IsCoordinatorOf(user->name, subject.account->name))
            Insert(names, user->name);
        }
      } else if (subject.user != nullptr && !subject.user->coordinator_of.empty()) {
        for (const Shared<Account>& account : directory_->accounts) {
          if (index.IsCoordinatorOf(subject.user->name, account->name) &&
              (!view_.hidden.accounts || Coordinates(account->name)))
            Insert(names, account->name);
        }
      }
    }
    return Join(names, ",");
  }

  std::string TreeCell(const DirectoryIndex& index, const Association& row,
                       const Property& column) const {
    const Association* parent = request_.without_parents ? nullptr : index.ParentOf(row);
    std::string text;
    switch (column.key) {
      case Key::kAccount:
        for (; request_.tree && parent != nullptr; parent = index.ParentOf(*parent)) text += ' ';
        return text + row.account;
      case Key::kLineage:
        for (const Association* above = index.OfAccount(row.account); above != index.root();
             above = index.ParentOf(*above))
          text.insert(0, above->account + "/");
        return "/" + text + (row.user.empty() ? "" : "0-" + row.user + "/") +
               (row.partition.empty() ? "" : row.partition + "/");
      case Key::kCluster:
        return row.cluster;
      case Key::kPartition:
        return row.partition;
      case Key::kId:
        return std::to_string(Number(row.id));
      case Key::kParentId:
        return request_.without_parents ? "" : std::to_string(Number(row.parent));
      case Key::kParent:
        return parent != nullptr && row.user.empty() ? parent->account : "";
      case Key::kQosRaw:
        for (const Shared<Qos>& qos : directory_->qos) {
          if (Contains(row.qos.own, qos->name))
            text += fmt::format("{}{}", text.empty() ? "" : ",", Number(qos->id));
        }
        return text;
      default:
        return Show(row, column);
    }
  }

  Shared<Directory> directory_;
  Viewpoint view_;
  ListDirectory request_;
  std::vector<DirectoryIndex> indexes_;
  Conditions where_;
  std::vector<const Property*> columns_;
  std::vector<Subject> subjects_;
  Directory records_;
  size_t longest_table_ = 0;
  size_t next_ = 0;
};

}  // namespace

Result<std::vector<const Property*>> FindColumns(const ListDirectory& request) {
  if (request.columns.size() > kMaxColumns) return Fail("More than {} fields", kMaxColumns);
  std::vector<const Property*> columns;
  for (const std::string& name : request.columns) {
    columns.push_back(FindProperty(name));
    if (columns.back() == nullptr || columns.back()->heading.empty())
      return Fail("Unknown field {}", Quoted(name));
  }
  return columns;
}

Result<std::unique_ptr<Listing>> Listing::Make(const Shared<Directory>& directory,
                                               Viewpoint viewpoint, ListDirectory request) {
  auto lister = std::make_unique<Lister>(directory, std::move(viewpoint), std::move(request));
  RETURN_IF_ERROR(lister->Select());
  return std::unique_ptr<Listing>(std::move(lister));
}

}  // namespace drover::directory
