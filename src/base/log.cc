#include "base/log.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <ctime>
#include <string>

#include "base/files.h"
#include "base/log_follow.h"
#include "base/log_style.h"
#include "base/text.h"

namespace drover {
namespace {

// Like the standard error that it guards, this belongs to the whole process.
std::atomic<LogLevel>& Threshold() {
  static std::atomic<LogLevel> threshold = LogLevel::kInfo;
  return threshold;
}

std::atomic<int>& Copy() {
  static std::atomic<int> fd = -1;
  return fd;
}

std::atomic<LogLevel>& SyslogThreshold() {
  static std::atomic<LogLevel> threshold = LogLevel::kQuiet;
  return threshold;
}

std::atomic<LogTimeFormat>& TimeFormat() {
  static std::atomic<LogTimeFormat> format = LogTimeFormat::kIso8601Ms;
  return format;
}

struct InheritedLog {
  std::string path;
  struct stat file = {};
};

InheritedLog& Inherited() {
  static InheritedLog log;
  return log;
}

// Not valid if standard error is to be used: a child may have pointed that elsewhere.
Fd OpenFollowedLog() {
  const InheritedLog& log = Inherited();
  struct stat now = {};
  if (log.path.empty() || fstat(STDERR_FILENO, &now) != 0 || now.st_dev != log.file.st_dev ||
      now.st_ino != log.file.st_ino) {
    return {};
  }
  return Fd(open(log.path.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

std::string Stamp() {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  tm local = {};
  localtime_r(&now.tv_sec, &local);
  const auto spell = [&](const char* pattern) {
    std::array<char, 64> text{};
    return std::string(text.data(), strftime(text.data(), text.size(), pattern, &local));
  };
  std::string seconds = spell("%FT%T");
  const std::string milliseconds = fmt::format(".{:03}", now.tv_nsec / 1'000'000);
  const auto zone = [&] { return spell("%z").insert(3, ":"); };
  switch (TimeFormat().load()) {
    case LogTimeFormat::kIso8601Ms:
      break;
    case LogTimeFormat::kIso8601:
      return seconds;
    case LogTimeFormat::kRfc5424Ms:
      return seconds + milliseconds + zone();
    case LogTimeFormat::kRfc5424:
    case LogTimeFormat::kRfc3339:
      return seconds + zone();
    case LogTimeFormat::kClock:
      return std::to_string(std::clock());
    case LogTimeFormat::kShort:
      return spell("%b %d %T");
    case LogTimeFormat::kThreadId:
      std::array<char, 16> name{};
      prctl(PR_GET_NAME, name.data());
      return fmt::format("{}.{:06} {} {} {}", spell("%b %e %T"), now.tv_nsec / 1000, getpid(),
                         name.data(), gettid());
  }
  return seconds + milliseconds;
}

int SyslogPriority(LogLevel level) {
  if (level == LogLevel::kError) return LOG_ERR;
  if (level == LogLevel::kWarning) return LOG_WARNING;
  return level == LogLevel::kDebug ? LOG_DEBUG : LOG_INFO;
}

std::string_view Label(LogLevel level) {
  if (level == LogLevel::kError) return "error: ";
  if (level == LogLevel::kWarning) return "warning: ";
  return level == LogLevel::kDebug ? "debug: " : "";
}

}  // namespace

void SetLogLevel(LogLevel level) { Threshold() = level; }

void CopyLogTo(int fd) { Copy() = fd; }

void SetLogTimeFormat(LogTimeFormat format) { TimeFormat() = format; }

void CopyLogToSyslog(std::string_view name, LogLevel level) {
  static const std::string kept(name);  // openlog() holds on to it.
  if (level != LogLevel::kQuiet) openlog(kept.c_str(), LOG_PID, LOG_DAEMON);
  SyslogThreshold() = level;
}

void FollowRotatedLog() {
  InheritedLog& log = Inherited();
  std::array<char, PATH_MAX> path{};
  if (fstat(STDERR_FILENO, &log.file) == 0 && S_ISREG(log.file.st_mode) &&
      (fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) != 0 &&
      readlink("/proc/self/fd/2", path.data(), path.size() - 1) > 0) {
    log.path = path.data();
  }
}

void LogLine(LogLevel level, fmt::string_view format, fmt::format_args args) {
  if (level > Threshold() && level > SyslogThreshold()) return;
  const int saved_errno = errno;
  const std::string text = std::string(Label(level)) + Printable(fmt::vformat(format, args));
  if (level <= SyslogThreshold()) syslog(SyslogPriority(level), "%s", text.c_str());
  if (level <= Threshold()) {
    const std::string line = fmt::format("[{}] {}\n", Stamp(), text);
    const Fd followed = OpenFollowedLog();
    // One write keeps threads' lines apart. There is nowhere to report its failure.
    static_cast<void>(WriteAll(followed.valid() ? followed.get() : STDERR_FILENO, line));
    if (const int fd = Copy(); fd >= 0) static_cast<void>(WriteAll(fd, line));
  }
  errno = saved_errno;
}

}  // namespace drover
