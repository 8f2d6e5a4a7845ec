// The output of the commands that show the cluster, and the frame around squeue's and sinfo's.
#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "cli/common/clusters.h"
#include "cli/common/command.h"
#include "cli/common/members.h"
#include "cli/json/output.h"

namespace drover {

// To standard output, buffered.
void Print(std::string_view text);
// To standard error, made Printable and without the command's name, as many of Slurm's errors are.
// Returns 1.
int Complain(std::string_view lines);
// Flushes standard output. Returns `exit_status`, or 1 if any output was lost.
int FinishOutput(const Command& command, int exit_status);

struct ReportOptions {
  std::string clusters;
  ViewOptions view;
  std::chrono::seconds interval{};  // Zero: report once.
  bool long_form = false;
  bool headings = true;
};

Status SetInterval(ReportOptions& options, std::string_view seconds);

// Calls `report` for each cluster: once, or at each interval until it fails. It returns an exit
// status.
int RunReports(const Command& command, const ReportOptions& options,
               const std::function<int(Client&, bool one_of_several)>& report);
// The same for --json. `write_members` gets all the clusters at once, for one document.
int RunJsonReports(
    const Command& command, const ReportOptions& options, const shapes::Envelope& envelope,
    JsonLength length,
    const std::function<Status(shapes::ShapeWriter&, std::span<Client>)>& write_members);

}  // namespace drover
