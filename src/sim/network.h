// Connections that behave as TCP's do: late, in order, and at any time broken or silent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sim/process.h"
#include "sim/timeline.h"
#include "wire/channel.h"

namespace drover::sim {

// Must outlive its channels. Their buffers are endless, so QueuedBytes() is always zero.
class Network {
 public:
  struct Party {
    std::string host;
    std::shared_ptr<const Life> life;
  };

  explicit Network(Timeline& timeline) : timeline_(timeline) {}

  std::pair<std::unique_ptr<Channel>, std::unique_ptr<Channel>> Connect(Party a, Party b);
  // Resets some connection. Each end loses some of what was on its way there.
  void BreakOne();
  // Frames between this host and others wait until it is joined again.
  void CutOff(const std::string& host) { cut_off_.insert(host); }
  void Rejoin(const std::string& host);
  // Likewise between these two hosts alone.
  void Sever(const std::string& a, const std::string& b) { severed_.insert(std::minmax(a, b)); }
  void Mend(const std::string& a, const std::string& b);
  bool AreApart(const std::string& a, const std::string& b) const;
  bool IsCutOff(const std::string& host) const { return cut_off_.contains(host); }

  // Of every frame so far, and when it was sent.
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  struct Socket;
  class SocketChannel;

  void Transmit(const std::shared_ptr<Socket>& to, std::optional<std::string> frame);
  void Reset(const std::shared_ptr<Socket>& socket);
  void DeliverAfter(Duration delay, const std::shared_ptr<Socket>& socket);
  void Deliver(Socket& socket);
  std::vector<std::shared_ptr<Socket>> OpenSockets();

  Timeline& timeline_;
  std::vector<std::weak_ptr<Socket>> sockets_;
  std::set<std::string> cut_off_;
  std::set<std::pair<std::string, std::string>> severed_;
  uint64_t fingerprint_ = 0;
};

}  // namespace drover::sim
