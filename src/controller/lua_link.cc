#include "controller/lua_link.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "daemon/hook_runner.h"
#include "wire/socket_channel.h"

namespace drover {
namespace {

// Several are under way, so that their jobs can share a write of the log.
constexpr size_t kMaxSent = 32;

}  // namespace

LuaLink::~LuaLink() { Kill(); }

void LuaLink::Ask(Call call) {
  waiting_.push_back(std::move(call));
  SendWaiting();
}

Status LuaLink::Start() {
  ASSIGN_OR_RETURN(std::string program, SiblingProgram("drover-lua"));
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot make a socket");
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string config = "SLURM_CONF=" + config_path_;
  std::string path = fmt::format("PATH={}", kHookPath);
  const std::array<char*, 2> arguments = {program.data(), nullptr};
  const std::array<char*, 3> environment = {config.data(), path.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, program.c_str(), &actions, &attributes, arguments.data(),
                                environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "cannot run " + program);
  pid_ = pid;
  channel_ = MakeSocketChannel(loop_, std::move(ours), nullptr);
  channel_->Start(
      {.on_frame = [this](std::string_view frame) { OnFrame(frame); },
       .on_closed = [this](const Error&) { GiveUp("ended the process that runs it"); }});
  return {};
}

// With whatever the script has started.
void LuaLink::Kill() {
  loop_.Cancel(timer_);
  channel_.reset();
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  unreaped_.push_back(std::exchange(pid_, 0));
}

void LuaLink::SendWaiting() {
  std::erase_if(unreaped_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  while (!waiting_.empty() && sent_.size() < kMaxSent) {
    Call call = std::move(waiting_.front());
    waiting_.pop_front();
    const std::optional<lua::Question> question = call.ask();
    if (!question) continue;
    const std::string frame = lua::Encode(*question);
    Status status = channel_ ? Status() : Start();
    if (frame.size() > kMaxFrameBytes) status = Fail("the request is too large for it");
    if (!status.ok()) {
      LogError("job_submit.lua cannot be run: {}", status.error().message);
      loop_.Post([on_answer = std::move(call.on_answer), status] {
        on_answer({.refusal = Fail("the site's job_submit.lua cannot be run: {}",
                                   status.error().message)});
      });
      continue;
    }
    channel_->Send(frame);
    sent_.push_back(std::move(call));
    if (sent_.size() == 1) TimeFirst();
  }
}

void LuaLink::TimeFirst() {
  loop_.Cancel(timer_);
  if (sent_.empty()) return;
  const Duration limit = sent_.front().time_limit;
  timer_ = loop_.After(limit, [this, limit] {
    GiveUp(fmt::format("did not answer within {:g} seconds",
                       static_cast<double>(limit.count()) / 1000));
  });
}

void LuaLink::OnFrame(std::string_view frame) {
  lua::Answer answer;
  if (sent_.empty() || !lua::Decode(frame, answer).ok()) return GiveUp("gave a malformed answer");
  for (const lua::LogEntry& entry : answer.log)
    LogLine(entry.level, "lua: {}", fmt::make_format_args(entry.text));
  const Call call = std::move(sent_.front());
  sent_.pop_front();
  TimeFirst();
  call.on_answer(std::move(answer));
  SendWaiting();
}

void LuaLink::GiveUp(const std::string& why) {
  LogError("job_submit.lua {}", why);
  Kill();
  if (sent_.empty()) return;
  const Call first = std::move(sent_.front());
  for (; sent_.size() > 1; sent_.pop_back()) waiting_.push_front(std::move(sent_.back()));
  sent_.clear();
  first.on_answer({.refusal = Fail("the site's job_submit.lua {}", why)});
  SendWaiting();
}

}  // namespace drover
