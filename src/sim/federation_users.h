// What the users of a simulated federation do, and what they may expect of it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sim/commands.h"
#include "sim/fake_server.h"
#include "sim/ledger.h"

namespace drover::sim {

class FederationUsers {
 public:
  // One for each cluster. Only the last cluster's nodes have the feature `big`.
  FederationUsers(Timeline& timeline, Ledger& ledger, std::vector<std::string> clusters,
                  std::vector<Commands*> commands)
      : timeline_(timeline),
        ledger_(ledger),
        clusters_(std::move(clusters)),
        commands_(std::move(commands)) {}

  // One command on one cluster, chosen by chance.
  void Act();
  // Once all is quiet.
  void Audit(FakeServer& server);

 private:
  struct Sent {
    std::string name;
    std::string origin;
  };

  void Submit();
  void Change(const Sent& sent);
  void AuditTask(const Sent& sent, uint32_t task, const std::vector<Ledger::Run>& runs,
                 FakeServer& server);

  Timeline& timeline_;
  Ledger& ledger_;
  const std::vector<std::string> clusters_;
  const std::vector<Commands*> commands_;
  std::vector<Sent> sent_;
  std::vector<Sent> accepted_;
};

}  // namespace drover::sim
