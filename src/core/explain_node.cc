// Why a node is as it is.
#include <algorithm>

#include "base/text.h"
#include "core/explain_parts.h"
#include "core/explain_power.h"
#include "scheduler/node_table.h"

namespace drover::explain {
namespace {

constexpr size_t kMaxJobsListed = 10;
constexpr size_t kMaxHeadsSearched = 256;
constexpr size_t kMaxHeadsJudged = 3;

// "Node n1 WHAT." if it is the first finding, and "It WHAT." if not.
Finding& Tell(Inquiry& inquiry, std::string kind, std::string_view state, std::string_view what,
              std::vector<Fact> facts = {}) {
  Explanation& answer = inquiry.answer;
  if (answer.state.empty()) answer.state = state;
  return inquiry.Say(
      std::move(kind),
      fmt::format("{} {}", answer.findings.empty() ? "Node " + answer.node : "It", what),
      std::move(facts));
}

void ExplainCondition(Inquiry& inquiry, const NodeRecord& record, size_t jobs) {
  using Cause = NodeCondition::Cause;
  const NodeCondition& condition = record.condition;
  if (!condition.down && !condition.drain) return;
  inquiry.answer.reason = condition.reason;
  const bool draining = !condition.down && jobs != 0;
  Tell(inquiry, condition.down ? "down" : "drained",
       condition.down ? "DOWN"
       : draining     ? "DRAINING"
                      : "DRAINED",
       fmt::format("is {}: {}.", condition.down ? "down" : "drained, and takes no new jobs",
                   condition.reason.empty() ? "no reason was given" : condition.reason),
       {TextFact("reason", condition.reason)});
  const bool by_person = condition.cause == Cause::kAdministrator;
  if (IsSet(condition.reason_time)) {
    inquiry
        .Say("since",
             fmt::format("That was set {} {} ago.",
                         by_person ? ByText(condition.reason_uid) : "automatically",
                         Spoken(inquiry.cluster.now() - condition.reason_time)),
             by_person ? std::vector{ByFact(condition.reason_uid)} : std::vector<Fact>())
        .time = condition.reason_time;
  }
  const bool returns =
      condition.cause == Cause::kHardware ||
      (condition.cause == Cause::kSilence && inquiry.cluster.config().return_to_service > 0);
  if (condition.cause == Cause::kPendingAction) return;
  if (returns) {
    inquiry.Say("returns", "It will return to service by itself once that is mended.");
    return;
  }
  inquiry.answer.remedies.push_back(
      {"resume", "An administrator can return it to service",
       fmt::format("scontrol update NodeName={} State=RESUME", ShellWord(record.name))});
}

void ExplainService(Inquiry& inquiry, const NodeConfig& node, size_t jobs) {
  if (node.initial_state == NodeConfig::InitialState::kFuture) {
    Tell(inquiry, "future", "FUTURE", "is not in use yet: its state is FUTURE.");
    return;
  }
  const NodeRecord record = inquiry.cluster.RecordOf(node.name);
  ExplainCondition(inquiry, record, jobs);
  const NodePresence& presence = inquiry.cluster.PresenceOf(node.name);
  if (const std::optional<PowerNews> news = DescribePower(inquiry.cluster, record))
    Tell(inquiry, news->kind, news->state, news->text + ".");
  if (record.power.phase != NodePower::Phase::kUp) return;
  if (!presence.connected) {
    Tell(inquiry, "not_responding", record.incarnation.empty() ? "UNKNOWN" : "NOT_RESPONDING",
         record.incarnation.empty() ? "can take no jobs: its slurmd has never connected."
                                    : "can take no jobs: its slurmd is not connected.");
  } else if (!presence.strays.empty()) {
    Tell(inquiry, "cleaning", "COMPLETING",
         "takes no new job until it has killed what is left of earlier ones.");
  }
}

// The one in force, or the next if it begins by `horizon`. Returns whether there is one.
bool ExplainReservation(Inquiry& inquiry, const std::string& node, Time horizon) {
  const Time now = inquiry.cluster.now();
  for (const Reserved& reserved : inquiry.cluster.scheduler().reserved()) {
    if (reserved.end <= now || reserved.start > horizon || !IsListed(reserved.nodes, node))
      continue;
    const bool in_force = reserved.start <= now;
    const bool maintenance = reserved.precedence == Reserved::Precedence::kMaintenance;
    const bool named = !inquiry.hidden.reservations;
    const std::string what = fmt::format("reserved{}{}", maintenance ? " for maintenance" : "",
                                         named ? " (" + reserved.name + ")" : "");
    Tell(inquiry, in_force ? "reserved" : "reserved_later",
         !in_force     ? "IDLE"
         : maintenance ? "MAINT"
                       : "RESERVED",
         in_force ? fmt::format("is {} for another {}.", what, Spoken(reserved.end - now))
                  : fmt::format("takes only jobs that end within {}, when it will be {}.",
                                Spoken(reserved.start - now), what),
         named ? std::vector{TextFact("reservation", reserved.name)} : std::vector<Fact>())
        .time = in_force ? reserved.end : reserved.start;
    return true;
  }
  return false;
}

struct Passed {
  JobId job;
  std::string why;
};

// Why the first jobs that wait in the node's partitions do not use it.
std::vector<Passed> JobsThatPass(Inquiry& inquiry, NodeIndex node,
                                 const std::set<std::string>& partitions) {
  std::vector<Passed> passed;
  for (const auto& [id, partition] : inquiry.cluster.scheduler().WaitingHeads(kMaxHeadsSearched)) {
    if (!partitions.contains(partition)) continue;
    const Shared<Job> job = inquiry.cluster.FindJob(id);
    std::string why = ObjectionTo(inquiry, *job, *inquiry.cluster.FindPartition(partition), node);
    if (!why.empty()) {
      why.insert(0, "cannot use it: the node is ");
    } else if (!LimitsInTheWay(inquiry.cluster, *job).empty()) {
      why = "could use it, but waits for a limit or a licence";
    } else {
      why = "could use it, but needs more than is free";
    }
    passed.push_back({id, std::move(why)});
    if (passed.size() == kMaxHeadsJudged) break;
  }
  return passed;
}

std::string FreeText(const NodeTable& table, NodeIndex node, std::vector<Fact>& facts) {
  const uint32_t cpus = table.nodes[node].hardware.cpus;
  const NodeTable::Summary& summary = table.summaries[node];
  const uint64_t gpus = table.ShapeOf(node).gpus.Count();
  const auto free_mib = static_cast<uint64_t>(
      std::max<int64_t>(table.Available(node, Occupancy::kNow).memory_mib, 0));
  facts = {NumberFact("cpus", cpus),
           NumberFact("free_cpus", summary.free_cpus),
           NumberFact("gpus", gpus),
           NumberFact("free_gpus", summary.free_gpus),
           NumberFact("memory_mib", table.Memory(node)),
           NumberFact("free_memory_mib", free_mib)};
  return fmt::format(
      "{} of {}{} and {} of {} MiB of memory are free", summary.free_cpus, Counted(cpus, "CPU"),
      gpus == 0 ? "" : fmt::format(", {} of {}", summary.free_gpus, Counted(gpus, "GPU")),
      Grouped(free_mib), Grouped(table.Memory(node)));
}

void ListTenants(Inquiry& inquiry, NodeIndex node, const std::set<JobId>& jobs) {
  const NodeTable& table = inquiry.cluster.scheduler().table();
  const Time now = inquiry.cluster.now();
  std::vector<Fact> facts;
  const std::string usage = FreeText(table, node, facts);
  facts.push_back(NumberFact("jobs", jobs.size()));
  Tell(inquiry, "busy", table.summaries[node].free_cpus == 0 ? "ALLOCATED" : "MIXED",
       fmt::format("runs {}; {}.", Counted(jobs.size(), "job"), usage), std::move(facts));
  size_t listed = 0;
  for (const JobId id : jobs) {
    const Shared<Job> job = inquiry.Visible(id);
    if (!job || ++listed > kMaxJobsListed) continue;
    const NodeShare& share = *FindShare(*job, table.nodes[node].name);
    Tres tres{.cpus = share.cpus, .memory_mib = share.memory_mib};
    for (const GresGrant& grant : share.gres) tres.gres.push_back(grant.gres);
    const std::string until = HasEnded(job->state)                 ? "being stopped"
                              : job->state == JobState::kSuspended ? "suspended"
                              : job->time_limit >= kUnlimited
                                  ? "with no time limit"
                                  : "for at most another " + Spoken(LimitTime(*job, now) - now);
    inquiry.Item("job", fmt::format("{}: {}, {}", inquiry.Mention(id), SizeText(tres), until),
                 {TextFact("job", ShortId(*job)), TextFact("user", job->owner.user),
                  NumberFact("cpus", share.cpus), NumberFact("memory_mib", share.memory_mib)});
  }
}

const Promise* FirstPromise(const std::vector<Promise>& promises, const std::string& node) {
  const Promise* first = nullptr;
  for (const Promise& promise : promises) {
    if ((first == nullptr || promise.start < first->start) && IsListed(promise.nodes, node))
      first = &promise;
  }
  return first;
}

void ExplainUse(Inquiry& inquiry, NodeIndex node, bool idle, const Promise* promise) {
  const Cluster& cluster = inquiry.cluster;
  const std::string& name = inquiry.answer.node;
  std::set<std::string> open;
  bool in_partition = false;
  for (const Partition& partition : cluster.partitions()) {
    if (!IsListed(partition.nodes, name)) continue;
    in_partition = true;
    if (partition.state == PartitionState::kUp || partition.state == PartitionState::kDrain)
      open.insert(partition.name);
  }
  const std::vector<Passed> passed = JobsThatPass(inquiry, node, open);
  if (promise != nullptr) {
    Finding& finding =
        Tell(inquiry, "promised", "PLANNED",
             fmt::format("is {}promised to {}, which should start {}.", idle ? "idle, and " : "",
                         inquiry.Mention(promise->job), FromNow(promise->start, cluster.now())));
    if (IsForeseeable(promise->start, cluster.now())) finding.time = promise->start;
  } else if (idle && open.empty()) {
    Tell(inquiry, "no_partition", "IDLE",
         in_partition ? "is idle: its partitions are stopped." : "is idle: it is in no partition.");
  } else if (idle) {
    Tell(inquiry, "idle", "IDLE",
         passed.empty() ? "is idle: no job that is free to start waits in its partitions."
                        : "is idle: the jobs that wait cannot start on it.");
  }
  if (passed.empty()) return;
  inquiry.Say("waiting", "First in line in its partitions:");
  for (const auto& [id, why] : passed) {
    const Shared<Job> job = inquiry.Visible(id);
    inquiry.Item("waiting_job", fmt::format("{} {}", inquiry.Mention(id), why),
                 job ? std::vector{TextFact("job", ShortId(*job))} : std::vector<Fact>());
  }
}

}  // namespace

void ExplainNode(Inquiry& inquiry, NodeIndex node) {
  const NodeTable& table = inquiry.cluster.scheduler().table();
  const NodeConfig& config = table.nodes[node];
  inquiry.answer.node = config.name;
  const auto& by_node = inquiry.cluster.index().by_node;
  const auto jobs = by_node.find(config.name);
  const size_t count = jobs == by_node.end() ? 0 : jobs->second.size();

  ExplainService(inquiry, config, count);
  const bool in_service = inquiry.answer.findings.empty();
  const std::vector<Promise> promises = inquiry.cluster.scheduler().Promises();
  const Promise* promise = FirstPromise(promises, config.name);
  // A reservation that is still to come is the cause only if an idle node's next job waits it out.
  const Time now = inquiry.cluster.now();
  const bool told = ExplainReservation(inquiry, config.name,
                                       count == 0 && promise != nullptr ? promise->start : now);
  if (count != 0) ListTenants(inquiry, node, jobs->second);
  if (in_service) ExplainUse(inquiry, node, count == 0, promise);
  if (!told) ExplainReservation(inquiry, config.name, now + kUnlimited);
  for (const Device& device : config.devices) {
    if (device.fault.empty()) continue;
    inquiry.Say("faulty_device",
                fmt::format("Its {} {} goes to no new job: {}.",
                            device.name == kGpu ? "GPU" : device.name, device.number, device.fault),
                {TextFact("name", device.name), NumberFact("number", device.number),
                 TextFact("fault", device.fault)});
  }
}

}  // namespace drover::explain
