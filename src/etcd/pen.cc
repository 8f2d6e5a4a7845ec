#include "etcd/pen.h"

#include <utility>

namespace drover {
namespace {

// What etcd spends on a revision of a key beside its value, roughly.
constexpr size_t kBytesForEachKey = 128;

}  // namespace

EtcdPen::EtcdPen(EtcdClient& client, EtcdTerm& term, const EtcdView& view)
    : client_(client), term_(term), head_(view.head), head_revision_(view.head_revision) {}

void EtcdPen::Break(const Error& why) {
  term_.End();
  if (health_.ok()) health_ = Error{ErrorCode::kUnreachable, why.message};
}

// etcd would take more than a chunk's worth, but the pulses wait behind each write.
void EtcdPen::MakeRoom(size_t bytes) {
  const bool full = txn_.puts.size() + txn_.removals.size() + 1 >= kEtcdMaxOperations ||
                    (value_bytes_ > 0 && value_bytes_ + bytes > client_.access().chunk_bytes());
  if (full) static_cast<void>(Flush());  // The next Flush() fails too.
}

void EtcdPen::Put(EtcdTxn::Put put) {
  MakeRoom(put.value.size());
  value_bytes_ += put.value.size();
  txn_.puts.push_back(std::move(put));
}

void EtcdPen::Remove(EtcdTxn::Range range) {
  MakeRoom(0);
  txn_.removals.push_back(std::move(range));
}

Status EtcdPen::Flush(uint64_t last_index) {
  const uint64_t bytes = std::exchange(value_bytes_, 0) + (txn_.puts.size() + 1) * kBytesForEachKey;
  const EtcdHead next{last_index, head_.written_bytes + bytes, term_.epoch(), head_.serial + 1};
  const bool removes = !txn_.removals.empty();
  if (const Status sent = health_.ok() ? Send(next) : health_; !sent.ok()) Break(sent.error());
  txn_ = {};
  RETURN_IF_ERROR(health_);
  head_ = next;
  term_.used_bytes += bytes;
  if (removes) term_.has_garbage = true;
  return {};
}

// The condition on the head is what keeps a try that arrives late from doing anything.
Status EtcdPen::Send(const EtcdHead& next) {
  const std::string value = EncodeValue(next);
  txn_.conditions = {term_.fence(), {kHeadKey, head_revision_}};
  txn_.puts.push_back({kHeadKey, value});
  txn_.reads_if_not = {{kLeaderKey}, {kHeadKey}};
  const Duration sent = client_.access().Uptime();
  ASSIGN_OR_RETURN(const EtcdOutcome outcome, client_.Run(std::move(txn_)));
  if (outcome.succeeded) {
    head_revision_ = outcome.revision;
  } else {
    const EtcdItem head = OnlyItem(outcome.reads[1]);
    if (OnlyItem(outcome.reads[0]).revision != term_.fence().revision) return Deposed();
    if (head.value != value) return Fail("something else has changed the log's head in etcd");
    head_revision_ = head.revision;  // A try that had no answer went through.
  }
  term_.Renew(sent);
  return {};
}

}  // namespace drover
