#include "controller/etcd_upkeep.h"

#include <utility>

#include "base/log.h"

namespace drover {
namespace {

constexpr Duration kUpkeepInterval{500};
constexpr Duration kUpkeepIntervalWhileSending{20};
// Even an idle leader's pulses leave old revisions.
constexpr Duration kLongestBetweenCompactions = std::chrono::minutes(5);
// For etcd's leader, which this host may not reach.
constexpr Duration kPauseBetweenSearches = std::chrono::seconds(10);
constexpr Duration kPauseAfterFailedCopy = std::chrono::seconds(30);

}  // namespace

EtcdUpkeep::EtcdUpkeep(EtcdClient& client, std::shared_ptr<EtcdTerm> term, const BookFiles& books)
    : client_(client),
      term_(std::move(term)),
      sender_(client, [books] { return CopyBooks(books); }) {}

void EtcdUpkeep::Measure() {
  if (const Result<EtcdMemberStatus> status = client_.Examine(); status.ok()) {
    term_->used_bytes = status->used_bytes;
    asks_follower_ = !status->leads;
  }
  next_measurement_ = client_.access().Uptime() + kUpkeepInterval;
}

Status EtcdUpkeep::Compact() {
  ASSIGN_OR_RETURN(const EtcdOutcome now, client_.Run({.reads = {{kHeadKey}}}));
  return client_.Compact(now.revision);
}

Duration EtcdUpkeep::Step() {
  const Duration now = client_.access().Uptime();
  if (now >= next_measurement_) {
    if (term_->has_garbage.exchange(false) || now >= next_compaction_) {
      next_compaction_ = now + kLongestBetweenCompactions;
      if (!Compact().ok()) term_->has_garbage = true;
    }
    if (!term_->over()) Measure();
  }
  if (asks_follower_ && now >= next_search_ && !term_->over()) {
    next_search_ = now + kPauseBetweenSearches;
    client_.PreferLeadingMember();
  }
  if (now >= next_sending_ && !term_->over()) {
    const Result<bool> sent = sender_.Serve();
    if (!sent.ok() && sent.error().code != ErrorCode::kUnreachable) {
      LogError("cannot send the history to a standby: {}", sent.error().message);
      next_sending_ = now + kPauseAfterFailedCopy;
    } else if (sent.ok() && *sent) {
      term_->has_garbage = true;
      busy_until_ = client_.access().Uptime() + kUpkeepInterval;
    }
  }
  return now < busy_until_ ? kUpkeepIntervalWhileSending : kUpkeepInterval;
}

}  // namespace drover
