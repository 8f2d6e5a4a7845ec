#include "accounting/directory_store.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "accounting/directory_tables.h"
#include "accounting/schema.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "directory/merge.h"

namespace drover {
namespace {

using directory::Key;

constexpr size_t kOriginBytes = 16;
constexpr int64_t kTransactionsInRead = 256;
constexpr size_t kBytesInPage = size_t{256} << 10;

// The columns that kSelectTransactions gives, in order.
constexpr std::array kSelected = {Key::kId,      Key::kTime,    Key::kAction,
                                  Key::kActor,   Key::kWhere,   Key::kInfo,
                                  Key::kCluster, Key::kAccount, Key::kUser};
constexpr const char* kSelectTransactions =
    "SELECT id, time_ms, action, actor, conditions, settings, clusters, accounts, users "
    "FROM drover_transactions WHERE id > ? AND time_ms >= ? AND time_ms <= ? ORDER BY id LIMIT ?";

std::string ActionOf(const ChangeDirectory& request) {
  constexpr std::array kVerbs = {"Add", "Modify", "Remove"};
  constexpr std::array kEntities = {"Clusters",      "Accounts", "Users",
                                    "Account Coord", "QOS",      "WCKeys"};
  if (request.verb == ChangeDirectory::Verb::kLoad) return "Load";
  return fmt::format("{} {}", kVerbs.at(static_cast<size_t>(request.verb)),
                     request.entity == DirectoryEntity::kFederation
                         ? "Federations"
                         : kEntities.at(static_cast<size_t>(request.entity)));
}

std::string Spell(const std::vector<Clause>& clauses) {
  directory::Names words;
  for (const auto& [key, value, op] : clauses) {
    const char* sign = op == Clause::Operator::kIs ? "" : op == Clause::Operator::kAdd ? "+" : "-";
    words.push_back(fmt::format("{}{}={}", ToLower(key), sign, value));
  }
  return Join(words, " ");
}

// The clusters, accounts and users that a change is about, as three lists.
std::array<std::string, 3> Affected(const DirectoryChange& change) {
  std::array<std::set<std::string>, 3> names;
  for (const Directory* rows : {&change.put, &change.removed}) {
    for (const auto& row : rows->clusters) names[0].insert(row->name);
    for (const auto& row : rows->accounts) names[1].insert(row->name);
    for (const auto& row : rows->users) names[2].insert(row->name);
    for (const auto& row : rows->associations) {
      names[0].insert(row->cluster);
      names[1].insert(row->account);
      if (!row->user.empty()) names[2].insert(row->user);
    }
  }
  const auto list = [&](size_t i) { return Join({names[i].begin(), names[i].end()}, ","); };
  return {list(0), list(1), list(2)};
}

class TransactionListing final : public directory::Listing {
 public:
  TransactionListing(Database& database, std::mutex& mutex) : database_(database), mutex_(mutex) {}

  Status Select(const directory::Viewpoint& viewpoint, const ListDirectory& request, Time now) {
    ASSIGN_OR_RETURN(where_, directory::Conditions::Parse(request.entity, request.where));
    ASSIGN_OR_RETURN(columns_, directory::FindColumns(request));
    for (const std::string& text : where_.Listed(Key::kStart)) {
      ASSIGN_OR_RETURN(start_, ParseTime(ToUpper(text), now, Looking::kBack));
    }
    for (const std::string& text : where_.Listed(Key::kEnd)) {
      ASSIGN_OR_RETURN(end_, ParseTime(ToUpper(text), now, Looking::kBack));
    }
    if (viewpoint.hidden.users || viewpoint.hidden.accounts) only_actor_ = viewpoint.actor.name;
    return {};
  }

  Result<DirectoryRows> NextPage() override {
    const std::scoped_lock lock(mutex_);
    DirectoryRows page;
    size_t bytes = 0;
    int64_t count = 0;
    const auto read = [&](const SqlRow& row) {
      last_id_ = row.Integer(0);
      ++count;
      if (!Matches(row)) return true;
      for (auto& cells = page.rows.emplace_back().items; const auto* column : columns_)
        bytes += sizeof(std::string) + cells.emplace_back(Cell(row, column->key)).size();
      return bytes < kBytesInPage;
    };
    RETURN_IF_ERROR(database_.InTransaction(Database::Access::kRead, [&] {
      return database_.Run(kSelectTransactions,
                           {last_id_, ToColumn(start_), ToColumn(end_), kTransactionsInRead}, read);
    }));
    finished_ = bytes < kBytesInPage && count < kTransactionsInRead;
    return page;
  }

  bool finished() const override { return finished_; }

 private:
  static std::string Cell(const SqlRow& row, Key key) {
    const auto* const place = std::ranges::find(kSelected, key);
    if (place == kSelected.end()) return "";
    const auto column = static_cast<int>(place - kSelected.begin());
    if (key == Key::kTime) return FormatTime(Time(Duration(row.Integer(column))));
    return key == Key::kId ? std::to_string(row.Integer(column)) : std::string(row.Bytes(column));
  }

  bool Matches(const SqlRow& row) const {
    for (const Key key : {Key::kCluster, Key::kAccount, Key::kUser, Key::kActor, Key::kId}) {
      if (where_.Has(key) && std::ranges::none_of(SplitList(Cell(row, key)), [&](const auto& name) {
            return where_.Allows(key, name);
          }))
        return false;
    }
    return where_.Allows(Key::kAction, ToLower(Cell(row, Key::kAction))) &&
           (!only_actor_ || *only_actor_ == Cell(row, Key::kActor));
  }

  Database& database_;
  std::mutex& mutex_;
  directory::Conditions where_;
  std::vector<const directory::Property*> columns_;
  std::optional<std::string> only_actor_;
  Time start_;
  Time end_ = Time::max();
  int64_t last_id_ = 0;
  bool finished_ = false;
};

Result<std::optional<std::string>> EarlierReport(Database& database, const directory::Actor& actor,
                                                 const std::string& request_id) {
  std::optional<std::string> report;
  RETURN_IF_ERROR(
      database.Run("SELECT report FROM drover_transactions WHERE request_id = ? AND actor = ?",
                   {request_id, KeyColumn(actor.name)}, [&](const SqlRow& row) {
                     report = row.Bytes(0);
                     return false;
                   }));
  return report;
}

// A store that has been restored from a backup wins, but uses no version or id again.
void StayAheadOf(const Directory& seen, Shared<Directory>& directory) {
  if (seen.origin != directory->origin ||
      (seen.version <= directory->version &&
       seen.last_association_id <= directory->last_association_id &&
       seen.last_qos_id <= directory->last_qos_id &&
       seen.last_wckey_id <= directory->last_wckey_id))
    return;
  Directory ahead = *directory;
  ahead.version = std::max(ahead.version, seen.version) + 1;
  ahead.last_association_id = std::max(ahead.last_association_id, seen.last_association_id);
  ahead.last_qos_id = std::max(ahead.last_qos_id, seen.last_qos_id);
  ahead.last_wckey_id = std::max(ahead.last_wckey_id, seen.last_wckey_id);
  directory = Share(std::move(ahead));
}

Shared<Directory> WithNewOrigin(Directory directory) {
  ++directory.version;
  directory.origin = RandomBytes(kOriginBytes);
  return Share(std::move(directory));
}

Status Replace(Shared<Directory>& directory, Result<Directory> next) {
  RETURN_IF_ERROR(next);
  if (next->version != directory->version) directory = Share(*std::move(next));
  return {};
}

}  // namespace

Result<std::unique_ptr<DirectoryStore>> DirectoryStore::Open(const std::string& path) {
  ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenStore(path, SchemaPart::kDirectory));
  return std::make_unique<DirectoryStore>(std::move(database));
}

Shared<Directory> DirectoryStore::latest() const {
  const std::scoped_lock lock(latest_mutex_);
  return latest_;
}

// The database differs from memory if it was restored, or if the answer to a commit was lost.
Result<Shared<Directory>> DirectoryStore::ReadStored() {
  ASSIGN_OR_RETURN(Directory stored, LockDirectoryHead(*database_));
  if (latest_ && stored.version == latest_->version && stored.origin == latest_->origin)
    return latest_;
  RETURN_IF_ERROR(ReadDirectoryRows(*database_, stored));
  return Share(std::move(stored));
}

Result<Shared<Directory>> DirectoryStore::Transact(
    const std::function<Status(Shared<Directory>&)>& change) {
  const std::scoped_lock lock(database_mutex_);
  Shared<Directory> next;
  const Status written = database_->InTransaction(Database::Access::kWrite, [&]() -> Status {
    ASSIGN_OR_RETURN(const Shared<Directory> stored, ReadStored());
    next = stored;
    if (stored->version == 0)
      next = latest_ ? latest_ : WithNewOrigin(directory::WithoutClusters());
    if (latest_) StayAheadOf(*latest_, next);
    RETURN_IF_ERROR(change(next));
    return next == stored ? Status() : WriteChange(*database_, Difference(*stored, *next));
  });
  RETURN_IF_ERROR(written);
  const std::scoped_lock publishing(latest_mutex_);
  return latest_ = next;
}

Result<Shared<Directory>> DirectoryStore::Load() {
  return Transact([](Shared<Directory>&) { return Status(); });
}

Result<Shared<Directory>> DirectoryStore::Register(const std::string& cluster,
                                                   const Directory& copy) {
  return Transact([&](Shared<Directory>& directory) {
    if (copy.version != 0 && copy.origin != directory->origin) directory = WithNewOrigin(copy);
    StayAheadOf(copy, directory);
    return Replace(directory, directory::WithCluster(*directory, {cluster}, ""));
  });
}

Result<Shared<Directory>> DirectoryStore::Enrol(const ClusterEntry& cluster, const Directory& copy,
                                                const std::string& default_qos) {
  std::vector<std::string> conflicts;
  Result<Shared<Directory>> enrolled = Transact([&](Shared<Directory>& directory) -> Status {
    // One that no store has had is only what a controller starts with.
    if (!copy.origin.empty() && copy.origin != directory->origin) {
      RETURN_IF_ERROR(
          Replace(directory, directory::Merge(directory, copy, cluster.name, conflicts)));
    }
    StayAheadOf(copy, directory);
    return Replace(directory, directory::WithCluster(*directory, cluster, default_qos));
  });
  if (!enrolled.ok()) return enrolled;
  for (const std::string& conflict : conflicts)
    LogWarning("cluster {} had another {}; the one here holds from now on", cluster.name, conflict);
  return enrolled;
}

Result<Shared<Directory>> DirectoryStore::EndDrain(const std::string& cluster, uint64_t version) {
  return Transact([&](Shared<Directory>& directory) {
    if (directory->version != version) return Status();
    return Replace(directory, directory::WithDrained(*directory, cluster));
  });
}

Result<DirectoryStore::Applied> DirectoryStore::Apply(const directory::Site& site,
                                                      const directory::Actor& actor,
                                                      const std::string& request_id,
                                                      const ChangeDirectory& request, Time now) {
  DirectoryOutcome outcome;
  const auto change = [&](Shared<Directory>& directory) -> Status {
    ASSIGN_OR_RETURN(const auto earlier, EarlierReport(*database_, actor, request_id));
    if (earlier) {
      outcome = {*earlier, true};
      return {};
    }
    ASSIGN_OR_RETURN(directory::Proposal proposal,
                     directory::Propose(directory, site, actor, request));
    outcome = std::move(proposal.outcome);
    if (request.preview || !outcome.found) return {};
    const auto [clusters, accounts, users] = Affected(Difference(*directory, proposal.next));
    directory = Share(std::move(proposal.next));
    return database_->Run(
        "INSERT INTO drover_transactions (time_ms, action, actor, conditions, settings, clusters, "
        "accounts, users, request_id, report) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {ToColumn(now), ActionOf(request), KeyColumn(actor.name), Spell(request.where),
         Spell(request.set), clusters, accounts, users, request_id, SqlBlob{outcome.report}});
  };
  ASSIGN_OR_RETURN(Shared<Directory> directory, Transact(change));
  return Applied{std::move(outcome), std::move(directory)};
}

Result<std::unique_ptr<directory::Listing>> DirectoryStore::List(directory::Viewpoint viewpoint,
                                                                 ListDirectory request, Time now) {
  if (request.entity != DirectoryEntity::kTransaction)
    return directory::Listing::Make(latest(), std::move(viewpoint), std::move(request));
  auto listing = std::make_unique<TransactionListing>(*database_, database_mutex_);
  RETURN_IF_ERROR(listing->Select(viewpoint, request, now));
  return std::unique_ptr<directory::Listing>(std::move(listing));
}

}  // namespace drover
