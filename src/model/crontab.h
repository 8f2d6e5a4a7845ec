// A user's table of recurring jobs, as the controller keeps it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"
#include "model/ids.h"

namespace drover {

// An entry that is in force. Its lines, numbered from 1, begin with its #SCRON options.
struct CronEntry {
  JobId job = JobId::kNone;
  uint32_t first_line = 0;
  uint32_t last_line = 0;
  FIELDS(job, first_line, last_line)
};

struct Crontab {
  uint32_t uid = 0;
  std::string text;  // Only for showing. Empty: the user has no table.
  std::vector<CronEntry> entries;
  FIELDS(uid, text, entries)
};

}  // namespace drover
