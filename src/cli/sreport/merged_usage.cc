#include "cli/sreport/merged_usage.h"

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "base/text.h"

namespace drover::sreport {
namespace {

// Returns the place of each of `added` in `sums`.
std::vector<size_t> AddResources(const std::vector<ResourceUse>& added,
                                 std::vector<ResourceUse>& sums) {
  using Use = ResourceUse;
  std::vector<size_t> places;
  for (const Use& use : added) {
    auto sum = std::ranges::find(sums, use.tres, &Use::tres);
    if (sum == sums.end()) sum = sums.insert(sum, {use.tres});
    for (const auto figure : {&Use::count, &Use::reported, &Use::allocated, &Use::down,
                              &Use::planned_down, &Use::planned, &Use::idle, &Use::overcommitted})
      (*sum).*figure += use.*figure;
    places.push_back(static_cast<size_t>(sum - sums.begin()));
  }
  return places;
}

std::string UnitedList(const std::string& list, const std::string& more) {
  std::vector<std::string> names = SplitList(list);
  for (std::string& name : SplitList(more)) {
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return Join(names, ",");
}

// Keeps the order of a tree: a group, its users, then the groups beneath it.
class RowSums {
 public:
  RowSums(size_t resource_count, bool by_user_alone)
      : resource_count_(resource_count), by_user_alone_(by_user_alone) {}

  void Add(const std::vector<UsageRow>& rows, const std::vector<size_t>& places) {
    auto next = rows_.begin();
    for (const UsageRow& row : rows) {
      const auto [entry, is_new] = index_.try_emplace({row.user, by_user_alone_ ? "" : row.group});
      if (is_new) {
        while (row.user.empty() && next != rows_.end() &&
               (!next->user.empty() || next->depth > row.depth))
          ++next;
        entry->second = rows_.insert(
            next, {row.user, row.group, row.depth, std::vector<uint64_t>(resource_count_)});
      }
      UsageRow& sum = *entry->second;
      if (by_user_alone_) sum.group = UnitedList(sum.group, row.group);
      for (size_t i = 0; i < std::min(places.size(), row.seconds.size()); ++i)
        sum.seconds[places[i]] += row.seconds[i];
      next = std::next(entry->second);
    }
  }

  std::vector<UsageRow> rows() const { return {rows_.begin(), rows_.end()}; }

 private:
  const size_t resource_count_;
  const bool by_user_alone_;
  std::list<UsageRow> rows_;
  std::map<std::pair<std::string, std::string>, std::list<UsageRow>::iterator> index_;
};

}  // namespace

UsageReport MergeUsage(const ReportUsage& request, const std::vector<UsageReport>& parts) {
  using enum ReportUsage::Kind;
  UsageReport whole;
  std::vector<std::vector<size_t>> places;
  places.reserve(parts.size());
  for (const UsageReport& part : parts)
    places.push_back(AddResources(part.resources, whole.resources));
  RowSums sums(whole.resources.size(), request.kind == kUsers);
  for (size_t i = 0; i < parts.size(); ++i) sums.Add(parts[i].rows, places[i]);
  whole.rows = sums.rows();
  const bool ranked =
      request.kind == kUsersByAccount || request.kind == kUsers || request.kind == kUsersByWckey;
  if (ranked && !whole.resources.empty()) {
    std::ranges::stable_sort(whole.rows, std::greater(),
                             [](const UsageRow& row) { return row.seconds.front(); });
  }
  if (request.top_count != 0 && whole.rows.size() > request.top_count)
    whole.rows.resize(request.top_count);
  return whole;
}

}  // namespace drover::sreport
