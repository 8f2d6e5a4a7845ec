#include "accounting/selection.h"

#include <algorithm>
#include <type_traits>

#include "accounting/schema.h"

namespace drover {
namespace {

// Both well under the databases' own limits.
constexpr size_t kMaxListedValues = 10'000;
constexpr size_t kMaxConstraints = 100;
// Beyond this, all tasks from the lowest to the highest are read.
constexpr size_t kMaxTaskRangesLookedUp = 1000;

void Append(SqlCondition& condition, std::string_view joint, std::string_view text,
            const SqlValues& values) {
  if (!condition.text.empty()) condition.text += joint;
  condition.text.append("(").append(text).append(")");
  condition.values.insert(condition.values.end(), values.begin(), values.end());
}

void Require(SqlCondition& condition, std::string_view text, const SqlValues& values) {
  Append(condition, " AND ", text, values);
}

template <class T>
void RequireOneOf(SqlCondition& condition, std::string_view column, const std::vector<T>& list) {
  if (list.empty()) return;
  SqlValues values;
  std::string text = std::string(column) + " IN (";
  for (const T& item : list) {
    text += values.empty() ? "?" : ", ?";
    if constexpr (std::is_enum_v<T>) {
      values.emplace_back(ToColumn(item));
    } else {
      values.emplace_back(item);
    }
  }
  Require(condition, text + ")", values);
}

void RequireWithin(SqlCondition& condition, std::string_view column,
                   const std::optional<CountRange>& range) {
  if (!range) return;
  const auto clamp = [](uint64_t n) {
    return static_cast<int64_t>(std::min<uint64_t>(n, INT64_MAX));
  };
  Require(condition, std::string(column) + " BETWEEN ? AND ?",
          {clamp(range->min), clamp(range->max)});
}

// A job is in a final state only at the moment when it ends.
SqlCondition WasInState(const std::vector<JobState>& states, int64_t from, int64_t to) {
  // Times are shown in seconds, and a job that left a state in the first one was not in it.
  const int64_t after = std::min(from, kNotEnded - 1000) / 1000 * 1000 + 1000;
  const auto has = [&](JobState state) {
    return std::find(states.begin(), states.end(), state) != states.end();
  };
  SqlCondition any;
  if (has(JobState::kPending)) {
    Append(any, " OR ", "eligible_ms <= ? AND COALESCE(start_ms, end_ms) >= ?", {to, after});
  }
  if (has(JobState::kRunning)) Append(any, " OR ", "start_ms <= ? AND end_ms >= ?", {to, after});
  if (has(JobState::kSuspended)) {
    // Only the total and the last change are kept, so several suspensions count as one.
    Append(any, " OR ", "suspend_ms - suspended_for_ms <= ? AND (state = ? OR suspend_ms >= ?)",
           {to, ToColumn(JobState::kSuspended), after});
  }
  std::vector<JobState> final_states = states;
  std::erase_if(final_states, [](JobState state) { return !HasEnded(state); });
  if (!final_states.empty()) {
    SqlCondition ended = {"end_ms <= ?", {to}};
    RequireOneOf(ended, "state", final_states);
    Append(any, " OR ", ended.text, ended.values);
  }
  return any;
}

void RequireWindow(SqlCondition& condition, const HistoryQuery& query, Time now) {
  const int64_t from = ToColumn(query.from);
  const int64_t to = ToColumn(IsSet(query.to) ? query.to : now);
  Require(condition, "end_ms >= ?", {from});
  // Without an end to the window, not even a clock that was set back can hide a job named by id.
  if (IsSet(query.to)) Require(condition, "submit_ms <= ?", {to});
  if (!query.filter.states.empty()) {
    const SqlCondition in_state = WasInState(query.filter.states, from, to);
    Require(condition, in_state.text, in_state.values);
  } else if (query.filter.jobs.empty()) {
    Require(condition, "COALESCE(eligible_ms, start_ms) <= ?", {to});
  }
}

// Gathers the tasks of the references that share a key.
template <class Key, class Tasks, class KeyOf>
void Gather(const std::vector<JobRef>& refs, KeyOf key_of, std::map<Key, Tasks>& gathered) {
  std::map<Key, std::vector<IdSet::Range>> ranges;
  for (const JobRef& ref : refs) {
    gathered[key_of(ref)].all |= ref.tasks.empty();
    for (const IdSet::Range& range : ref.tasks.ranges()) ranges[key_of(ref)].push_back(range);
  }
  for (auto& [key, list] : ranges) gathered[key].some = IdSet::FromRanges(std::move(list));
}

template <class Map>
const typename Map::mapped_type* Find(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

// `by_id` and `by_array` are what was asked of the job's own id and of its array's.
template <class Tasks>
bool Covers(const Tasks* by_id, const Tasks* by_array, const Job& job) {
  if (by_id != nullptr && by_id->all) return true;
  if (by_array == nullptr || job.array.tasks.empty()) return false;
  if (by_array->all) return true;
  if (job.array.single) return by_array->some.Contains(job.array.tasks.front());
  return !by_array->some.Intersection(job.array.tasks).empty();
}

}  // namespace

Result<SqlCondition> JobCondition(const HistoryQuery& query, Time now) {
  const JobFilter& filter = query.filter;
  if (query.constraints.size() > kMaxConstraints) {
    return Fail("a query may name at most {} constraints", kMaxConstraints);
  }
  if (filter.users.size() + filter.states.size() + filter.partitions.size() + filter.names.size() +
          filter.accounts.size() + filter.qos.size() + filter.wckeys.size() + query.groups.size() +
          query.reasons.size() + filter.associations.size() + filter.reservations.size() +
          query.starters.size() >
      kMaxListedValues) {
    return Fail("a query may list at most {} values, apart from jobs and nodes", kMaxListedValues);
  }
  SqlCondition condition;
  RequireWindow(condition, query, now);
  RequireOneOf(condition, "uid", filter.users);
  RequireOneOf(condition, "gid", query.groups);
  RequireOneOf(condition, "partitions", filter.partitions);
  RequireOneOf(condition, "name", filter.names);
  RequireOneOf(condition, "account", filter.accounts);
  RequireOneOf(condition, "qos", filter.qos);
  RequireOneOf(condition, "wckey", filter.wckeys);
  RequireOneOf(condition, "association", filter.associations);
  RequireOneOf(condition, "reservation", filter.reservations);
  RequireOneOf(condition, "starter", query.starters);
  RequireOneOf(condition, "blocked_by", query.reasons);
  RequireWithin(condition, "nodes", query.node_count);
  RequireWithin(condition, "cpus", query.cpu_count);
  RequireWithin(condition, "limit_minutes", query.limit_minutes);
  for (const std::string& constraint : query.constraints) {
    Require(condition, "INSTR(constraints, ?) > 0", {constraint});
  }
  return condition;
}

Selection::Selection(const HistoryQuery& query)
    : query_(query), sorted_nodes_(query.filter.nodes.begin(), query.filter.nodes.end()) {
  std::sort(sorted_nodes_.begin(), sorted_nodes_.end());
  const std::vector<JobRef>& refs = query.filter.jobs;
  Gather(refs, [](const JobRef& ref) { return std::pair(ref.id, ref.step); }, named_);
  Gather(refs, [](const JobRef& ref) { return ref.id; }, named_with_any_step_);
}

std::vector<Selection::WantedRows> Selection::RowsWanted() const {
  std::vector<WantedRows> wanted;
  for (const auto& [id, tasks] : named_with_any_step_) {
    wanted.push_back({id, tasks.all ? 0 : kSharedTask, kSharedTask});
    if (tasks.all) continue;
    std::vector<IdSet::Range> ranges = tasks.some.ranges();
    if (ranges.size() > kMaxTaskRangesLookedUp) ranges = {{tasks.some.front(), tasks.some.back()}};
    for (const IdSet::Range& range : ranges) wanted.push_back({id, range.first, range.last});
  }
  return wanted;
}

bool Selection::Overlaps(int64_t start_ms, int64_t end_ms) const {
  return end_ms >= ToColumn(query_.from) && (!IsSet(query_.to) || start_ms <= ToColumn(query_.to));
}

bool Selection::Narrow(Job& job) const {
  const auto is_wanted = [this](const NodeShare& share) { return WantsNode(share.node); };
  if (!sorted_nodes_.empty() &&
      std::none_of(job.allocation.begin(), job.allocation.end(), is_wanted)) {
    return false;
  }
  if (named_.empty()) return true;
  const Tasks* const by_id = Find(named_with_any_step_, job.id);
  const Tasks* const by_array = Find(named_with_any_step_, job.array.id);
  if (!Covers(by_id, by_array, job)) return false;
  if (by_array != nullptr && !by_array->all && !job.array.single && !(by_id && by_id->all)) {
    job.array.tasks = job.array.tasks.Intersection(by_array->some);
    job.array.single = job.array.tasks.size() == 1;
  }
  return true;
}

bool Selection::WantsWhole(const Job& job) const { return named_.empty() || Names(job, {}); }

bool Selection::WantsStep(const Job& job, const Step& step) const {
  const auto is_wanted = [this](const StepNode& part) { return WantsNode(part.node); };
  if (!sorted_nodes_.empty() && std::none_of(step.nodes.begin(), step.nodes.end(), is_wanted)) {
    return false;
  }
  return WantsWhole(job) || Names(job, step.id);
}

bool Selection::Names(const Job& job, std::optional<StepId> step) const {
  return Covers(Find(named_, {job.id, step}), Find(named_, {job.array.id, step}), job);
}

bool Selection::WantsNode(std::string_view node) const {
  return std::binary_search(sorted_nodes_.begin(), sorted_nodes_.end(), node);
}

}  // namespace drover
