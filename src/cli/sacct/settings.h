// What sacct's options ask for.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/common/command.h"
#include "model/history.h"

namespace drover::sacct {

enum class Layout : uint8_t { kAligned, kDelimited, kDelimitedAndEnded };
enum class Listing : uint8_t { kJobs, kFields, kStates, kReasons };

struct Settings {
  Time now;
  Listing listing = Listing::kJobs;
  HistoryQuery query = {.with_steps = true};
  // These are set even if all that was named is something that Drover never has.
  bool jobs_named = false;
  bool states_named = false;
  bool starters_named = false;
  bool all_users = false;
  std::optional<Duration> min_limit;
  std::optional<Duration> max_limit;
  std::string clusters;
  bool federation = false;
  bool local = false;
  bool sibling = false;
  bool verbose = false;

  bool json = false;
  std::string format;
  std::string preset_format;  // Of --brief or --long. It follows `format`.
  Layout layout = Layout::kAligned;
  std::string delimiter = "|";
  bool header = true;
  char unit = 0;  // One of KMGTP, or none.
  bool convert = true;
  bool truncate = false;
  bool row_for_each_task = false;
  bool expand_patterns = false;
  bool local_uid = false;
  uint32_t max_task_text = 64;  // SLURM_BITSTR_LEN. 0: no limit.
};

std::span<const Option<Settings>> OptionTable();

// The names of the reasons that the history keeps.
std::vector<std::string> ReasonNames();

// Fills in what the options left out of the query: whose jobs, and the time window.
Status CompleteQuery(Settings& settings, uint32_t caller_uid);

}  // namespace drover::sacct
