// A site's job_submit.lua, and the process, drover-lua, that runs it for the controller.
#pragma once

#include <memory>
#include <string>

#include "lua/host.h"

namespace drover::lua {

// Its globals last from one question to the next, until the file changes. If the new text can't be
// loaded, the old stays in force.
class SubmitScript {
 public:
  Answer Consider(const Question& question);

 private:
  struct Closer {
    void operator()(lua_State* state) const;
  };
  using Interpreter = std::unique_ptr<lua_State, Closer>;

  void Refresh(Scene& scene);
  Status Submit(Scene& scene, SubmitJob submission);
  Status Modify(Scene& scene);
  // `record` is the place of the job to modify, or of none.
  Status Call(Scene& scene, std::optional<size_t> record, std::optional<size_t> component);

  Interpreter interpreter_;
  std::string stamp_;
  std::string load_failure_;
};

// The main() of drover-lua, whose standard input is the controller's socket.
int ServeController();

}  // namespace drover::lua
