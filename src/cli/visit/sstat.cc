// sstat: asks the supervisors of running steps what their tasks have used.

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "step/visit.h"
// These come later, or a Route's kSrun would count as a shadow of the command's.
#include "base/text.h"
#include "cli/common/members.h"
#include "cli/sacct/table.h"
#include "cli/sacct/values.h"
#include "cli/visit/commands.h"
#include "step/descriptors.h"
#include "wire/client.h"

namespace drover {
namespace {

using sacct::Field;
using sacct::Layout;
using Value = std::string_view;

constexpr std::string_view kDefaultFormat =
    "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,"
    "MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,"
    "AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,"
    "MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,"
    "AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,"
    "TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutAve,"
    "TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,TRESUsageOutMinNode,"
    "TRESUsageOutMinTask,TRESUsageOutTot";

struct Settings : sacct::Settings {
  std::vector<std::string> jobs;
  bool all_steps = false;
  bool line_for_each_node = false;
};

template <auto kMember, auto kValue>
Status Set(Settings& settings, Value /*value*/) {
  settings.*kMember = kValue;
  return {};
}

Status AddJobs(Settings& settings, Value list) {
  for (std::string& job : SplitList(list)) settings.jobs.push_back(std::move(job));
  return {};
}

constexpr Option<Settings> kOptions[] = {
    {{"allsteps", 'a', "", "Every running step of a job for which none is named."},
     Set<&Settings::all_steps, true>},
    {{"format,fields", 'o', "LIST", "The fields to show, each NAME, NAME%WIDTH or NAME%-WIDTH."},
     [](Settings& settings, Value list) {
       settings.format.append(list).append(",");
       return Status();
     }},
    {{"helpformat", 'e', "", "List the fields."}, Set<&Settings::listing, sacct::Listing::kFields>},
    {{"jobs", 'j', "LIST", "These jobs: each ID or ID_TASK, with or without .STEP or .batch."},
     AddJobs},
    {{"noconvert", 0, "", "Show sizes in bytes."}, Set<&Settings::convert, false>},
    {{"noheader", 'n', "", "Leave out the header."}, Set<&Settings::header, false>},
    {{"parsable", 'p', "", "Put | after each field, and cut none short."},
     Set<&Settings::layout, Layout::kDelimitedAndEnded>},
    {{"parsable2", 'P', "", "As --parsable, without the last | of each line."},
     Set<&Settings::layout, Layout::kDelimited>},
    {{"pidformat", 'i', "", "Show JobID, Nodelist and Pids, with a line for each node."},
     [](Settings& settings, Value) {
       settings.line_for_each_node = true;
       settings.format += "JobID,Nodelist,Pids,";
       return Status();
     }},
    {{"verbose", 'v', "", "Say on standard error which nodes are asked."},
     Set<&Settings::verbose, true>},
};

// Those of sacct's that tell of a step's usage, and three of its own.
std::vector<Field> KnownFields() {
  std::vector<Field> fields;
  for (const Field& field : sacct::AllFields()) {
    const std::string_view name = field.name;
    if (field.lines == sacct::Lines::kMeasuredSteps || name == "NTasks" ||
        name.starts_with("ConsumedEnergy") || name.find("CPUFreq") != std::string_view::npos) {
      fields.push_back(field);
    }
    if (name == "JobID") fields.push_back({name, field.width, sacct::RawIdText});
    if (name == "NodeList") fields.push_back({"Nodelist", 20, field.value});
    if (name == "Partition") {
      fields.push_back({"Pids", 20, [](const sacct::Record& record) { return record.pids; }});
    }
  }
  return fields;
}

class Reporter {
 public:
  Reporter(const Settings& settings, Client& client, Tls& tls, sacct::Table& table)
      : settings_(settings), client_(client), tls_(tls), table_(table) {}

  // As in Slurm, a job or step that is not running costs a message, but is no failure.
  Status Report(const std::string& name) {
    // No job of Drover's has these steps.
    if (name.ends_with(".extern") || name.ends_with(".interactive")) return NotRunning(name);
    ASSIGN_OR_RETURN(const JobRef ref, ParseJobRef(name));
    RETURN_IF_ERROR(FollowJob(client_, ref));
    // An array's id means all its tasks that have started.
    std::vector<JobId> ids;
    const JobFilter started{
        .jobs = {{ref.id, ref.tasks}},
        .states = {JobState::kRunning, JobState::kSuspended, JobState::kStopped}};
    const Status listed = client_.Stream(ListJobs{started}, [&](JobRows& part) {
      for (const JobRow& row : part.rows) ids.push_back(row.job->id);
    });
    if (!listed.ok() && listed.error().code != ErrorCode::kNoSuchJob) return listed.error();
    if (ids.empty()) return ReportJob(name, ref);
    for (const JobId id : ids) RETURN_IF_ERROR(ReportJob(name, {id, {}, ref.step}));
    return {};
  }

  bool denied() const { return denied_; }

 private:
  using Answers = std::map<std::string, RunUsage>;

  Status ReportJob(const std::string& name, const JobRef& ref) {
    const Result<StepAccess> access = client_.Call(GetStepAccess{ref});
    if (!access.ok() && access.error().code == ErrorCode::kNoSuchJob) {
      return Warn(Fail("couldn't get steps for job {}", name.substr(0, name.find('.'))));
    }
    if (!access.ok() && access.error().code == ErrorCode::kDenied) {
      denied_ = true;
      return Warn(Fail("job {}: {}", name, access.error().message));
    }
    RETURN_IF_ERROR(access);
    std::vector<Shared<Step>> steps = access->job->steps;
    if (steps.empty() && ref.step) return NotRunning(name);
    if (!ref.step && !settings_.all_steps) {
      std::erase_if(steps, [](const Shared<Step>& step) { return !IsNumbered(step->id); });
      if (steps.size() > 1) steps.resize(1);
      if (steps.empty() && !access->job->steps.empty()) {
        Hint(kSstat, fmt::format("for the batch script, use {}.batch or --allsteps", name));
      }
    }
    if (steps.empty()) return Warn(Fail("no steps running for job {}", name));
    for (const Shared<Step>& step : steps) AddLines(*access, *step);
    return {};
  }

  Status NotRunning(const std::string& name) {
    return Warn(Fail("StepId={} not found running.", name));
  }

  Status Warn(const Error& error) {
    RETURN_IF_ERROR(table_.Flush());
    ReportError(kSstat, error);
    return {};
  }

  Answers AskNodes(const StepAccess& access, const Step& step) {
    if (settings_.verbose) {
      Inform(kSstat, fmt::format("asking {} about StepId={}.{}", NodeList(step), access.job->id,
                                 StepName(step.id)));
    }
    Answers answers;
    std::deque<Visit> visits;
    size_t waiting = 0;
    const auto settle = [&] {
      if (--waiting == 0) loop_->Stop();
    };
    for (const StepNode& part : step.nodes) {
      if (part.ended || silent_nodes_.contains(part.node)) continue;
      Visit::Handlers handlers;
      handlers.on_message = [&, place = waiting++](VisitMessage& message) {
        if (auto* answer = std::get_if<RunUsage>(&message)) answers[part.node] = std::move(*answer);
        visits[place].HangUp();
        settle();
      };
      handlers.on_failure = [&](const Error& why) {
        if (why.code == ErrorCode::kTimedOut) silent_nodes_.insert(part.node);
        ReportError(kSstat, Fail("no figures from {}", why.message));
        settle();
      };
      visits.emplace_back(*loop_, tls_,
                          Visit::Target{access, step.id, part.node, Purpose::kUsage,
                                        client_.config().message_timeout},
                          std::move(handlers));
    }
    if (waiting > 0) loop_->Run();
    return answers;
  }

  void AddLines(const StepAccess& access, const Step& step) {
    const Answers answers = AskNodes(access, step);
    const HistoryRow row{*access.job};
    if (!settings_.line_for_each_node) return AddLine(row, step, answers);
    Step alone = step;
    alone.usage = {};
    for (const StepNode& part : step.nodes) {
      alone.nodes = {part};
      if (answers.contains(part.node)) AddLine(row, alone, answers);
    }
  }

  // The step comes with the usage of the nodes on which it has ended.
  void AddLine(const HistoryRow& row, const Step& step, const Answers& answers) {
    const sacct::Report report{.settings = settings_, .now = WallClockNow(), .live = true};
    sacct::Record record = sacct::MakeRecord(report, row, &step);
    for (const StepNode& part : step.nodes) {
      const auto answer = answers.find(part.node);
      if (answer == answers.end()) continue;
      Add(record.usage, answer->second.usage);
      for (const int32_t pid : answer->second.pids) {
        record.pids.append(record.pids.empty() ? "" : ",").append(std::to_string(pid));
      }
    }
    table_.AddRecord(record);
  }

  const Settings& settings_;
  Client& client_;
  Tls& tls_;
  sacct::Table& table_;
  std::unique_ptr<IoLoop> loop_ = IoLoop::Create();
  std::set<std::string> silent_nodes_;  // Each is waited for only once.
  bool denied_ = false;
};

Result<int> Run(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(
      const Arguments operands,
      ReadOptions<Settings>(kSstat, kOptions, arguments, Operands::kMixWithOptions, settings));
  const std::vector<Field> known = KnownFields();
  if (settings.listing == sacct::Listing::kFields) {
    RETURN_IF_ERROR(sacct::PrintInColumns(sacct::FieldNames(known)));
    return 0;
  }
  for (const std::string& list : operands) RETURN_IF_ERROR(AddJobs(settings, list));
  if (settings.jobs.empty()) return Fail("You didn't give me any jobs to stat.");
  if (SplitList(settings.format).empty()) settings.format = kDefaultFormat;
  ASSIGN_OR_RETURN(std::vector<Field> fields, sacct::ParseFormat(known, settings.format));
  ASSIGN_OR_RETURN(Client client, Client::Open());
  ASSIGN_OR_RETURN(const std::unique_ptr<Tls> tls, Tls::Create(Tls::Rehearsal::kNo));
  RaiseOpenFileLimit();

  sacct::Table table(std::move(fields), settings, STDOUT_FILENO);
  table.AddHeader();
  Reporter reporter(settings, client, *tls, table);
  for (const std::string& job : settings.jobs) RETURN_IF_ERROR(reporter.Report(job));
  RETURN_IF_ERROR(table.Flush());
  return reporter.denied() ? 1 : 0;
}

}  // namespace

const Command kSstat = {
    .name = "sstat",
    .synopsis = "[OPTION...] [-j] JOB[.STEP],...",
    .summary = "Show what running steps have used so far",
    .details =
        "Without a step, sstat shows the job's lowest-numbered running one; the batch script is "
        "JOB.batch. Only the job's owner and administrators may ask.\n\n"
        "The step's nodes measure it when they are asked. One that does not answer within "
        "MessageTimeout is named on standard error and left out. Max and Min of memory are over "
        "the tasks' peaks, while Ave and Tot are of what they hold now.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Result<int> status = Run(arguments);
          return status.ok() ? *status : ReportError(kSstat, status.error());
        },
};

}  // namespace drover
