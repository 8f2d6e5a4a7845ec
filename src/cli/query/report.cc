#include "cli/query/report.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>

#include "base/files.h"
#include "base/text.h"
#include "base/time.h"

namespace drover {
namespace {

void PrintDate() {
  const std::time_t now = UnixSeconds(WallClockNow());
  std::tm fields = {};
  localtime_r(&now, &fields);
  std::array<char, 64> text = {};
  Print({text.data(), std::strftime(text.data(), text.size(), "%a %b %d %H:%M:%S %Y\n", &fields)});
}

}  // namespace

// A failure stays marked on the stream, for FinishOutput().
void Print(std::string_view text) {
  if (!text.empty()) static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout));
}

int Complain(std::string_view lines) {
  std::string text;
  for (const std::string& line : Split(lines, '\n')) text += Printable(line) + '\n';
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(WriteAll(STDERR_FILENO, text));
  return 1;
}

int FinishOutput(const Command& command, int exit_status) {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return exit_status;
  return ReportError(command, SystemError("cannot write to standard output"));
}

Status SetInterval(ReportOptions& options, std::string_view seconds) {
  ASSIGN_OR_RETURN(const int64_t count, ParseSigned(seconds, 1, INT32_MAX));
  options.interval = std::chrono::seconds(count);
  return {};
}

int RunReports(const Command& command, const ReportOptions& options,
               const std::function<int(Client&, bool one_of_several)>& report) {
  Result<std::vector<Client>> clients = OpenClusters(options.clusters);
  if (!clients.ok()) return ReportError(command, clients.error());
  const bool repeats = options.interval.count() != 0;
  while (true) {
    if (options.headings && (options.long_form || repeats)) PrintDate();
    int reported = 0;
    // A listing is retried for a minute, for which the other clusters' reports should not wait.
    const bool one_of_several = clients->size() > 1;
    const std::vector<Status> alive =
        one_of_several ? ProbeClusters(*clients) : std::vector<Status>(1);
    for (size_t place = 0; place < clients->size(); ++place) {
      Client& client = (*clients)[place];
      if (options.headings && !options.clusters.empty()) {
        Print(fmt::format("{}CLUSTER: {}\n", place == 0 ? "" : "\n", client.cluster_name()));
      }
      const int status =
          alive[place].ok()
              ? report(client, one_of_several)
              : ReportError(command, Fail("cluster {} is left out: {}", client.cluster_name(),
                                          alive[place].error().message));
      reported = std::max(reported, status);
    }
    if (repeats) Print("\n");
    const int exit_status = FinishOutput(command, reported);
    if (!repeats || exit_status != 0) return exit_status;
    sleep(static_cast<unsigned>(options.interval.count()));
  }
}

int RunJsonReports(
    const Command& command, const ReportOptions& options, const shapes::Envelope& envelope,
    JsonLength length,
    const std::function<Status(shapes::ShapeWriter&, std::span<Client>)>& write_members) {
  Result<std::vector<Client>> clients = OpenClusters(options.clusters);
  if (!clients.ok()) return ReportError(command, clients.error());
  while (true) {
    const Status printed =
        PrintJson(envelope, clients->front().cluster_name(), length,
                  [&](shapes::ShapeWriter& out) { return write_members(out, *clients); });
    if (!printed.ok()) return ReportError(command, printed.error());
    if (options.interval.count() == 0) return 0;
    sleep(static_cast<unsigned>(options.interval.count()));
  }
}

}  // namespace drover
