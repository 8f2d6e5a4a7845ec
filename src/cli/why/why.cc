// drover why: shows the controller's explanation of a job or a node.
#include "cli/why/why.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/common/clusters.h"
#include "core/explain.h"
#include "model/explanation_names.h"

namespace drover {
namespace {

struct Settings {
  bool json = false;
  bool node = false;
};

template <bool Settings::* kFlag>
Status Set(Settings& settings, std::string_view) {
  settings.*kFlag = true;
  return {};
}

constexpr Option<Settings> kOptions[] = {
    {{"json", 0, "", "Print the answer as JSON"}, Set<&Settings::json>},
    {{"node", 0, "", "The name is a node's, though it looks like a job id"}, Set<&Settings::node>},
};

std::string LineOf(const Finding& finding) {
  std::string line = Printable(finding.text);
  if (IsSet(finding.time) && line.ends_with('.'))
    line.insert(line.size() - 1, fmt::format(" ({})", FormatTimeForUser(finding.time)));
  return fmt::format("{}{}\n", finding.is_item ? "  " : "", line);
}

std::string TextOf(const Explanation& answer) {
  std::string text;
  for (const Finding& finding : answer.findings) text += LineOf(finding);
  if (answer.remedies.empty()) return text;
  text += !answer.remedies.front().starts_now ? "\nWhat would help:\n"
          : answer.remedies.size() == 1       ? "\nThis would start it now:\n"
                                              : "\nAny one of these would start it now:\n";
  for (const Remedy& remedy : answer.remedies) {
    text += fmt::format("  {}:\n    {}\n", Printable(remedy.text),
                        Printable(remedy.command.empty() ? remedy.option : remedy.command));
  }
  return text;
}

void WriteText(JsonWriter& json, std::string_view key, const std::string& text) {
  json.Key(key);
  text.empty() ? json.Null() : json.String(text);
}

void WriteTime(JsonWriter& json, std::string_view key, Time time) {
  json.Key(key);
  IsSet(time) ? json.Integer(UnixSeconds(time)) : json.Null();
}

void WriteFact(JsonWriter& json, const Fact& fact) {
  json.Key(fact.key);
  if (fact.form == Fact::Form::kNumber) return json.Integer(fact.number);
  if (fact.form == Fact::Form::kFlag) return json.Bool(fact.number != 0);
  if (fact.form != Fact::Form::kList) return json.String(fact.text);
  json.BeginArray();
  for (const std::string& item : fact.list) json.String(item);
  json.EndArray();
}

// The items that follow a finding go inside it.
void WriteFindings(JsonWriter& json, std::span<const Finding> findings, bool are_items) {
  json.BeginArray();
  for (auto finding = findings.begin(); finding != findings.end();) {
    json.BeginObject();
    json.Key("kind").String(finding->kind);
    json.Key("text").String(finding->text);
    if (IsSet(finding->time)) WriteTime(json, "time", finding->time);
    for (const Fact& fact : finding->facts) WriteFact(json, fact);
    const auto items = ++finding;
    while (!are_items && finding != findings.end() && finding->is_item) ++finding;
    if (finding != items) WriteFindings(json.Key("items"), {items, finding}, true);
    json.EndObject();
  }
  json.EndArray();
}

Status WriteJson(const Explanation& answer) {
  JsonWriter json([](std::string_view bytes) { return WriteAll(STDOUT_FILENO, bytes); });
  json.BeginObject();
  WriteText(json, "job", answer.job);
  WriteText(json, "node", answer.node);
  WriteText(json, "state", answer.state);
  WriteText(json, "reason", answer.reason);
  WriteText(json, "cause", answer.cause);
  WriteText(json, "summary", answer.summary);
  WriteTime(json, "expected_start", answer.expected_start);
  WriteFindings(json.Key("findings"), answer.findings, false);
  json.Key("remedies").BeginArray();
  for (const Remedy& remedy : answer.remedies) {
    json.BeginObject();
    WriteText(json, "kind", remedy.kind);
    WriteText(json, "text", remedy.text);
    WriteText(json, "command", remedy.command);
    WriteText(json, "option", remedy.option);
    json.Key("starts_now").Bool(remedy.starts_now);
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  return json.Finish();
}

// squeue shows an array's waiting tasks as 7_[3-9%2], and people paste that.
Result<JobRef> ParseJob(std::string_view text) {
  if (text.find_first_of(",-%:") != std::string_view::npos) text = text.substr(0, text.find("_["));
  return ParseJobRef(text);
}

// For a job that is not in the queue. The store has left out what the user may not see.
Result<Explanation> AskHistory(const JobRef& job, const std::string& cluster) {
  ASSIGN_OR_RETURN(Client store, OpenAccounting());
  const auto search = [&](const HistoryQuery& query) -> Result<std::vector<Job>> {
    std::vector<Job> jobs;
    const auto add = [&](HistoryRows& part) {
      for (HistoryRow& row : part.rows) jobs.push_back(std::move(row.job));
    };
    RETURN_IF_ERROR(store.Stream(ListHistory{query, cluster}, add));
    return jobs;
  };
  return ExplainFromHistory(job, Audience({}, true, nullptr), WallClockNow(), search);
}

Result<Explanation> Ask(const Explain& request) {
  ASSIGN_OR_RETURN(Client client, Client::Open());
  Result<Explanation> answer = client.Call(request);
  if (answer.ok() || answer.error().code != ErrorCode::kJobFinished || !request.job) return answer;
  return AskHistory(*request.job, client.cluster_name());
}

Status Run(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(
      const Arguments operands,
      ReadOptions<Settings>(kDroverWhy, kOptions, arguments, Operands::kMixWithOptions, settings));
  if (operands.size() != 1) return Fail(ErrorCode::kUsage, "give one job id or one node's name");
  Explain request;
  if (const Result<JobRef> job = ParseJob(operands.front()); job.ok() && !settings.node) {
    request.job = *job;
  } else {
    request.node = operands.front();
  }
  ASSIGN_OR_RETURN(Explanation answer, Ask(request));
  NameUsers(answer);
  return settings.json ? WriteJson(answer) : WriteAll(STDOUT_FILENO, TextOf(answer));
}

}  // namespace

const Command kDroverWhy = {
    .name = "drover why",
    .synopsis = "[--json] JOB|NODE",
    .summary = "Say why a job waits or has ended, or why a node is idle or down",
    .details =
        "JOB is ID, ID_TASK or ID+COMPONENT. The first line of the answer is the cause.\n\n"
        "For a waiting job it goes on to the limit and who uses it up, or the nodes by what keeps "
        "the job off them; the jobs ahead; the expected start; and the smallest changes after "
        "which the scheduler would start it now. It changes nothing itself.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status status = Run(arguments);
          return status.ok() ? 0 : ReportError(kDroverWhy, status.error());
        },
};

}  // namespace drover
