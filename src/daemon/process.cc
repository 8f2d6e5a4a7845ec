#include "daemon/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/log_style.h"
#include "base/version.h"
#include "daemon/notify.h"
#include "daemon/pid_file.h"
#include "daemon/service_user.h"

namespace drover {
namespace {

constexpr std::string_view kReady = "\n";
constexpr size_t kMaxReportBytes = size_t{1} << 20;
constexpr int kReportFd = 3;
constexpr Duration kPidFileCheckInterval = std::chrono::seconds(2);
constexpr rlim_t kEnoughDescriptors = rlim_t{1} << 20;

// Leaves open only /dev/null, as the three standard streams, and `report`, as kReportFd.
Status LeaveTerminal(int report) {
  setsid();
  if (report != kReportFd && dup3(report, kReportFd, O_CLOEXEC) < 0) {
    return SystemError("cannot move a descriptor");
  }
  if (close_range(kReportFd + 1, ~0U, 0) != 0) {
    for (int fd = kReportFd + 1; fd < sysconf(_SC_OPEN_MAX); ++fd) close(fd);
  }
  const int null = open("/dev/null", O_RDWR);
  if (null < 0 || chdir("/") != 0) return SystemError("cannot leave the terminal");
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, stream);
  if (null > kReportFd) close(null);
  return {};
}

[[noreturn]] void RunChild(const std::string& name, int report_fd, const DaemonMain& main) {
  prctl(PR_SET_NAME, name.c_str());
  Status status = LeaveTerminal(report_fd);
  Fd report(kReportFd);
  if (status.ok()) {
    status = main([&] {
      static_cast<void>(WriteAll(report.get(), kReady));
      report.Reset();
    });
  }
  if (!status.ok() && report.valid()) {
    static_cast<void>(WriteAll(report.get(), status.error().message));
  }
  _exit(status.ok() ? 0 : 1);
}

// Like standard error itself, these belong to the whole process.
struct LogPlace {
  std::string daemon;
  std::string file;
};

LogPlace& CurrentLog() {
  static LogPlace place;
  return place;
}

// Not a device, nor a file that a link leads to.
bool IsPlainFile(const Fd& file, const std::string& path) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         S_ISREG(named.st_mode) && opened.st_nlink == 1 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

Status OpenLog(const std::string& path, uint32_t owner) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_NOCTTY;
  RETURN_IF_ERROR(MakeOwnFolder(ParentFolder(path), 0755, owner));
  Result<Fd> file = OpenFile(path, kFlags | O_CREAT | O_EXCL, 0600);
  if (!file.ok() && access(path.c_str(), F_OK) == 0) file = OpenFile(path, kFlags);
  RETURN_IF_ERROR(file);
  if (owner != geteuid() && IsPlainFile(*file, path) &&
      fchown(file->get(), owner, static_cast<gid_t>(-1)) != 0) {
    return SystemError("cannot give {} to SlurmUser", path);
  }
  if (dup2(file->get(), STDERR_FILENO) < 0) return SystemError("cannot log to {}", path);
  CurrentLog().file = path;
  return {};
}

void ReopenLog(const std::string& path) {
  if (const Status opened = OpenLog(path, geteuid()); !opened.ok()) {
    LogError("keeping the old log: {}", opened.error().message);
  }
}

void SetLogStyle(const DaemonFiles& files) {
  SetLogLevel(files.log_level);
  SetLogTimeFormat(files.log_time_format);
  CopyLogToSyslog(CurrentLog().daemon, files.syslog_level);
}

// A unit may start as SlurmUser a daemon whose files were named for root. Its manager then has
// the process's id and output, so Slurm's daemons go on without those files, and so does this.
bool CanDoWithout(const Error& why) {
  if (why.code != ErrorCode::kDenied || std::getenv("INVOCATION_ID") == nullptr) return false;
  LogWarning("{}; going on without it", why.message);
  return true;
}

Result<std::unique_ptr<PidFile>> ClaimPidFile(const std::string& path, uint32_t owner) {
  RETURN_IF_ERROR(MakeOwnFolder(ParentFolder(path), 0755, owner));
  return PidFile::Claim(path);
}

// Nothing is tidied up: the paths may by now be another cluster's.
void EndWithPidFile(Loop& loop, const PidFile& pid_file) {
  if (pid_file.WasRemoved()) _exit(1);
  loop.After(kPidFileCheckInterval, [&] { EndWithPidFile(loop, pid_file); });
}

// While it lives, what was standard error gets a copy of the log. Afterwards it is put back.
class ConsoleCopy {
 public:
  ConsoleCopy() : console_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, kReportFd)) {
    CopyLogTo(console_.get());
  }
  ConsoleCopy(const ConsoleCopy&) = delete;
  ConsoleCopy& operator=(const ConsoleCopy&) = delete;
  ~ConsoleCopy() {
    CopyLogTo(-1);
    dup2(console_.get(), STDERR_FILENO);
  }

 private:
  Fd console_;
};

}  // namespace

Result<StartingDaemon> StartingDaemon::Detach(const std::string& name, const DaemonMain& main) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  Fd reading(ends[0]);
  const Fd writing(ends[1]);
  static_cast<void>(std::fflush(nullptr));
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot start {}", name);
  if (pid == 0) RunChild(name, writing.get(), main);
  return StartingDaemon(pid, std::move(reading));
}

Status StartingDaemon::AwaitReady() {
  ASSIGN_OR_RETURN(const std::string report, ReadAll(report_.get(), kMaxReportBytes));
  report_.Reset();
  if (report == kReady) return {};
  return Fail("{}", report.empty() ? "it died while starting; see its log" : report);
}

void FollowLogSettings(const DaemonFiles& files) {
  SetLogStyle(files);
  if (!files.log_file.empty()) ReopenLog(files.log_file);
}

void RaiseDescriptorLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kEnoughDescriptors));
  setrlimit(RLIMIT_NOFILE, &limit);
}

size_t DescriptorLimit() {
  rlimit limit = {};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : kEnoughDescriptors;
}

Status RunDaemon(std::string_view name, const DaemonFiles& files, uint32_t log_owner, bool personal,
                 const std::function<Status(IoLoop& loop)>& body) {
  umask(022);
  RaiseDescriptorLimit();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  // Whoever started us may have had children reaped unseen.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  for (const int signal : {SIGTERM, SIGINT}) {
    loop->OnSignal(signal, [&] {
      NotifyStopping();
      loop->Stop();
    });
  }
  loop->OnSignal(SIGHUP, [] {});
  loop->OnSignal(SIGUSR2, [] {
    if (const std::string path = CurrentLog().file; !path.empty()) ReopenLog(path);
  });
  ClaimNotifySocket();
  CurrentLog().daemon = name;

  const Result<std::unique_ptr<PidFile>> pid_file = ClaimPidFile(files.pid_file, log_owner);
  if (!pid_file.ok() && (personal || !CanDoWithout(pid_file.error()))) return pid_file.error();
  if (personal) EndWithPidFile(*loop, **pid_file);
  std::unique_ptr<ConsoleCopy> console;
  if (!files.log_file.empty()) {
    console = std::make_unique<ConsoleCopy>();
    if (Status opened = OpenLog(files.log_file, log_owner); !opened.ok()) {
      console.reset();
      if (personal || !CanDoWithout(opened.error())) return opened;
    }
  }
  SetLogStyle(files);
  LogInfo("{} of Drover {} is starting", name, DroverVersion());
  Status status = body(*loop);
  if (status.ok()) {
    LogInfo("{} has stopped", name);
  } else if (console) {
    CopyLogTo(-1);  // The caller tells the console.
    LogError("{}", status.error().message);
  }
  return status;
}

}  // namespace drover
