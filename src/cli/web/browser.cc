#include "cli/web/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

std::string VariableOr(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

// In a session of its own, so that Ctrl-C does not reach it.
Status StartBrowser(std::string program, std::string page) {
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&streams, fd, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const std::array<char*, 3> arguments = {program.data(), page.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &streams, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return ErrorFromErrno(error, "cannot start " + Quoted(program));
  return {};
}

}  // namespace

BrowserLaunch::~BrowserLaunch() {
  if (!page_.empty()) unlink(page_.c_str());
}

Status BrowserLaunch::Open(const std::string& link) {
  const bool has_display = !VariableOr("DISPLAY", VariableOr("WAYLAND_DISPLAY", "")).empty();
  const std::string program = VariableOr("BROWSER", has_display ? "xdg-open" : "");
  if (program.empty()) return {};
  constexpr std::string_view kSuffix = ".html";
  std::string path = JoinPath(VariableOr("XDG_RUNTIME_DIR", "/tmp"), "drover-web-XXXXXX");
  path += kSuffix;
  const Fd file(mkostemps(path.data(), kSuffix.size(), O_CLOEXEC));
  if (!file.valid()) return SystemError("cannot make {}", path);
  page_ = path;
  RETURN_IF_ERROR(WriteAll(
      file.get(),
      fmt::format("<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={}\">\n", link)));
  return StartBrowser(program, page_);
}

}  // namespace drover
