#include "daemon/metered_channel.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "daemon/process.h"
#include "wire/framing.h"
#include "wire/messages.h"
#include "wire/socket_channel.h"

namespace drover {
namespace {

constexpr size_t kMaxConnectionsOfUser = 16'384;
constexpr size_t kMaxBytesOfUser = size_t{256} << 20;

// Stands where a cipher would, since only there is a frame seen before it is whole.
class MeteredCipher : public Cipher {
 public:
  explicit MeteredCipher(std::unique_ptr<Quota::Ticket> ticket) : ticket_(std::move(ticket)) {}

  bool established() const override { return true; }

  Status Receive(std::string_view from_peer, std::string& plain, std::string& to_peer) override {
    Status fits = Follow(from_peer);
    if (fits.ok()) {
      plain.append(from_peer);
    } else {
      to_peer.append(RefusalBytes(fits.error()));
    }
    return fits;
  }

  Status Seal(std::string_view plain, std::string& to_peer) override {
    unanswered_bytes_ = 0;
    reply_bytes_ = plain.size();
    RETURN_IF_ERROR(Account());
    to_peer.append(plain);
    return {};
  }

 private:
  Status Follow(std::string_view bytes) {
    while (!bytes.empty()) {
      if (header_.size() < kFrameHeaderBytes) {
        const std::string_view part = bytes.substr(0, kFrameHeaderBytes - header_.size());
        header_.append(part);
        bytes.remove_prefix(part.size());
        if (header_.size() < kFrameHeaderBytes) break;
        // The channel itself refuses a longer one.
        arriving_bytes_ = missing_bytes_ = std::min(FrameLength(header_), kMaxFrameBytes);
        RETURN_IF_ERROR(Account());
      }
      const size_t count = std::min(missing_bytes_, bytes.size());
      bytes.remove_prefix(count);
      missing_bytes_ -= count;
      if (missing_bytes_ > 0) break;
      unanswered_bytes_ += std::exchange(arriving_bytes_, 0);
      header_.clear();
    }
    return {};
  }

  Status Account() { return ticket_->Hold(arriving_bytes_ + unanswered_bytes_ + reply_bytes_); }

  const std::unique_ptr<Quota::Ticket> ticket_;
  // These three are of the frame that is arriving.
  std::string header_;
  size_t arriving_bytes_ = 0;
  size_t missing_bytes_ = 0;
  size_t unanswered_bytes_ = 0;
  size_t reply_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Channel> MakeMeteredChannel(IoLoop& loop, Fd socket,
                                            std::unique_ptr<Quota::Ticket> ticket) {
  return MakeSocketChannel(loop, std::move(socket), MakeMeter(std::move(ticket)));
}

std::unique_ptr<Cipher> MakeMeter(std::unique_ptr<Quota::Ticket> ticket) {
  return std::make_unique<MeteredCipher>(std::move(ticket));
}

// A relayed command takes two descriptors, so this leaves half of them to others.
Quota::Limits LimitsOfUser() {
  return {std::min(kMaxConnectionsOfUser, DescriptorLimit() / 4), kMaxBytesOfUser};
}

std::string RefusalBytes(const Error& why) {
  std::string bytes;
  AppendFrame(bytes, Encode(ReplyFrame{.reply = why}));
  return bytes;
}

}  // namespace drover
