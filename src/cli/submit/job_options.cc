#include "cli/submit/job_options.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/submit/container_options.h"
#include "cli/submit/option_values.h"
#include "model/licenses.h"
#include "model/limit_names.h"
#include "model/mail.h"

namespace drover {
namespace {

constexpr int64_t kMaxNice = 2'147'483'645;
constexpr int32_t kDefaultNice = 100;
constexpr uint32_t kTopPriority = 0xFFFFFFFD;

template <std::string JobRequest::* kMember>
Status SetRequestText(JobOptions& options, std::string_view value) {
  options.request.*kMember = value;
  return {};
}

template <auto kMember>
Status SetText(JobOptions& options, std::string_view value) {
  options.*kMember = value;
  return {};
}

template <bool JobOptions::* kMember>
Status SetFlag(JobOptions& options, std::string_view /*value*/) {
  options.*kMember = true;
  return {};
}

Status SetPartitions(JobOptions& options, std::string_view value) {
  options.request.partitions = SplitList(value);
  return {};
}

Status SetTimeLimit(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.time_limit, ParseTimeLimit(value));
  return {};
}

Status SetBegin(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.begin, ParseTime(value, WallClockNow(), Looking::kAhead));
  return {};
}

Status SetLeastTime(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.min_time, ParseTimeLimit(value));
  return {};
}

Status SetDeadline(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.deadline,
                   ParseTime(value, WallClockNow(), Looking::kAhead));
  return {};
}

Status SetLicenses(JobOptions& options, std::string_view value) {
  std::vector<LicenseCount>& licenses = options.request.resources.licenses;
  ASSIGN_OR_RETURN(licenses, ParseLicenses(value));
  std::erase_if(licenses, [](const LicenseCount& license) { return license.count == 0; });
  return {};
}

Status SetReboot(JobOptions& options, std::string_view /*value*/) {
  options.request.reboot = true;
  return {};
}

Status SetReservations(JobOptions& options, std::string_view value) {
  options.request.resources.reservations = SplitList(value);
  return {};
}

Status SetNice(JobOptions& options, std::string_view value) {
  options.request.nice = kDefaultNice;
  if (value.empty()) return {};
  ASSIGN_OR_RETURN(const int64_t nice, ParseSigned(value, -kMaxNice, kMaxNice));
  options.request.nice = static_cast<int32_t>(nice);
  return {};
}

Status SetPriority(JobOptions& options, std::string_view value) {
  uint64_t priority = kTopPriority;
  if (!EqualsIgnoreCase(value, "top")) {
    ASSIGN_OR_RETURN(priority, ParseUnsigned(value, kTopPriority));
  }
  options.request.priority = static_cast<uint32_t>(priority);
  return {};
}

Status SetWarning(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.warning, ParseWarningSignal(value));
  return {};
}

Status SetNoKill(JobOptions& options, std::string_view value) {
  const std::string word = ToLower(value);
  if (word.empty() || word == "set" || word == "off") {
    options.request.no_kill = word != "off";
    return {};
  }
  ASSIGN_OR_RETURN(options.request.no_kill, ParseBool(word));
  return {};
}

Status SetOpenMode(JobOptions& options, std::string_view value) {
  const std::string word = ToLower(value);
  const bool append = std::string_view("append").starts_with(word);
  if (append == std::string_view("truncate").starts_with(word)) {
    return Fail("{} is not append or truncate", Quoted(value));
  }
  options.request.open_mode = append ? OpenMode::kAppend : OpenMode::kTruncate;
  return {};
}

Status SetPropagate(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.propagated_limits, ParseLimitNames(value.empty() ? "ALL" : value));
  return {};
}

Status AddVerbosity(JobOptions& options, std::string_view /*value*/) {
  ++options.verbosity;
  return {};
}

constexpr auto kSchedulingOptions = std::to_array<Option<JobOptions>>({
    {{"job-name", 'J', "NAME", "The name that squeue and sacct show.",
      "SBATCH_JOB_NAME||SLURM_JOB_NAME"},
     SetRequestText<&JobRequest::name>},
    {{"partition", 'p', "NAMES", "Run in whichever of these partitions has room first.",
      "SBATCH_PARTITION|SALLOC_PARTITION|SLURM_PARTITION"},
     SetPartitions},
    {{"time", 't', "TIME", "The time limit: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. 0 means none.",
      "SBATCH_TIMELIMIT|SALLOC_TIMELIMIT|SLURM_TIMELIMIT"},
     SetTimeLimit},
    {{"time-min", 0, "TIME", "Accept a limit as short as this, if the job then starts sooner."},
     SetLeastTime},
    {{"deadline", 0, "TIME", "Remove the job once it can no longer end by this time."},
     SetDeadline},
    {{"licenses", 'L', "NAME[:COUNT],...", "Hold these licences while the job runs."}, SetLicenses},
    {{"reservation", 0, "NAMES", "Run in one of these reservations.",
      "SBATCH_RESERVATION|SALLOC_RESERVATION|SLURM_RESERVATION"},
     SetReservations},
    {{"signal", 0, "[B:]SIG[@SECONDS]",
      "Signal the steps, or with B: the batch shell, this long before the limit (60 s).",
      "SBATCH_SIGNAL|SALLOC_SIGNAL|SLURM_SIGNAL"},
     SetWarning},
    {{"begin", 'b', "TIME", "Start no earlier than this, as in 16:00 or now+1hour."}, SetBegin},
    {{"dependency", 'd', "LIST",
      "Wait for other jobs: after, afterany, afterok, afternotok or aftercorr with :ID, or "
      "singleton. With ',' all must hold; with '?' any one.",
      "||SLURM_DEPENDENCY"},
     SetText<&JobOptions::dependency>},
    {{"hold", 'H', "", "Do not start until scontrol release."}, SetFlag<&JobOptions::hold>},
    {{"nice", 0, "[N]", "Lower the priority by N (100). Only an operator may raise it."}, SetNice},
    {{"priority", 0, "N|TOP", "Set the priority. For operators only."}, SetPriority},
    {{"reboot", 0, "", "Take whole nodes, and reboot them first. For administrators only."},
     SetReboot},
    {{"no-kill", 'k', "[off]", "Go on when one of the nodes fails.",
      "SBATCH_NO_KILL|SALLOC_NO_KILL|SLURM_NO_KILL"},
     SetNoKill},
    {{"chdir", 'D', "FOLDER", "Run in this folder.", "||SLURM_REMOTE_CWD,SLURM_WORKING_DIR"},
     SetRequestText<&JobRequest::work_dir>},
    {{"account", 'A', "NAME", "The account to charge.",
      "SBATCH_ACCOUNT|SALLOC_ACCOUNT|SLURM_ACCOUNT"},
     SetRequestText<&JobRequest::account>},
    {{"qos", 'q', "NAME", "The quality of service.", "SBATCH_QOS|SALLOC_QOS|SLURM_QOS"},
     SetRequestText<&JobRequest::qos>},
    {{"wckey", 0, "KEY", "The workload key to record.", "SBATCH_WCKEY|SALLOC_WCKEY|SLURM_WCKEY"},
     SetRequestText<&JobRequest::wckey>},
    {{"comment", 0, "TEXT", "A comment to record."}, SetRequestText<&JobRequest::comment>},
    {{"mail-type", 0, "EVENTS",
      "Send mail at these: BEGIN, END, FAIL, REQUEUE, INVALID_DEPEND, ALL, TIME_LIMIT, "
      "TIME_LIMIT_50, _80 or _90. ARRAY_TASKS: for each task of an array."},
     [](JobOptions& options, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(options.request.mail_types, ParseMailTypes(value));
       return {};
     }},
    {{"mail-user", 0, "ADDRESSES", "Whom to send it to, if not the job's owner."},
     SetRequestText<&JobRequest::mail_user>},
    {{"clusters,cluster", 'M', "NAMES",
      "Of these clusters, or of all, the one that would start it first.",
      "SBATCH_CLUSTERS,SLURM_CLUSTERS|SALLOC_CLUSTERS,SLURM_CLUSTERS|SLURM_CLUSTERS"},
     SetText<&JobOptions::clusters>},
    {{"cluster-constraint", 0, "FEATURES",
      "In a federation, only clusters with any of these features, or after ! with none."},
     SetText<&JobOptions::cluster_constraint>},
    {{"quiet", 'Q', "", "Print errors only."}, SetFlag<&JobOptions::quiet>},
    {{"verbose", 'v', "", "Say more, starting with the options in force.",
      "SBATCH_DEBUG|SALLOC_DEBUG|SLURM_DEBUG"},
     AddVerbosity},
});

// Not for salloc, whose command runs where it was typed.
constexpr auto kRemoteProgramOptions = std::to_array<Option<JobOptions>>({
    {{"output", 'o', "PATTERN", "The file for standard output.",
      "SBATCH_OUTPUT||SRUN_OUTPUT,SLURM_STDOUTMODE"},
     SetRequestText<&JobRequest::output>},
    {{"error", 'e', "PATTERN", "The file for standard error.",
      "SBATCH_ERROR||SRUN_ERROR,SLURM_STDERRMODE"},
     SetRequestText<&JobRequest::error>},
    {{"input", 'i', "PATTERN", "The file for standard input.",
      "SBATCH_INPUT||SRUN_INPUT,SLURM_STDINMODE"},
     SetRequestText<&JobRequest::input>},
    {{"open-mode", 0, "MODE", "append to the output files, or truncate them.",
      "SBATCH_OPEN_MODE||SLURM_OPEN_MODE"},
     SetOpenMode},
    {{"export", 0, "LIST",
      "The variables to pass on besides SLURM_*: ALL, NONE, NIL, or [ALL,]NAME[=VALUE],...",
      "SBATCH_EXPORT||SRUN_EXPORT_ENV,SLURM_EXPORT_ENV"},
     SetText<&JobOptions::exported>},
    {{"propagate", 0, "[LIMITS]",
      "The ulimit values to pass on: ALL, NONE, or some of AS, CORE, CPU, DATA, FSIZE, MEMLOCK, "
      "NOFILE, NPROC, RSS and STACK."},
     SetPropagate},
    {{"test-only", 0, "", "Say when and where the job would start, and submit nothing."},
     SetFlag<&JobOptions::test_only>},
});

std::string_view VariablesOf(Submitter submitter, std::string_view all) {
  for (int skipped = 0; skipped < static_cast<int>(submitter) && !all.empty(); ++skipped) {
    all.remove_prefix(all.find('|') + 1);
  }
  return all.substr(0, all.find('|'));
}

}  // namespace

const GivenOption* FindGiven(const JobOptions& options, std::string_view name) {
  const auto last = std::find_if(options.given.rbegin(), options.given.rend(),
                                 [&](const GivenOption& given) { return given.name == name; });
  return last != options.given.rend() ? &*last : nullptr;
}

bool WasTyped(const JobOptions& options, std::string_view name) {
  const GivenOption* given = FindGiven(options, name);
  return given != nullptr && given->typed;
}

std::vector<Option<JobOptions>> JobOptionTable(Submitter submitter) {
  using Part = std::span<const Option<JobOptions>>;
  const std::array<Part, 6> parts = {
      submitter != Submitter::kForSalloc ? Part(kRemoteProgramOptions) : Part(),
      kSchedulingOptions,
      ResourceOptions(),
      PlacementOptions(),
      ContainerOptionTable(),
      UnsupportedOptions()};
  size_t count = 0;
  for (const Part part : parts) count += part.size();
  std::vector<Option<JobOptions>> table;
  table.reserve(count);
  for (const Part part : parts) table.insert(table.end(), part.begin(), part.end());
  for (Option<JobOptions>& option : table) {
    option.spec.variables = VariablesOf(submitter, option.spec.variables);
  }
  return table;
}

}  // namespace drover
