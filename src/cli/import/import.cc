// drover import: adds what another manager's sacct has printed to the history.
#include "cli/import/import.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "base/wording.h"
#include "cli/common/clusters.h"
#include "cli/import/past_jobs.h"

namespace drover {
namespace {

// A batch is one transaction, and must fit in a frame. Each task and node of a job or step counts.
constexpr size_t kBatchWeight = size_t{1} << 20;
constexpr size_t kMaxBatchJobs = 1000;
constexpr size_t kMaxLinesOfRow = 1000;
constexpr size_t kMaxLinesAboveHeader = 10;
constexpr uint64_t kMaxErrorsShown = 20;

struct Settings {
  std::string cluster;
  bool dry_run = false;
};

constexpr Option<Settings> kOptions[] = {
    {{"cluster", 'M', "NAME", "Add the jobs to this cluster, whatever the column Cluster says"},
     [](Settings& s, std::string_view value) -> Status {
       s.cluster = ToLower(value);
       return {};
     }},
    {{"dry-run", 'n', "", "Read the files and count their jobs, but add nothing"},
     [](Settings& s, std::string_view) -> Status {
       s.dry_run = true;
       return {};
     }},
};

// A row of a heterogeneous job says only which component it is.
void CountComponents(std::vector<Shared<Job>>& jobs) {
  std::map<JobId, uint32_t> sizes;
  for (const Shared<Job>& job : jobs) {
    uint32_t& size = sizes[job->het.leader];
    size = std::max(size, job->het.size);
  }
  for (Shared<Job>& job : jobs) {
    if (job->het.size == sizes[job->het.leader]) continue;
    Job counted = *job;
    counted.het.size = sizes[job->het.leader];
    job = Share(std::move(counted));
  }
}

class Importer {
 public:
  Importer(Settings settings, std::optional<Client> store)
      : settings_(std::move(settings)), store_(std::move(store)) {}

  Status ImportFile(const std::string& name) {
    name_ = name;
    line_number_ = bytes_read_ = 0;
    std::error_code unknown;
    size_ = name == "-" ? 0 : std::filesystem::file_size(name, unknown);
    if (unknown) size_ = 0;
    file_ = std::ifstream(name == "-" ? "/dev/stdin" : name, std::ios::binary);
    if (!file_) return SystemError("cannot open {}", name);
    ASSIGN_OR_RETURN(simulate::SacctTable table, ReadHeader());
    for (std::string line; NextLine(line);) {
      uint64_t first_line = line_number_;
      Status status = table.Load(line);
      // A job's name, comment or command line may hold line ends.
      for (std::string more; !status.ok() && status.error().code == ErrorCode::kNotFound &&
                             line_number_ - first_line < kMaxLinesOfRow && NextLine(more);) {
        if (simulate::SacctTable whole = table; whole.Load(more).ok() && !whole.is_blank()) {
          RETURN_IF_ERROR(Refuse(std::exchange(first_line, line_number_), std::exchange(line, ""),
                                 status.error()));
        }
        line += (line.empty() ? "" : "\n") + more;
        status = table.Load(line);
      }
      if (status.ok() && table.is_blank()) continue;
      if (status.ok() && !IsStepRow(table)) RETURN_IF_ERROR(CloseJob());
      if (status.ok()) status = TakeRow(table, line.size());
      if (!status.ok()) RETURN_IF_ERROR(Refuse(first_line, line, status.error()));
    }
    if (file_.bad()) return SystemError("cannot read {}", name);
    RETURN_IF_ERROR(CloseJob());
    return Send();
  }

  int Conclude() const {
    ClearProgress();
    fmt::print("{} {}; {} there already; {} not ended, and left out\n", Counted(added_, "job"),
               settings_.dry_run ? "read" : "added", Grouped(known_), Grouped(unfinished_));
    if (bad_rows_ == 0) return 0;
    return ReportError(kDroverImport, Fail("{} could not be read, and their jobs are left out; "
                                           "mend them, and import the file again",
                                           Counted(bad_rows_, "row")));
  }

  static void ClearProgress() {
    if (isatty(STDERR_FILENO) != 0) std::ignore = WriteAll(STDERR_FILENO, "\r\x1b[K");
  }

 private:
  bool NextLine(std::string& line) {
    if (!std::getline(file_, line)) return false;
    bytes_read_ += line.size() + 1;
    if (++line_number_ == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    while (line.ends_with('\r')) line.pop_back();
    return true;
  }

  Result<simulate::SacctTable> ReadHeader() {
    for (std::string line; line_number_ < kMaxLinesAboveHeader && NextLine(line);) {
      if (line.find('\0') != std::string::npos)
        return Fail("{} is binary or UTF-16; save it as UTF-8 text", name_);
      if (line.find('\r') != std::string::npos)
        return Fail("{} ends its lines with a carriage return alone; save it with line feeds",
                    name_);
      simulate::SacctTable table(line);
      if (!table.Has({"JobID", "JobIDRaw"}) || line.find("sacct ") != std::string::npos) continue;
      const Status complete = CheckPastColumns(table);
      if (!complete.ok()) return Fail("{}:{}: {}", name_, line_number_, complete.error().message);
      return table;
    }
    return Fail("{} has no header with JobID; make it with sacct -aDP -S 2000-01-01 -o ALL", name_);
  }

  // A job is added whole or not at all, since a second import would not add the steps that it
  // lacks.
  Status Refuse(uint64_t number, const std::string& line, const Error& error) {
    if (line.find(reader_.last_name() + '.') != std::string::npos) job_.reset();
    skipping_steps_ = true;
    if (++bad_rows_ <= kMaxErrorsShown) {
      ClearProgress();
      ReportError(kDroverImport, Fail("{}:{}: {}", name_, number, error.message));
    }
    return CloseJob();
  }

  Status TakeRow(const simulate::SacctTable& row, size_t bytes) {
    job_weight_ += bytes;
    if (IsStepRow(row)) {
      if (job_) return reader_.ReadStep(row, *job_);
      return skipping_steps_ ? Status() : Fail("this step comes before any job");
    }
    ASSIGN_OR_RETURN(job_, reader_.ReadJob(row));
    job_cluster_ = settings_.cluster.empty() ? ToLower(row.Text("Cluster")) : settings_.cluster;
    skipping_steps_ = !job_;
    if (!job_) ++unfinished_;
    return {};
  }

  Status CloseJob() {
    if (!job_) return {};
    const bool is_full = weight_ >= kBatchWeight || batch_.jobs.size() >= kMaxBatchJobs;
    // Components stay in one batch, where they are counted.
    const bool joins_last = job_->het.leader != JobId::kNone && !batch_.jobs.empty() &&
                            batch_.jobs.back()->het.leader == job_->het.leader;
    if (job_cluster_ != batch_.cluster || (is_full && !joins_last)) RETURN_IF_ERROR(Send());
    batch_.cluster = job_cluster_;
    constexpr size_t kNodeWeight = 64;
    weight_ += std::exchange(job_weight_, 0) + job_->allocation.size() * kNodeWeight;
    for (const Shared<Step>& step : job_->steps)
      weight_ += step->nodes.size() * kNodeWeight + TaskCount(*step) * sizeof(uint32_t);
    batch_.jobs.push_back(Share(*std::exchange(job_, std::nullopt)));
    return {};
  }

  Status Send() {
    ImportJobs batch = std::exchange(batch_, {});
    weight_ = 0;
    if (batch.jobs.empty()) return {};
    CountComponents(batch.jobs);
    ImportOutcome outcome{.added = batch.jobs.size()};
    if (store_) {
      if (batch.cluster.empty()) batch.cluster = store_->config().cluster_name;
      ASSIGN_OR_RETURN(outcome, store_->Call(std::move(batch)));
    }
    added_ += outcome.added;
    known_ += outcome.known;
    ShowProgress();
    return {};
  }

  // On a terminal it is one line that changes, and in a log a line now and then.
  void ShowProgress() {
    const bool terminal = isatty(STDERR_FILENO) != 0;
    const Time now = WallClockNow();
    if (!terminal && now - shown_ < std::chrono::seconds(5)) return;
    shown_ = now;
    const std::string share =
        size_ == 0 ? "" : fmt::format("{}%, ", std::min(bytes_read_, size_) * 100 / size_);
    std::ignore =
        WriteAll(STDERR_FILENO, fmt::format("{}Importing: {}{}{}", terminal ? "\r" : "", share,
                                            Counted(added_ + known_, "job"), terminal ? "" : "\n"));
  }

  const Settings settings_;
  std::optional<Client> store_;  // Not set for a dry run.
  PastJobReader reader_;

  std::string name_;
  std::ifstream file_;
  uint64_t size_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t line_number_ = 0;

  std::optional<Job> job_;  // Whose steps may still follow.
  std::string job_cluster_;
  size_t job_weight_ = 0;
  bool skipping_steps_ = false;
  ImportJobs batch_;
  size_t weight_ = 0;

  uint64_t added_ = 0;
  uint64_t known_ = 0;
  uint64_t unfinished_ = 0;
  uint64_t bad_rows_ = 0;
  Time shown_ = WallClockNow();
};

Result<int> Import(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(const Arguments files,
                   ReadOptions<Settings>(kDroverImport, kOptions, arguments,
                                         Operands::kMixWithOptions, settings));
  if (files.empty())
    return Fail(ErrorCode::kUsage, "name a file of sacct -P's output, or - for standard input");
  std::optional<Client> store;
  if (!settings.dry_run) {
    ASSIGN_OR_RETURN(store, OpenAccounting());
  }
  Importer importer(std::move(settings), std::move(store));
  for (const std::string& file : files) {
    if (const Status status = importer.ImportFile(file); !status.ok()) {
      Importer::ClearProgress();
      return status.error();
    }
  }
  return importer.Conclude();
}

}  // namespace

const Command kDroverImport = {
    .name = "drover import",
    .synopsis = "[OPTION...] FILE...",
    .summary = "Add a site's past jobs to the history, from the output of sacct -P",
    .details =
        "Make the FILE with Slurm's sacct -aDP -S 2000-01-01 -o ALL, in the time zone in which it "
        "will be imported. - is standard input. Jobs that the history has already are left as they "
        "are, so an import may be repeated, or run again after an interruption. It is for "
        "administrators.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Result<int> status = Import(arguments);
          return status.ok() ? *status : ReportError(kDroverImport, status.error());
        },
};

}  // namespace drover
