// show events.
#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/common/clusters.h"
#include "cli/sacctmgr/columns.h"

namespace drover::sacctmgr {
namespace {

enum class Kind : uint8_t { kBoth, kCluster, kNode };

struct Line {
  const ClusterEvent& event;
  Time now;
  bool of_node() const { return !event.node.empty(); }
};

std::string StateText(uint32_t state) {
  const bool fails = (state & ClusterEvent::kFail) != 0;
  const std::string name = fails                                 ? "FAIL"
                           : (state & ClusterEvent::kDrain) != 0 ? "DRAIN"
                           : (state & ClusterEvent::kDown) != 0  ? "DOWN"
                                                                 : "";
  return (state & ClusterEvent::kSilent) != 0 ? name + "*" : name;
}

std::string TimeText(Time time) { return IsSet(time) ? FormatTimeForUser(time) : "Unknown"; }

std::string DurationText(const Line& line) {
  const Time end = IsSet(line.event.end) ? line.event.end : std::max(line.now, line.event.start);
  return FormatLongDuration(std::chrono::seconds(UnixSeconds(end) - UnixSeconds(line.event.start)));
}

std::string UserText(const Line& line) {
  const uint32_t uid = line.event.reason_uid;
  return line.of_node() ? fmt::format("{}({})", UserName(uid), uid) : "";
}

struct Field {
  std::string_view name;
  size_t least_letters = 0;
  Column column;
  std::string (*text)(const Line& line) = nullptr;
};

using L = const Line&;

// An abbreviation means the first that it fits.
constexpr auto kFields = std::to_array<Field>({
    {"Clusters", 2, {"Cluster", 10, true}, [](L l) { return l.event.cluster; }},
    {"ClusterNodes", 8, {"Cluster Nodes", 20, true}, [](L l) { return l.event.cluster_nodes; }},
    {"CPUCount", 2, {"CPU Cnt", 7}, [](L l) { return std::to_string(l.event.cpus); }},
    {"Duration", 2, {"Duration", 13}, DurationText},
    {"End", 2, {"TimeEnd", 19}, [](L l) { return TimeText(l.event.end); }},
    {"Event",
     2,
     {"Event", 7, true},
     [](L l) { return std::string(l.of_node() ? "Node" : "Cluster"); }},
    {"EventRaw", 6, {"EventRaw", 8}, [](L l) { return std::string(l.of_node() ? "2" : "1"); }},
    {"NodeName", 1, {"NodeName", -15, true}, [](L l) { return l.event.node; }},
    {"Reason", 1, {"Reason", 30, true}, [](L l) { return l.event.reason; }},
    {"Start", 3, {"TimeStart", 19}, [](L l) { return TimeText(l.event.start); }},
    {"State", 4, {"State", 6, true}, [](L l) { return StateText(l.event.state); }},
    {"StateRaw", 6, {"StateRaw", 8}, [](L l) { return std::to_string(l.event.state); }},
    {"TimeEnd", 5, {"TimeEnd", 19}, [](L l) { return TimeText(l.event.end); }},
    {"TimeStart", 5, {"TimeStart", 19}, [](L l) { return TimeText(l.event.start); }},
    {"TRES", 2, {"TRES", 20, true}, [](L l) { return l.event.tres; }},
    {"Users", 1, {"User", 10, true}, UserText},
});

struct Question {
  ListEvents request;
  bool all_time = false;
  std::string clusters;
  std::string format;
  Kind kind = Kind::kBoth;
  std::set<std::string> nodes;
  std::vector<std::string> reasons;
  uint32_t states = 0;
  std::set<uint32_t> users;
  uint32_t min_cpus = 0;
  uint32_t max_cpus = UINT32_MAX;
};

Status ChooseKind(std::string_view value, Question& question) {
  std::set<Kind> kinds;
  for (const std::string& word : SplitList(value)) {
    if (!Abbreviates(word, "Cluster", 1) && !Abbreviates(word, "Node", 1))
      return Fail(" Unknown event type: {}  Valid events are Cluster and Node.", Quoted(word));
    kinds.insert(Abbreviates(word, "Node", 1) ? Kind::kNode : Kind::kCluster);
  }
  question.kind = kinds.size() == 1 ? *kinds.begin() : Kind::kBoth;
  return {};
}

Status AddStates(std::string_view value, Question& question) {
  for (const std::string& word : SplitList(value)) {
    const uint32_t bit = Abbreviates(word, "DOWN", 2)         ? ClusterEvent::kDown
                         : StartsWithIgnoreCase(word, "DR")   ? ClusterEvent::kDrain
                         : StartsWithIgnoreCase(word, "FAIL") ? ClusterEvent::kFail
                         : Abbreviates(word, "NO_RESPOND", 4) ? ClusterEvent::kSilent
                                                              : 0;
    if (bit == 0)
      return Fail(" Unknown node state {}; use DOWN, DRAIN, FAIL or NO_RESPOND", Quoted(word));
    question.states |= bit;
  }
  return {};
}

Status ReadCondition(const std::string& key, const std::string& value, Question& question) {
  const auto is = [&](std::string_view name, size_t least) {
    return Abbreviates(key, name, least);
  };
  if (is("Clusters", 1)) {
    question.clusters += value + ',';
  } else if (is("CondFlags", 2) && Abbreviates(value, "Open", 1)) {
    question.request.only_open = true;
  } else if (is("Events", 2)) {
    return ChooseKind(value, question);
  } else if (is("End", 1) || is("Start", 4)) {
    ASSIGN_OR_RETURN(const Time time, ParseTime(value, WallClockNow(), Looking::kBack));
    (is("End", 1) ? question.request.to : question.request.from) = time;
    question.all_time = question.all_time || !is("End", 1);
  } else if (is("Format", 1)) {
    question.format += value + ',';
  } else if (is("MaxCpus", 2) || is("MinCpus", 2)) {
    ASSIGN_OR_RETURN(const uint32_t count, ParseUint32(value));
    (is("MaxCpus", 2) ? question.max_cpus : question.min_cpus) = count;
  } else if (is("Nodes", 1)) {
    ASSIGN_OR_RETURN(const std::vector<std::string> nodes, ExpandHostList(value));
    question.nodes.insert(nodes.begin(), nodes.end());
  } else if (is("Reason", 1)) {
    std::ranges::move(SplitList(ToLower(value)), std::back_inserter(question.reasons));
  } else if (is("States", 4)) {
    return AddStates(value, question);
  } else if (is("Users", 1)) {
    for (const std::string& name : SplitList(value)) {
      ASSIGN_OR_RETURN(const uint32_t uid, ParseUid(name));
      question.users.insert(uid);
    }
  } else {
    return Fail(" Unknown condition: {}={}", key, value);
  }
  return {};
}

Result<Question> ReadQuestion(Words words) {
  Question question;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals != std::string::npos) {
      RETURN_IF_ERROR(ReadCondition(word.substr(0, equals), word.substr(equals + 1), question));
    } else if (Abbreviates(word, "All_Clusters", 5)) {
      question.clusters += "all,";
    } else if (Abbreviates(word, "All_Time", 5)) {
      question.all_time = true;
    } else if (!Abbreviates(word, "Where", 5)) {
      RETURN_IF_ERROR(ChooseKind(word, question));
    }
  }
  if (!question.all_time && question.states != 0) {
    question.request.only_open = true;
  } else if (!question.all_time) {
    ASSIGN_OR_RETURN(const Time today, ParseTime("today", WallClockNow(), Looking::kBack));
    ASSIGN_OR_RETURN(question.request.from,
                     ParseTime("today", today - std::chrono::seconds(1), Looking::kBack));
  }
  if (SplitList(question.format).empty()) {
    question.format = question.kind == Kind::kCluster
                          ? "Cluster,TRES,TimeStart,TimeEnd,ClusterNodes"
                          : "Cluster,NodeName,TimeStart,TimeEnd,State,Reason,User";
  }
  return question;
}

bool Matches(const Question& question, const ClusterEvent& event) {
  const bool of_node = !event.node.empty();
  const auto in_reason = [&](const std::string& text) {
    return ToLower(event.reason).find(text) != std::string::npos;
  };
  return question.kind != (of_node ? Kind::kCluster : Kind::kNode) &&
         (question.nodes.empty() || question.nodes.contains(event.node)) &&
         (question.reasons.empty() || std::ranges::any_of(question.reasons, in_reason)) &&
         (question.states == 0 || (question.states & event.state) != 0) &&
         (question.users.empty() || (of_node && question.users.contains(event.reason_uid))) &&
         event.cpus >= question.min_cpus && event.cpus <= question.max_cpus;
}

}  // namespace

Status ShowEvents(Run& run, Words words) {
  ASSIGN_OR_RETURN(Question question, ReadQuestion(words));
  std::vector<const Field*> fields;
  std::vector<Column> columns;
  for (const std::string& item : SplitList(question.format)) {
    const std::string name = item.substr(0, item.find('%'));
    const auto* const field = std::ranges::find_if(
        kFields, [&](const Field& one) { return Abbreviates(name, one.name, one.least_letters); });
    if (field == kFields.end()) return Fail("Unknown field {}", Quoted(ToLower(name)));
    fields.push_back(field);
    RETURN_IF_ERROR(TakeWidth(item, columns.emplace_back(field->column)));
  }
  Client& store = *run.session.client;
  ASSIGN_OR_RETURN(const auto clusters, ClustersOfStore(store, question.clusters));
  bool header = run.header;
  for (const std::string& cluster : clusters) {
    question.request.cluster = cluster;
    RETURN_IF_ERROR(store.Stream(question.request, [&](EventRows& page) {
      if (std::exchange(header, false)) PrintHeader(run, columns);
      for (const ClusterEvent& event : page.rows) {
        if (!Matches(question, event)) continue;
        std::vector<std::string> cells;
        cells.reserve(fields.size());
        for (const Field* field : fields) cells.push_back(field->text({event, page.now}));
        PrintRow(run, columns, cells);
      }
    }));
  }
  return {};
}

}  // namespace drover::sacctmgr
