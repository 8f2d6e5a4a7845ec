#include "core/share_queries.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "core/accountant.h"
#include "core/limit_book.h"
#include "core/permissions.h"
#include "core/priorities.h"
#include "core/request_limits.h"
#include "model/ledger.h"
#include "model/tres.h"

namespace drover {
namespace {

constexpr size_t kSharesInPage = 500;

// For each holder and resource, with all beneath it.
class MinuteTable {
 public:
  MinuteTable(const std::vector<Priorities::Holder>& holders, const std::vector<std::string>& names)
      : holders_(holders), names_(names), minutes_(holders.size() * names.size()) {}

  void Add(size_t holder, const auto& seconds_of) {
    for (size_t i = 0; i < names_.size(); ++i)
      minutes_[holder * names_.size() + i] += seconds_of(names_[i]) / 60;
  }

  void SumUp() {
    for (size_t holder = holders_.size(); holder-- > 1;) {
      for (size_t i = 0; i < names_.size(); ++i)
        minutes_[holders_[holder].parent * names_.size() + i] +=
            minutes_[holder * names_.size() + i];
    }
  }

  // Without zeros.
  std::vector<TresFigure> Of(size_t holder) const {
    std::vector<TresFigure> figures;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (const double value = minutes_[holder * names_.size() + i]; value > 0)
        figures.push_back({names_[i], value});
    }
    return figures;
  }

 private:
  const std::vector<Priorities::Holder>& holders_;
  const std::vector<std::string>& names_;
  std::vector<double> minutes_;
};

void AddMinutes(const Cluster& cluster, const std::vector<Priorities::Holder>& holders,
                MinuteTable& used, MinuteTable& left) {
  const UsageLedger& ledger = cluster.state().usage;
  std::map<AssociationId, size_t> places;
  for (size_t i = 0; i < holders.size(); ++i) {
    const AssociationId id = holders[i].association->id;
    places.emplace(id, i);
    used.Add(i, [&](const std::string& name) {
      return SecondsUsed(ledger, ledger.associations, Number(id), name, cluster.now());
    });
  }
  for (const auto& [node, ids] : cluster.index().by_node) {
    for (const JobId id : ids) {
      const Shared<Job> job = cluster.FindJob(id);
      const auto place = places.find(job->started.charging.association);
      // Each job once: on the first node that it still has.
      const auto first = std::ranges::find(job->allocation, false, &NodeShare::released);
      if (place == places.end() || !HoldsResources(*job) || first == job->allocation.end() ||
          first->node != node)
        continue;
      const Tres tres = Allocated(*job);
      const double seconds =
          std::max(0.0, SecondsLeft(*job, cluster.now())) * job->started.charging.usage_factor;
      left.Add(place->second, [&](const std::string& name) {
        return static_cast<double>(AmountOf(tres, name)) * seconds;
      });
    }
  }
  used.SumUp();
  left.SumUp();
}

class ShareSelection {
 public:
  ShareSelection(const Cluster& cluster, const Caller& caller, const ListShares& request)
      : directory_(*cluster.directory()),
        caller_(caller.owner.user),
        is_private_(HiddenFrom(cluster, caller).usage),
        users_(request.users.begin(), request.users.end()) {
    if (users_.empty() && !request.all_users) users_.insert(caller_);
    for (const std::string& account : request.accounts) accounts_.insert(ToLower(account));
  }

  bool Includes(const Association& association) const {
    if (!accounts_.empty() && !accounts_.contains(association.account)) return false;
    if (!association.user.empty() && !users_.empty() && !users_.contains(association.user))
      return false;
    return !is_private_ || association.user == caller_ ||
           directory_.IsCoordinatorOf(caller_, association.account);
  }

 private:
  const DirectoryIndex& directory_;
  const std::string& caller_;
  bool is_private_;
  std::set<std::string> users_;
  std::set<std::string> accounts_;
};

}  // namespace

std::vector<std::string> TrackedResources(const ClusterConfig& config) {
  std::vector<std::string> names = {"cpu",     "mem",     "energy", "node",
                                    "billing", "fs/disk", "vmem",   "pages"};
  names.reserve(names.size() + config.tracked_gres.size());
  for (const std::string& tracked : config.tracked_gres) names.push_back(TrackedName(tracked));
  return names;
}

Result<ShareListing> ShareListing::Make(Cluster& cluster, const Caller& caller,
                                        const ListShares& request) {
  Priorities priorities = *cluster.accountant().priorities();
  // An idle cluster does not wake just to let usage decay.
  if (priorities.shares_as_of() + priorities.config().period < cluster.now())
    priorities.Recalculate(cluster.state().usage, cluster.now());
  const std::vector<Priorities::Holder>& holders = priorities.holders();
  ShareListing listing;
  ShareRows& all = listing.all_;
  all = {.cluster = cluster.directory()->cluster(),
         .fair_tree = priorities.config().fair_tree,
         .resources = TrackedResources(cluster.config())};
  MinuteTable used(holders, all.resources);
  MinuteTable left(holders, all.resources);
  AddMinutes(cluster, holders, used, left);
  const ShareSelection selection(cluster, caller, request);
  // Each is indented beneath its parent, if that is listed.
  std::vector<uint32_t> depth_beneath(holders.size());
  for (size_t i = 0; i < holders.size(); ++i) {
    const Association& association = *holders[i].association;
    if (!selection.Includes(association)) continue;
    const uint32_t depth = depth_beneath[holders[i].parent];
    depth_beneath[i] = depth + 1;
    ShareRow row{association.id,        depth,
                 association.account,   association.user,
                 association.partition, association.shares,
                 holders[i].raw_usage,  holders[i].figures};
    for (const std::string& name : all.resources) {
      if (const std::optional<uint64_t> limit = FindLimit(association.group.tres_minutes, name))
        row.minute_limits.push_back({name, static_cast<double>(*limit)});
    }
    if (association.parent != AssociationId::kNone)
      row.parent = holders[holders[i].parent].association->account;
    row.minutes_used = used.Of(i);
    row.minutes_left = left.Of(i);
    all.rows.push_back(std::move(row));
  }
  return listing;
}

ShareRows ShareListing::NextPage() {
  ShareRows page{{}, all_.cluster, all_.fair_tree, all_.resources};
  while (!finished() && page.rows.size() < kSharesInPage)
    page.rows.push_back(std::move(all_.rows[next_++]));
  return page;
}

PriorityListing::PriorityListing(Cluster& cluster, const Caller& caller, const JobFilter& filter)
    : audience_(cluster, caller),
      matcher_(filter),
      partitions_(filter.partitions),
      priorities_(cluster.accountant().priorities()),
      now_(cluster.now()) {}

Result<PriorityListing> PriorityListing::Make(Cluster& cluster, const Caller& caller,
                                              const ListPriorities& request) {
  RETURN_IF_ERROR(CheckLimits(request.filter));
  if (!cluster.config().scheduling->priority.multifactor) {
    return Fail(
        "You are not running a supported priority plugin\n(priority/basic).\n"
        "Only 'priority/multifactor' is supported.");
  }
  PriorityListing listing(cluster, caller, request.filter);
  if (!request.only_weights) listing.table_ = cluster.FreezeJobs();
  return listing;
}

PriorityRows PriorityListing::NextPage() {
  PriorityRows page{{}, priorities_->directory().cluster(), priorities_->Weights()};
  RecordOpener opener;
  while (page.rows.size() < kSharesInPage) {
    const Shared<KeptRecord>& kept = table_.FindKeptFrom(static_cast<JobId>(next_id_));
    finished_ = !kept;
    if (finished_) break;
    next_id_ = Number(kept->id) + 1;
    if (!matcher_.AdmitsUser(kept->uid)) continue;
    const Shared<JobRecord> record = opener.Open(*kept);
    const Job& job = record->job;
    const bool competes =
        job.state == JobState::kPending && IsSet(job.eligible_time) && job.eligible_time <= now_;
    if ((competes || priorities_->IsRecalculated(job)) && audience_.MaySee(job) &&
        matcher_.Match(JobOf(record)))
      AddRows(job, page.rows);
  }
  return page;
}

void PriorityListing::AddRows(const Job& job, std::vector<PriorityRow>& rows) const {
  const JobRequest& request = *job.request;
  for (const std::string& partition : request.partitions) {
    if (!partitions_.empty() && std::ranges::count(partitions_, partition) == 0) continue;
    if (HasStarted(job) && partition != job.partition) continue;
    const bool fixed = request.priority.has_value();
    rows.push_back({job.id, job.owner.uid, job.owner.user, request.account, request.qos, partition,
                    request.nice, priorities_->In(job, partition), fixed,
                    fixed ? PriorityParts() : priorities_->FactorsOf(job, partition)});
  }
}

}  // namespace drover
