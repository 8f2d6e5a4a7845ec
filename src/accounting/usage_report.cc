#include "accounting/usage_report.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "accounting/cluster_usage.h"
#include "base/text.h"
#include "model/directory_index.h"

namespace drover {
namespace {

using Kind = ReportUsage::Kind;
using Rows = std::vector<UsageRow>;
using Names = std::set<std::string>;

Names InLowerCase(const std::vector<std::string>& list) {
  Names names;
  for (const std::string& name : list) names.insert(ToLower(name));
  return names;
}

bool Selects(const Names& names, const std::string& name) {
  return names.empty() || names.contains(name);
}

void AddUp(const std::vector<uint64_t>& part, std::vector<uint64_t>& sum) {
  sum.resize(std::max(sum.size(), part.size()));
  for (size_t i = 0; i < part.size(); ++i) sum[i] += part[i];
}

bool MaySeeAccount(const ReportContext& context, const std::string& account) {
  return !context.only_of || context.directory->IsCoordinatorOf(*context.only_of, account);
}

// Of each user and account, or user and wckey, that used anything; by that name and then by user.
Result<Rows> ReadUsers(UsageReader& usage, const ReportUsage& request, Period period,
                       const ReportContext& context) {
  const bool by_wckey = request.kind == Kind::kWckeys || request.kind == Kind::kUsersByWckey;
  const bool whole_tree = request.kind == Kind::kAccountTree && request.users.empty();
  const Names users(request.users.begin(), request.users.end());
  const Names groups =
      whole_tree ? Names() : InLowerCase(by_wckey ? request.wckeys : request.accounts);
  ASSIGN_OR_RETURN(const auto all,
                   usage.List(by_wckey ? Series::Kind::kWckey : Series::Kind::kAccount));
  std::map<std::pair<std::string, std::string>, std::vector<uint64_t>> sums;
  for (const auto& [series, found] : all) {
    const std::string group = series.name.empty() ? std::string(kRootName) : series.name;
    if (!Selects(users, series.user) || !Selects(groups, group)) continue;
    if (context.only_of && series.user != *context.only_of &&
        (by_wckey || !MaySeeAccount(context, group))) {
      continue;
    }
    ASSIGN_OR_RETURN(const Amounts used, usage.Sum(found, period.from, period.to));
    if (used.empty()) continue;
    std::vector<uint64_t>& sum = sums[{group, series.user}];
    sum.resize(request.tres.size());
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += AmountOf(used, request.tres[i]);
  }
  Rows rows;
  rows.reserve(sums.size());
  for (auto& [key, sum] : sums) rows.push_back({key.second, key.first, 0, std::move(sum)});
  return rows;
}

// An account that the directory lacks, or no longer has, hangs from the root.
class AccountTree {
 public:
  AccountTree(const ReportContext& context, const std::vector<std::string>& tops)
      : context_(context), tops_(InLowerCase(tops)) {}

  void Add(const std::string& account) {
    for (std::string name = account; name != kRootName;) {
      std::string parent = ParentOf(name);
      if (!nodes_[parent].children.insert(name).second) break;
      name = std::move(parent);
    }
  }

  void Add(UsageRow user) {
    Add(user.group);
    for (std::string name = user.group;; name = ParentOf(name)) {
      AddUp(user.seconds, nodes_[name].seconds);
      if (name == kRootName) break;
    }
    Rows& users = nodes_[user.group].users;
    users.push_back(std::move(user));
  }

  Rows Flatten() {
    Rows rows;
    if (nodes_.empty()) return rows;
    struct Visit {
      std::string account;
      uint32_t depth = 0;
      bool selected = false;
    };
    std::vector<Visit> left = {{std::string(kRootName)}};
    while (!left.empty()) {
      Visit visit = std::move(left.back());
      left.pop_back();
      Node& node = nodes_[visit.account];
      visit.selected = visit.selected || Selects(tops_, visit.account);
      if (visit.selected && MaySeeAccount(context_, visit.account))
        rows.push_back({"", visit.account, visit.depth++, std::move(node.seconds)});
      for (UsageRow& user : node.users) {
        user.depth = visit.depth;
        if (visit.selected) rows.push_back(std::move(user));
      }
      for (auto child = node.children.rbegin(); child != node.children.rend(); ++child)
        left.push_back({*child, visit.depth, visit.selected});
    }
    return rows;
  }

 private:
  struct Node {
    std::vector<uint64_t> seconds;
    Rows users;
    Names children;
  };

  std::string ParentOf(const std::string& account) const {
    const Association* own = context_.directory->OfAccount(account);
    const Association* parent = own == nullptr ? nullptr : context_.directory->ParentOf(*own);
    return parent == nullptr ? std::string(kRootName) : parent->account;
  }

  const ReportContext& context_;
  const Names tops_;
  std::map<std::string, Node> nodes_;
};

Rows ListAccounts(const ReportContext& context) {
  AccountTree tree(context, {});
  for (const Association* association : context.directory->InTreeOrder()) {
    if (association->user.empty()) tree.Add(association->account);
  }
  return tree.Flatten();
}

Rows MergeAccounts(const Rows& rows) {
  std::map<std::string, UsageRow> users;
  for (const UsageRow& row : rows) {
    UsageRow& merged = users.try_emplace(row.user, UsageRow{row.user}).first->second;
    merged.group.append(merged.group.empty() ? "" : ", ").append(row.group);
    AddUp(row.seconds, merged.seconds);
  }
  Rows merged;
  merged.reserve(users.size());
  for (auto& [user, row] : users) merged.push_back(std::move(row));
  return merged;
}

Rows WithWckeySums(Rows users) {
  Rows rows;
  size_t sum = 0;
  for (UsageRow& user : users) {
    if (rows.empty() || rows[sum].group != user.group) {
      sum = rows.size();
      rows.push_back({.group = user.group});
    }
    AddUp(user.seconds, rows[sum].seconds);
    user.depth = 1;
    rows.push_back(std::move(user));
  }
  return rows;
}

Rows Arrange(Rows rows, const ReportUsage& request, const ReportContext& context) {
  if (request.kind == Kind::kWckeys) return WithWckeySums(std::move(rows));
  if (request.kind == Kind::kAccountTree) {
    if (!request.users.empty()) return rows;
    AccountTree tree(context, request.accounts);
    for (UsageRow& row : rows) tree.Add(std::move(row));
    return tree.Flatten();
  }
  if (request.kind == Kind::kUsers) rows = MergeAccounts(rows);
  std::ranges::stable_sort(rows, [](const UsageRow& a, const UsageRow& b) {
    return std::tie(b.seconds.front(), a.user) < std::tie(a.seconds.front(), b.user);
  });
  if (request.top_count != 0 && rows.size() > request.top_count) rows.resize(request.top_count);
  return rows;
}

}  // namespace

Result<UsageReport> MakeReport(ClusterTables tables, const ReportUsage& request,
                               const ReportContext& context) {
  CHECK(!request.tres.empty() && request.from <= request.to);
  ASSIGN_OR_RETURN(const int64_t purged_until,
                   tables.database.ReadInteger(
                       "SELECT usage_from_s FROM drover_clusters WHERE id = ?", {tables.cluster}));
  const Period period = {std::max(UnixSeconds(request.from), purged_until),
                         std::max(UnixSeconds(request.to), purged_until)};
  ASSIGN_OR_RETURN(UsageReader usage, UsageReader::Open(tables));
  UsageReport report;
  ASSIGN_OR_RETURN(report.resources, ReadCapacity(tables, period, request.tres));
  if (request.kind == Kind::kCluster) {
    for (ResourceUse& resource : report.resources)
      RETURN_IF_ERROR(ReadUtilisation(tables, usage, period, resource));
  } else if (request.kind == Kind::kReservations) {
    ASSIGN_OR_RETURN(report.reservations, ReadReservations(tables, usage, request, context.now));
  } else if (request.kind == Kind::kAccounts) {
    report.rows = ListAccounts(context);
  } else {
    ASSIGN_OR_RETURN(Rows users, ReadUsers(usage, request, period, context));
    report.rows = Arrange(std::move(users), request, context);
  }
  return report;
}

}  // namespace drover
