// The controller's link to drover-lua, which runs job_submit.lua. In a process of its own, no
// script can hang or crash the controller.
#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lua/messages.h"
#include "wire/channel.h"
#include "wire/io_loop.h"

namespace drover {

// The process is started at the first question, and again after it has died or been killed.
class LuaLink {
 public:
  struct Call {
    // Called when its turn comes. Returns nothing if the question is no longer asked.
    std::function<std::optional<lua::Question>()> ask;
    // Never called from inside Ask().
    std::function<void(lua::Answer answer)> on_answer;
    Duration time_limit{};
  };

  LuaLink(IoLoop& loop, std::string config_path)
      : loop_(loop), config_path_(std::move(config_path)) {}
  LuaLink(const LuaLink&) = delete;
  LuaLink& operator=(const LuaLink&) = delete;
  ~LuaLink();

  void Ask(Call call);

 private:
  Status Start();
  void Kill();
  void SendWaiting();
  void TimeFirst();
  void OnFrame(std::string_view frame);
  // Refuses the first question that was sent, and asks the others again.
  void GiveUp(const std::string& why);

  IoLoop& loop_;
  const std::string config_path_;
  pid_t pid_ = 0;
  std::vector<pid_t> unreaped_;
  std::unique_ptr<Channel> channel_;
  std::deque<Call> waiting_;
  std::deque<Call> sent_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
};

}  // namespace drover
