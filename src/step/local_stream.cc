#include "step/local_stream.h"

#include <sys/socket.h>

#include <string>
#include <utility>

#include "base/secrets.h"
#include "wire/socket_channel.h"

namespace drover {
namespace {

// Its first byte is not that of any Purpose.
std::string OpeningWith(std::string_view secret) { return std::string("L").append(secret); }

// Sends or awaits an opening, and then passes bytes through.
class Opening : public Cipher {
 public:
  Opening(std::string to_send, std::string awaited)
      : to_send_(std::move(to_send)), awaited_(std::move(awaited)) {}

  bool established() const override { return to_send_.empty() && awaited_.empty(); }

  Status Receive(std::string_view from_peer, std::string& plain, std::string& to_peer) override {
    to_peer += std::exchange(to_send_, {});
    if (!awaited_.empty()) {
      const std::string_view piece = from_peer.substr(0, awaited_.size() - heard_.size());
      from_peer.remove_prefix(piece.size());
      // Judged only whole, or it could be guessed a byte at a time.
      if (heard_.append(piece).size() < awaited_.size()) return {};
      if (!SameSecret(heard_, awaited_))
        return Fail(ErrorCode::kDenied, "authentication failed: that is not the step's secret");
      awaited_.clear();
    }
    plain += from_peer;
    return {};
  }

  Status Seal(std::string_view plain, std::string& to_peer) override {
    to_peer += plain;
    return {};
  }

 private:
  std::string to_send_;
  std::string awaited_;
  std::string heard_;
};

}  // namespace

bool IsLocalStream(const Fd& socket) {
  int domain = AF_UNSPEC;
  socklen_t size = sizeof domain;
  return getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX;
}

std::unique_ptr<Channel> OpenLocalStream(IoLoop& loop, Fd socket, std::string_view secret) {
  return MakeSocketChannel(loop, std::move(socket),
                           std::make_unique<Opening>(OpeningWith(secret), ""));
}

std::unique_ptr<Channel> AcceptLocalStream(IoLoop& loop, Fd socket, std::string_view secret) {
  return MakeSocketChannel(loop, std::move(socket),
                           std::make_unique<Opening>("", OpeningWith(secret)));
}

}  // namespace drover
