// The sattach commands that are attached to a run. Nothing ever waits for one of them.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "step/visit_messages.h"
#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

// How much of the latest output a newcomer is shown.
inline constexpr size_t kReplayBytes = size_t{64} << 10;
// A viewer that is this far behind misses output.
inline constexpr size_t kMaxViewerBacklogBytes = size_t{4} << 20;

class Viewers {
 public:
  struct Handlers {
    std::function<void(const ViewerInput& input)> on_input;
    std::function<bool()> has_room_for_input;
    std::function<void()> on_empty;
  };

  Viewers(Loop& loop, Handlers handlers) : loop_(loop), handlers_(std::move(handlers)) {}

  void Add(std::unique_ptr<Channel> channel);
  bool empty() const { return viewers_.empty(); }

  void Show(const Output& output);
  // What is remembered of both streams of all tasks, from `offset` on if it is that recent.
  OutputPiece Recent(std::optional<uint64_t> offset) const;
  void OnTaskEnd(const TaskEnd& end);
  // The viewers then hang up, or are dropped after a while. Only the first call counts.
  void Finish(const Finished& last);

 private:
  struct Viewer {
    std::unique_ptr<Channel> channel;
    uint64_t skipped_bytes = 0;
  };

  void Remember(const Output& output);
  static void Send(Viewer& viewer, const std::string& frame);
  void RegulateInput(uint64_t id);
  void Remove(uint64_t id);

  Loop& loop_;
  Handlers handlers_;
  std::map<uint64_t, Viewer> viewers_;
  uint64_t arrivals_ = 0;
  std::deque<Output> recent_;
  size_t recent_bytes_ = 0;
  uint64_t forgotten_bytes_ = 0;
  TasksEnded ended_;
  std::optional<Finished> last_;
};

}  // namespace drover
