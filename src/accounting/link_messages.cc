#include "accounting/link_messages.h"

#include <utility>

#include "base/codec.h"

namespace drover::uplink {
namespace {

constexpr size_t kMaxPieceBytes = size_t{4} << 20;
constexpr size_t kMaxMessageBytes = size_t{1} << 30;
constexpr size_t kMaxDecodedBytes = size_t{4} << 30;
constexpr char kLast = 0;
constexpr char kMore = 1;

}  // namespace

void Send(const Message& message, const std::function<void(std::string_view frame)>& send) {
  const std::string bytes = EncodeMessage(message);
  for (size_t done = 0; done < bytes.size(); done += kMaxPieceBytes) {
    const char mark = done + kMaxPieceBytes < bytes.size() ? kMore : kLast;
    send(mark + bytes.substr(done, kMaxPieceBytes));
  }
}

Result<std::optional<Message>> Receiver::Take(std::string_view frame) {
  if (frame.empty() || bytes_.size() + frame.size() > kMaxMessageBytes)
    return Fail("malformed or oversized message");
  bytes_.append(frame.substr(1));
  std::optional<Message> message;
  if (frame.front() == kLast)
    RETURN_IF_ERROR(DecodeMessage(std::exchange(bytes_, {}), message.emplace(), kMaxDecodedBytes));
  return message;
}

}  // namespace drover::uplink
