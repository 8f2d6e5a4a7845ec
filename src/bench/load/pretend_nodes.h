// The real agent's logic, many times over, around runs that only pretend.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "agent/dial.h"
#include "bench/load/job_book.h"
#include "wire/loop.h"

namespace drover::load {

class PretendNodes {
 public:
  // Each run lasts for `run_length`, which may be kUnlimited. They all dial at once.
  PretendNodes(Loop& loop, JobBook& book, const DialController& dial, uint32_t count,
               Duration run_length);
  ~PretendNodes();

  bool AllWelcomed() const;

 private:
  class Node;

  struct Ending {
    Duration due{};
    Node* node = nullptr;
    RunKey run;
  };

  void EndLater(Node& node, const RunKey& run);
  void EndDueRuns();

  Loop& loop_;
  JobBook& book_;
  const Duration run_length_;
  std::mt19937 random_{std::random_device()()};
  std::vector<std::unique_ptr<Node>> nodes_;
  std::deque<Ending> endings_;  // The timer is for the first.
  Loop::TimerId timer_ = Loop::TimerId::kNone;
};

}  // namespace drover::load
