#include "base/codec.h"
#include "wire/messages.h"

namespace drover {
namespace {

// Enough for the largest frame filled with the smallest jobs.
constexpr size_t kReplyBudgetBytes = size_t{1} << 30;

}  // namespace

std::string Encode(const ReplyFrame& message) { return EncodeMessage(message); }

Status Decode(std::string_view bytes, ReplyFrame& message) {
  return DecodeMessage(bytes, message, kReplyBudgetBytes);
}

std::string Encode(const ControllerState& message) { return EncodeMessage(message); }

Status Decode(std::string_view bytes, ControllerState& message) {
  return DecodeMessage(bytes, message);
}

}  // namespace drover
