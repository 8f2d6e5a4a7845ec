// How the log's lines are stamped, and whether syslog gets them too.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/log.h"

namespace drover {

enum class LogTimeFormat : uint8_t {
  kIso8601Ms,
  kIso8601,
  kRfc5424Ms,
  kRfc5424,
  kRfc3339,
  kClock,
  kShort,
  kThreadId
};

void SetLogTimeFormat(LogTimeFormat format);
// Lines of `level` and worse go to syslog, whatever the log's own level. kQuiet until set.
// The first call's `name` holds.
void CopyLogToSyslog(std::string_view name, LogLevel level);

}  // namespace drover
