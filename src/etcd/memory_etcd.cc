#include "etcd/memory_etcd.h"

#include <algorithm>
#include <utility>

#include "etcd/silence.h"

namespace drover {

class MemoryEtcd::Line final : public EtcdLine {
 public:
  Line(MemoryEtcd& etcd, Reach reach) : etcd_(etcd), reach_(std::move(reach)) {}

  Result<EtcdOutcome> Execute(size_t member, const EtcdTxn& txn, Duration timeout) override {
    if (!reach_.reaches(member)) return Silence(timeout);
    RETURN_IF_ERROR(etcd_.CheckLimits(txn));
    if (etcd_.lose_one_in_ == 0 || etcd_.random_() % etcd_.lose_one_in_ != 0)
      return etcd_.Apply(txn);
    ++etcd_.lost_answers_;
    const uint64_t fate = etcd_.random_() % 3;
    if (fate == 0) etcd_.Apply(txn);
    if (fate == 1) etcd_.late_.push_back(txn);
    return Silence(timeout);
  }

  Status Compact(size_t member, int64_t /*revision*/, Duration timeout) override {
    if (!reach_.reaches(member)) return Silence(timeout);
    etcd_.Compact();
    return {};
  }

  Result<EtcdMemberStatus> Examine(size_t member, Duration timeout) override {
    if (!reach_.reaches(member)) return Silence(timeout);
    return EtcdMemberStatus{etcd_.used_bytes_, member == 1};
  }

 private:
  Error Silence(Duration timeout) const {
    reach_.wait(timeout);
    return EtcdSilence();
  }

  MemoryEtcd& etcd_;
  const Reach reach_;
};

std::unique_ptr<EtcdLine> MemoryEtcd::OpenLine(Reach reach) {
  return std::make_unique<Line>(*this, std::move(reach));
}

void MemoryEtcd::DeliverLate() {
  for (EtcdTxn& txn : std::exchange(late_, {})) {
    if (random_() % 2 == 0) {
      Apply(txn);
    } else {
      late_.push_back(std::move(txn));
    }
  }
}

Status MemoryEtcd::CheckLimits(const EtcdTxn& txn) const {
  if (txn.puts.size() + txn.removals.size() + txn.reads.size() > kEtcdMaxOperations)
    return Fail("too many operations in txn request");
  size_t bytes = 0;
  for (const EtcdTxn::Put& put : txn.puts) {
    // The catalog is far below a real chunk, and can't be scaled down with it.
    if (!put.key.ends_with("/catalog")) bytes += put.value.size();
    const auto covers = [&](const EtcdTxn::Range& range) {
      return range.key == put.key || (range.key < put.key && put.key < range.end);
    };
    if (std::ranges::count(txn.puts, put.key, &EtcdTxn::Put::key) > 1 ||
        std::ranges::any_of(txn.removals, covers))
      return Fail("duplicate key given in txn request");
  }
  return bytes > kEtcdMaxChunksInRequest * chunk_bytes_ ? Fail("request is too large") : Status();
}

std::pair<MemoryEtcd::Items::iterator, MemoryEtcd::Items::iterator> MemoryEtcd::Find(
    const EtcdTxn::Range& range) {
  if (range.end.empty()) return items_.equal_range(range.key);
  return {items_.lower_bound(range.key), items_.lower_bound(std::max(range.key, range.end))};
}

EtcdOutcome MemoryEtcd::Apply(const EtcdTxn& txn) {
  const auto holds = [&](const EtcdTxn::Condition& condition) {
    const auto found = items_.find(condition.key);
    return (found == items_.end() ? 0 : found->second.revision) == condition.revision;
  };
  EtcdOutcome outcome{ignores_conditions_ || std::ranges::all_of(txn.conditions, holds)};
  if (outcome.succeeded && (!txn.puts.empty() || !txn.removals.empty())) {
    ++revision_;
    for (const EtcdTxn::Range& range : txn.removals) {
      const auto [first, end] = Find(range);
      items_.erase(first, end);
    }
    for (const auto& [key, value] : txn.puts) {
      items_[key] = {key, value, revision_};
      used_bytes_ += key.size() + value.size();
    }
  }
  outcome.revision = revision_;
  for (const EtcdTxn::Range& range : outcome.succeeded ? txn.reads : txn.reads_if_not) {
    std::vector<EtcdItem>& found = outcome.reads.emplace_back();
    for (auto [item, end] = Find(range); item != end; ++item) {
      if (range.limit != 0 && found.size() == range.limit) break;
      found.push_back(item->second);
      if (range.keys_only) found.back().value.clear();
    }
  }
  return outcome;
}

void MemoryEtcd::Compact() {
  used_bytes_ = 0;
  for (const auto& [key, item] : items_) used_bytes_ += key.size() + item.value.size();
}

}  // namespace drover
