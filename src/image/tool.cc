#include "image/tool.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

#include "base/folder_tree.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr std::string_view kSystemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
constexpr auto kPassedVariables = std::to_array<std::string_view>(
    {"HOME", "XDG_CONFIG_HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy",
     "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "CONTAINERS_REGISTRIES_CONF"});
constexpr size_t kMaxOutputBytes = size_t{16} << 20;
constexpr size_t kMaxComplaintBytes = size_t{64} << 10;
constexpr size_t kMaxShownBytes = 600;
constexpr int kWaitPauseMs = 200;
constexpr std::string_view kDiskIsFull = "the disk is full";
constexpr int kCannotRun = 127;

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentFor(const ToolCall& call, const std::string& path) {
  if (call.tool.package.empty()) return call.environment;
  std::vector<std::string> entries = call.extra_environment;
  entries.push_back(fmt::format("PATH={}", kSystemPath));
  const auto pass = [&](std::string_view name) {
    const std::string value = VariableOf(call.environment, name);
    if (!value.empty()) entries.push_back(fmt::format("{}={}", name, value));
  };
  std::ranges::for_each(kPassedVariables, pass);
  if (std::ranges::count(Split(kSystemPath, ':'), ParentFolder(path)) == 0) pass("LD_LIBRARY_PATH");
  return entries;
}

// The unpackers keep a layer inside its tree themselves. This holds should one of them have a bug.
// Before its second version, Landlock forbids hard links between folders, which images have.
void FenceIn(const std::string& folder) {
  if (syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) < 2) return;
  constexpr uint64_t kChanges =
      LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
      LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR |
      LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |
      LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER;
  const landlock_ruleset_attr handled = {.handled_access_fs = kChanges};
  const long rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  const landlock_path_beneath_attr beneath = {
      .allowed_access = kChanges, .parent_fd = open(folder.c_str(), O_PATH | O_CLOEXEC)};
  if (syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_landlock_restrict_self, rules, 0) != 0) {
    std::ignore = WriteAll(STDERR_FILENO, SystemError("cannot fence it in").message);
    _exit(kCannotRun);
  }
}

[[noreturn]] void BecomeTool(const ToolCall& call, const std::string& path, pid_t parent,
                             const std::array<int, 3>& streams) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotRun);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    dup2(streams[stream], stream);
  }
  // Such as a task's MPI socket.
  for (const std::string& name : NamesIn("/proc/self/fd")) {
    const Result<uint32_t> fd = ParseUint32(name);
    if (fd.ok() && *fd > STDERR_FILENO) fcntl(static_cast<int>(*fd), F_SETFD, FD_CLOEXEC);
  }
  for (const int fd : call.kept) fcntl(fd, F_SETFD, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (!call.fence.empty()) {
    umask(0);  // Files get the image's modes, not the job's.
    FenceIn(call.fence);
  }
  std::vector<std::string> arguments = {path};
  arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
  std::vector<std::string> environment = EnvironmentFor(call, path);
  execve(path.c_str(), Pointers(arguments).data(), Pointers(environment).data());
  std::ignore = WriteAll(STDERR_FILENO, SystemError("cannot run {}", path).message);
  _exit(kCannotRun);
}

// Its output goes to files, so a daemon that it leaves behind holds nobody up.
Result<int> AwaitExit(pid_t pid, const ToolCall& call) {
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  while (true) {
    int status = 0;
    const pid_t ended = waitpid(pid, &status, WNOHANG);
    if (ended == pid) return status;
    if (ended < 0) return SystemError("cannot wait for {}", call.tool.program);
    if (call.on_wait) call.on_wait();
    pollfd exit = {.fd = process.get(), .events = POLLIN};
    poll(&exit, 1, process.valid() ? kWaitPauseMs : kWaitPauseMs / 10);
  }
}

std::string EndOf(const Fd& file) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  lseek(file.get(), std::max<off_t>(0, size - static_cast<off_t>(kMaxComplaintBytes)), SEEK_SET);
  Result<std::string> text = ReadAll(file.get(), kMaxComplaintBytes);
  return text.ok() ? *std::move(text) : "";
}

// The last line, less what Go's loggers put around it. A URL's query may hold a token.
std::string Gist(std::string_view complaint) {
  complaint = Trim(complaint);
  complaint = Trim(complaint.substr(complaint.rfind('\n') + 1));
  if (const size_t start = complaint.find(" msg=\""); start != std::string_view::npos) {
    complaint.remove_prefix(start + std::strlen(" msg=\""));
    if (complaint.ends_with('"')) complaint.remove_suffix(1);
  }
  std::vector<std::string> words = Split(complaint, ' ');
  for (std::string& word : words) {
    std::erase(word, '\\');
    if (const size_t scheme = word.find("://"); scheme != std::string::npos) {
      word = word.substr(0, word.find('?', scheme));
    }
  }
  std::string gist = Join(words, " ");
  if (gist.size() > kMaxShownBytes) gist = "..." + gist.substr(gist.size() - kMaxShownBytes);
  return Printable(gist);
}

Status Judge(const ToolCall& call, int status, const std::string& complaint) {
  if (status == 0) return {};
  const std::string& program = call.tool.program;
  if (WIFSIGNALED(status)) {
    return Fail("{} was ended by signal {}{}", program, WTERMSIG(status),
                WTERMSIG(status) == SIGKILL ? ", perhaps for want of memory" : "");
  }
  const std::string lower = ToLower(complaint);
  for (const std::string_view sign : {"no space left on device", "disk quota exceeded"}) {
    if (lower.find(sign) != std::string::npos) return Fail("{} ({})", kDiskIsFull, sign);
  }
  if (WEXITSTATUS(status) == call.warning_status) return {};
  // What a user's program prints may be a password.
  const std::string gist = call.tool.package.empty() ? "" : Gist(complaint);
  if (gist.empty()) return Fail("{} ended with status {}", program, WEXITSTATUS(status));
  return Fail("{}: {}", program, gist);
}

}  // namespace

Result<std::string> FindTool(const Tool& tool, const std::vector<std::string>& environment) {
  const std::string own = VariableOf(environment, "PATH");
  const std::string folders = tool.package.empty() ? fmt::format("{}:{}", own, kSystemPath)
                                                   : fmt::format("{}:{}", kSystemPath, own);
  for (const std::string& folder : Split(folders, ':')) {
    std::string path = JoinPath(folder, tool.program);
    struct stat info = {};
    if (folder.starts_with('/') && stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) &&
        access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  if (tool.package.empty()) {
    return Fail(ErrorCode::kNotFound, "{} is not on this node's PATH", Printable(tool.program));
  }
  return Fail(ErrorCode::kNotFound, "this node lacks {}; install the package {}", tool.program,
              tool.package);
}

Result<std::string> RunTool(const ToolCall& call) {
  ASSIGN_OR_RETURN(const std::string path, FindTool(call.tool, call.environment));
  ASSIGN_OR_RETURN(const Fd input, FileInMemory(call.input));
  ASSIGN_OR_RETURN(const Fd output, FileInMemory({}));
  ASSIGN_OR_RETURN(const Fd complaint, FileInMemory({}));
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot start {}", call.tool.program);
  if (pid == 0) BecomeTool(call, path, parent, {input.get(), output.get(), complaint.get()});
  ASSIGN_OR_RETURN(const int status, AwaitExit(pid, call));
  RETURN_IF_ERROR(Judge(call, status, EndOf(complaint)));
  lseek(output.get(), 0, SEEK_SET);
  return ReadAll(output.get(), kMaxOutputBytes);
}

bool SaysDiskIsFull(const Error& error) {
  return std::ranges::any_of(
      std::array<std::string_view, 3>{kDiskIsFull, std::strerror(ENOSPC), std::strerror(EDQUOT)},
      [&](std::string_view sign) { return error.message.find(sign) != std::string::npos; });
}

std::string VariableOf(const std::vector<std::string>& environment, std::string_view name) {
  for (const std::string& entry : environment) {
    if (entry.starts_with(name) && entry[name.size()] == '=') return entry.substr(name.size() + 1);
  }
  return "";
}

Result<Fd> FileInMemory(std::string_view bytes) {
  Fd file(memfd_create("drover", MFD_CLOEXEC));
  if (!file.valid()) return SystemError("cannot make a file in memory");
  RETURN_IF_ERROR(WriteAll(file.get(), bytes));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string PathOfDescriptor(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

}  // namespace drover
