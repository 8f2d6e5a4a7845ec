// An etcd for tests and the simulation, with etcd's limits and with faults on request.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "etcd/access.h"

namespace drover {

// Unlike a real one, it is for one thread. Its choices follow from the seed.
class MemoryEtcd {
 public:
  // What a line asks of its owner.
  struct Reach {
    std::function<bool(size_t member)> reaches;
    std::function<void(Duration)> wait;  // Is told how long each try has taken.
  };

  MemoryEtcd(uint64_t seed, size_t chunk_bytes) : random_(seed), chunk_bytes_(chunk_bytes) {}

  size_t chunk_bytes() const { return chunk_bytes_; }
  std::unique_ptr<EtcdLine> OpenLine(Reach reach);

  // One try in so many gets no answer. It is then done at once, or much later, or never.
  void LoseOneIn(uint32_t tries) { lose_one_in_ = tries; }
  // Does some of those that were left for later.
  void DeliverLate();
  // From now on it passes over conditions, to show that checks can fail.
  void IgnoreConditions() { ignores_conditions_ = true; }

  uint64_t used_bytes() const { return used_bytes_; }
  uint64_t lost_answers() const { return lost_answers_; }

 private:
  class Line;
  using Items = std::map<std::string, EtcdItem>;

  Status CheckLimits(const EtcdTxn& txn) const;
  EtcdOutcome Apply(const EtcdTxn& txn);
  std::pair<Items::iterator, Items::iterator> Find(const EtcdTxn::Range& range);
  void Compact();

  std::mt19937_64 random_;
  const size_t chunk_bytes_;
  Items items_;
  int64_t revision_ = 1;
  uint64_t used_bytes_ = 0;
  uint32_t lose_one_in_ = 0;
  uint64_t lost_answers_ = 0;
  bool ignores_conditions_ = false;
  std::vector<EtcdTxn> late_;
};

}  // namespace drover
