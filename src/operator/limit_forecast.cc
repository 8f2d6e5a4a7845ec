#include "operator/limit_forecast.h"

#include <algorithm>

#include "base/text.h"
#include "model/tres.h"

namespace drover::kube {
namespace {

constexpr std::string_view kNodeResource = "node";

uint64_t HeldOf(const JobLoad& load, const std::string& resource) {
  if (resource.empty()) return load.running_jobs;
  const auto found = std::ranges::find(load.held, resource, &TresFigure::name);
  return found == load.held.end() ? 0 : static_cast<uint64_t>(found->value);
}

JobLoad LoadOfMember(const std::vector<MemberLoad>& members, const std::string& name) {
  const auto found = std::ranges::find(members, name, &MemberLoad::name);
  return found == members.end() ? JobLoad() : found->load;
}

}  // namespace

// Lists a job's limits. Those of its QOS must come first, in their order of precedence.
class LimitForecast::Ceilings {
 public:
  explicit Ceilings(const Job& job) : job_(job) {}

  void Add(LimitScope scope, const std::string& whose, const LimitSet& set, const JobLoad& load,
           double tres_factor = 1) {
    constexpr double kMost = 1e18;
    if (set.jobs) Add({scope, whose, std::string()}, *set.jobs, load);
    for (const auto& [name, count] : set.tres) {
      const double scaled = std::min(kMost, static_cast<double>(count) * tres_factor);
      Add({scope, whose, name}, static_cast<uint64_t>(scaled), load);
    }
  }

  std::vector<Ceiling>& all() { return all_; }

 private:
  void Add(const Key& key, uint64_t limit, const JobLoad& load) {
    const auto& [scope, whose, resource] = key;
    const bool lifted = IsOverridden(scope, resource) || (job_.exempt.cpus && resource == "cpu") ||
                        (job_.exempt.memory && resource == "mem");
    stated_.emplace(scope, resource);
    all_.push_back({key, lifted ? UINT64_MAX : limit, HeldOf(load, resource)});
  }

  bool IsOverridden(LimitScope scope, const std::string& resource) const {
    const auto is_stated = [&](LimitScope earlier) {
      return stated_.contains({earlier, resource});
    };
    if (scope == LimitScope::kAssociationGroup) return is_stated(LimitScope::kQosGroup);
    if (scope == LimitScope::kAssociationMax)
      return is_stated(LimitScope::kQosUser) || is_stated(LimitScope::kQosAccount);
    return is_stated(scope);
  }

  const Job& job_;
  std::set<std::pair<LimitScope, std::string>> stated_;
  std::vector<Ceiling> all_;
};

void LimitForecast::Learn(LoadRows loads) {
  for (AssociationLoad& row : loads.associations) {
    const AssociationId id = row.association.id;
    associations_[id] = std::move(row);
  }
  for (QosLoad& row : loads.qos) {
    const std::string name = row.qos->name;
    qos_[name] = std::move(row);
  }
}

void LimitForecast::Learn(const LicenseRows& licenses) {
  for (const LicenseRow& row : licenses.licenses) {
    // A licence is like a limit on the sum of all jobs.
    const Key key(LimitScope::kAssociationGroup, std::string(),
                  fmt::format("{}{}", kLicensePrefix, row.name));
    licenses_[row.name] = {key, row.total, row.used};
  }
}

std::vector<LimitForecast::Ceiling> LimitForecast::CeilingsOver(const Job& job,
                                                                const Partition& partition) const {
  const auto find_qos = [&](const std::string& name) {
    const auto found = qos_.find(ToLower(name));
    return found == qos_.end() ? nullptr : &found->second;
  };
  const QosLoad* own = find_qos(job.request->qos);
  std::vector<const QosLoad*> order = {find_qos(partition.qos), own};
  if (order[0] == own) order[0] = nullptr;
  if (own != nullptr && own->qos->Has(QosFlag::kOverPartQos)) std::swap(order[0], order[1]);
  std::erase(order, nullptr);

  Ceilings ceilings(job);
  const std::string& account = job.request->account;
  for (const QosLoad* row : order) {
    const Qos& qos = *row->qos;
    ceilings.Add(LimitScope::kQosGroup, qos.name, qos.group, row->load);
    ceilings.Add(LimitScope::kQosAccount, fmt::format("{}\n{}", qos.name, account), qos.per_account,
                 LoadOfMember(row->accounts, account));
    ceilings.Add(LimitScope::kQosUser, fmt::format("{}\n{}", qos.name, job.owner.uid), qos.per_user,
                 LoadOfMember(row->users, job.owner.user));
  }
  const double factor = own == nullptr ? 0 : own->qos->limit_factor.value_or(Factor()).value();
  for (auto next = associations_.find(job.association); next != associations_.end();
       next = associations_.find(next->second.association.parent)) {
    const AssociationLoad& row = next->second;
    const std::string whose = std::to_string(Number(next->first));
    ceilings.Add(LimitScope::kAssociationGroup, whose, row.association.group, row.load,
                 factor == 0 ? 1 : factor);
    // Its MaxTRES is on each job, and what it inherits has been filled in.
    if (next->first == job.association)
      ceilings.Add(LimitScope::kAssociationMax, whose, {.jobs = row.association.max.jobs},
                   row.load);
  }
  for (const LicenseCount& license : job.request->resources.licenses) {
    if (const auto found = licenses_.find(license.name); found != licenses_.end())
      ceilings.all().push_back(found->second);
  }
  return std::move(ceilings.all());
}

bool LimitForecast::Admit(const Job& job, const Partition& partition,
                          const std::vector<const NodeRow*>& nodes) {
  const std::vector<Ceiling> ceilings = CeilingsOver(job, partition);
  if (ceilings.empty()) return true;
  Tres asked = job.requested;
  asked.licenses = job.request->resources.licenses;
  // Jobs that share a node count it once, so only a node without any is sure to add one.
  const auto amount_of = [&](const Key& key) -> uint64_t {
    const std::string& resource = std::get<2>(key);
    if (resource != kNodeResource) return resource.empty() ? 1 : AmountOf(asked, resource);
    return static_cast<uint64_t>(std::ranges::count_if(nodes, [&](const NodeRow* node) {
      return node->jobs == 0 && !admitted_[key].idle_nodes.contains(node);
    }));
  };
  for (const auto& [key, limit, held] : ceilings) {
    const uint64_t amount = amount_of(key);
    const uint64_t ahead = admitted_[key].amount;
    // With none ahead the controller has judged it, unless that depends on where it is placed.
    const bool is_judged = ahead == 0 && std::get<2>(key) != kNodeResource;
    if (amount != 0 && !is_judged && held + ahead + amount > limit) return false;
  }
  for (const Ceiling& ceiling : ceilings) {
    Admitted& admitted = admitted_[ceiling.key];
    admitted.amount += amount_of(ceiling.key);
    if (std::get<2>(ceiling.key) == kNodeResource)
      admitted.idle_nodes.insert(nodes.begin(), nodes.end());
  }
  return true;
}

}  // namespace drover::kube
