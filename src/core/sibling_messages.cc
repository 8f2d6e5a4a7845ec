#include "core/sibling_messages.h"

#include <utility>

#include "base/codec.h"

namespace drover::sibling {

std::string Encode(Message message) { return EncodeMessage(Frame{std::move(message)}); }

Result<Message> Decode(std::string_view bytes) {
  Frame frame;
  RETURN_IF_ERROR(DecodeMessage(bytes, frame));
  return std::move(frame.message);
}

}  // namespace drover::sibling
