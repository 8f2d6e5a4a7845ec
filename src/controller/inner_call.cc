#include "controller/inner_call.h"

#include <utility>

namespace drover {
namespace {

class InnerCall final : public Channel {
 public:
  InnerCall(Loop& loop, std::string frame, std::function<void(std::string)> on_reply)
      : loop_(loop), frame_(std::move(frame)), on_reply_(std::move(on_reply)) {}

  void Start(Handlers handlers) override {
    handlers_ = std::make_shared<const Handlers>(std::move(handlers));
    loop_.Post([weak = std::weak_ptr(handlers_), frame = std::move(frame_)] {
      if (const auto alive = weak.lock()) alive->on_frame(frame);
    });
  }

  void Send(std::string_view frame) override {
    if (!on_reply_) return;
    loop_.Post([weak = std::weak_ptr(handlers_), on_reply = std::exchange(on_reply_, nullptr),
                reply = std::string(frame)] {
      if (const auto alive = weak.lock()) alive->on_closed(Fail("the call has ended"));
      on_reply(reply);
    });
  }

  size_t QueuedBytes() const override { return 0; }
  void PauseReading(bool /*paused*/) override {}

 private:
  Loop& loop_;
  std::string frame_;
  std::function<void(std::string)> on_reply_;
  std::shared_ptr<const Handlers> handlers_;
};

}  // namespace

std::unique_ptr<Channel> MakeInnerCall(Loop& loop, std::string frame,
                                       std::function<void(std::string reply)> on_reply) {
  return std::make_unique<InnerCall>(loop, std::move(frame), std::move(on_reply));
}

}  // namespace drover
