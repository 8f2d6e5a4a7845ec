#include "core/preemption.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <tuple>

#include "core/accountant.h"
#include "core/coming_preemption.h"
#include "core/federation_desk.h"
#include "core/het_fit.h"
#include "core/het_jobs.h"
#include "core/lifecycle.h"
#include "core/oversubscription.h"
#include "core/preemption_rules.h"
#include "core/priorities.h"
#include "model/federated_job.h"
#include "model/scheduling_config.h"
#include "scheduler/node_table.h"
#include "scheduler/preemption.h"

namespace drover {
namespace {

using Absent = Scheduler::Absent;
using Jobs = std::vector<Shared<Job>>;
using Placement = Scheduler::Placement;

// One call looks at no more waiting jobs than this, and stops once it has weighed so many running
// ones for them.
constexpr size_t kMaxHeads = 256;
constexpr size_t kMaxWeighed = 50'000;
// How many ends of PreemptExemptTime an explanation looks ahead.
constexpr int kMaxChancesForeseen = 16;

const PreemptionConfig& ConfigOf(const Cluster& cluster) {
  return cluster.config().scheduling->preemption;
}

bool IsSuspendedVictim(const Job& job) {
  return job.state == JobState::kSuspended && job.preemption.by != JobId::kNone && !IsDoomed(job);
}

uint32_t PriorityNow(Cluster& cluster, const Job& job) {
  return cluster.accountant().priorities()->Of(job);
}

bool MayPreempt(Cluster& cluster, const Job& job, const Caste& caste, const Job& victim,
                const Caste& of_victim) {
  return Outranks(caste, of_victim) || (PreemptsByPriority(cluster, caste, of_victim) &&
                                        PriorityNow(cluster, job) > PriorityNow(cluster, victim));
}

bool SharesLicenses(const Job& a, const Job& b) {
  return std::ranges::any_of(a.request->resources.licenses, [&](const LicenseCount& wanted) {
    return std::ranges::count(b.request->resources.licenses, wanted.name, &LicenseCount::name) != 0;
  });
}

// Those on the partition's nodes, or on any if there is none.
Jobs JobsOn(const Cluster& cluster, const Partition* partition) {
  const auto& by_node = cluster.index().by_node;
  std::vector<JobId> ids;
  if (partition == nullptr) {
    for (const auto& [node, here] : by_node) ids.insert(ids.end(), here.begin(), here.end());
  } else {
    for (const std::string& node : partition->nodes) {
      if (const auto here = by_node.find(node); here != by_node.end())
        ids.insert(ids.end(), here->second.begin(), here->second.end());
    }
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  Jobs jobs;
  jobs.reserve(ids.size());
  for (const JobId id : ids) jobs.push_back(cluster.FindJob(id));
  return jobs;
}

// As in Slurm, the notice goes to the job's steps, and to its script only by --signal=B:.
void Doom(Cluster& cluster, const Job& victim, JobId preemptor) {
  const Duration grace_time = victim.state == JobState::kSuspended
                                  ? Duration()
                                  : Caste(cluster, victim, victim.partition).grace_time;
  const WarningSignal& warning = victim.request->warning;
  const bool warns = ConfigOf(cluster).send_user_signal && warning.signal != 0 && !victim.warned;
  cluster.Emit(
      JobChanged{.id = victim.id,
                 .warned = victim.warned || warns,
                 .preemption = Preemption{preemptor, cluster.now(), cluster.now() + grace_time}});
  using Target = ControlJobs::Target;
  if (warns) {
    SignalJob(cluster, victim, warning.signal,
              warning.batch_shell_only ? Target::kBatchShell : Target::kSteps);
  } else if (grace_time > Duration()) {
    for (const int signal : {SIGCONT, SIGTERM}) SignalJob(cluster, victim, signal, Target::kSteps);
  }
  if (grace_time == Duration()) EndPreempted(cluster, victim);
}

// A waiting job, or a component of one, in one partition.
struct Bidder {
  const Job* job;
  Caste caste;
  const Jobs* rivals;  // The running jobs that may be in its way, by ascending id.

  bool HasRival(JobId id) const {
    return std::ranges::binary_search(*rivals, id, {},
                                      [](const Shared<Job>& one) { return one->id; });
  }
};

// One waiting job's attempt at one partition.
class Bid {
 public:
  // It may take the jobs that are no longer exempt at `when`.
  Bid(Cluster& cluster, std::vector<Bidder> bidders, Time when)
      : cluster_(cluster), when_(when), bidders_(std::move(bidders)), job_(bidders_.front().job) {
    for (const Bidder& bidder : bidders_)
      parts_.push_back({bidder.job, bidder.caste.partition->name});
  }

  // Returns whether it has changed anything.
  bool Press() {
    const std::optional<Victims> victims = Choose();
    if (next_chance_) cluster_.WakeAt(*next_chance_, job_->id);
    has_way_ = victims.has_value();
    if (!victims) return false;
    const auto ends = [&](size_t place) { return !candidates_[place].suspends; };
    if (std::ranges::any_of(*victims, ends)) {
      EndVictims(*victims);
      return true;
    }
    if (std::vector<Placement> placements = Try(*victims, false); !placements.empty()) {
      SuspendAndStart(*victims, std::move(placements));
      return true;
    }
    // What another's victims leave over is enough. Once that is promised to it, the next job's
    // needs can be told, and all grace times run side by side.
    if (std::ranges::any_of(leaving_, [](const Absent& one) { return IsDoomed(*one.job); }))
      cluster_.scheduler().PutFirst(Preemptor());
    return cluster_.scheduler().has_work();
  }

  // What Press would do.
  std::optional<ComingPreemption> Foresee() {
    const std::optional<Victims> victims = Choose();
    if (!victims) return std::nullopt;
    ComingPreemption coming{when_, when_};
    for (const size_t place : *victims) {
      for (const Shared<Job>& victim : candidates_[place].jobs) {
        coming.victims.push_back(victim->id);
        if (candidates_[place].suspends) continue;
        coming.start =
            std::max(coming.start, when_ + Caste(cluster_, *victim, victim->partition).grace_time);
      }
    }
    return coming;
  }

  // After Press: whether the job will have room, if only once others have left.
  bool has_way() const { return has_way_; }
  // After either: when the next job that it could take stops being exempt.
  std::optional<Time> next_chance() const { return next_chance_; }

 private:
  // A job, or all the components of one.
  struct Candidate {
    Jobs jobs;
    bool suspends = false;
    std::tuple<uint32_t, uint32_t, size_t, int64_t, int64_t> rank;  // The lowest is taken first.
  };

  std::optional<Victims> Choose() {
    for (auto bidder = bidders_.begin(); bidder != bidders_.end(); ++bidder) {
      for (const Shared<Job>& other : *bidder->rivals) {
        const auto has_weighed = [&](const Bidder& one) { return one.HasRival(other->id); };
        if (std::none_of(bidders_.begin(), bidder, has_weighed)) Weigh(other);
      }
    }
    // By QOS, even with no victim it may pass waiting jobs that rank above it.
    if (candidates_.empty() && suspended_.empty() && bidders_.front().caste.qos == nullptr)
      return std::nullopt;
    std::ranges::sort(candidates_, {}, &Candidate::rank);
    std::vector<Preemptable> outlines;
    outlines.reserve(candidates_.size());
    for (const Candidate& candidate : candidates_) outlines.push_back(OutlineOf(candidate));
    return FewestVictims(outlines,
                         [&](const Victims& gone) -> std::optional<std::vector<uint32_t>> {
                           const std::vector<Placement> placements = Try(gone, true);
                           if (placements.empty()) return std::nullopt;
                           std::vector<uint32_t> nodes;
                           for (const Placement& placement : placements)
                             AddNodes(placement.shares, nodes);
                           return nodes;
                         });
  }

  // Whether it may be taken now. If only later, that is its next chance.
  bool IsOpenToIt(const Job& other, const Caste& caste) {
    // Any component that could take its place must have the right.
    bool has_right = false;
    for (const Bidder& bidder : bidders_) {
      if (MayPreempt(cluster_, *bidder.job, bidder.caste, other, caste)) {
        has_right = true;
      } else if (bidders_.size() == 1 || bidder.HasRival(other.id)) {
        return false;
      }
    }
    if (!has_right) return false;
    const Time exempt_until = other.start_time + caste.exempt_time;
    if (exempt_until <= when_) return true;
    next_chance_ = std::min(exempt_until, next_chance_.value_or(exempt_until));
    return false;
  }

  void Weigh(const Shared<Job>& other) {
    if (HasEnded(other->state) || IsDoomed(*other)) return leaving_.push_back({other.get(), false});
    const Caste caste(cluster_, *other, other->partition);
    if (!IsOpenToIt(*other, caste)) return;
    Candidate candidate{.jobs = {other}, .suspends = caste.mode == PreemptMode::kSuspend};
    if (candidate.suspends && other->state == JobState::kSuspended) {
      if (IsSuspendedVictim(*other)) suspended_.push_back({other.get(), true});
      return;
    }
    if (other->het.leader != JobId::kNone && !GatherComponents(other->het, candidate.jobs)) return;
    const int64_t youth = -other->start_time.time_since_epoch().count();
    const int64_t newness = -static_cast<int64_t>(Number(other->id));
    if (ConfigOf(cluster_).youngest_first) {
      candidate.rank = {0, 0, 0, youth, newness};
    } else {
      candidate.rank = {caste.qos != nullptr ? caste.qos->priority : caste.partition->priority_tier,
                        cluster_.accountant().priorities()->OfStarted(*other),
                        other->allocation.size(), youth, newness};
    }
    candidates_.push_back(std::move(candidate));
  }

  // They end together, so each must be open to it. False if they have been seen before.
  bool GatherComponents(const HetPart& het, Jobs& jobs) {
    if (!seen_leaders_.insert(het.leader).second) return false;
    jobs.clear();
    for (uint32_t offset = 0; offset < het.size; ++offset) {
      Shared<Job> part = cluster_.FindJob(static_cast<JobId>(Number(het.leader) + offset));
      if (!part || HasEnded(part->state) || IsDoomed(*part)) continue;
      if (!IsOpenToIt(*part, Caste(cluster_, *part, part->partition))) return false;
      jobs.push_back(std::move(part));
    }
    return true;
  }

  void AddNodes(const std::vector<NodeShare>& shares, std::vector<uint32_t>& nodes) const {
    for (const NodeShare& share : shares) {
      if (const auto node = cluster_.scheduler().table().Find(share.node)) nodes.push_back(*node);
    }
  }

  Preemptable OutlineOf(const Candidate& candidate) const {
    Preemptable outline;
    for (const Shared<Job>& job : candidate.jobs) {
      AddNodes(job->allocation, outline.nodes);
      for (const Bidder& bidder : bidders_)
        outline.holds_licenses = outline.holds_licenses || SharesLicenses(*bidder.job, *job);
    }
    return outline;
  }

  // It goes ahead of the waiting jobs that it could preempt as soon as they had started.
  bool MayDelay(JobId id) {
    const auto [known, is_new] = delayable_.emplace(id, false);
    if (!is_new) return known->second;
    const Shared<Job> other = cluster_.FindJob(id);
    known->second =
        other && std::ranges::all_of(other->request->partitions, [&](const std::string& name) {
          const Caste caste(cluster_, *other, name);
          return std::ranges::all_of(bidders_, [&](const Bidder& bidder) {
            return MayPreempt(cluster_, *bidder.job, bidder.caste, *other, caste);
          });
        });
    return known->second;
  }

  std::vector<Placement> Try(const Victims& gone, bool once_others_have_left) {
    std::vector<Absent> absent = suspended_;
    if (once_others_have_left) absent.insert(absent.end(), leaving_.begin(), leaving_.end());
    for (const size_t place : gone) {
      for (const Shared<Job>& job : candidates_[place].jobs)
        absent.push_back({job.get(), candidates_[place].suspends});
    }
    return cluster_.scheduler().PlaceAllWithout(parts_, absent,
                                                [&](JobId id) { return MayDelay(id); });
  }

  // The task of an array for which way is made.
  JobId Preemptor() {
    if (!IsArray(*job_)) return job_->id;
    IdSet first;
    first.Insert(job_->array.tasks.front());
    return SplitOff(cluster_, *job_, first)->id;
  }

  // Any that are to be suspended run on until these have gone, and are then chosen again.
  void EndVictims(const Victims& victims) {
    const JobId preemptor = Preemptor();
    for (const size_t place : victims) {
      if (candidates_[place].suspends) continue;
      for (const Shared<Job>& listed : candidates_[place].jobs) {
        // It may have ended, or even be pending again, with another component.
        const Shared<Job> victim = cluster_.FindJob(listed->id);
        if (HasStarted(*victim) && !HasEnded(victim->state)) Doom(cluster_, *victim, preemptor);
      }
    }
    cluster_.scheduler().PutFirst(preemptor);
  }

  void SuspendAndStart(const Victims& victims, std::vector<Placement> placements) {
    const JobId preemptor = placements.front().job = Preemptor();
    for (const size_t place : victims) {
      const Job& victim = *candidates_[place].jobs.front();
      SetSuspended(cluster_, victim, true);
      cluster_.Emit(
          JobChanged{.id = victim.id, .preemption = Preemption{preemptor, cluster_.now()}});
    }
    StartJob(cluster_, std::move(placements));
  }

  Cluster& cluster_;
  Time when_;
  std::vector<Bidder> bidders_;
  const Job* job_;  // The first one's.
  std::vector<Scheduler::Part> parts_;
  std::vector<Candidate> candidates_;
  std::vector<Absent> leaving_;    // They will soon be gone anyway.
  std::vector<Absent> suspended_;  // For another job, and it may have their CPUs too.
  std::set<JobId> seen_leaders_;
  std::map<JobId, bool> delayable_;
  std::optional<Time> next_chance_;
  bool has_way_ = false;
};

// For each way in which the job could start in the partition and have inferiors. The bidders point
// into `job` and its `components`.
std::vector<std::vector<Bidder>> BiddersFor(Cluster& cluster, const Job& job,
                                            const Jobs& components, const std::string& partition,
                                            const auto& jobs_on) {
  std::vector<std::vector<Scheduler::Part>> lineups{{Scheduler::Part{&job, partition}}};
  if (!components.empty()) lineups = LineupsOf(cluster, components, partition);
  std::vector<std::vector<Bidder>> ways;
  for (const std::vector<Scheduler::Part>& parts : lineups) {
    std::vector<Bidder> bidders;
    bidders.reserve(parts.size());
    for (const Scheduler::Part& part : parts)
      bidders.push_back({part.job, Caste(cluster, *part.job, part.partition)});
    if (std::ranges::none_of(bidders,
                             [&](const Bidder& one) { return HasInferiors(cluster, one.caste); }))
      continue;
    for (Bidder& bidder : bidders) {
      const bool wants_licenses = !bidder.job->request->resources.licenses.empty();
      bidder.rivals = &jobs_on(wants_licenses ? nullptr : bidder.caste.partition);
    }
    ways.push_back(std::move(bidders));
  }
  return ways;
}

bool HelpWaitingJob(Cluster& cluster) {
  std::map<const Partition*, Jobs> running;
  size_t weighed = 0;
  const auto jobs_on = [&](const Partition* partition) -> const Jobs& {
    const auto [entry, is_new] = running.try_emplace(partition);
    if (is_new) entry->second = JobsOn(cluster, partition);
    weighed += entry->second.size() + cluster.config().nodes.size() / 8;
    return entry->second;
  };
  for (const auto& [id, partition_name] : cluster.scheduler().WaitingHeads(kMaxHeads)) {
    const Shared<Job> job = cluster.FindJob(id);
    if (weighed > kMaxWeighed) break;
    const Partition& partition = *cluster.FindPartition(partition_name);
    if (job->het.leader == JobId::kNone && SharesCpus(*job, partition)) {
      if (auto placement = PlaceOnBusyCpus(cluster, *job, partition, jobs_on(&partition))) {
        StartJob(cluster, {*std::move(placement)});
        return true;
      }
    }
    const Jobs components = ComponentsOf(cluster, *job);
    for (std::vector<Bidder>& bidders :
         BiddersFor(cluster, *job, components, partition_name, jobs_on)) {
      Bid bid(cluster, std::move(bidders), cluster.now());
      if (IsOffered(*job)) {
        const std::optional<ComingPreemption> coming = bid.Foresee();
        if (bid.next_chance()) cluster.WakeAt(*bid.next_chance(), id);
        if (coming && !coming->victims.empty() && cluster.federation().host().BidToPreempt(job))
          return true;
      } else if (bid.Press()) {
        return true;
      }
      if (bid.has_way()) break;
    }
  }
  return false;
}

// Whether a job that came after the victim was suspended has some of its CPUs, or will again.
bool IsDisplaced(Cluster& cluster, const Job& victim) {
  for (const NodeShare& share : victim.allocation) {
    if (share.released) continue;
    for (const JobId id : cluster.index().by_node.at(share.node)) {
      const Shared<Job> other = cluster.FindJob(id);
      if (id == victim.id || other->start_time < victim.preemption.chosen ||
          share.cpu_ids.Intersection(FindShare(*other, share.node)->cpu_ids).empty())
        continue;
      if (other->state != JobState::kSuspended) return true;
      if (IsSuspendedVictim(*other) &&
          MayPreempt(cluster, *other, Caste(cluster, *other, other->partition), victim,
                     Caste(cluster, victim, victim.partition)))
        return true;
    }
  }
  return false;
}

}  // namespace

bool MakeWay(Cluster& cluster) {
  const bool possible = ConfigOf(cluster).kind != PreemptionConfig::Kind::kNone ||
                        std::ranges::any_of(cluster.partitions(), [](const Partition& partition) {
                          return partition.jobs_per_cpu > 1;
                        });
  if (possible && HelpWaitingJob(cluster)) return true;
  for (const JobId id : std::set(cluster.index().victims)) {
    const Shared<Job> victim = cluster.FindJob(id);
    if (IsSuspendedVictim(*victim) && !IsDisplaced(cluster, *victim))
      SetSuspended(cluster, *victim, false);
  }
  return false;
}

std::optional<ComingPreemption> ForeseePreemption(Cluster& cluster, const Job& job) {
  const Shared<Job> leader =
      cluster.FindJob(job.het.leader == JobId::kNone ? job.id : job.het.leader);
  if (!leader || ConfigOf(cluster).kind == PreemptionConfig::Kind::kNone) return std::nullopt;
  std::map<const Partition*, Jobs> running;
  const auto jobs_on = [&](const Partition* partition) -> const Jobs& {
    const auto [entry, is_new] = running.try_emplace(partition);
    if (is_new) entry->second = JobsOn(cluster, partition);
    return entry->second;
  };
  const Jobs components = ComponentsOf(cluster, *leader);
  std::optional<ComingPreemption> first;
  for (const std::string& partition : leader->request->partitions) {
    if (cluster.FindPartition(partition) == nullptr) continue;
    for (const std::vector<Bidder>& bidders :
         BiddersFor(cluster, *leader, components, partition, jobs_on)) {
      std::optional<Time> when = cluster.now();
      for (int i = 0; i <= kMaxChancesForeseen && when && (!first || *when < first->chosen); ++i) {
        Bid bid(cluster, bidders, *when);
        if (std::optional<ComingPreemption> coming = bid.Foresee()) first = std::move(coming);
        when = bid.next_chance();
      }
    }
  }
  if (first && first->victims.empty()) return std::nullopt;
  return first;
}

void EndPreempted(Cluster& cluster, const Job& job, ExitStatus exit) {
  const bool requeue = Caste(cluster, job, job.partition).mode == PreemptMode::kRequeue &&
                       job.request->requeue.value_or(false) && job.request->kind == JobKind::kBatch;
  EndJob(cluster,
         {.id = job.id,
          .state = JobState::kPreempted,
          .cause = StopCause::kPreempted,
          .exit = exit,
          .detail = fmt::format("preempted by job {}", cluster.FindJob(job.id)->preemption.by),
          .requeue = requeue});
}

void SetSuspended(Cluster& cluster, const Job& job, bool suspended) {
  cluster.Emit(JobSuspended{job.id, suspended});
  if (IsSuspendedVictim(job)) cluster.Emit(JobChanged{.id = job.id, .preemption = Preemption()});
  for (const Shared<Step>& step : job.steps) {
    if (step->stop == StopCause::kNone)
      SendToStep(cluster, *step, Freeze{KeyOf(job, *step), suspended});
  }
}

}  // namespace drover
