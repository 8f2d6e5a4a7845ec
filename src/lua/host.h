// The functions through which the prelude reaches a job, the cluster and the log. None raises an
// error: a failure is a string among its results.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lua/fields.h"
#include "lua/messages.h"

struct lua_State;

namespace drover::lua {

// What they work on.
struct Scene {
  const Question& question;
  Answer& answer;
  Draft draft;
  std::vector<Shared<Job>> records;

  void Log(LogLevel level, std::string_view text);
};

// Until the next call.
void SetScene(lua_State* state, Scene& scene);
// Pushes the table of them.
void PushHost(lua_State* state);

// Sets a field of the table that is on top of the stack.
void Put(lua_State* state, const char* name, const Value& value);

}  // namespace drover::lua
