#include "step/viewers.h"

#include <fmt/core.h>

#include <chrono>
#include <utility>

namespace drover {
namespace {

constexpr size_t kMaxViewers = 16;
constexpr Duration kInputPause{20};
constexpr Duration kLastViewingLimit = std::chrono::seconds(60);

}  // namespace

void Viewers::Add(std::unique_ptr<Channel> channel) {
  if (viewers_.size() == kMaxViewers) {
    return channel->Send(
        EncodeVisit(Finished{fmt::format("{} others are attached already", kMaxViewers)}));
  }
  const uint64_t id = ++arrivals_;
  Viewer& viewer = viewers_[id] = {std::move(channel)};
  const auto on_frame = [this, id](std::string_view frame) {
    VisitMessage message;
    if (!DecodeVisit(frame, message).ok()) return Remove(id);
    const auto* input = std::get_if<ViewerInput>(&message);
    if (input == nullptr) return;
    if (input->bytes.size() > kMaxViewerInputBytes) return Remove(id);
    handlers_.on_input(*input);
    RegulateInput(id);
  };
  viewer.channel->Start(
      {.on_frame = on_frame, .on_closed = [this, id](const Error&) { Remove(id); }});
  // So that sattach knows at once that it is attached.
  Send(viewer, EncodeVisit(std::monostate()));
  for (const Output& output : recent_) Send(viewer, EncodeVisit(output));
  if (!ended_.tasks.empty()) Send(viewer, EncodeVisit(ended_));
  if (last_) Send(viewer, EncodeVisit(*last_));
  RegulateInput(id);
}

void Viewers::Show(const Output& output) {
  Remember(output);
  if (viewers_.empty()) return;
  const std::string frame = EncodeVisit(output);
  for (auto& [id, viewer] : viewers_) {
    if (viewer.channel->QueuedBytes() < kMaxViewerBacklogBytes) {
      Send(viewer, frame);
    } else {
      viewer.skipped_bytes += output.bytes.size();
    }
  }
}

OutputPiece Viewers::Recent(std::optional<uint64_t> offset) const {
  OutputPiece piece{.offset = forgotten_bytes_};
  for (const Output& output : recent_) piece.bytes += output.bytes;
  if (offset && *offset >= piece.offset && *offset - piece.offset <= piece.bytes.size()) {
    piece.bytes.erase(0, *offset - piece.offset);
    piece.offset = *offset;
  }
  return piece;
}

void Viewers::OnTaskEnd(const TaskEnd& end) {
  ended_.tasks.push_back(end);
  for (auto& [id, viewer] : viewers_) Send(viewer, EncodeVisit(TasksEnded{{end}}));
}

void Viewers::Finish(const Finished& last) {
  if (last_) return;
  last_ = last;
  for (auto& [id, viewer] : viewers_) Send(viewer, EncodeVisit(last));
  loop_.After(kLastViewingLimit, [this] {
    viewers_.clear();
    handlers_.on_empty();
  });
}

// The oldest piece may reach back beyond the limit: it stays whole, so that no line is cut.
void Viewers::Remember(const Output& output) {
  const auto cost = [](const Output& piece) { return sizeof piece + piece.bytes.size(); };
  recent_bytes_ += cost(recent_.emplace_back(output));
  while (recent_bytes_ - cost(recent_.front()) >= kReplayBytes) {
    recent_bytes_ -= cost(recent_.front());
    forgotten_bytes_ += recent_.front().bytes.size();
    recent_.pop_front();
  }
}

void Viewers::Send(Viewer& viewer, const std::string& frame) {
  if (viewer.skipped_bytes != 0) {
    viewer.channel->Send(EncodeVisit(OutputSkipped{std::exchange(viewer.skipped_bytes, 0)}));
  }
  viewer.channel->Send(frame);
}

void Viewers::RegulateInput(uint64_t id) {
  const auto viewer = viewers_.find(id);
  if (viewer == viewers_.end()) return;
  const bool full = !handlers_.has_room_for_input();
  viewer->second.channel->PauseReading(full);
  if (full) loop_.After(kInputPause, [this, id] { RegulateInput(id); });
}

void Viewers::Remove(uint64_t id) {
  viewers_.erase(id);
  if (viewers_.empty()) handlers_.on_empty();
}

}  // namespace drover
