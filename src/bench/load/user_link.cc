#include "bench/load/user_link.h"

#include <utility>
#include <variant>

#include "base/codec.h"
#include "base/random.h"

namespace drover::load {
namespace {

constexpr Duration kPauseBeforeRetry{20};
constexpr size_t kIdsAtOnce = 1024;

// A ReplyFrame in which whatever is not an error is passed over unread.
struct ReplyHead {
  std::variant<std::monostate, Error> reply;
  bool more = false;
  FIELDS(reply, more)
};

std::string NewRequestId() {
  thread_local std::string stock;
  if (stock.empty()) stock = RandomBytes(kIdsAtOnce * kRequestIdBytes);
  std::string id = stock.substr(stock.size() - kRequestIdBytes);
  stock.resize(stock.size() - kRequestIdBytes);
  return id;
}

}  // namespace

UserLink::UserLink(Loop& loop, DialController dial, Caller caller)
    : loop_(loop), dial_(std::move(dial)), caller_(std::move(caller)) {}

void UserLink::Ask(std::string frame, OnPart on_part) {
  CHECK(!busy());
  request_ = std::move(frame);
  on_part_ = std::move(on_part);
  Send();
}

void UserLink::Send() {
  if (!channel_) {
    Result<std::unique_ptr<Channel>> dialled = dial_();
    if (!dialled.ok()) return RetryLater();
    channel_ = *std::move(dialled);
    channel_->Start({.on_frame = [this](std::string_view frame) { OnFrame(frame); },
                     .on_closed = [this](const Error&) { RetryLater(); }});
    channel_->Send(Encode(Hello{kProtocolVersion, Hello::Role::kRelay, caller_}));
  }
  channel_->Send(request_);
}

void UserLink::RetryLater() {
  channel_.reset();
  if (busy()) retry_ = loop_.After(kPauseBeforeRetry, [this] { Send(); });
}

void UserLink::OnFrame(std::string_view frame) {
  ReplyHead head;
  const bool understood = DecodeMessage(frame, head).ok();
  const auto* error = std::get_if<Error>(&head.reply);
  // That is how a user who is over a quota is told to try again.
  if (!busy() || (error != nullptr && error->code == ErrorCode::kUnreachable)) return RetryLater();
  if (understood && head.more) return on_part_(frame, true);
  std::exchange(on_part_, nullptr)(frame, false);
}

std::string FrameOf(Request request) {
  return Encode(RequestFrame{kProtocolVersion, NewRequestId(), std::move(request)});
}

std::string FrameOf(const SubmitJob& submission) {
  // Assigning to the same one each time saves allocating its many strings.
  thread_local RequestFrame frame{.protocol = kProtocolVersion, .request = SubmitJob()};
  frame.id = NewRequestId();
  std::get<SubmitJob>(frame.request) = submission;
  return Encode(frame);
}

Status ErrorIn(std::string_view frame) {
  ReplyHead head;
  RETURN_IF_ERROR(DecodeMessage(frame, head));
  if (const auto* error = std::get_if<Error>(&head.reply)) return *error;
  return {};
}

}  // namespace drover::load
