// The command line of slurmdbd.
#include <sys/resource.h>

#include <optional>

#include "base/text.h"
#include "cli/common/options_alone.h"
#include "cli/drover/commands.h"
#include "config/slurmdbd_conf.h"
#include "daemon/notify.h"
#include "dbd/daemon.h"

namespace drover {
namespace {

struct ServerFlags {
  ServerOptions server;
  std::optional<int> nice;
};

using Text = std::string_view;

Status StayInForeground(ServerFlags& settings, Text /*value*/) {
  settings.server.foreground = true;
  return {};
}

constexpr Option<ServerFlags> kServerOptions[] = {
    {{"foreground", 'D', "", "Stay in the foreground, and log there too"}, StayInForeground},
    {{"nice", 'n', "N", "Run at this nice value"},
     [](ServerFlags& s, Text value) -> Status {
       ASSIGN_OR_RETURN(const int64_t nice, ParseSigned(value, -20, 19));
       s.nice = static_cast<int>(nice);
       return {};
     }},
    {{"systemd", 0, "", "As -D, for a systemd service of Type=notify"}, StayInForeground},
    {{"verbose", 'v', "", "Log in detail"},
     [](ServerFlags& s, Text) -> Status {
       s.server.verbose = true;
       return {};
     }},
    {{"chdir", 's', "", "Nothing is written to the working folder", "", Support::kHarmless}},
    {{"reset-tree", 'R', "[CLUSTERS]", "the tree of accounts has no numbers to work out again", "",
      Support::kRefused}},
};

Status RunServer(const Arguments& arguments) {
  ServerFlags settings;
  RETURN_IF_ERROR(ReadOptionsAlone<ServerFlags>(kSlurmdbd, kServerOptions, arguments, settings));
  ASSIGN_OR_RETURN(settings.server.config_path, FindServerConfigFile());
  if (settings.nice && setpriority(PRIO_PROCESS, 0, *settings.nice) != 0)
    return SystemError("cannot take the nice value {}", *settings.nice);
  if (settings.server.foreground) return RunAccountingServer(settings.server, NotifyReady);
  ASSIGN_OR_RETURN(StartingDaemon daemon,
                   StartingDaemon::Detach("slurmdbd", [&](const OnReady& ready) {
                     return RunAccountingServer(settings.server, ready);
                   }));
  return daemon.AwaitReady();
}

}  // namespace

const Command kSlurmdbd = {
    .name = "slurmdbd",
    .synopsis = "[OPTION...]",
    .summary = "Keeps the accounts and the history of several clusters in MariaDB or MySQL",
    .details =
        "It reads slurmdbd.conf, beside the file that SLURM_CONF names, or else in /etc/slurm or "
        "/etc/slurm-llnl.\n\n"
        "SIGHUP reads that again, SIGUSR2 reopens the log file, and SIGTERM stops the daemon. Jobs "
        "go on while it is away, and their controllers keep their history until it is back.",
    .options = [] { return SpecsOf<ServerFlags>(kServerOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kSlurmdbd, RunServer(arguments)); },
};

}  // namespace drover
