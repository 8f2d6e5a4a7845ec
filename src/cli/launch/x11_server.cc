#include "cli/launch/x11_server.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "base/text.h"
#include "step/descriptors.h"
#include "step/x11_message.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr const char* kInheritedVariable = "DROVER_X11";
constexpr std::array<std::string_view, 4> kNodeNames = {"", "all", "first", "last"};
constexpr size_t kMaxListBytes = size_t{1} << 20;
constexpr int kConnectMilliseconds = 10'000;

// Empty if xauth is missing or knows nothing.
std::string ListAuthority(std::string display) {
  Result<Pipe> output = MakePipe();
  if (!output.ok()) return "";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output->write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // Without -i and -n it would wait for locks and for names.
  std::array<std::string, 4> words = {"xauth", "-i", "-n", "list"};
  const std::array<char*, 6> argv = {words[0].data(), words[1].data(), words[2].data(),
                                     words[3].data(), display.data(),  nullptr};
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return "";
  output->write_end.Reset();
  const Result<std::string> text = ReadAll(output->read_end.get(), kMaxListBytes);
  output->read_end.Reset();
  waitpid(pid, nullptr, 0);
  return text.ok() ? *text : "";
}

std::string FindCookie(const std::string& display) {
  for (const std::string& line : Split(ListAuthority(display), '\n')) {
    const size_t at = line.find(kX11Protocol);
    if (at == std::string::npos) continue;
    const std::string_view digits = Trim(std::string_view(line).substr(at + kX11Protocol.size()));
    std::string cookie;
    for (size_t i = 0; i + 1 < digits.size(); i += 2) {
      uint8_t byte = 0;
      std::from_chars(digits.data() + i, digits.data() + i + 2, byte, 16);
      cookie += static_cast<char>(byte);
    }
    return cookie;
  }
  return "";
}

Status AwaitConnected(const Fd& socket) {
  pollfd question = {socket.get(), POLLOUT, 0};
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (poll(&question, 1, kConnectMilliseconds) > 0) {
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  return error == 0 ? Status() : ErrorFromErrno(error, "cannot connect");
}

}  // namespace

Result<X11Nodes> ParseX11Nodes(std::string_view value) {
  if (value.empty() || EqualsIgnoreCase(value, "all")) return X11Nodes::kAll;
  // A batch script runs on the first node.
  if (EqualsIgnoreCase(value, "first") || EqualsIgnoreCase(value, "batch")) return X11Nodes::kFirst;
  if (EqualsIgnoreCase(value, "last")) return X11Nodes::kLast;
  return Fail("{} is not all, batch, first or last", Quoted(value));
}

// It names the job, since another that is submitted from here inherits it too.
void PassOnX11(X11Nodes nodes, JobId job, Environment& environment) {
  if (nodes == X11Nodes::kNone) return;
  environment[kInheritedVariable] =
      fmt::format("{}:{}", Number(job), kNodeNames.at(static_cast<size_t>(nodes)));
}

X11Nodes InheritedX11(JobId job) {
  const char* value = std::getenv(kInheritedVariable);
  const std::vector<std::string> parts = Split(value == nullptr ? "" : value, ':');
  if (parts.size() != 2 || parts[0] != std::to_string(Number(job))) return X11Nodes::kNone;
  const Result<X11Nodes> nodes = ParseX11Nodes(parts[1]);
  return nodes.ok() ? *nodes : X11Nodes::kNone;
}

Result<X11Server> X11Server::Find() {
  const char* variable = std::getenv("DISPLAY");
  const std::string_view display = variable == nullptr ? "" : variable;
  if (display.empty()) {
    return Fail("No DISPLAY variable set, cannot setup x11 forwarding: log in with ssh -X");
  }
  const size_t colon = display.rfind(':');
  const std::string_view rest = display.substr(colon + 1);
  const Result<uint64_t> number =
      ParseUnsigned(rest.substr(0, rest.find('.')), UINT16_MAX - kFirstX11Port);
  if (colon == std::string_view::npos || !number.ok()) {
    return Fail("DISPLAY={} is not of the form [HOST]:NUMBER", Quoted(display));
  }
  X11Server server;
  server.number_ = static_cast<uint16_t>(*number);
  std::string host(display.substr(0, colon));
  if (!host.empty() && host != "unix") {
    ASSIGN_OR_RETURN(server.address_, ResolveAddress(host));
  }
  const Result<Fd> probe = server.Connect();
  if (const Status reached = probe.ok() ? AwaitConnected(*probe) : probe.error(); !reached.ok()) {
    return Fail("no X server answers at DISPLAY={}: {}", display, reached.error().message);
  }
  // ssh files the cookie of localhost:N as that of a local display.
  server.cookie_ = FindCookie(fmt::format("{}:{}", host == "localhost" ? "unix" : host, *number));
  return server;
}

Result<Fd> X11Server::Connect() const {
  if (!address_.empty()) return ConnectTcp(address_, kFirstX11Port + number_);
  return ConnectUnix(fmt::format("/tmp/.X11-unix/X{}", number_));
}

}  // namespace drover
