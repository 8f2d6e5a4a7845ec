#include "sim/network.h"

#include <chrono>
#include <deque>
#include <functional>

namespace drover::sim {
namespace {

constexpr Duration kLongestDelay{300};
constexpr Duration kKeepAliveLimit = std::chrono::seconds(30);

}  // namespace

// One end of a connection.
struct Network::Socket {
  struct Arrival {
    Duration due;
    std::optional<std::string> frame;  // None: the connection ends.
  };

  Party party;
  std::string peer_host;
  std::weak_ptr<Socket> peer;
  std::deque<Arrival> arrivals;
  std::shared_ptr<const Channel::Handlers> handlers;
  bool paused = false;
  bool ending = false;  // The last of `arrivals` is the end.
  bool closed = false;
};

class Network::SocketChannel : public Channel {
 public:
  SocketChannel(Network& network, std::shared_ptr<Socket> socket)
      : network_(network), socket_(std::move(socket)) {}

  ~SocketChannel() override {
    socket_->closed = true;
    socket_->handlers.reset();
    const std::shared_ptr<Socket> peer = socket_->peer.lock();
    if (!peer) return;
    if (socket_->party.life->host_crashed) {
      network_.timeline_.After(kKeepAliveLimit, [&network = network_, weak = socket_->peer] {
        if (const auto survivor = weak.lock()) network.Reset(survivor);
      });
    } else if (socket_->party.life->running) {
      network_.Transmit(peer, std::nullopt);
    } else {
      network_.Reset(peer);
    }
  }

  void Start(Handlers handlers) override {
    socket_->handlers = std::make_shared<const Handlers>(std::move(handlers));
    network_.DeliverAfter({}, socket_);
  }

  void Send(std::string_view frame) override {
    if (socket_->closed || !socket_->party.life->running) return;
    network_.fingerprint_ = network_.fingerprint_ * 31 + std::hash<std::string_view>()(frame) +
                            network_.timeline_.elapsed().count();
    if (const std::shared_ptr<Socket> peer = socket_->peer.lock()) {
      network_.Transmit(peer, std::string(frame));
    } else {
      network_.Transmit(socket_, std::nullopt);
    }
  }

  size_t QueuedBytes() const override { return 0; }

  void PauseReading(bool paused) override {
    if (std::exchange(socket_->paused, paused) && !paused) network_.DeliverAfter({}, socket_);
  }

 private:
  Network& network_;
  const std::shared_ptr<Socket> socket_;
};

std::pair<std::unique_ptr<Channel>, std::unique_ptr<Channel>> Network::Connect(Party a, Party b) {
  const auto near = std::make_shared<Socket>(Socket{.party = std::move(a)});
  const auto far = std::make_shared<Socket>(Socket{.party = std::move(b)});
  for (const auto& [socket, peer] : {std::pair(near, far), std::pair(far, near)}) {
    socket->peer = peer;
    socket->peer_host = peer->party.host;
    sockets_.push_back(socket);
  }
  return {std::make_unique<SocketChannel>(*this, near),
          std::make_unique<SocketChannel>(*this, far)};
}

void Network::BreakOne() {
  const std::vector<std::shared_ptr<Socket>> sockets = OpenSockets();
  if (sockets.empty()) return;
  const std::shared_ptr<Socket>& socket = timeline_.Pick(sockets);
  Reset(socket);
  if (const auto peer = socket->peer.lock()) Reset(peer);
}

void Network::Rejoin(const std::string& host) {
  cut_off_.erase(host);
  for (const auto& socket : OpenSockets()) DeliverAfter(timeline_.UpTo(kLongestDelay), socket);
}

void Network::Mend(const std::string& a, const std::string& b) {
  severed_.erase(std::minmax(a, b));
  for (const auto& socket : OpenSockets()) DeliverAfter(timeline_.UpTo(kLongestDelay), socket);
}

bool Network::AreApart(const std::string& a, const std::string& b) const {
  return a != b && (IsCutOff(a) || IsCutOff(b) ||
                    (!severed_.empty() && severed_.contains(std::minmax(a, b))));
}

void Network::Transmit(const std::shared_ptr<Socket>& to, std::optional<std::string> frame) {
  if (to->ending || to->closed) return;
  to->ending = !frame.has_value();
  const Duration delay = timeline_.UpTo(kLongestDelay);
  to->arrivals.push_back({timeline_.elapsed() + delay, std::move(frame)});
  DeliverAfter(delay, to);
}

void Network::Reset(const std::shared_ptr<Socket>& socket) {
  if (socket->ending) return;
  socket->arrivals.resize(timeline_.Below(socket->arrivals.size() + 1));
  Transmit(socket, std::nullopt);
}

void Network::DeliverAfter(Duration delay, const std::shared_ptr<Socket>& socket) {
  timeline_.After(delay, [this, weak = std::weak_ptr(socket)] {
    if (const auto receiver = weak.lock()) Deliver(*receiver);
  });
}

void Network::Deliver(Socket& socket) {
  if (AreApart(socket.party.host, socket.peer_host) || socket.party.life->paused) return;
  while (socket.party.life->running && socket.handlers && !socket.paused && !socket.closed &&
         !socket.arrivals.empty() && socket.arrivals.front().due <= timeline_.elapsed()) {
    const std::optional<std::string> frame = std::move(socket.arrivals.front().frame);
    socket.arrivals.pop_front();
    const auto handlers = socket.handlers;
    if (frame) {
      handlers->on_frame(*frame);
    } else {
      socket.closed = true;
      handlers->on_closed(Fail("the connection ended"));
    }
  }
}

std::vector<std::shared_ptr<Network::Socket>> Network::OpenSockets() {
  std::erase_if(sockets_, [](const auto& socket) { return socket.expired(); });
  return {sockets_.begin(), sockets_.end()};
}

}  // namespace drover::sim
