#include "core/limit_loads.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "core/accountant.h"
#include "core/limit_book.h"
#include "core/permissions.h"
#include "core/priorities.h"
#include "core/relative_limits.h"
#include "core/share_queries.h"
#include "model/ledger.h"
#include "model/tres.h"

namespace drover {
namespace {

constexpr size_t kRowsInPage = 500;
constexpr size_t kMaxNames = 10'000;

using Figures = std::map<std::string_view, double>;

std::vector<TresFigure> Listed(const Figures& figures) {
  std::vector<TresFigure> list;
  for (const auto& [name, value] : figures) {
    if (value > 0) list.push_back({std::string(name), value});
  }
  return list;
}

bool Selects(const std::vector<std::string>& sorted, const std::string& name) {
  return sorted.empty() || std::ranges::binary_search(sorted, name);
}

// A JobLoad while it is added up.
struct Sum {
  JobLoad counts;
  Figures held;
  Figures minutes_used;
  Figures minutes_left;
  std::set<std::string_view> nodes;

  JobLoad Total() const {
    JobLoad load = counts;
    Figures all = held;
    all["node"] = static_cast<double>(nodes.size());
    load.held = Listed(all);
    load.minutes_used = Listed(minutes_used);
    load.minutes_left = Listed(minutes_left);
    return load;
  }
};

}  // namespace

class LoadListing::Census {
 public:
  struct OfQos {
    Sum all;
    std::map<std::string, Sum> accounts;
    std::map<std::pair<uint32_t, std::string>, Sum> users;
  };

  explicit Census(const LoadListing& listing)
      : listing_(listing), directory_(listing.priorities_->directory()) {
    const UsageLedger& usage = listing.usage_;
    for (const Meter& meter : usage.associations) {
      for (Sum* sum : SumsFrom(directory_.Find(AssociationId{meter.id})))
        AddUsage(usage.associations, meter.id, *sum);
    }
    for (const Shared<Qos>& qos : directory_.directory().qos)
      AddUsage(usage.qos, KeyOf(*qos), qos_[qos->name].all);
    listing.jobs_.ForEach([&](const Shared<JobRecord>& record) { AddJob(record->job); });
  }

  JobLoad Of(const Association& association) const {
    const auto found = associations_.find(association.id);
    return found == associations_.end() ? JobLoad() : found->second.Total();
  }
  const OfQos& Of(const Qos& qos) const { return qos_.at(qos.name); }

 private:
  // Its own, and those above it.
  std::vector<Sum*> SumsFrom(const Association* association) {
    std::vector<Sum*> sums;
    for (; association != nullptr; association = directory_.ParentOf(*association))
      sums.push_back(&associations_[association->id]);
    return sums;
  }

  void AddUsage(const std::vector<Meter>& meters, uint32_t id, Sum& sum) const {
    const auto minutes = [&](std::string_view resource) {
      return SecondsUsed(listing_.usage_, meters, id, resource, listing_.now_) / 60;
    };
    sum.counts.wall_minutes += minutes(kWallUsage);
    for (const std::string& name : listing_.all_.resources) sum.minutes_used[name] += minutes(name);
  }

  std::vector<Sum*> SumsOf(const Job& job) {
    const JobRequest& request = *job.request;
    std::vector<Sum*> sums = SumsFrom(directory_.Find(job.association));
    std::set<std::string> names = {request.qos};
    for (const std::string& partition : request.partitions) {
      const auto qos = listing_.partitions_qos_.find(partition);
      if (qos != listing_.partitions_qos_.end() && (!HasStarted(job) || partition == job.partition))
        names.insert(qos->second);
    }
    for (const std::string& name : names) {
      const auto found = qos_.find(name);
      if (found == qos_.end()) continue;
      OfQos& qos = found->second;
      sums.push_back(&qos.all);
      sums.push_back(&qos.users[{job.owner.uid, job.owner.user}]);
      if (!request.account.empty()) sums.push_back(&qos.accounts[request.account]);
    }
    return sums;
  }

  void AddJob(const Job& job) {
    if (HasEnded(job.state) && !job.requeue_when_stopped) return;
    const Time now = listing_.now_;
    const bool accrues = job.state == JobState::kPending && IsSet(job.eligible_time) &&
                         job.eligible_time <= now &&
                         (HasAccrueTime(job) || !listing_.priorities_->IsAccrualLimited(job));
    const Tres tres = HoldsResources(job) ? Allocated(job) : Tres();
    for (Sum* sum : SumsOf(job)) {
      sum->counts.submitted_jobs += JobCount(job);
      if (accrues) sum->counts.accruing_jobs += JobCount(job);
      if (!HoldsResources(job)) continue;
      ++sum->counts.running_jobs;
      const double minutes =
          std::max(0.0, SecondsLeft(job, now)) * job.started.charging.usage_factor / 60;
      for (const std::string& name : listing_.all_.resources) {
        const auto amount = static_cast<double>(AmountOf(tres, name));
        sum->held[name] += amount;
        sum->minutes_left[name] += amount * minutes;
      }
      for (const NodeShare& share : job.allocation) sum->nodes.insert(share.node);
    }
  }

  const LoadListing& listing_;
  const DirectoryIndex& directory_;
  std::map<AssociationId, Sum> associations_;
  std::map<std::string, OfQos> qos_;
};

Result<LoadListing> LoadListing::Make(Cluster& cluster, const Caller& caller,
                                      const ListLoads& request) {
  if (request.users.size() + request.accounts.size() + request.qos.size() > kMaxNames)
    return Fail("more than {} users, accounts and QOS are named", kMaxNames);
  LoadListing listing;
  ListLoads& own = listing.request_ = request;
  for (std::string& name : own.accounts) name = ToLower(name);
  for (std::string& name : own.qos) name = ToLower(name);
  for (auto* names : {&own.users, &own.accounts, &own.qos}) std::ranges::sort(*names);
  const Privacy hidden = HiddenFrom(cluster, caller);
  listing.viewer_ = caller.owner.user;
  listing.is_private_ = hidden.usage || hidden.users || hidden.accounts || hidden.jobs;
  listing.now_ = cluster.now();
  listing.jobs_ = cluster.FreezeJobs();
  listing.usage_ = cluster.state().usage;
  listing.priorities_ = cluster.accountant().priorities();
  for (const Partition& partition : cluster.partitions()) {
    if (!partition.qos.empty()) listing.partitions_qos_[partition.name] = ToLower(partition.qos);
  }
  for (const Shared<Qos>& qos : cluster.directory()->directory().qos) {
    listing.qos_.push_back(qos->Has(QosFlag::kRelative) ? Share(WithCountedLimits(cluster, *qos))
                                                        : qos);
  }
  listing.all_.cluster = cluster.directory()->cluster();
  listing.all_.resources = TrackedResources(cluster.config());
  return listing;
}

bool LoadListing::MaySee(const std::string& user, const std::string& account) const {
  return !is_private_ || (!user.empty() && user == viewer_) ||
         priorities_->directory().IsCoordinatorOf(viewer_, account);
}

void LoadListing::AddUsers() {
  for (const Shared<User>& user : priorities_->directory().directory().users) {
    if (!Selects(request_.users, user->name) || !MaySee(user->name, "")) continue;
    all_.users.push_back(
        Share(User{user->name, user->admin_level, {DefaultsOn(*user, all_.cluster)}}));
  }
}

void LoadListing::AddAssociations(const Census& census) {
  Priorities priorities = *priorities_;
  priorities.Recalculate(usage_, now_);
  const DirectoryIndex& directory = priorities.directory();
  const std::vector<Priorities::Holder>& holders = priorities.holders();
  std::vector<uint32_t> depths(holders.size());
  std::vector<uint64_t> shares_beneath(holders.size());
  for (size_t i = 1; i < holders.size(); ++i) {
    depths[i] = depths[holders[i].parent] + 1;
    shares_beneath[holders[i].parent] += holders[i].association->shares.value_or(0);
  }
  for (size_t i = 0; i < holders.size(); ++i) {
    const Association& own = *holders[i].association;
    if (!Selects(request_.accounts, own.account) || !MaySee(own.user, own.account) ||
        (!own.user.empty() && !Selects(request_.users, own.user)))
      continue;
    AssociationLoad row{
        .association = own,
        .place = static_cast<uint32_t>(2 * i + 1 - depths[i]),
        .level_shares = i == 0 ? own.shares.value_or(0) : shares_beneath[holders[i].parent],
        .raw_usage = holders[i].raw_usage,
        .figures = holders[i].figures,
        .load = census.Of(own)};
    const EffectiveSettings effective = directory.Effective(own);
    row.association.max = effective.max;
    row.association.priority = effective.priority;
    row.association.min_priority_threshold = effective.min_priority_threshold;
    if (const User* user = directory.FindUser(own.user)) {
      row.is_default =
          own.partition.empty() && DefaultsOn(*user, all_.cluster).account == own.account;
    } else if (i != 0) {
      row.parent_account = holders[holders[i].parent].association->account;
    }
    all_.associations.push_back(std::move(row));
  }
}

void LoadListing::AddQos(const Census& census) {
  for (const Shared<Qos>& qos : qos_) {
    if (!Selects(request_.qos, qos->name)) continue;
    const Census::OfQos& sums = census.Of(*qos);
    QosLoad row{qos, SecondsUsed(usage_, usage_.qos, KeyOf(*qos), kRawUsage, now_),
                sums.all.Total()};
    for (const auto& [account, sum] : sums.accounts) {
      if (MaySee("", account)) row.accounts.push_back({account, 0, sum.Total()});
    }
    for (const auto& [user, sum] : sums.users) {
      if (MaySee(user.second, "")) row.users.push_back({user.second, user.first, sum.Total()});
    }
    all_.qos.push_back(std::move(row));
  }
}

LoadRows LoadListing::NextPage() {
  if (sent_ == 0) {
    const Census census(*this);
    if (request_.with_users) AddUsers();
    if (request_.with_associations) AddAssociations(census);
    if (request_.with_qos) AddQos(census);
  }
  LoadRows page{.cluster = all_.cluster, .resources = all_.resources};
  const size_t end = sent_ + kRowsInPage;
  size_t before = 0;
  const auto take = [&](auto& from, auto& to) {
    for (; sent_ < std::min(end, before + from.size()); ++sent_)
      to.push_back(std::move(from[sent_ - before]));
    before += from.size();
  };
  take(all_.users, page.users);
  take(all_.associations, page.associations);
  take(all_.qos, page.qos);
  finished_ = sent_ == before;
  return page;
}

}  // namespace drover
