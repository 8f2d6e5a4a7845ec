// The controller's connections to agents: their reports, their orders and their silence.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "controller/journal.h"
#include "controller/turns.h"
#include "core/cluster.h"
#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

class AgentLinks {
 public:
  AgentLinks(Loop& loop, Turns& turns, Cluster& cluster, Journal& journal, uint64_t epoch);
  ~AgentLinks() { loop_.Cancel(next_batch_); }

  // A channel whose Hello has been read.
  void Accept(std::unique_ptr<Channel> channel);
  // Orders whose batch is durable.
  void Deliver(std::vector<Dispatch> orders);
  // About once a second.
  void CheckSilence();
  void SendToAll(const Order& order);
  // To those that only follow it. Agents get it with their Welcome.
  void ShareConfig();

 private:
  struct Link {
    void SendGathered() { channel->SendAll(std::exchange(gathered, {})); }

    std::unique_ptr<Channel> channel;
    std::string node;       // Empty until it has registered.
    bool welcomed = false;  // It gets no order before that.
    Duration accepted{};
    std::string config_digest;  // Of the files that it is known to have.
    bool follows_config = false;
    std::vector<std::string> gathered;  // Only during Deliver(): short orders that share a write.
  };

  struct Node {
    uint64_t link = 0;
    Duration last_heard{};
    bool silent = false;
    // Signals and messages, which reconciling would not bring back, kept while it is away.
    std::vector<Order> missed;
  };

  Node& NodeNamed(const std::string& name);
  void OnFrame(uint64_t id, std::string_view frame);
  void KillRunsOfRemovedNode(Channel& agent, const Register& report);
  void OnRegister(uint64_t id, Register report);
  void RegisterBatch();
  void RegisterOne(uint64_t id, const Register& report);
  void OnFetch(Link& link, const FetchConfig& fetch);
  void OnClaim(Link& link, const ClaimFutureNode& claim);
  bool IsTaken(const Register& report);
  void AddFilesIfNew(Link& link, Welcome& welcome) const;
  void Drop(uint64_t id);
  bool PrecedesWelcome(const Dispatch& dispatch);
  void DeliverOne(Dispatch& dispatch);
  void Gather(uint64_t id, std::string frame);

  Loop& loop_;
  Turns& turns_;
  Cluster& cluster_;
  Journal& journal_;
  const uint64_t epoch_;
  std::map<uint64_t, Link> links_;
  std::unordered_map<std::string, Node> nodes_;
  std::deque<std::pair<uint64_t, Register>> arrivals_;  // Their links are paused.
  std::vector<uint64_t> gathering_;                     // The links that have gathered orders.
  Loop::TimerId next_batch_ = Loop::TimerId::kNone;
  Duration batch_overhead_{};  // What ending the last batch's turn took.
  uint64_t last_link_ = 0;
  Duration last_check_;
};

}  // namespace drover
