#include "sim/policies.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "sim/users.h"

namespace drover::sim {
namespace {

using std::chrono::seconds;
using Verb = ChangeDirectory::Verb;

constexpr std::string_view kHigherPartition = "urgent";
constexpr std::string_view kReservedFor = "user1001";

ChangeDirectory NewAccount(std::string name) {
  return {.entity = DirectoryEntity::kAccount, .where = {{"name", std::move(name)}}};
}

std::string DescribeJob(const Job& job) {
  return fmt::format("job {} (attempt {})", DisplayId(job), job.attempt);
}

}  // namespace

std::string Policies::ChooseSettings(Timeline& timeline) {
  return fmt::format(
      "AccountingStorageEnforce=limits PreemptType=preempt/partition_prio PreemptMode={}\n"
      "PartitionName={} Nodes=n[1-3] PriorityTier=2",
      timeline.Pick<std::string>({"CANCEL", "REQUEUE", "SUSPEND,GANG"}), kHigherPartition);
}

std::vector<ChangeDirectory> Policies::FirstChanges() {
  return {NewAccount("lab"),
          {.entity = DirectoryEntity::kUser,
           .where = {{"name", "user1000,user1001"}, {"account", "lab"}}}};
}

void Policies::Act() {
  const uint64_t percent = timeline_.Below(100);
  if (percent < 25) {
    AddAccount();
  } else if (percent < 55) {
    SetLimit(timeline_.OneIn(3) ? kNoLimit : timeline_.Between(6, 18));
  } else if (percent < 90) {
    Reserve();
  } else {
    Withdraw();
  }
}

void Policies::ChoosePlace(const Caller& user, JobRequest& request) {
  if (timeline_.OneIn(4)) {
    request.partitions = {std::string(kHigherPartition)};
  } else if (user.owner.user == kReservedFor && !bookings_.empty() &&
             bookings_.back().end > timeline_.Now() && timeline_.OneIn(2)) {
    request.resources.reservations = {bookings_.back().name};
    request.resources.min_nodes = request.resources.max_nodes = 1;
  }
}

void Policies::AddAccount() {
  const std::string name = fmt::format("account{}", ++accounts_asked_);
  commands_.Ask(Operator(), NewAccount(name), [this, name](const auto& answer) {
    if (answer.ok() && answer->back().found) {
      accounts_.insert(name);
    } else if (answer.ok() || answer.error().code != ErrorCode::kUnreachable) {
      ledger_.Violated(fmt::format("{} was not added: {}", name,
                                   answer.ok() ? answer->back().report : answer.error().message));
    }
  });
}

void Policies::SetLimit(uint32_t cpus) {
  Limit& limit = limits_.emplace_back(Limit{cpus, timeline_.Now()});
  const ChangeDirectory change{
      .verb = Verb::kModify,
      .entity = DirectoryEntity::kAccount,
      .where = {{"name", "lab"}},
      .set = {{"GrpTRES", cpus == kNoLimit ? "cpu=-1" : fmt::format("cpu={}", cpus)}}};
  commands_.Ask(Operator(), change, [this, &limit](const auto& answer) {
    if (answer.ok()) {
      limit.confirmed = timeline_.Now();
    } else if (answer.error().code != ErrorCode::kUnreachable) {
      ledger_.Violated("a limit was refused: " + answer.error().message);
    }
  });
}

// It is refused if it overlaps another, or comes too late.
void Policies::Reserve() {
  const Time start = std::chrono::ceil<seconds>(timeline_.Now()) + seconds(timeline_.Below(20));
  const Duration length = seconds(60 * timeline_.Between(1, 2));
  Booking& booking =
      bookings_.emplace_back(Booking{fmt::format("booking{}", bookings_.size()),
                                     timeline_.Pick(config_.nodes).name, start, start + length});
  const ChangeReservation request{.name = booking.name,
                                  .start = start,
                                  .duration = length,
                                  .nodes = ListChange{.names = {booking.node}},
                                  .set_flags = Bit(ReservationFlag::kIgnoreJobs),
                                  .users = ListChange{.names = {std::string(kReservedFor)}}};
  commands_.Ask(Operator(), request, [this, &booking](const auto& answer) {
    if (answer.ok()) booking.confirmed = timeline_.Now();
  });
}

void Policies::Withdraw() {
  if (bookings_.empty()) return;
  Booking& booking = bookings_[timeline_.Below(bookings_.size())];
  booking.withdrawn = std::min(booking.withdrawn, timeline_.Now());
  commands_.Tell(Operator(), ChangeReservation{.action = ChangeReservation::Action::kDelete,
                                               .name = booking.name});
}

uint32_t Policies::HighestLimitAt(Time time) const {
  uint32_t highest = 0;
  for (const Limit& limit : limits_) {
    const bool replaced = std::ranges::any_of(limits_, [&](const Limit& later) {
      return later.sent > limit.confirmed && later.confirmed < time;
    });
    if (limit.sent <= time && !replaced) highest = std::max(highest, limit.cpus);
  }
  return highest;
}

size_t Policies::AuditLimits(const std::vector<const Job*>& started) {
  size_t under_limit = 0;
  for (const Job* job : started) {
    const uint32_t limit = HighestLimitAt(job->start_time);
    if (limit == kNoLimit || job->end_time == job->start_time) continue;
    ++under_limit;
    uint32_t cpus = 0;
    for (const Job* other : started) {
      if (other->start_time <= job->start_time && job->start_time < other->end_time)
        cpus += Allocated(*other).cpus;
    }
    if (cpus > limit) {
      ledger_.Violated(fmt::format("{} took its account to {} CPUs, of {} allowed",
                                   DescribeJob(*job), cpus, limit));
    }
  }
  return under_limit;
}

// Every job's time limit is longer than any reservation is far off.
size_t Policies::AuditReservations(const std::vector<const Job*>& started) {
  size_t inside = 0;
  for (const Job* job : started) {
    const Time time = job->start_time;
    for (const Booking& booking : bookings_) {
      const bool on_its_node = FindShare(*job, booking.node) != nullptr;
      bool allowed = !on_its_node || time <= booking.confirmed ||
                     time >= std::min(booking.end, booking.withdrawn) ||
                     (!job->started.reservation.empty() && time < booking.start);
      if (job->started.reservation == booking.name) {
        ++inside;
        // One that was asked for late begins when it is made.
        const Time latest_end =
            booking.confirmed == Time::max()
                ? Time::max()
                : std::max(booking.start, booking.confirmed) + (booking.end - booking.start);
        allowed = on_its_node && time >= booking.start && time < latest_end &&
                  (job->state != JobState::kTimeout || job->end_time >= booking.end);
      }
      if (!allowed)
        ledger_.Violated(fmt::format("{} did not keep to {}", DescribeJob(*job), booking.name));
    }
  }
  return inside;
}

size_t Policies::AuditPreemptions(const std::vector<HistoryRow>& history) {
  std::map<JobId, std::string> partitions;
  for (const HistoryRow& row : history) partitions[row.job.id] = PartitionText(row.job);
  size_t preemptions = 0;
  for (const HistoryRow& row : history) {
    const Job& job = row.job;
    if (job.state != JobState::kPreempted) continue;
    ++preemptions;
    if (job.partition == kHigherPartition || partitions[job.preemption.by] != kHigherPartition) {
      ledger_.Violated(fmt::format("{} was preempted by job {}, which had no right to",
                                   DescribeJob(job), job.preemption.by));
    }
  }
  return preemptions;
}

PolicyCounts Policies::Audit(const std::vector<HistoryRow>& history,
                             const std::vector<List<std::string>>& accounts) {
  std::set<std::string> lost = accounts_;
  for (const List<std::string>& row : accounts) lost.erase(row.items.at(0));
  if (!lost.empty()) ledger_.Violated(*lost.begin() + " was added, and then lost");
  std::vector<const Job*> started;
  for (const HistoryRow& row : history) {
    if (HasStarted(row.job)) started.push_back(&row.job);
  }
  return {accounts_.size(), AuditLimits(started), AuditReservations(started),
          AuditPreemptions(history)};
}

}  // namespace drover::sim
