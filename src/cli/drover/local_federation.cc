#include "cli/drover/local_federation.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "cli/drover/local_cluster.h"
#include "daemon/key_file.h"
#include "daemon/pid_file.h"
#include "dbd/daemon.h"

namespace drover {
namespace {

constexpr const char* kLocalFederationName = "drover";
constexpr size_t kMaxMemberNameBytes = 32;
constexpr size_t kMaxPortTextBytes = 16;
constexpr Duration kMeetingLimit = std::chrono::seconds(30);
constexpr useconds_t kMeetingPauseMicroseconds = 10'000;

constexpr std::string_view kLocalServerSettings =
    R"(# The accounts and the history of your federation. After editing, run `sacctmgr reconfigure`.
AuthType=auth/slurm
DroverKeyFile=drover.key
DroverStorageFile=accounting.db
PidFile=slurmdbd.pid
LogFile=slurmdbd.log
SlurmUser={}
)";

std::string ServerPidFile(const std::string& folder) { return JoinPath(folder, "slurmdbd.pid"); }

Result<ClientConfig> ConfigOfMember(const std::string& folder, const std::string& name) {
  return LoadClientConfig(JoinPath(JoinPath(folder, name), "slurm.conf"));
}

Status AwaitCondition(const std::string& failure, const std::function<Result<bool>()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kMeetingLimit;
  for (; std::chrono::steady_clock::now() < deadline; usleep(kMeetingPauseMicroseconds)) {
    ASSIGN_OR_RETURN(const bool done, holds());
    if (done) return {};
  }
  return Fail("{}", failure);
}

// Those that were named, in that order, and then any that an earlier `drover up` left running.
std::vector<std::string> RunningMembers(const std::string& folder, std::vector<std::string> names) {
  for (const std::string& member : MemberFolders(folder)) {
    if (PidFileHolder(JoinPath(member, "slurmctld.pid")) &&
        std::ranges::count(names, BaseName(member)) == 0)
      names.push_back(BaseName(member));
  }
  return names;
}

Result<bool> HaveEnrolled(Client& server, const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(const KnownClusters known, server.Call(ListClusters()));
  return std::ranges::all_of(names, [&](const std::string& name) {
    return std::ranges::count(known.clusters, name, &ClusterEntry::name) != 0;
  });
}

Result<bool> HasMetSiblings(Client& controller, size_t member_count) {
  ASSIGN_OR_RETURN(const FederationInfo info, controller.Call(GetFederation()));
  return info.members.size() == member_count &&
         std::ranges::all_of(info.members,
                             [](const MemberRow& member) { return member.self || member.synced; });
}

}  // namespace

std::string FederationFolder(const std::string& state_folder) {
  return JoinPath(state_folder, "federation");
}

std::vector<std::string> MemberFolders(const std::string& federation_folder) {
  std::vector<std::string> folders;
  DIR* listing = opendir(federation_folder.c_str());
  if (listing == nullptr) return folders;
  while (const dirent* entry = readdir(listing)) {
    const std::string path = JoinPath(federation_folder, entry->d_name);
    if (entry->d_name[0] != '.' && access(JoinPath(path, "host.conf").c_str(), F_OK) == 0)
      folders.push_back(path);
  }
  closedir(listing);
  std::ranges::sort(folders);
  return folders;
}

Result<std::vector<std::string>> ParseMemberNames(std::string_view list) {
  std::vector<std::string> names = SplitList(ToLower(list));
  if (names.empty() || names.size() > kMaxFederatedClusters)
    return Fail("name from 1 to {} clusters", kMaxFederatedClusters);
  for (const std::string& name : names) {
    if (name.size() > kMaxMemberNameBytes ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      return Fail("{} can't name a cluster here; use up to {} letters, digits and '_'",
                  Quoted(name), kMaxMemberNameBytes);
    }
    if (name == "all") return Fail("'all' can't name a cluster: with -M it means every one");
    if (std::ranges::count(names, name) > 1) return Fail("{} is named twice", Quoted(name));
  }
  return names;
}

Result<uint16_t> EnsureLocalServer(const std::string& federation_folder,
                                   std::vector<pid_t>& started) {
  const ServerOptions options{.config_path = JoinPath(federation_folder, "slurmdbd.conf"),
                              .port_file = JoinPath(federation_folder, "slurmdbd.port")};
  if (!PidFileHolder(ServerPidFile(federation_folder))) {
    RETURN_IF_ERROR(MakeKeyFile(JoinPath(federation_folder, "drover.key")));
    if (access(options.config_path.c_str(), F_OK) != 0) {
      const std::string text = fmt::format(kLocalServerSettings, UserName(geteuid()));
      RETURN_IF_ERROR(ReplaceFile(options.config_path, text, 0600));
    }
    ASSIGN_OR_RETURN(StartingDaemon daemon,
                     StartingDaemon::Detach("slurmdbd", [&](const OnReady& ready) {
                       return RunAccountingServer(options, ready);
                     }));
    started.push_back(daemon.pid());
    if (const Status ready = daemon.AwaitReady(); !ready.ok())
      return Fail("slurmdbd: {}", ready.error().message);
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(options.port_file, kMaxPortTextBytes));
  ASSIGN_OR_RETURN(const uint64_t port, ParseUnsigned(Trim(text), UINT16_MAX));
  return static_cast<uint16_t>(port);
}

Result<bool> StopLocalServer(const std::string& federation_folder) {
  const std::optional<pid_t> pid = PidFileHolder(ServerPidFile(federation_folder));
  if (pid) RETURN_IF_ERROR(StopDaemons({*pid}));
  return pid.has_value();
}

Status FormFederation(const std::string& federation_folder, const std::vector<std::string>& names) {
  using Verb = ChangeDirectory::Verb;
  const std::vector<std::string> members = RunningMembers(federation_folder, names);
  const std::string advice = "; see the logs in " + federation_folder;
  ASSIGN_OR_RETURN(const ClientConfig first, ConfigOfMember(federation_folder, names.front()));
  Client server = Client::ForAccounting(first);
  RETURN_IF_ERROR(AwaitCondition("the clusters did not all reach slurmdbd" + advice,
                                 [&] { return HaveEnrolled(server, members); }));
  ChangeDirectory change{.verb = Verb::kAdd,
                         .entity = DirectoryEntity::kFederation,
                         .where = {{"Name", kLocalFederationName}},
                         .home = names.front()};
  RETURN_IF_ERROR(server.Call(change));
  change.verb = Verb::kModify;
  change.set = {{"Clusters", Join(members, ",")}};
  RETURN_IF_ERROR(server.Call(change));
  for (const std::string& name : members) {
    ASSIGN_OR_RETURN(ClientConfig config, ConfigOfMember(federation_folder, name));
    Client controller(std::move(config));
    RETURN_IF_ERROR(
        AwaitCondition(fmt::format("cluster {} did not reach all its siblings{}", name, advice),
                       [&] { return HasMetSiblings(controller, members.size()); }));
  }
  return {};
}

}  // namespace drover
