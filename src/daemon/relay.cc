#include "daemon/relay.h"

#include <functional>
#include <string_view>
#include <utility>

#include "wire/messages.h"

namespace drover {
namespace {

// A sender is paused while more than this waits for its receiver.
constexpr size_t kMaxQueuedBytes = size_t{256} << 10;

void Pass(std::string_view frame, Channel& from, Channel& to) {
  to.Send(frame);
  if (to.QueuedBytes() > kMaxQueuedBytes) from.PauseReading(true);
}

}  // namespace

// One command and its link.
class Relay::Passage {
 public:
  // `destroy` destroys this passage.
  Passage(std::unique_ptr<Channel> command, std::function<void()> destroy)
      : command_(std::move(command)), destroy_(std::move(destroy)) {}

  void Open(std::unique_ptr<Channel> link, Caller caller) {
    link_ = std::move(link);
    link_->Start({.on_frame = [this](std::string_view frame) { Pass(frame, *link_, *command_); },
                  .on_closed = [this](const Error& why) { Refuse(why); },
                  .on_drained = [this] { command_->PauseReading(false); }});
    link_->Send(Encode(Hello{kProtocolVersion, Hello::Role::kRelay, std::move(caller)}));
    command_->Start({.on_frame = [this](std::string_view frame) { Pass(frame, *command_, *link_); },
                     .on_closed = [this](const Error&) { End(); },
                     .on_drained = [this] { link_->PauseReading(false); }});
  }

  void Refuse(const Error& why) {
    const ErrorCode code =
        why.code == ErrorCode::kUnauthenticated ? why.code : ErrorCode::kUnreachable;
    command_->Send(Encode(ReplyFrame{Error{code, why.message}}));
    if (command_->QueuedBytes() == 0) return End();
    link_.reset();
    command_->Start({.on_frame = [](std::string_view) {},
                     .on_closed = [this](const Error&) { End(); },
                     .on_drained = [this] { End(); }});
    command_->PauseReading(false);
  }

 private:
  void End() { std::exchange(destroy_, nullptr)(); }

  std::unique_ptr<Channel> command_;
  std::unique_ptr<Channel> link_;
  std::function<void()> destroy_;
};

Relay::Relay(Dial dial, std::function<void()> on_end)
    : dial_(std::move(dial)), on_end_(std::move(on_end)) {}
Relay::~Relay() = default;

void Relay::AcceptCommand(std::unique_ptr<Channel> command, Caller caller) {
  Carry(std::move(command), dial_(), std::move(caller));
}

void Relay::Carry(std::unique_ptr<Channel> command, Result<std::unique_ptr<Channel>> link,
                  Caller caller) {
  const uint64_t id = next_passage_++;
  passages_[id] = std::make_unique<Passage>(std::move(command), [this, id] {
    passages_.erase(id);
    if (on_end_) on_end_();
  });
  Passage& passage = *passages_[id];
  if (link.ok()) {
    passage.Open(*std::move(link), std::move(caller));
  } else {
    passage.Refuse(link.error());
  }
}

}  // namespace drover
