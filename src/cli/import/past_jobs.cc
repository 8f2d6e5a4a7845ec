#include "cli/import/past_jobs.h"

#include <algorithm>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "model/limits.h"
#include "model/tres.h"

namespace drover {
namespace {

using Row = simulate::SacctTable;
using Cell = simulate::SacctCell;
using simulate::ReadAmount;
using simulate::ReadDuration;

constexpr uint32_t kNobody = 65534;
constexpr Duration kSecond = std::chrono::seconds(1);

// Its part of `total`, if that is dealt as evenly as can be.
uint64_t Part(uint64_t total, size_t index, size_t parts) {
  return total / parts + (index < total % parts ? 1 : 0);
}

Result<Time> ReadTimeIfAny(Cell cell) { return cell ? simulate::ReadTime(cell) : Time(); }

Result<uint32_t> ReadCount(Cell cell) {
  ASSIGN_OR_RETURN(const uint64_t count, ReadAmount(cell));
  return static_cast<uint32_t>(count);
}

// As in 01:02.345, or 1-02:03:04.
Result<Duration> ReadCpuTime(Cell cell) {
  const size_t point = std::min(cell.text.find('.'), cell.text.size());
  ASSIGN_OR_RETURN(const Duration whole,
                   ReadDuration({cell.column, cell.text.substr(0, point)}, kSecond));
  if (point == cell.text.size()) return whole;
  ASSIGN_OR_RETURN(const uint64_t milliseconds,
                   ReadAmount({cell.column, cell.text.substr(point + 1, 3)}));
  return whole + Duration(milliseconds);
}

Result<ExitStatus> ReadExit(Cell cell) {
  if (!cell) return ExitStatus();
  const std::vector<std::string> parts = Split(cell.text, ':');
  const Result<uint32_t> code = ParseUint32(parts.front());
  const Result<uint32_t> signal = ParseUint32(parts.back());
  if (parts.size() == 2 && code.ok() && signal.ok()) return ExitStatus{*code, *signal};
  return Fail("{} is {}; it must be CODE:SIGNAL", cell.column, Quoted(cell.text));
}

// As in CANCELLED by 1000.
Result<JobState> ReadState(const Row& row, std::optional<uint32_t>& cancelled_by) {
  const std::vector<std::string> words = Split(row.Text("State"), ' ');
  const std::string name = words.empty() ? "" : ToUpper(words.front());
  if (const auto uid = ParseUint32(words.size() == 3 ? words[2] : ""); uid.ok())
    cancelled_by = *uid;
  // States that Drover lacks become the nearest that it has.
  if (name == "BOOT_FAIL") return JobState::kNodeFail;
  if (name == "RESIZING") return JobState::kRequeued;
  if (name == "REVOKED") return JobState::kCancelled;
  const Result<std::optional<JobState>> state = ParseJobState(name);
  if (!state.ok() || !*state) return Fail("State is {}, which is no state of a job", Quoted(name));
  return **state == JobState::kCompleting ? JobState::kRunning : **state;
}

// gres/gpu=3,gres/gpu:a100=2 are two of that type and one of none.
Result<Tres> ReadTres(Cell cell) {
  Tres tres;
  for (const std::string& item : SplitList(cell.text)) {
    const std::string name = ToLower(item.substr(0, item.find('=')));
    if (name == "energy" || name.starts_with("fs/") || name.starts_with("bb/")) continue;
    const Cell amount{cell.column,
                      std::string_view(item).substr(std::min(name.size() + 1, item.size()))};
    ASSIGN_OR_RETURN(const uint64_t count, ReadAmount(amount, name == "mem" ? 2 : 0));
    if (name == "cpu") tres.cpus = static_cast<uint32_t>(count);
    if (name == "node") tres.nodes = static_cast<uint32_t>(count);
    if (name == "mem") tres.memory_mib = count;
    if (name == "billing") tres.billing = count;
    if (name.starts_with(kLicensePrefix))
      tres.licenses.push_back({name.substr(kLicensePrefix.size()), count});
    if (!name.starts_with(kGresPrefix)) continue;
    const size_t colon = std::min(name.find(':'), name.size());
    tres.gres.push_back({name.substr(kGresPrefix.size(), colon - kGresPrefix.size()),
                         name.substr(std::min(colon + 1, name.size())), count});
  }
  for (Gres& all : tres.gres) {
    for (const Gres& typed : tres.gres) {
      if (all.type.empty() && !typed.type.empty() && typed.name == all.name)
        all.count -= std::min(all.count, typed.count);
    }
  }
  std::erase_if(tres.gres, [](const Gres& gres) { return gres.count == 0; });
  return tres;
}

// sacct has only totals, so each node gets an even part of them.
Result<std::vector<NodeShare>> ReadShares(const Row& row, Tres& given) {
  ASSIGN_OR_RETURN(given, ReadTres(row.Get({"AllocTRES"})));
  if (given.cpus == 0) {
    ASSIGN_OR_RETURN(given.cpus, ReadCount(row.Get({"AllocCPUS", "NCPUS"})));
  }
  if (given.nodes == 0) {
    ASSIGN_OR_RETURN(given.nodes, ReadCount(row.Get({"AllocNodes", "NNodes"})));
  }
  std::string list(row.Get({"NodeList"}).text);
  if (list == "None assigned") return std::vector<NodeShare>();
  if (list.empty()) list = fmt::format("unknown[1-{}]", std::max(given.nodes, 1U));
  ASSIGN_OR_RETURN(const std::vector<std::string> nodes, ExpandHostList(list));
  std::vector<NodeShare> shares;
  for (size_t i = 0; i < nodes.size(); ++i) {
    NodeShare share{.node = nodes[i],
                    .cpus = static_cast<uint32_t>(Part(given.cpus, i, nodes.size())),
                    .memory_mib = Part(given.memory_mib, i, nodes.size()),
                    .released = true};
    for (Gres gres : given.gres) {
      gres.count = Part(gres.count, i, nodes.size());
      if (gres.count != 0) share.gres.push_back({std::move(gres)});
    }
    shares.push_back(std::move(share));
  }
  return shares;
}

// 7, 7_3, 7_[0-5%2] or 7+1.
Status ReadIds(const Row& row, Job& job) {
  std::string name(row.Get({"JobID", "JobIDRaw"}).text);
  if (const size_t limit = name.find('%'); limit != std::string::npos)
    name.replace(limit, std::string::npos, "]");
  // sacct cuts a long list of tasks short.
  if (const size_t cut = name.find("..."); cut != std::string::npos) {
    name.replace(std::min(name.find_last_of(",-", cut), cut), std::string::npos, "]");
  }
  const Result<JobRef> ref = ParseJobRef(name);
  if (!ref.ok()) return Fail("JobID is {}, which is no job's id", Quoted(name));
  job.id = JobId{Number(ref->id) + ref->component.value_or(0)};
  if (ref->component) job.het = {ref->id, *ref->component, *ref->component + 1};
  if (!ref->tasks.empty()) {
    job.array = {.id = ref->id, .tasks = ref->tasks, .single = name.find('[') == std::string::npos};
    // Without JobIDRaw, a task gets an id above all of Slurm's.
    if (job.array.single)
      job.id = JobId{Number(ref->id) + ((uint64_t{ref->tasks.front()} + 1) << 32)};
  }
  if (const Cell raw = row.Get({"JobIDRaw"})) {
    const Result<uint64_t> number = ParseUnsigned(raw.text, INT64_MAX);
    if (!number.ok()) return Fail("JobIDRaw is {}, which is no number", Quoted(raw.text));
    job.id = JobId{*number};
  }
  return job.id == JobId::kNone ? Status(Fail("no job has the id 0")) : Status();
}

Status ReadTimes(const Row& row, Job& job) {
  ASSIGN_OR_RETURN(job.start_time, ReadTimeIfAny(row.Get({"Start"})));
  ASSIGN_OR_RETURN(job.end_time, ReadTimeIfAny(row.Get({"End"})));
  ASSIGN_OR_RETURN(job.submit_time, ReadTimeIfAny(row.Get({"Submit", "Eligible", "Start", "End"})));
  ASSIGN_OR_RETURN(job.eligible_time, ReadTimeIfAny(row.Get({"Eligible"})));
  if (!row.Has({"Eligible"})) job.eligible_time = job.submit_time;
  ASSIGN_OR_RETURN(job.suspended_for, ReadDuration(row.Get({"Suspended"}), kSecond));
  ASSIGN_OR_RETURN(const Duration elapsed,
                   ReadDuration(row.Get({"ElapsedRaw", "Elapsed"}), kSecond));
  // Local times repeat an hour in autumn, so Elapsed is believed where the two disagree.
  if (IsSet(job.start_time) && row.Get({"ElapsedRaw", "Elapsed"}) &&
      (job.end_time < job.start_time + elapsed || row.Has({"Suspended"}))) {
    job.end_time = job.start_time + elapsed + job.suspended_for;
  }
  if (!IsSet(job.end_time) && !IsSet(job.start_time)) job.end_time = job.submit_time;
  if (!IsSet(job.end_time)) return Fail("it has ended, but has no End");
  if (job.end_time < job.start_time) return Fail("End is before Start; add the column Elapsed");
  job.suspended_for = std::min(job.suspended_for, job.end_time - job.start_time);
  if (job.suspended_for != Duration()) job.suspend_time = job.end_time;
  ASSIGN_OR_RETURN(job.time_limit,
                   ReadDuration(row.Get({"TimelimitRaw", "Timelimit"}), std::chrono::minutes(1)));
  if (job.time_limit == Duration()) job.time_limit = kUnlimited;
  return {};
}

JobRequest ReadRequest(const Row& row) {
  JobRequest request{.name = std::string(row.Text("JobName")),
                     .partitions = SplitList(row.Text("Partition"))};
  request.account = ToLower(row.Text("Account"));
  request.qos = ToLower(row.Text("QOS"));
  request.wckey = row.Text("WCKey");
  request.comment = row.Text("Comment");
  request.resources.constraint = row.Text("Constraints");
  request.work_dir = row.Text("WorkDir");
  request.submit_line = row.Text("SubmitLine");
  request.input = row.Text("StdIn");
  request.output = row.Text("StdOut");
  request.error = row.Text("StdErr");
  return request;
}

Result<uint64_t> ReadBytes(Cell cell) {
  // Disks' traffic is in hundredths of a MiB, and the bound on a plain count is too low for bytes.
  if (const Result<uint64_t> plain = ParseUnsigned(cell.text); plain.ok()) return *plain;
  ASSIGN_OR_RETURN(const uint64_t kib, ReadAmount(cell, 1));
  return kib << 10;
}

// From the columns MaxNAME, MaxNAMETask and AveNAME.
Result<Figure> ReadFigure(const Row& row, const std::string& name, uint32_t tasks) {
  const std::string most = "Max" + name;
  if (!row.Get({most})) return Figure();
  Figure figure{.tasks = tasks};
  ASSIGN_OR_RETURN(figure.max, ReadBytes(row.Get({most})));
  ASSIGN_OR_RETURN(figure.max_task, ReadCount(row.Get({most + "Task"})));
  ASSIGN_OR_RETURN(figure.min, ReadBytes(row.Get({"Ave" + name, most})));
  figure.total = figure.min * tasks;
  return figure;
}

Result<Usage> ReadUsage(const Row& row, uint32_t tasks) {
  Usage usage;
  ASSIGN_OR_RETURN(usage.user_cpu, ReadCpuTime(row.Get({"UserCPU", "TotalCPU"})));
  if (row.Get({"UserCPU"})) {
    ASSIGN_OR_RETURN(usage.system_cpu, ReadCpuTime(row.Get({"SystemCPU"})));
  }
  const auto total = static_cast<uint64_t>((usage.user_cpu + usage.system_cpu).count());
  usage.cpu_ms = {.total = total, .tasks = tasks, .max = total / tasks, .min = total / tasks};
  for (const auto& [name, figure] :
       {std::pair("RSS", &usage.resident_bytes), std::pair("VMSize", &usage.virtual_bytes),
        std::pair("Pages", &usage.major_faults), std::pair("DiskRead", &usage.read_bytes),
        std::pair("DiskWrite", &usage.written_bytes)}) {
    ASSIGN_OR_RETURN(*figure, ReadFigure(row, name, tasks));
  }
  return usage;
}

Result<StepId> ReadStepId(std::string_view name, const Job& job) {
  if (name == "batch") return StepId::kBatch;
  if (name == "extern") return StepId::kExtern;
  // Drover's shells are steps with numbers. This one is above those that follow it.
  if (name == "interactive") return StepId{Number(StepId::kFirstTransfer) - 1};
  const Result<uint64_t> number = ParseUnsigned(name.substr(0, name.find('+')), INT32_MAX);
  if (!number.ok())
    return Fail("job {} has a step {}, which is no step's id", job.id, Quoted(name));
  return StepId{static_cast<uint32_t>(*number)};
}

}  // namespace

Status CheckPastColumns(const Row& table) {
  std::vector<std::string> missing;
  const auto need = [&](Row::Names names) {
    if (!table.Has(names)) missing.emplace_back(*names.begin());
  };
  need({"JobID", "JobIDRaw"});
  need({"User", "UID"});
  need({"State"});
  need({"Start"});
  need({"End", "Elapsed", "ElapsedRaw"});
  need({"AllocTRES", "AllocCPUS", "NCPUS"});
  if (missing.empty()) return {};
  return Fail("the header lacks {}; make the file with sacct -aDP -S 2000-01-01 -o ALL",
              Join(missing, ", "));
}

bool IsStepRow(const Row& row) {
  const std::string_view name = row.Get({"JobID", "JobIDRaw"}).text;
  return name.find('.') != std::string_view::npos && name.find("...") == std::string_view::npos;
}

Result<Owner> PastJobReader::ReadOwner(const Row& row) {
  const std::string name(row.Text(row.Text("User").empty() ? "UID" : "User"));
  if (name.empty()) return Fail("it has no User");
  const auto [known, is_new] = local_users_.try_emplace(name, Owner{kNobody, kNobody, name});
  if (const Result<UserEntry> user = is_new ? FindUser(name) : Fail(""); user.ok()) {
    known->second = {user->uid, user->gid, user->name, GroupName(user->gid)};
  }
  Owner owner = known->second;
  for (const auto& [column, id] : {std::pair("UID", &owner.uid), std::pair("GID", &owner.gid)}) {
    if (const Cell cell = row.Get({column})) {
      const Result<uint32_t> number = ParseUint32(cell.text);
      if (!number.ok()) return Fail("{} is {}, which is no number", column, Quoted(cell.text));
      *id = *number;
    }
  }
  if (row.Get({"Group"})) owner.group = row.Text("Group");
  return owner;
}

Result<std::optional<Job>> PastJobReader::ReadJob(const Row& row) {
  Job job;
  last_name_ = row.Get({"JobID", "JobIDRaw"}).text;
  ASSIGN_OR_RETURN(job.state, ReadState(row, job.cancelled_by));
  if (!HasEnded(job.state)) return std::optional<Job>();
  RETURN_IF_ERROR(ReadIds(row, job));
  RETURN_IF_ERROR(ReadTimes(row, job));
  ASSIGN_OR_RETURN(job.owner, ReadOwner(row));
  ASSIGN_OR_RETURN(job.exit, ReadExit(row.Get({"ExitCode"})));
  ASSIGN_OR_RETURN(job.derived_exit, ReadExit(row.Get({"DerivedExitCode"})));
  Tres given;
  ASSIGN_OR_RETURN(job.allocation, ReadShares(row, given));
  ASSIGN_OR_RETURN(job.requested, ReadTres(row.Get({"ReqTRES"})));
  if (job.requested.cpus == 0) job.requested = given;
  if (!IsSet(job.start_time)) job.allocation.clear();

  JobRequest request = ReadRequest(row);
  request.resources.licenses = HasStarted(job) ? given.licenses : job.requested.licenses;
  if (HasStarted(job)) job.partition = row.Text("Partition");
  job.request = Share(std::move(request));
  job.admin_comment = row.Text("AdminComment");
  job.detail = row.Text("SystemComment");
  const Result<uint32_t> priority = ParseUint32(row.Text("Priority"));
  job.started = {.priority = priority.ok() ? *priority : 0,
                 .backfilled = row.Text("Flags").find("SchedBackfill") != std::string_view::npos,
                 .billing = given.billing,
                 .reservation = std::string(row.Text("Reservation"))};

  ASSIGN_OR_RETURN(job.attempt, ReadCount(row.Get({"Restarts"})));
  if (const auto next = next_attempts_.extract(job.id))
    job.attempt = std::max(job.attempt, next.mapped());
  if (job.state == JobState::kRequeued || job.state == JobState::kNodeFail ||
      job.state == JobState::kPreempted) {
    next_attempts_[job.id] = job.attempt + 1;
  }
  return std::optional(std::move(job));
}

Status PastJobReader::ReadStep(const Row& row, Job& job) const {
  const std::string_view name = row.Get({"JobID", "JobIDRaw"}).text;
  const size_t point = name.find('.');
  if (name.substr(0, point) != last_name_)
    return Fail("step {} does not follow its job", Quoted(name));
  Step step{.name = std::string(row.Text("JobName")), .time_limit = kUnlimited};
  ASSIGN_OR_RETURN(step.id, ReadStepId(name.substr(point + 1), job));
  ASSIGN_OR_RETURN(step.state, ReadState(row, step.cancelled_by));
  ASSIGN_OR_RETURN(step.exit, ReadExit(row.Get({"ExitCode"})));
  ASSIGN_OR_RETURN(step.start_time, ReadTimeIfAny(row.Get({"Start"})));
  ASSIGN_OR_RETURN(step.end_time, ReadTimeIfAny(row.Get({"End"})));
  // Slurm leaves some steps running for ever, as after a node's failure.
  if (!HasEnded(step.state)) step.state = JobState::kCancelled;
  if (!IsSet(step.start_time)) step.start_time = job.start_time;
  if (step.end_time < step.start_time) step.end_time = std::max(job.end_time, step.start_time);
  step.submit_line = row.Text("SubmitLine");

  Tres given;
  ASSIGN_OR_RETURN(std::vector<NodeShare> shares, ReadShares(row, given));
  ASSIGN_OR_RETURN(uint32_t tasks, ReadCount(row.Get({"NTasks"})));
  if (tasks > kMaxTasks) return Fail("NTasks is {}, which is too many", tasks);
  tasks = std::max({tasks, static_cast<uint32_t>(shares.size()), 1U});
  uint32_t next_task = 0;
  for (NodeShare& share : shares) {
    StepNode part{.node = share.node,
                  .cpus = share.cpus,
                  .memory_mib = share.memory_mib,
                  .gres = std::move(share.gres),
                  .ended = true};
    part.tasks.resize(Part(tasks, step.nodes.size(), shares.size()));
    for (uint32_t& task : part.tasks) task = next_task++;
    step.nodes.push_back(std::move(part));
  }
  ASSIGN_OR_RETURN(step.usage, ReadUsage(row, tasks));
  if (job.steps.empty() || job.steps.back()->id != step.id)
    job.steps.push_back(Share(std::move(step)));
  return {};
}

}  // namespace drover
