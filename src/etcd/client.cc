#include "etcd/client.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "etcd/silence.h"

namespace drover {
namespace {

constexpr int kLeasesOfPatience = 3;
// So a leader can meet a member that hangs, and still renew its lease through the next.
constexpr int kTriesInLease = 3;
// After these, the time-out doubles with each round: etcd may be slow and not gone.
constexpr int kQuickRounds = 2;
// Far below what etcd can do: to give up on a large request only adds another to its load. The
// pulses keep the lease meanwhile.
constexpr size_t kBytesInMillisecond = 128;
// A write of more than this part of a chunk is not sent again blindly.
constexpr size_t kLargeWritesInChunk = 4;
constexpr Duration kPauseBetweenRounds{50};

// The same conditions with no writes. Without a read, a member would answer from its own copy,
// which may be behind.
EtcdTxn RehearsalOf(const EtcdTxn& txn) {
  return {.conditions = txn.conditions,
          .reads = {{.key = txn.conditions.front().key, .keys_only = true}},
          .reads_if_not = txn.reads_if_not};
}

}  // namespace

EtcdClient::EtcdClient(EtcdAccess& access, std::function<bool()> give_up)
    : access_(access), give_up_(std::move(give_up)), line_(access.OpenLine()) {}

Status EtcdClient::Persist(size_t bytes, const std::function<Status(size_t, Duration)>& ask) {
  const EtcdConfig& config = access_.config();
  const size_t count = config.endpoints.size();
  const Duration for_size(bytes / kBytesInMillisecond);
  const Duration deadline = access_.Uptime() + kLeasesOfPatience * (config.lease + for_size);
  Duration timeout = config.lease / kTriesInLease + for_size;
  std::vector<std::string> reasons(count);
  for (int round = 1;; ++round) {
    const size_t first = access_.preferred_member();
    const Duration began = access_.Uptime();
    for (size_t i = 0; i < count; ++i) {
      const bool unwanted = give_up_ && give_up_();
      if (unwanted && round == 1)
        return Fail(ErrorCode::kUnreachable, "this controller has stopped waiting for etcd");
      if (round > 1 && (unwanted || access_.Uptime() >= deadline)) {
        return Fail(ErrorCode::kUnreachable, "etcd has no quorum or is out of reach ({})",
                    Join(reasons, "; "));
      }
      const size_t member = (first + i) % count;
      Status status = ask(member, timeout);
      if (status.ok() && i > 0) access_.preferred_member() = member;
      if (status.ok() || status.error().code != ErrorCode::kUnreachable) return status;
      ++failures_;
      if (IsEtcdSilence(status.error()) && !reasons[member].empty()) continue;
      reasons[member] = fmt::format("{}: {}", config.endpoints[member], status.error().message);
    }
    if (round >= kQuickRounds && access_.Uptime() - began >= timeout) timeout *= 2;
    access_.Pause(kPauseBetweenRounds);
  }
}

Result<EtcdOutcome> EtcdClient::Run(EtcdTxn txn) {
  const std::string& prefix = access_.config().prefix;
  size_t bytes = 0;
  for (EtcdTxn::Condition& condition : txn.conditions) condition.key.insert(0, prefix);
  for (EtcdTxn::Put& put : txn.puts) {
    put.key.insert(0, prefix);
    bytes += put.value.size();
  }
  const bool is_large_write =
      !txn.conditions.empty() && bytes > access_.chunk_bytes() / kLargeWritesInChunk;
  for (std::vector<EtcdTxn::Range>* ranges : {&txn.removals, &txn.reads, &txn.reads_if_not}) {
    for (EtcdTxn::Range& range : *ranges) {
      range.key.insert(0, prefix);
      if (!range.end.empty()) range.end.insert(0, prefix);
      bytes += range.expected_bytes;
    }
  }
  EtcdOutcome outcome;
  bool has_tried = false;
  const auto ask = [&](size_t member, Duration timeout) -> Status {
    // An etcd that is slow has most likely done the write by now, or is still at it.
    if (std::exchange(has_tried, true) && is_large_write) {
      ASSIGN_OR_RETURN(outcome, line_->Execute(member, RehearsalOf(txn), timeout));
      if (!outcome.succeeded) return {};
    }
    ASSIGN_OR_RETURN(outcome, line_->Execute(member, txn, timeout));
    return {};
  };
  RETURN_IF_ERROR(Persist(bytes, ask));
  for (std::vector<EtcdItem>& items : outcome.reads) {
    for (EtcdItem& item : items) item.key.erase(0, prefix.size());
  }
  return outcome;
}

Result<std::vector<EtcdItem>> EtcdClient::Read(EtcdTxn::Range range) {
  ASSIGN_OR_RETURN(EtcdOutcome outcome, Run({.reads = {std::move(range)}}));
  return std::move(outcome.reads.at(0));
}

Status EtcdClient::Scan(EtcdTxn::Range range, const std::function<Status(const EtcdItem&)>& visit) {
  while (true) {
    ASSIGN_OR_RETURN(const std::vector<EtcdItem> items, Read(range));
    for (const EtcdItem& item : items) RETURN_IF_ERROR(visit(item));
    if (range.limit == 0 || items.size() < range.limit) return {};
    range.key = items.back().key + '\0';
  }
}

Status EtcdClient::Compact(int64_t revision) {
  return Persist(0, [&](size_t member, Duration timeout) {
    return line_->Compact(member, revision, timeout);
  });
}

Result<EtcdMemberStatus> EtcdClient::Examine() {
  EtcdMemberStatus status;
  const auto ask = [&](size_t member, Duration timeout) -> Status {
    ASSIGN_OR_RETURN(status, line_->Examine(member, timeout));
    return {};
  };
  RETURN_IF_ERROR(Persist(0, ask));
  return status;
}

void EtcdClient::PreferLeadingMember() {
  const EtcdConfig& config = access_.config();
  for (size_t member = 0; member < config.endpoints.size(); ++member) {
    if (give_up_ && give_up_()) return;
    const Result<EtcdMemberStatus> status = line_->Examine(member, config.lease / kTriesInLease);
    if (!status.ok() || !status->leads) continue;
    access_.preferred_member() = member;
    return;
  }
}

EtcdItem OnlyItem(const std::vector<EtcdItem>& items) {
  return items.empty() ? EtcdItem() : items.front();
}

}  // namespace drover
