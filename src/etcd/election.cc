#include "etcd/election.h"

#include <algorithm>
#include <utility>

namespace drover {
namespace {

constexpr size_t kNonceBytes = 8;
// The leader counts on this much of its lease, since clocks run at different rates.
constexpr int kTrustedPercentOfLease = 90;

}  // namespace

Error Deposed() { return Fail(ErrorCode::kUnreachable, "another controller has taken over"); }

Status EtcdTerm::Pulse(EtcdClient& client) {
  const Duration sent = client.access().Uptime();
  const Result<EtcdOutcome> outcome = client.Run({.conditions = {fence()}, .puts = {{kPulseKey}}});
  if (!outcome.ok() || !outcome->succeeded) {
    End();
    return outcome.ok() ? Deposed() : outcome.error();
  }
  Renew(sent);
  return {};
}

// Of two threads the one with the earlier time may win, which errs on the safe side.
void EtcdTerm::Renew(Duration sent) { renewed_ = std::max(renewed_.load(), sent); }

bool EtcdTerm::IsFresh(const EtcdAccess& access) const {
  return !over_ &&
         access.Uptime() < renewed_.load() + access.config().lease * kTrustedPercentOfLease / 100;
}

EtcdElection::EtcdElection(EtcdClient& client, std::string name)
    : client_(client), name_(std::move(name)), nonce_(client.access().Random(kNonceBytes)) {}

Result<Duration> EtcdElection::Observe() {
  ASSIGN_OR_RETURN(const EtcdOutcome outcome,
                   client_.Run({.reads = {{kLeaderKey}, {kPulseKey}, {kHeadKey}}}));
  ASSIGN_OR_RETURN(claim_, DecodeValue<EtcdClaim>(OnlyItem(outcome.reads[0])));
  std::vector<int64_t> revisions;
  revisions.reserve(outcome.reads.size());
  for (const std::vector<EtcdItem>& read : outcome.reads)
    revisions.push_back(OnlyItem(read).revision);
  const Duration now = client_.access().Uptime();
  // While etcd was in trouble the leader could not write either, and that is not held against it.
  if (revisions != revisions_ || client_.failures() != failures_) quiet_since_ = now;
  revisions_ = std::move(revisions);
  failures_ = client_.failures();
  const Duration left = quiet_since_ + client_.access().config().lease - now;
  // A claim of this process's is of a term that it has ended, or never heard that it had won.
  vacant_ = claim_.holder.empty() || claim_.nonce == nonce_;
  if (claim_.nonce == nonce_ && claim_.epoch == forced_epoch_) vacant_ = false;
  vacant_ = vacant_ || left <= Duration();
  return vacant_ ? Duration() : left;
}

Result<std::shared_ptr<EtcdTerm>> EtcdElection::Claim() {
  EtcdAccess& access = client_.access();
  const uint64_t epoch = std::max<uint64_t>(claim_.epoch + 1, UnixSeconds(access.Now()));
  const Duration sent = access.Uptime();
  if (!vacant_) forced_epoch_ = epoch;
  ASSIGN_OR_RETURN(
      const EtcdOutcome outcome,
      client_.Run({.conditions = {{kLeaderKey, revisions_.at(0)},
                                  {kPulseKey, revisions_.at(1)},
                                  {kHeadKey, revisions_.at(2)}},
                   .puts = {{kLeaderKey, EncodeValue(EtcdClaim{epoch, name_, nonce_})}}}));
  if (!outcome.succeeded) return std::shared_ptr<EtcdTerm>();
  const Duration begins = vacant_ ? sent : access.Uptime() + access.config().lease;
  auto term = std::make_shared<EtcdTerm>(epoch, outcome.revision, begins);
  term->Renew(sent);
  return term;
}

Status Vacate(EtcdClient& client, EtcdTerm& term) {
  term.End();
  if (client.access().Uptime() < term.begins()) return {};  // The lease before it still runs.
  RETURN_IF_ERROR(client.Run({.conditions = {term.fence()},
                              .puts = {{kLeaderKey, EncodeValue(EtcdClaim{term.epoch()})}}}));
  return {};
}

}  // namespace drover
