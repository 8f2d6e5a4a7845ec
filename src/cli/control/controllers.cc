#include "cli/control/controllers.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/control/show_json.h"
#include "cli/query/report.h"

namespace drover {

void PrintPings(const std::vector<PingOutcome>& outcomes) {
  for (const PingOutcome& one : outcomes) {
    Print(fmt::format("Slurmctld({}) at {} is {}\n", one.mode, Printable(one.host),
                      one.up ? "UP" : "DOWN"));
  }
}

Status Ping(Session& session, Words /*words*/) {
  RETURN_IF_ERROR(Connect(session));
  const std::vector<PingOutcome> outcomes = PingControllers(*session.client);
  if (session.json) {
    RETURN_IF_ERROR(PrintPingsAsJson(session, outcomes));
  } else {
    PrintPings(outcomes);
  }
  for (const PingOutcome& one : outcomes) {
    if (outcomes.size() == 1 || isatty(STDERR_FILENO) == 0) break;
    if (one.leads) Complain(fmt::format("scontrol: {} leads", one.host));
    if (!one.trouble.empty())
      Complain(fmt::format("scontrol: {} cannot lead: {}", one.host, Printable(one.trouble)));
  }
  return std::ranges::any_of(outcomes, &PingOutcome::up) ? Status() : AlreadyReported();
}

// Unlike Slurm's it takes the index 0, since a primary that has made way still runs.
Status AskForTakeOver(Session& session, Words words) {
  RETURN_IF_ERROR(Connect(session));
  if (session.client->destination())
    return Fail("scontrol: error: takeover is only for this host's own cluster");
  const ClientConfig& config = session.client->config();
  const size_t count = config.failover.hosts.size();
  if (count < 2) return Fail("takeover: no backup controller is configured");
  const Result<uint64_t> index = ParseUnsigned(words.empty() ? "1" : words[0], count - 1);
  if (!index.ok())
    return Fail("takeover: invalid backup controller index ({})", Printable(words[0]));
  const Result<ControllerState> taken = ClientOfController(config, *index).Call(TakeOver());
  return taken.ok() ? Status() : CallError("slurm_takeover error", taken.error());
}

}  // namespace drover
