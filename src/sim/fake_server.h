// slurmdbd as controllers see it, in memory: it hands out a directory and takes in history.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "accounting/link_messages.h"
#include "sim/network.h"

namespace drover::sim {

class FakeServer {
 public:
  // The latest record of each attempt, by id and attempt.
  using History = std::map<std::pair<JobId, uint32_t>, Shared<Job>>;

  FakeServer(Network& network, Directory directory)
      : network_(network), directory_(std::move(directory)) {}

  Result<std::unique_ptr<Channel>> Connect(const Network::Party& from);
  const ClusterEntry& EntryOf(const std::string& cluster) const;
  // Each controller hears of it in its own time.
  void Replace(ClusterEntry entry);
  const History& HistoryOf(const std::string& cluster) { return books_[cluster].history; }

 private:
  struct Link {
    std::unique_ptr<Channel> channel;
    uplink::Receiver receiver;
    bool said_hello = false;
    std::string cluster;
  };
  struct Book {
    uint64_t token = 0;
    History history;
  };

  static void Send(Link& link, const uplink::Message& message);
  void On(Link& link, const uplink::Enrolment& enrolment);
  void On(Link& link, const uplink::Delivery& delivery);
  void On(Link& link, const uplink::PastQuestion& question);
  static void On(Link& link, const uplink::Ping& ping) { Send(link, ping); }
  static void On(Link& /*link*/, const auto& /*other*/) {}

  Network& network_;
  const std::shared_ptr<const Life> life_ = std::make_shared<Life>();
  Directory directory_;
  std::map<uint64_t, Link> links_;
  uint64_t last_link_ = 0;
  std::map<std::string, Book> books_;
};

}  // namespace drover::sim
