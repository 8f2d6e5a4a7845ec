#include "step/process_usage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"

namespace drover {
namespace {

constexpr uint64_t kBlockBytes = 512;
// The status file lists the process's groups, of which there may be 65,536.
constexpr size_t kMaxUsageFileBytes = size_t{1} << 20;

uint64_t LeadingNumber(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

uint64_t NumberAfter(std::string_view text, std::string_view label) {
  const size_t place = text.find(label);
  return place == std::string_view::npos ? 0 : LeadingNumber(text.substr(place + label.size()));
}

std::string ReadUsageFile(pid_t pid, std::string_view name) {
  Result<std::string> text = ReadFile(fmt::format("/proc/{}/{}", pid, name), kMaxUsageFileBytes);
  return text.ok() ? *std::move(text) : "";
}

std::string ReadAgain(Fd& file, const char* path) {
  if (!file.valid()) file = Fd(open(path, O_RDONLY | O_CLOEXEC));
  std::array<char, 512> text;
  const ssize_t count = pread(file.get(), text.data(), text.size(), 0);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

Duration ToDuration(const timeval& time) {
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec / 1000);
}

uint64_t Advance(uint64_t& counter, uint64_t minuend, uint64_t subtrahend) {
  if (minuend < subtrahend + counter) return 0;
  return minuend - subtrahend - std::exchange(counter, minuend - subtrahend);
}

}  // namespace

void Add(ProcessUsage& sum, const ProcessUsage& more) {
  sum.user_cpu += more.user_cpu;
  sum.system_cpu += more.system_cpu;
  sum.major_faults += more.major_faults;
  sum.read_bytes += more.read_bytes;
  sum.written_bytes += more.written_bytes;
  sum.storage_bytes += more.storage_bytes;
  sum.peak_resident_bytes = std::max(sum.peak_resident_bytes, more.peak_resident_bytes);
  sum.resident_bytes += more.resident_bytes;
  sum.virtual_bytes += more.virtual_bytes;
}

ProcessUsage MeasureProcess(pid_t pid) {
  const std::string stat = ReadUsageFile(pid, "stat");
  // The name before this may hold anything.
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return {};
  const std::vector<std::string> fields = Split(std::string_view(stat).substr(name_end + 2), ' ');
  // Numbered as in proc(5).
  const auto field = [&](size_t number) {
    return number - 3 < fields.size() ? LeadingNumber(fields[number - 3]) : 0;
  };
  const auto time = [](uint64_t ticks) { return Duration(ticks * 1000 / sysconf(_SC_CLK_TCK)); };
  const std::string status = ReadUsageFile(pid, "status");
  const std::string io = ReadUsageFile(pid, "io");
  return {.user_cpu = time(field(14) + field(16)),
          .system_cpu = time(field(15) + field(17)),
          .major_faults = field(12) + field(13),
          .read_bytes = NumberAfter(io, "rchar:"),
          .written_bytes = NumberAfter(io, "wchar:"),
          .storage_bytes = NumberAfter(io, "\nread_bytes:") + NumberAfter(io, "\nwrite_bytes:"),
          .peak_resident_bytes = NumberAfter(status, "\nVmHWM:") << 10,
          .resident_bytes = NumberAfter(status, "\nVmRSS:") << 10,
          .virtual_bytes = field(23)};
}

// The kernel adds a reaped child's bytes to the process's, but not to the thread's. A zombie's own
// file would do, but only root may read that.
ProcessUsage ReapMeter::OnReaped(const rusage& used) {
  const std::string process = ReadAgain(process_io_, "/proc/self/io");
  const std::string thread = ReadAgain(thread_io_, "/proc/thread-self/io");
  // The second has counted the reading of the first.
  const uint64_t all_read = NumberAfter(process, "rchar:") + process.size();
  return {.user_cpu = ToDuration(used.ru_utime),
          .system_cpu = ToDuration(used.ru_stime),
          .major_faults = static_cast<uint64_t>(used.ru_majflt),
          .read_bytes = Advance(read_bytes_, all_read, NumberAfter(thread, "rchar:")),
          .written_bytes = Advance(written_bytes_, NumberAfter(process, "wchar:"),
                                   NumberAfter(thread, "wchar:")),
          .storage_bytes = static_cast<uint64_t>(used.ru_inblock + used.ru_oublock) * kBlockBytes,
          .peak_resident_bytes = static_cast<uint64_t>(used.ru_maxrss) << 10};
}

}  // namespace drover
