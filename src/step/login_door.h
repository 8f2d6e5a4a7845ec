// Takes logins that the PAM module brings into a job's extern step. See login_protocol.h.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "step/run_plan.h"
#include "wire/io_loop.h"
#include "wire/sockets.h"

namespace drover {

class LoginDoor {
 public:
  // Requires: this process is root's, and the run's cgroups are made.
  static Result<std::unique_ptr<LoginDoor>> Open(IoLoop& loop, const RunPlan& plan);
  LoginDoor(IoLoop& loop, const RunPlan& plan, std::string path, Fd socket);
  LoginDoor(const LoginDoor&) = delete;
  LoginDoor& operator=(const LoginDoor&) = delete;
  // Kills the logins, and whatever descends from them.
  ~LoginDoor();

 private:
  // A socket of the module's, or the handle of a login's process.
  struct Watched {
    Fd fd;
    std::unique_ptr<IoLoop::Watch> watch;
  };

  void Greet(Fd socket);
  void Answer(int socket);
  Result<std::string> Adopt(int socket);

  IoLoop& loop_;
  const RunPlan& plan_;
  const std::string path_;
  std::map<int, Watched> callers_;
  std::map<pid_t, Watched> logins_;
  const std::unique_ptr<Listener> listener_;
};

}  // namespace drover
