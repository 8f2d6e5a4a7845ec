// drover down: cancels the running jobs of a cluster that `drover up` started, and stops it.
#include <dirent.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "cli/common/options_alone.h"
#include "cli/drover/commands.h"
#include "cli/drover/local_cluster.h"
#include "cli/drover/local_federation.h"
#include "daemon/pid_file.h"
#include "wire/locate.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr Duration kAnswerLimit = std::chrono::seconds(10);

struct DownSettings {
  std::string folder;
};

constexpr Option<DownSettings> kDownOptions[] = {
    {{"dir", 0, "DIR", "Stop the cluster that was started with this --dir, not your personal one"},
     [](DownSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.folder, AbsolutePath(std::string(value)));
       return {};
     }},
};

Status CancelJobsAndShutDown(const LocalCluster& cluster) {
  if (!PidFileHolder(cluster.record().controller_pid_file)) {
    return Fail("the controller is not running");
  }
  Client client = cluster.MakeClient();
  client.SetPatience(kAnswerLimit);
  ASSIGN_OR_RETURN(const ClusterInfo info, client.Call(GetClusterInfo{.with_settings = true}));
  Duration patience = kAnswerLimit;
  for (const ShownSetting& setting : info.settings) {
    if (setting.name != "KillWait") continue;
    const Result<uint32_t> seconds = ParseUint32(setting.value.substr(0, setting.value.find(' ')));
    if (seconds.ok()) patience += std::chrono::seconds(*seconds);
  }
  client.SetPatience(patience);
  RETURN_IF_ERROR(client.Call(Shutdown{.agents_too = true, .cancel_running_jobs = true}));
  return {};
}

// Commands would wait for the daemon behind a socket to come back from its crash.
void RemoveDeadSockets(const std::string& folder) {
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return;
  while (const dirent* entry = readdir(listing)) {
    const std::string path = JoinPath(folder, entry->d_name);
    if (!path.ends_with(".sock") && !path.ends_with(kStreamSocketSuffix)) continue;
    const Result<Fd> probe = ConnectUnix(path);
    if (!probe.ok() && probe.error().code != ErrorCode::kBusy) unlink(path.c_str());
  }
  closedir(listing);
}

// Returns whether it was running.
Result<bool> StopOneCluster(const std::string& folder) {
  const Result<LocalCluster> cluster = LocalCluster::Open(folder, /*create=*/false);
  if (!cluster.ok() && cluster.error().code != ErrorCode::kNotFound) return cluster.error();
  const std::vector<pid_t> pids = cluster.ok() ? cluster->RunningDaemons() : std::vector<pid_t>();
  if (!pids.empty()) {
    if (const Status asked = CancelJobsAndShutDown(*cluster); !asked.ok()) {
      Inform(kDroverDown,
             fmt::format("jobs that were running may go on: {}", asked.error().message));
    } else {
      // On a full disk the daemons must still stop.
      static_cast<void>(cluster->NoteCleanStop());
    }
    RETURN_IF_ERROR(StopDaemons(cluster->RunningDaemons()));
    // One that stopped by itself has let go of its pid file a moment before it ends.
    for (const pid_t pid : pids) AwaitProcessEnd(pid, kAnswerLimit);
  }
  if (cluster.ok()) RemoveDeadSockets(cluster->record().socket_folder);
  return !pids.empty();
}

// Likewise. slurmdbd goes last, to take the ends of the jobs that are cancelled.
Result<bool> StopFederation(const std::string& state_folder) {
  const std::string folder = FederationFolder(state_folder);
  const Result<LocalCluster> lock = LocalCluster::Open(folder, /*create=*/false);
  if (!lock.ok() && lock.error().code == ErrorCode::kNotFound) return false;
  RETURN_IF_ERROR(lock);
  bool ran = false;
  for (const std::string& member : MemberFolders(folder)) {
    ASSIGN_OR_RETURN(const bool member_ran, StopOneCluster(member));
    ran = ran || member_ran;
  }
  ASSIGN_OR_RETURN(const bool server_ran, StopLocalServer(folder));
  return ran || server_ran;
}

Status Down(const Arguments& arguments) {
  DownSettings settings;
  RETURN_IF_ERROR(ReadOptionsAlone<DownSettings>(kDroverDown, kDownOptions, arguments, settings));
  if (settings.folder.empty()) {
    ASSIGN_OR_RETURN(settings.folder, PersonalStateFolder());
  }
  ASSIGN_OR_RETURN(const bool federation_ran, StopFederation(settings.folder));
  ASSIGN_OR_RETURN(const bool cluster_ran, StopOneCluster(settings.folder));
  if (federation_ran) fmt::print("The federation in {} has stopped.\n", Printable(settings.folder));
  if (federation_ran && !cluster_ran) return {};
  fmt::print(fmt::runtime(!cluster_ran ? "No cluster is running in {}.\n"
                                       : "The cluster in {} has stopped.\n"),
             Printable(settings.folder));
  return {};
}

}  // namespace

const Command kDroverDown = {
    .name = "drover down",
    .synopsis = "[--dir DIR]",
    .summary = "Stop a cluster or a federation that drover up started",
    .details =
        "Running jobs are cancelled. Pending jobs and the history stay for the next drover up. It "
        "returns when the daemons have gone.",
    .options = [] { return SpecsOf<DownSettings>(kDownOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kDroverDown, Down(arguments)); },
};

}  // namespace drover
