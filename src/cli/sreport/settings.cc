#include "cli/sreport/settings.h"

#include <algorithm>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"

namespace drover::sreport {
namespace {

using enum Subject;
using Value = std::string_view;

constexpr uint32_t kDefaultTopCount = 10;

// A name that is cut short means the first here that starts with it.
constexpr Unit kUnits[] = {{"Seconds", "Seconds", 1},
                           {"Minutes", "Minutes", 60},
                           {"Hours", "Hours", 3600},
                           {"Percent", "Percentage of Total", 0, true},
                           {"SecPer", "Seconds/Percentage of Total", 1, true},
                           {"MinPer", "Minutes/Percentage of Total", 60, true},
                           {"HourPer", "Hours/Percentage of Total", 3600, true}};

struct Reading : Conditions {
  Time now;
};

template <auto kList>
Status AddNames(Reading& reading, Value value) {
  for (std::string& name : SplitList(value)) (reading.request.*kList).push_back(std::move(name));
  return {};
}

template <auto kText>
Status AppendText(Reading& reading, Value value) {
  (reading.*kText).append(value).append(",");
  return {};
}

template <auto kEnd>
Status SetTime(Reading& reading, Value value) {
  const Result<Time> time = ParseTime(value, reading.now, Looking::kBack);
  if (!time.ok()) return Fail("Invalid time specification: {}", time.error().message);
  // The very beginning would read as not set.
  Time& end = reading.request.*kEnd;
  end = std::max<Time>(std::chrono::floor<std::chrono::seconds>(*time),
                       Time(std::chrono::seconds(1)));
  // A report's heading shows its last second, and scripts end their periods the same way.
  if (&end == &reading.request.to && value.ends_with("59:59")) end += std::chrono::seconds(1);
  return {};
}

Status AddGroups(Reading& reading, Value value) {
  for (const std::string& name : SplitList(value)) {
    ASSIGN_OR_RETURN(reading.groups.emplace_back(), ParseGid(name));
  }
  return {};
}

Status SetJobs(Reading& reading, Value value) {
  ASSIGN_OR_RETURN(reading.jobs.jobs, ParseJobRefs(value));
  return {};
}

Status SetNodes(Reading& reading, Value value) {
  ASSIGN_OR_RETURN(reading.request.nodes, ExpandHostList(value));
  return {};
}

Status SetTopCount(Reading& reading, Value value) {
  ASSIGN_OR_RETURN(reading.request.top_count, ParseUint32(value));
  return reading.request.top_count == 0 ? Fail("it must be at least 1") : Status();
}

template <class... Subjects>
constexpr uint32_t For(Subjects... subjects) {
  return ((1U << static_cast<uint32_t>(subjects)) | ...);
}

constexpr uint32_t kForAll = UINT32_MAX;

struct Condition {
  std::string_view name;
  size_t least = 1;  // Of its letters.
  uint32_t subjects = 0;
  Status (*set)(Reading&, Value) = nullptr;  // Null for a word without a value.
  bool Conditions::* flag = nullptr;
};

constexpr Condition kConditions[] = {
    {"Accounts", 1, For(kUsers, kTopUsers, kJobs), AddNames<&ReportUsage::accounts>},
    {"AcctAsParent", 5, For(kJobs), nullptr, &Conditions::account_as_parent},
    {"All_Clusters", 3, kForAll, nullptr, &Conditions::all_clusters},
    {"Clusters", 1, kForAll, AppendText<&Conditions::clusters>},
    {"End", 1, kForAll, SetTime<&ReportUsage::to>},
    {"FlatView", 4, For(kJobs), nullptr, &Conditions::flat},
    {"Format", 1, kForAll, AppendText<&Conditions::format>},
    {"GID", 2, For(kJobs), AddGroups},
    {"Group", 5, For(kTopUsers), nullptr, &Conditions::merge_accounts},
    {"Grouping", 2, For(kJobs),
     [](Reading& reading, Value value) {
       reading.grouping = value;
       return Status();
     }},
    {"Jobs", 1, For(kJobs), SetJobs},
    {"Names", 2, For(kReservations), AddNames<&ReportUsage::reservations>},
    {"Nodes", 2, For(kJobs, kReservations), SetNodes},
    {"Partitions", 2, For(kJobs),
     [](Reading& reading, Value value) {
       reading.jobs.partitions = SplitList(value);
       return Status();
     }},
    {"PrintJobCount", 5, For(kJobs), nullptr, &Conditions::count_jobs},
    {"Start", 1, kForAll, SetTime<&ReportUsage::from>},
    {"TopCount", 1, For(kTopUsers), SetTopCount},
    {"Tree", 4, For(kUsers, kWckeys), nullptr, &Conditions::tree},
    {"Users", 1, For(kUsers, kWckeys, kTopUsers, kJobs), AddNames<&ReportUsage::users>},
    {"Wckeys", 1, For(kWckeys, kJobs), AddNames<&ReportUsage::wckeys>},
};

// What a word that is no keyword names.
std::string_view DefaultCondition(Subject subject) {
  if (subject == kCluster || subject == kJobs) return "Clusters";
  return subject == kReservations ? "Names" : "Users";
}

Status Apply(Subject subject, std::string_view word, Reading& reading) {
  const size_t equals = word.find('=');
  const bool has_value = equals != std::string_view::npos;
  const std::string_view name = word.substr(0, equals);
  for (const Condition& condition : kConditions) {
    if ((condition.subjects & For(subject)) == 0 || has_value != (condition.set != nullptr) ||
        !Abbreviates(name, condition.name, condition.least)) {
      continue;
    }
    if (condition.flag != nullptr) reading.*condition.flag = true;
    const Status status = has_value ? condition.set(reading, word.substr(equals + 1)) : Status();
    return status.ok() ? status : Fail("{}: {}", condition.name, status.error().message);
  }
  if (has_value) return Fail(" Unknown condition: {}", word);
  return Apply(subject, fmt::format("{}={}", DefaultCondition(subject), word), reading);
}

Status CompletePeriod(ReportUsage& request, Time now) {
  ASSIGN_OR_RETURN(const Time today, ParseTime("today", now, Looking::kBack));
  if (!IsSet(request.to)) request.to = today;
  if (!IsSet(request.from)) {
    ASSIGN_OR_RETURN(request.from, ParseTime("today", today - Duration(1000), Looking::kBack));
  }
  // As in Slurm.
  if (request.to <= request.from) request.to = request.from + std::chrono::hours(1);
  request.to =
      std::clamp<Time>(std::chrono::floor<std::chrono::seconds>(now), request.from, request.to);
  return {};
}

}  // namespace

Result<Unit> ParseUnit(std::string_view text) {
  for (const Unit& unit : kUnits) {
    if (Abbreviates(text, unit.keyword, 1)) return unit;
  }
  return Fail(
      "unknown time format {}: use Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer",
      Quoted(text));
}

Result<Conditions> ParseConditions(Subject subject, Words words, Time now) {
  Reading reading = {{}, now};
  if (subject == kTopUsers) reading.request.top_count = kDefaultTopCount;
  for (const std::string& word : words) RETURN_IF_ERROR(Apply(subject, word, reading));
  RETURN_IF_ERROR(CompletePeriod(reading.request, now));
  return static_cast<Conditions&&>(reading);
}

}  // namespace drover::sreport
