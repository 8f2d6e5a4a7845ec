// What sreport's options, and the words after a report's name, ask for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/control/session.h"
#include "model/job_filter.h"
#include "model/reports.h"

namespace drover::sreport {

enum class Layout : uint8_t { kAligned, kDelimited, kDelimitedAndEnded };

struct Unit {
  std::string_view keyword;
  std::string_view title;
  uint32_t seconds = 0;  // 0: only the percentage is shown.
  bool with_percentage = false;
};

Result<Unit> ParseUnit(std::string_view text);

// These last for a whole session.
struct Settings {
  Session session;
  Layout layout = Layout::kAligned;
  bool header = true;
  Unit unit = *ParseUnit("Minutes");
  std::string tres;  // As typed.
};

enum class Subject : uint8_t { kCluster, kUsers, kWckeys, kTopUsers, kJobs, kReservations };

struct Conditions {
  ReportUsage request;  // Its period is in whole seconds, and is over.
  std::string format;
  std::string clusters;
  bool all_clusters = false;
  std::string summed_as;  // If set, the clusters are shown as one of this name.
  bool tree = false;
  bool merge_accounts = false;
  // Of job reports.
  JobFilter jobs;
  std::vector<uint32_t> groups;
  std::string grouping = "50,250,500,1000";
  bool account_as_parent = false;
  bool flat = false;
  bool count_jobs = false;
};

Result<Conditions> ParseConditions(Subject subject, Words words, Time now);

}  // namespace drover::sreport
