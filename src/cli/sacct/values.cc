#include "cli/sacct/values.h"

#include <cmath>

#include "base/memory_size.h"
#include "base/users.h"
#include "model/file_pattern.h"
#include "model/tres.h"

namespace drover::sacct {
namespace {

std::string InUnit(double kib, char unit) {
  if (kib == 0) return "0";
  const double amount =
      std::ldexp(kib, -10 * static_cast<int>(std::string_view("KMGTP").find(unit)));
  return fmt::format("{:.{}f}{}", amount, amount == std::floor(amount) ? 0 : 2, unit);
}

std::string StepSuffix(const Record& record) {
  return record.step == nullptr ? "" : "." + StepName(record.step->id);
}

std::string FileText(const Record& record, std::string BatchFiles::* path,
                     const std::string& pattern, std::string_view default_pattern) {
  if (record.job.request->kind != JobKind::kBatch) return "";
  if (pattern.empty() && default_pattern.empty()) return "";
  if (record.report.settings.expand_patterns) return BatchFilesOf(record.job).*path;
  return pattern.empty() ? std::string(default_pattern) : pattern;
}

}  // namespace

std::string MemoryText(uint64_t mib, const Settings& settings) {
  if (settings.unit == 0 && settings.convert) return FormatMemory(mib);
  return InUnit(static_cast<double>(mib) * 1024, settings.unit == 0 ? 'M' : settings.unit);
}

std::string SizeText(uint64_t bytes, const Settings& settings) {
  if (settings.unit != 0) return InUnit(static_cast<double>(bytes) / 1024, settings.unit);
  if (!settings.convert) return std::to_string(bytes);
  const uint64_t kib = bytes / 1024;
  if (kib % 1024 == 0) return FormatMemory(kib / 1024);
  return InUnit(static_cast<double>(kib), kib > 1024 && kib % 512 == 0 ? 'M' : 'K');
}

std::string TrafficText(uint64_t bytes, const Settings& settings) {
  if (settings.unit != 0 || !settings.convert || bytes == 0) return SizeText(bytes, settings);
  return fmt::format("{:.2f}M", static_cast<double>(bytes) / (1U << 20U));
}

std::string TresText(const Tres& tres, const Record& record) {
  const Report& report = record.report;
  std::string text;
  for (const auto& [name, count] : ListTres(tres, report.tracked_gres, TresOrder::kAccounting)) {
    if (record.step != nullptr && name == "billing") continue;
    text.append(text.empty() ? "" : ",").append(name).append("=");
    text += name == "mem" ? MemoryText(count, report.settings) : std::to_string(count);
  }
  return text;
}

std::string CpuTimeText(Duration time) {
  const int64_t milliseconds = time.count();
  if (time >= std::chrono::hours(1) || milliseconds % 1000 <= 0) return FormatLongDuration(time);
  return fmt::format("{:02}:{:02}.{:03}", milliseconds / 60'000, milliseconds / 1000 % 60,
                     milliseconds % 1000);
}

std::string TimeText(Time time) { return IsSet(time) ? FormatTimeForUser(time) : "Unknown"; }

std::string IdText(const Record& record) {
  const Job& job = record.job;
  if (!IsArray(job) || job.array.single) return DisplayId(job) + StepSuffix(record);
  std::string tasks = job.array.tasks.ToString();
  if (const size_t limit = record.report.settings.max_task_text;
      limit > 3 && tasks.size() >= limit) {
    tasks.replace(limit - 4, std::string::npos, "...");
  }
  if (job.array.throttle != 0) tasks += fmt::format("%{}", job.array.throttle);
  return fmt::format("{}_[{}]", job.array.id, tasks);
}

std::string RawIdText(const Record& record) {
  return std::to_string(Number(record.job.id)) + StepSuffix(record);
}

std::string StateText(const Record& record) {
  const Job& job = record.job;
  const Step* const step = record.step;
  if (ShownState(job) == JobState::kRevoked) return std::string(StateName(JobState::kRevoked));
  const bool paused =
      step != nullptr && job.state == JobState::kSuspended && !HasEnded(step->state);
  const JobState state = step == nullptr || paused ? job.state : step->state;
  const std::optional<uint32_t>& by = step == nullptr ? job.cancelled_by : step->cancelled_by;
  if (state != JobState::kCancelled || !by) return std::string(StateName(state));
  return fmt::format("{} by {}", StateName(state), *by);
}

std::string ExitText(const Record& record) {
  ExitStatus exit = record.step == nullptr ? record.job.exit : record.step->exit;
  // Slurm's sacct also turns 128 into 0, which would make a failure look like success.
  if (exit.code > 128) exit.code -= 128;
  return ToString(exit);
}

std::string StartText(const Record& record) {
  return !IsSet(record.start) && IsSet(record.end) ? "None" : TimeText(record.start);
}

std::string NodeListText(const Record& record) {
  if (record.step != nullptr) return NodeList(*record.step);
  return HasStarted(record.job) ? NodeList(record.job) : "None assigned";
}

std::string UidText(const Record& record) {
  const Owner& owner = record.job.owner;
  if (!record.report.settings.local_uid) return std::to_string(owner.uid);
  const Result<uint32_t> local = ParseUid(owner.user);
  return std::to_string(local.ok() ? *local : owner.uid);
}

std::string LayoutText(const Record& record) {
  return std::string(DistributionName(record.job, *record.step));
}

std::string InputText(const Record& record) {
  return FileText(record, &BatchFiles::input, record.job.request->input, "/dev/null");
}

std::string OutputText(const Record& record) {
  return FileText(record, &BatchFiles::output, record.job.request->output,
                  IsArray(record.job) ? "slurm-%A_%a.out" : "slurm-%j.out");
}

std::string ErrorText(const Record& record) {
  return FileText(record, &BatchFiles::error, record.job.request->error, "");
}

}  // namespace drover::sacct
