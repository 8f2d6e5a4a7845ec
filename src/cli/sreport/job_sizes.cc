#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "base/users.h"
#include "cli/sreport/reports.h"
#include "model/directory.h"
#include "model/tres.h"

namespace drover::sreport {
namespace {

constexpr size_t kMaxSizes = 1024;
constexpr int kSizeWidth = 13;
constexpr int kSizeWidthWithPercentage = 20;

// Which rows an account's jobs count in.
class AccountRows {
 public:
  AccountRows(const Conditions& conditions, const std::vector<UsageRow>& tree)
      : conditions_(conditions) {
    for (const std::string& account : conditions.request.accounts) named_.insert(ToLower(account));
    if (named_.empty() && !conditions.flat) named_.emplace(kRootName);
    std::vector<std::string> path;
    for (const UsageRow& row : tree) {
      path.resize(row.depth);
      if (!path.empty()) parents_[row.group] = path.back();
      path.push_back(row.group);
    }
  }

  std::vector<std::string> RowsOf(std::string account) const {
    if (account.empty()) account = kRootName;
    if (conditions_.flat) {
      return named_.empty() || named_.contains(account) ? std::vector{account}
                                                        : std::vector<std::string>();
    }
    std::vector<std::string> rows;
    for (std::string child; !account.empty(); child = std::exchange(account, ParentOf(account))) {
      const std::string& row = conditions_.account_as_parent ? child : account;
      if (named_.contains(account) && !row.empty()) rows.push_back(row);
    }
    return rows;
  }

 private:
  std::string ParentOf(const std::string& account) const {
    if (account == kRootName) return "";
    const auto found = parents_.find(account);
    return found == parents_.end() ? std::string(kRootName) : found->second;
  }

  const Conditions& conditions_;
  std::set<std::string> named_;
  std::map<std::string, std::string> parents_;
};

// The least size of each column. Empty: a column for each size that occurs.
Result<std::set<uint64_t>> ParseGrouping(std::string_view text) {
  std::set<uint64_t> sizes;
  if (Abbreviates(text, "individual", 1)) return sizes;
  sizes.insert(0);
  for (const std::string& item : SplitList(text)) {
    const Result<uint64_t> size = ParseUnsigned(item);
    if (!size.ok()) return Fail("Grouping: {}", size.error().message);
    sizes.insert(*size);
  }
  return sizes;
}

Result<HistoryQuery> QueryOf(const Conditions& conditions) {
  HistoryQuery query = {.filter = conditions.jobs,
                        .from = conditions.request.from,
                        .to = conditions.request.to - Duration(1),
                        .every_attempt = true,
                        .groups = conditions.groups};
  query.filter.states = {JobState::kRunning};
  query.filter.nodes = conditions.request.nodes;
  query.filter.wckeys = conditions.request.wckeys;
  for (const std::string& user : conditions.request.users) {
    ASSIGN_OR_RETURN(query.filter.users.emplace_back(), ParseUid(user));
  }
  return query;
}

// A job's record has only the total of its suspensions, which is taken to end with the last.
uint64_t SecondsRun(const Job& job, const ReportUsage& period) {
  const auto within = [&](Time from, Time to) {
    return std::max<int64_t>(
        UnixSeconds(std::min(to, period.to)) - UnixSeconds(std::max(from, period.from)), 0);
  };
  Time stop = HasEnded(job.state) ? job.end_time : period.to;
  if (job.state == JobState::kSuspended) stop = job.suspend_time;
  const int64_t paused =
      within(job.suspend_time - std::chrono::round<std::chrono::seconds>(job.suspended_for),
             job.suspend_time);
  return static_cast<uint64_t>(std::max<int64_t>(within(job.start_time, stop) - paused, 0));
}

struct Sums {
  std::set<uint64_t> sizes;
  bool individual = false;
  // By cluster and label, then least size.
  std::map<std::pair<std::string, std::string>, std::map<uint64_t, uint64_t>> rows;
};

std::vector<std::string> LabelsOf(const Job& job, const AccountRows& accounts, SizesBy by) {
  std::vector<std::string> labels = accounts.RowsOf(ToLower(job.request->account));
  if (by == SizesBy::kAccount || labels.empty()) return labels;
  const std::string wckey = ToLower(job.request->wckey.substr(job.request->wckey.starts_with('*')));
  if (wckey.empty()) return {};
  if (by == SizesBy::kWckey) return {wckey};
  for (std::string& label : labels) label.append(":").append(wckey);
  return labels;
}

void AddSizeColumns(const Sums& sums, const Settings& settings, Table& table) {
  const std::string_view noun = settings.tres.empty() ? "CPUs" : "TRES";
  const bool wide = settings.unit.seconds != 0 && settings.unit.with_percentage;
  for (auto size = sums.sizes.begin(); size != sums.sizes.end(); ++size) {
    const auto next = std::next(size);
    const std::string range = sums.individual            ? std::to_string(*size)
                              : next == sums.sizes.end() ? fmt::format(">= {}", *size)
                                                         : fmt::format("{}-{}", *size, *next - 1);
    table.columns.push_back(
        {fmt::format("{} {}", range, noun), wide ? kSizeWidthWithPercentage : kSizeWidth});
  }
  table.columns.push_back({"% of cluster", 12});
}

void AddFigures(const Sums& sums, bool counts, Table& table) {
  const auto total_of = [](const std::map<uint64_t, uint64_t>& by_size) {
    uint64_t total = 0;
    for (const auto& [size, sum] : by_size) total += sum;
    return total;
  };
  std::map<std::string, double> of_cluster;
  for (const auto& [label, by_size] : sums.rows)
    of_cluster[label.first] += static_cast<double>(total_of(by_size));
  auto cells = table.rows.begin();
  for (const auto& [label, by_size] : sums.rows) {
    const uint64_t total = total_of(by_size);
    for (const uint64_t size : sums.sizes) {
      const uint64_t sum = by_size.contains(size) ? by_size.at(size) : 0;
      cells->push_back(counts ? Cell{std::to_string(sum)} : Cell{"", sum, total});
    }
    cells++->push_back({fmt::format(
        "{:.2f}%", total == 0 ? 0 : static_cast<double>(total) / of_cluster[label.first] * 100)});
  }
}

Result<Table> TableOf(const Sums& sums, const Settings& settings, const Conditions& conditions,
                      SizesBy by) {
  const std::string_view names[] = {"Clusters", by == SizesBy::kWckey ? "Wckey" : "Account"};
  ASSIGN_OR_RETURN(
      const std::vector<FieldChoice> choices,
      ParseFormat(names, SplitList(conditions.format).empty() ? fmt::format("Cluster,{}", names[1])
                                                              : conditions.format));
  Table table = {fmt::format("Job Sizes {}{}\n", by == SizesBy::kWckey ? "by Wckey " : "",
                             LongPeriodText(conditions.request))};
  if (!settings.tres.empty())
    table.title += fmt::format("TRES type is {}\n", Printable(settings.tres));
  table.title += conditions.count_jobs ? "Units are in number of jobs ran\n"
                                       : fmt::format("Time reported in {}\n", settings.unit.title);
  for (const FieldChoice& choice : choices) {
    const int width = choice.place == 1 && by == SizesBy::kAccountAndWckey ? -20 : 9;
    table.columns.push_back(
        {choice.place == 0 ? "Cluster" : std::string(names[1]), choice.width.value_or(width)});
  }
  AddSizeColumns(sums, settings, table);
  for (const auto& [label, by_size] : sums.rows) {
    std::vector<Cell>& cells = table.rows.emplace_back();
    cells.reserve(table.columns.size());
    for (const FieldChoice& choice : choices)
      cells.push_back({choice.place == 0 ? label.first : label.second});
  }
  AddFigures(sums, conditions.count_jobs, table);
  return table;
}

Status AddCluster(Settings& settings, const Conditions& conditions, const std::string& cluster,
                  SizesBy by, Sums& sums) {
  ASSIGN_OR_RETURN(HistoryQuery query, QueryOf(conditions));
  ASSIGN_OR_RETURN(
      const UsageReport tree,
      Fetch(settings, {.kind = ReportUsage::Kind::kAccounts, .cluster = cluster}, "cpu"));
  if (tree.resources.size() != 1) {
    return Fail(
        " Job report only supports a single --tres type.\n"
        " Generate a separate report for each TRES type.");
  }
  const AccountRows accounts(conditions, tree.rows);
  const std::string& shown_cluster = conditions.summed_as.empty() ? cluster : conditions.summed_as;
  const auto add = [&](const Job& job) {
    const uint64_t size = AmountOf(Allocated(job), tree.resources.front().tres);
    if (size == 0 || sums.sizes.size() > kMaxSizes) return;
    for (const std::string& label : LabelsOf(job, accounts, by)) {
      if (sums.individual) sums.sizes.insert(size);
      sums.rows[{shown_cluster, label}][*std::prev(sums.sizes.upper_bound(size))] +=
          conditions.count_jobs ? 1 : size * SecondsRun(job, conditions.request);
    }
  };
  return settings.session.client->Stream(ListHistory{std::move(query), cluster},
                                         [&](HistoryRows& part) {
                                           for (const HistoryRow& row : part.rows) add(row.job);
                                         });
}

}  // namespace

Result<Table> JobSizes(Settings& settings, const Conditions& conditions,
                       const std::vector<std::string>& clusters, SizesBy by) {
  Sums sums;
  ASSIGN_OR_RETURN(sums.sizes, ParseGrouping(conditions.grouping));
  sums.individual = sums.sizes.empty();
  for (const std::string& cluster : clusters)
    RETURN_IF_ERROR(AddCluster(settings, conditions, cluster, by, sums));
  if (sums.sizes.size() > kMaxSizes) return Fail("a report may have at most {} sizes", kMaxSizes);
  return TableOf(sums, settings, conditions, by);
}

}  // namespace drover::sreport
