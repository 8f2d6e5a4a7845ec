#include "cli/drover/local_cluster.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "daemon/layout.h"
#include "daemon/pid_file.h"

namespace drover {
namespace {

constexpr size_t kMaxRecordBytes = size_t{64} << 20;
constexpr std::string_view kRecordVersion = "version 1";
constexpr Duration kStopLimit = std::chrono::seconds(20);

}  // namespace

Result<LocalCluster> LocalCluster::Open(const std::string& folder, bool create) {
  if (folder.find('\n') != std::string::npos) {
    return Fail("the name of the folder {} has a line break; use another --dir", Printable(folder));
  }
  const std::string run_folder = LocalRunFolder(folder);
  if (create) RETURN_IF_ERROR(MakeFolders(run_folder, 0700));
  struct stat status = {};
  if (lstat(run_folder.c_str(), &status) != 0) return SystemError("cannot examine {}", run_folder);
  if (status.st_uid != geteuid()) {
    return Fail(ErrorCode::kDenied, "the cluster in {} belongs to {}; run this as that user",
                folder, UserName(status.st_uid));
  }
  ASSIGN_OR_RETURN(Fd lock, OpenFile(JoinPath(run_folder, "lock"), O_RDWR | O_CREAT | O_NOFOLLOW));
  if (flock(lock.get(), LOCK_EX) != 0) return SystemError("cannot lock {}", run_folder);

  // After its version, it has a line for each member of Record, and for each pid file.
  LocalCluster cluster(JoinPath(run_folder, "daemons"), std::move(lock));
  const Result<std::string> text = ReadFile(cluster.record_path_, kMaxRecordBytes);
  if (!text.ok() && text.error().code != ErrorCode::kNotFound) return text.error();
  const std::vector<std::string> lines = Split(text.ok() ? Trim(*text) : std::string_view(), '\n');
  if (lines.size() <= 4) return cluster;
  if (lines[0] != kRecordVersion) {
    return Fail("{} is of another release; stop the cluster with that one, or remove the file",
                cluster.record_path_);
  }
  cluster.record_ = {lines[1], lines[2], lines[3], {lines.begin() + 4, lines.end()}};
  return cluster;
}

Status LocalCluster::Note(Record record) {
  if (StoppedCleanly() && unlink(CleanStopPath().c_str()) != 0)
    return SystemError("cannot remove {}", CleanStopPath());
  for (const std::string& path : record_.pid_files) {
    if (PidFileHolder(path)) record.pid_files.insert(path);
  }
  record_ = std::move(record);
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", kRecordVersion, record_.socket_folder,
                                 record_.slurm_user, record_.controller_pid_file);
  for (const std::string& path : record_.pid_files) text += path + "\n";
  return ReplaceFile(record_path_, text, 0600);
}

Status LocalCluster::NoteCleanStop() const { return ReplaceFile(CleanStopPath(), "", 0600); }

bool LocalCluster::StoppedCleanly() const { return access(CleanStopPath().c_str(), F_OK) == 0; }

std::vector<pid_t> LocalCluster::RunningDaemons() const {
  std::vector<pid_t> pids;
  for (const std::string& path : record_.pid_files) {
    if (const std::optional<pid_t> pid = PidFileHolder(path)) pids.push_back(*pid);
  }
  return pids;
}

Client LocalCluster::MakeClient() const {
  return Client({.slurm_user = record_.slurm_user, .socket_folder = record_.socket_folder});
}

Status StopDaemons(const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) {
    if (pid == 0) return Fail("a daemon of this cluster runs on another host; stop it there");
    kill(pid, SIGTERM);
  }
  for (const pid_t pid : pids) {
    if (AwaitProcessEnd(pid, kStopLimit)) continue;
    kill(pid, SIGKILL);
    if (!AwaitProcessEnd(pid, kStopLimit)) return Fail("process {} will not end", pid);
  }
  return {};
}

}  // namespace drover
