#include "operator/queue_demand.h"

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "base/text.h"
#include "operator/pool_plan.h"
#include "scheduler/constraint.h"

namespace drover::kube {
namespace {

struct Amounts {
  uint64_t cpus = 0;
  uint64_t gpus = 0;
  uint64_t memory_mib = 0;
};

struct Vacancy {
  const NodeRow* node = nullptr;
  Amounts all;
  Amounts free;
};

struct Booking {
  Vacancy* vacancy = nullptr;
  Amounts amounts;
};

uint64_t GpusAmong(const std::vector<Gres>& list) {
  uint64_t gpus = 0;
  for (const Gres& gres : list) gpus += gres.name == kGpu ? gres.count : 0;
  return gpus;
}

uint64_t Less(uint64_t from, uint64_t part) { return from - std::min(from, part); }

std::set<std::string> HostsIn(const std::string& list) {
  const Result<std::vector<std::string>> hosts = ExpandHostList(list);
  return hosts.ok() ? std::set(hosts->begin(), hosts->end()) : std::set<std::string>();
}

Vacancy VacancyOf(const NodeRow& node) {
  const Amounts all = {node.config.hardware.cpus, GpusAmong(node.config.gres),
                       node.config.hardware.memory_mib};
  Amounts free = {Less(all.cpus, node.allocated_cpus), all.gpus,
                  Less(all.memory_mib, node.allocated_memory_mib)};
  for (const GresGrant& grant : node.allocated_gres)
    free.gpus = Less(free.gpus, GpusAmong({grant.gres}));
  return {&node, all, free};
}

// What one job asks of the nodes of one partition.
class Appetite {
 public:
  Appetite(const Job& job, const Partition& partition)
      : job_(job),
        asked_(job.request->resources),
        required_(HostsIn(asked_.required_nodes)),
        excluded_(HostsIn(asked_.excluded_nodes)),
        exclusive_(asked_.sharing == Sharing::kExclusive || partition.exclusive),
        nodes_(std::max<uint64_t>({asked_.min_nodes, partition.min_nodes, required_.size(), 1})),
        total_{job.requested.cpus, GpusAmong(job.requested.gres)} {
    if (const Result<Constraint> parsed = ParseConstraint(asked_.constraint); parsed.ok())
      constraint_ = *parsed;
    const auto share = [&](uint64_t total) {
      return asked_.max_nodes == 0 ? 0 : (total + asked_.max_nodes - 1) / asked_.max_nodes;
    };
    const uint64_t tasks = std::max(asked_.tasks_per_node, 1U);
    least_.cpus =
        std::max<uint64_t>({asked_.overcommit ? 1 : tasks * std::max(asked_.cpus_per_task, 1U),
                            asked_.min_cpus_per_node, share(total_.cpus)});
    least_.gpus = std::max({GpusAmong(asked_.gres_per_node), tasks * asked_.gpus_per_task.count,
                            std::min<uint64_t>(total_.gpus, 1), share(total_.gpus)});
  }

  // Those that it could use, with any that it names first.
  std::vector<Vacancy*> Suitable(std::vector<Vacancy*> vacancies) const {
    std::erase_if(vacancies, [&](const Vacancy* one) { return !Suits(*one->node); });
    if (required_.empty()) return vacancies;
    std::ranges::stable_partition(
        vacancies, [&](const Vacancy* one) { return required_.contains(one->node->config.name); });
    return vacancies;
  }

  // Takes from each one's `stock`, which is its `all` or its `free`. Returns whether that is
  // enough.
  bool Book(const std::vector<Vacancy*>& vacancies, Amounts Vacancy::* stock,
            std::vector<Booking>& bookings) const {
    Amounts left = total_;
    size_t named = 0;
    for (Vacancy* vacancy : vacancies) {
      const std::optional<Amounts> share =
          ShareOf(*vacancy, vacancy->*stock, left, Less(nodes_, bookings.size() + 1));
      if (!share) continue;
      bookings.push_back({vacancy, *share});
      named += required_.count(vacancy->node->config.name);
      left = {Less(left.cpus, share->cpus), Less(left.gpus, share->gpus)};
      if (bookings.size() >= nodes_ && left.cpus == 0 && left.gpus == 0)
        return named == required_.size();
    }
    return false;
  }

 private:
  bool Suits(const NodeRow& node) const {
    const NodeConfig& config = node.config;
    const auto passes = [&](const FeatureTest& test) { return test.Passes(config.features); };
    const auto is_here = [&](const Gres& wanted) {
      return std::ranges::any_of(config.gres, [&](const Gres& gres) {
        return gres.name == wanted.name &&
               (wanted.type.empty() || EqualsIgnoreCase(gres.type, wanted.type));
      });
    };
    return !excluded_.contains(config.name) && passes(constraint_.every_node) &&
           (constraint_.alternatives.empty() ||
            std::ranges::any_of(constraint_.alternatives, passes)) &&
           (node.reservation.empty() ? asked_.reservations.empty()
                                     : IsListed(asked_.reservations, node.reservation)) &&
           std::ranges::all_of(job_.requested.gres, is_here);
  }

  // `later` more nodes must each be left their least.
  std::optional<Amounts> ShareOf(const Vacancy& vacancy, const Amounts& stock, const Amounts& left,
                                 uint64_t later) const {
    const uint64_t cpu_mib = asked_.memory_per_cpu_mib.value_or(0);
    const uint64_t gpu_mib = asked_.memory_per_gpu_mib.value_or(0);
    const uint64_t cpus =
        cpu_mib == 0 ? stock.cpus : std::min(stock.cpus, stock.memory_mib / cpu_mib);
    const uint64_t gpus =
        gpu_mib == 0 ? stock.gpus : std::min(stock.gpus, stock.memory_mib / gpu_mib);
    if (cpus < least_.cpus || gpus < least_.gpus) return std::nullopt;
    Amounts share = {std::clamp(Less(left.cpus, later * least_.cpus), least_.cpus, cpus),
                     std::clamp(Less(left.gpus, later * least_.gpus), least_.gpus, gpus)};
    share.cpus -= share.cpus == least_.cpus ? 0 : share.cpus % std::max(asked_.cpus_per_task, 1U);
    share.memory_mib = std::max(
        {cpu_mib * share.cpus, gpu_mib * share.gpus, asked_.memory_per_node_mib.value_or(0)});
    if (share.memory_mib == 0) share.memory_mib = vacancy.all.memory_mib;
    if (share.memory_mib > stock.memory_mib || (exclusive_ && stock.cpus < vacancy.all.cpus))
      return std::nullopt;
    return exclusive_ ? stock : share;
  }

  const Job& job_;
  const ResourceRequest& asked_;
  const std::set<std::string> required_;
  const std::set<std::string> excluded_;
  const bool exclusive_;
  const uint64_t nodes_;
  const Amounts total_;
  Amounts least_;
  Constraint constraint_;
};

class Packer {
 public:
  Packer(const ClusterRows& cluster, const std::set<std::string>& with_pods, LimitForecast limits)
      : cluster_(cluster), limits_(std::move(limits)) {
    for (const NodeRow& node : cluster.nodes) {
      if (!node.condition.drain && !node.condition.down && !node.future &&
          (node.responding || IsForeseen(node) || with_pods.contains(node.config.name)))
        vacancies_.push_back(VacancyOf(node));
    }
    std::ranges::stable_sort(vacancies_, {}, [&](const Vacancy& one) {
      return std::pair(!one.node->responding, !with_pods.contains(one.node->config.name));
    });
    for (const Partition& partition : cluster.partitions) {
      for (Vacancy& one : vacancies_) {
        if (std::ranges::binary_search(partition.nodes, one.node->config.name, HostLess))
          by_partition_[partition.name].push_back(&one);
      }
    }
  }

  // A job that needs busy nodes too takes what is free, or else smaller jobs would starve it.
  void Pack(const Job& job) {
    uint64_t copies = IsArray(job) ? job.array.tasks.size() : 1;
    if (job.array.throttle != 0) copies = std::min<uint64_t>(copies, job.array.throttle);
    std::vector<Booking> partial;
    const Partition* partial_in = nullptr;
    for (const Partition& partition : cluster_.partitions) {
      const std::vector<Vacancy*>& all = by_partition_[partition.name];
      if (!IsListed(job.request->partitions, partition.name) ||
          partition.state == PartitionState::kDown ||
          std::ranges::all_of(all, [](const Vacancy* one) { return one->free.cpus == 0; }))
        continue;
      const Appetite appetite(job, partition);
      const std::vector<Vacancy*> suitable = appetite.Suitable(all);
      std::vector<Booking> bookings;
      while (copies != 0 && appetite.Book(suitable, &Vacancy::free, bookings) &&
             Confirm(job, partition, std::exchange(bookings, {})))
        --copies;
      if (copies == 0) return;
      if (std::vector<Booking> trial; partial.empty() && !bookings.empty() &&
                                      appetite.Book(suitable, &Vacancy::all, trial) &&
                                      trial.size() > 1) {
        partial = std::move(bookings);
        partial_in = &partition;
      }
    }
    if (partial_in != nullptr) Confirm(job, *partial_in, partial);
  }

  std::set<std::string>& needed() { return needed_; }

 private:
  // Returns false, and takes nothing, if a limit will hold the job back.
  bool Confirm(const Job& job, const Partition& partition, const std::vector<Booking>& bookings) {
    std::vector<const NodeRow*> nodes;
    nodes.reserve(bookings.size());
    for (const Booking& booking : bookings) nodes.push_back(booking.vacancy->node);
    if (!limits_.Admit(job, partition, nodes)) return false;
    for (const auto& [vacancy, taken] : bookings) {
      Amounts& free = vacancy->free;
      free = {Less(free.cpus, taken.cpus), Less(free.gpus, taken.gpus),
              Less(free.memory_mib, taken.memory_mib)};
      needed_.insert(vacancy->node->config.name);
    }
    return true;
  }

  const ClusterRows& cluster_;
  LimitForecast limits_;
  std::vector<Vacancy> vacancies_;
  std::map<std::string, std::vector<Vacancy*>> by_partition_;
  std::set<std::string> needed_;
};

}  // namespace

bool WaitsForNodes(const JobRow& row) {
  return row.job->state == JobState::kPending &&
         (row.reason == Reason::kResources || row.reason == Reason::kPriority ||
          row.reason == Reason::kReqNodeNotAvail);
}

std::set<std::string> NeededNodes(std::vector<JobRow> waiting, const ClusterRows& cluster,
                                  const std::set<std::string>& with_pods, LimitForecast limits) {
  // Those further back are seen once the first have started.
  constexpr size_t kMaxJobsPacked = 10'000;
  std::erase_if(waiting, [](const JobRow& row) { return !WaitsForNodes(row); });
  std::ranges::stable_sort(waiting, std::greater(), &JobRow::priority);
  waiting.resize(std::min(waiting.size(), kMaxJobsPacked));
  Packer packer(cluster, with_pods, std::move(limits));
  for (const JobRow& row : waiting) packer.Pack(*row.job);
  return std::move(packer.needed());
}

}  // namespace drover::kube
