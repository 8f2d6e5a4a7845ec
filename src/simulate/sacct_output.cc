// What sacct -P prints, from Drover or from Slurm, also after a trip through a spreadsheet.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "simulate/sacct_table.h"
#include "simulate/trace_formats.h"

namespace drover::simulate {
namespace {

constexpr std::string_view kAdvice =
    "make the trace with sacct -P -a -X -S DATE -o "
    "JobID,User,Account,Partition,QOS,Submit,Start,End,Timelimit,State,AllocTRES";

Status ReadSize(const SacctTable& row, TraceJob& job) {
  const auto either = [](SacctCell first, SacctCell second) { return first ? first : second; };
  ASSIGN_OR_RETURN(
      const uint64_t cpus,
      ReadAmount(either(row.Tres("cpu="), row.Get({"AllocCPUS", "NCPUS", "ReqCPUS"}))));
  ASSIGN_OR_RETURN(
      const uint64_t nodes,
      ReadAmount(either(row.Tres("node="), row.Get({"AllocNodes", "NNodes", "ReqNodes"}))));
  job.cpus = static_cast<uint32_t>(cpus);
  job.nodes = static_cast<uint32_t>(std::min(nodes, cpus));

  ASSIGN_OR_RETURN(job.gpus, ReadAmount(row.Tres("gres/gpu=")));
  const SacctCell typed = row.Tres("gres/gpu:");
  if (const size_t equals = typed.text.find('='); equals != std::string_view::npos) {
    ASSIGN_OR_RETURN(const uint64_t count,
                     ReadAmount({typed.column, typed.text.substr(equals + 1)}));
    if (count >= job.gpus) job.gpu_type = typed.text.substr(0, equals);
    job.gpus = std::max(job.gpus, count);
  }

  // Before 21.08, Slurm put n after memory per node, and c after memory per CPU.
  SacctCell memory = either(row.Tres("mem="), row.Get({"ReqMem"}));
  uint64_t times = 1;
  if (memory && std::string_view("nc?").find(memory.text.back()) != std::string_view::npos) {
    times = memory.text.back() == 'c' ? cpus : std::max(job.nodes, 1U);
    memory.text.remove_suffix(1);
  }
  ASSIGN_OR_RETURN(job.memory_mib, ReadAmount(memory, 2));
  job.memory_mib = std::min(job.memory_mib, UINT64_MAX / std::max<uint64_t>(times, 2) / 2) * times;
  return {};
}

Result<Duration> ReadRunTime(const SacctTable& row) {
  if (const SacctCell elapsed = row.Get({"ElapsedRaw", "Elapsed"}))
    return ReadDuration(elapsed, std::chrono::seconds(1));
  ASSIGN_OR_RETURN(const Time start, ReadTime({"Start", row.Get({"Start"}).text}));
  ASSIGN_OR_RETURN(const Time end, ReadTime({"End", row.Get({"End"}).text}));
  if (end < start) return Fail("End is before Start; add the column Elapsed");
  return end - start;
}

// Returns why the row is passed over, or nothing.
Result<std::string_view> ReadJob(const SacctTable& row, TraceJob& job) {
  constexpr std::string_view kNeverRan = "jobs that never ran";
  const std::string state = ToUpper(row.Get({"State"}).text);
  if (job.id.find('.') != std::string::npos) return std::string_view("steps");
  if (state == "PENDING" || (row.Has({"Start"}) && !row.Get({"Start"}))) return kNeverRan;
  if (state == "RUNNING" || state == "SUSPENDED" || (row.Has({"End"}) && !row.Get({"End"})))
    return std::string_view("jobs that have not ended");

  ASSIGN_OR_RETURN(job.run, ReadRunTime(row));
  // sacct counts whole seconds, so a quick job shows none.
  if (job.run == Duration() && (state == "COMPLETED" || state == "FAILED"))
    job.run = std::chrono::seconds(1);
  if (job.run == Duration()) return kNeverRan;
  RETURN_IF_ERROR(ReadSize(row, job));
  if (job.cpus == 0) return kNeverRan;
  ASSIGN_OR_RETURN(job.submit, ReadTime({"Submit", row.Get({"Submit"}).text}));
  ASSIGN_OR_RETURN(job.limit,
                   ReadDuration(row.Get({"TimelimitRaw", "Timelimit"}), std::chrono::minutes(1)));
  job.user = row.Get({"User", "UID"}).text;
  job.account = ToLower(row.Get({"Account"}).text);
  job.partition = row.Get({"Partition"}).text;
  job.qos = ToLower(row.Get({"QOS"}).text);
  return std::string_view();
}

Status CheckColumns(const SacctTable& table) {
  std::vector<std::string> missing;
  if (!table.Has({"Submit"})) missing.emplace_back("Submit");
  if (!table.Has({"Elapsed", "ElapsedRaw"}) && !(table.Has({"Start"}) && table.Has({"End"})))
    missing.emplace_back("Elapsed (or Start and End)");
  if (!table.Has({"AllocTRES", "ReqTRES", "AllocCPUS", "NCPUS", "ReqCPUS"}))
    missing.emplace_back("AllocTRES (or AllocCPUS)");
  if (missing.empty()) return {};
  return Fail("the header lacks {}; {}", Join(missing, " and "), kAdvice);
}

}  // namespace

bool IsSacctHeader(std::string_view line) {
  // The second is a command line that was pasted along.
  if (Trim(line).starts_with(';') || line.find("sacct ") != std::string_view::npos) return false;
  return SacctTable(line).Has({"JobID", "JobIDRaw", "Submit"});
}

Result<Trace> ParseSacct(const std::vector<Line>& lines) {
  SacctTable table(lines.front().text);
  if (const Status status = CheckColumns(table); !status.ok())
    return Fail("{}: {}", lines.front().number, status.error().message);
  Trace trace;
  // Outputs for windows that meet both have the jobs that ran across the border.
  std::set<std::pair<std::string, Time>> seen;
  const auto read = [&](const Line& line) -> Status {
    RETURN_IF_ERROR(table.Load(line.text));
    if (table.is_blank()) return {};
    TraceJob job{.id = std::string(table.Get({"JobID", "JobIDRaw"}).text)};
    if (job.id.empty()) job.id = fmt::format("on line {}", line.number);
    ASSIGN_OR_RETURN(std::string_view why, ReadJob(table, job));
    if (why.empty() && !seen.emplace(job.id, job.submit).second) why = "repeated rows";
    if (why.empty()) {
      trace.jobs.push_back(std::move(job));
    } else {
      ++trace.passed_over[std::string(why)];
    }
    return {};
  };
  for (const Line& line : lines) {
    if (const Status status = read(line); !status.ok())
      return Fail("{}: {}", line.number, status.error().message);
  }
  if (!table.Has({"Timelimit", "TimelimitRaw"}))
    trace.notes.emplace_back(
        "There is no Timelimit column, so jobs get their partition's default.");
  return trace;
}

}  // namespace drover::simulate
