#include "sim/commands.h"

#include <chrono>

#include "wire/client.h"
#include "wire/messages.h"

namespace drover::sim {
namespace {

constexpr Duration kPatience = std::chrono::seconds(60);
constexpr Duration kLongestPause = std::chrono::seconds(4);

}  // namespace

void Commands::Begin(const Caller& caller, Request request, OnAnswer on_answer) {
  const uint64_t number = ++last_call_;
  if (!WaitsByDesign(request)) {
    timeline_.After(kPatience, [this, number] { Finish(number, Error{ErrorCode::kUnreachable}); });
  }
  const RequestFrame frame{kProtocolVersion, timeline_.Bytes(kRequestIdBytes), std::move(request)};
  calls_[number] = {caller, Encode(frame), std::move(on_answer)};
  Try(number);
}

void Commands::Try(uint64_t number) {
  if (!calls_.contains(number)) return;
  Call& call = calls_[number];
  call.channel = cluster_.ConnectCommand(call.caller);
  if (!call.channel) return TryLater(number);
  call.channel->Start({[this, number](std::string_view frame) { OnFrame(number, frame); },
                       [this, number](const Error&) { TryLater(number); }});
  call.channel->Send(call.frame);
}

void Commands::TryLater(uint64_t number) {
  calls_.at(number).channel.reset();
  calls_.at(number).parts.clear();
  timeline_.After(Duration(10) + timeline_.UpTo(kLongestPause), [this, number] { Try(number); });
}

void Commands::OnFrame(uint64_t number, std::string_view frame) {
  ReplyFrame answer;
  CHECK(Decode(frame, answer).ok());
  const auto* error = std::get_if<Error>(&answer.reply);
  if (error != nullptr && error->code == ErrorCode::kUnreachable) {
    TryLater(number);
  } else if (answer.more) {
    calls_.at(number).parts.push_back(std::move(answer.reply));
  } else {
    Finish(number, std::move(answer.reply));
  }
}

void Commands::Finish(uint64_t number, Reply last_part) {
  const auto finished = calls_.extract(number);
  if (!finished) return;
  Call& call = finished.mapped();
  if (std::holds_alternative<Submitted>(last_part)) cluster_.OnAccepted();
  call.parts.push_back(std::move(last_part));
  call.on_answer(std::move(call.parts));
}

}  // namespace drover::sim
