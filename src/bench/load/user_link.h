// One user's connection to the controller, as a login node's daemon would relay it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "agent/dial.h"
#include "wire/loop.h"
#include "wire/messages.h"

namespace drover::load {

// It dials when it must, and repeats a request until it is answered, as a command does.
class UserLink {
 public:
  // Gets each part of the answer, still encoded. After the last it may ask again.
  using OnPart = std::function<void(std::string_view frame, bool more)>;

  UserLink(Loop& loop, DialController dial, Caller caller);
  UserLink(const UserLink&) = delete;
  UserLink& operator=(const UserLink&) = delete;
  ~UserLink() { loop_.Cancel(retry_); }

  // Requires: !busy().
  void Ask(std::string frame, OnPart on_part);
  bool busy() const { return on_part_ != nullptr; }

 private:
  void Send();
  void RetryLater();
  void OnFrame(std::string_view frame);

  Loop& loop_;
  const DialController dial_;
  const Caller caller_;
  std::unique_ptr<Channel> channel_;
  std::string request_;
  OnPart on_part_;
  Loop::TimerId retry_ = Loop::TimerId::kNone;
};

// Both give it a new id.
std::string FrameOf(Request request);
std::string FrameOf(const SubmitJob& submission);

// Reads no more than it takes to tell.
Status ErrorIn(std::string_view frame);

template <class T>
Result<T> ReplyIn(std::string_view frame) {
  ReplyFrame decoded;
  RETURN_IF_ERROR(Decode(frame, decoded));
  if (auto* reply = std::get_if<T>(&decoded.reply)) return std::move(*reply);
  RETURN_IF_ERROR(ErrorIn(frame));
  return Fail("the controller's reply is of an unexpected kind");
}

}  // namespace drover::load
