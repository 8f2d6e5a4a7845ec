#include "scheduler/demand.h"

#include <algorithm>
#include <set>

#include "base/host_list.h"
#include "scheduler/deal.h"

namespace drover {
namespace {

using UnitOfCpus = ClusterConfig::CpuUnit;
using Spread = Distribution::Spread;

uint32_t Count(uint64_t value) {
  return static_cast<uint32_t>(std::min<uint64_t>(value, INT32_MAX));
}

uint32_t CountHosts(const std::string& list) {
  if (list.empty()) return 0;
  const Result<std::vector<std::string>> hosts = ExpandHostList(list);
  return hosts.ok() ? static_cast<uint32_t>(std::set(hosts->begin(), hosts->end()).size()) : 0;
}

uint64_t RoundUp(uint64_t value, uint64_t unit) { return CeilDivide(value, unit) * unit; }

// All that is free, except that a job which asked for parts of a GPU has only those of the GPUs.
Resources WholeNode(const NodeShape& shape, Resources free, const Resources& asked) {
  for (const GresPool& pool : shape.pools) {
    if (pool.form != GresPool::Form::kParts) continue;
    free.counts.At(pool.counter) = asked.counts[pool.counter];
    if (asked.counts[pool.counter] != 0) free.devices -= shape.gpus;
  }
  return free;
}

}  // namespace

bool ExcludesOtherUsers(const ResourceRequest& request, const Partition* partition) {
  return request.sharing == Sharing::kExclusiveUser ||
         (partition != nullptr && partition->exclusive_user);
}

Demand::Demand(const NodeTable& table, Shared<JobRequest> job, const Partition& partition,
               const Bounds& bounds)
    : job_(std::move(job)),
      request_(job_->resources),
      gres_(table.kinds, request_.gres_per_node,
            {&request_.gpus_per_task, &request_.gpus_per_job, &request_.gpus_per_socket}),
      cpus_per_task_(std::max(request_.cpus_per_task, 1U)),
      cpus_per_gpu_(request_.cpus_per_gpu != 0 || request_.cpus_per_task != 0
                        ? request_.cpus_per_gpu
                        : partition.default_cpus_per_gpu),
      tasks_(request_.tasks),
      tasks_per_node_(request_.tasks_per_node),
      max_cpus_per_node_(partition.max_cpus_per_node),
      cpu_unit_(table.cpu_unit == UnitOfCpus::kNode ? UnitOfCpus::kNode
                                                    : partition.cpu_unit.value_or(table.cpu_unit)),
      spread_(job_->distribution.over_sockets),
      binding_(request_.gres_binding),
      exclusive_(request_.sharing == Sharing::kExclusive || partition.exclusive),
      whole_nodes_(exclusive_ || cpu_unit_ == UnitOfCpus::kNode),
      excludes_other_users_(ExcludesOtherUsers(request_, &partition)),
      least_loaded_first_(partition.least_loaded_first),
      packs_(table.Packs(job_->distribution)) {
  if (spread_ == Spread::kDefault) spread_ = table.default_spread;
  if (binding_ == GresBinding::kDefault) binding_ = table.default_binding;
  if (request_.gpus_per_socket.count != 0) {
    if (binding_ == GresBinding::kDefault) binding_ = GresBinding::kEnforce;
    if (request_.sockets_per_node <= 1) spread_ = Spread::kBlock;
  }
  if (whole_nodes_) binding_ = GresBinding::kDisable;
  CountTasks();
  CountNodes(partition, bounds);
  FindLeast(table);
  goes_to_end_ = table.serial_at_end && !least_loaded_first_ && wanted_nodes_ == 1 && tasks_ <= 1 &&
                 tasks_per_node_ <= 1 && cpus_per_task_ == 1 && request_.min_cpus_per_node <= 1 &&
                 !exclusive_ && !wants_gpus();
}

void Demand::FindLeast(const NodeTable& table) {
  // What the other nodes can't take, however large they are.
  const auto left = [&](uint64_t total, uint64_t most) {
    return total - std::min(total, Times(most, std::max(max_nodes_, 1U) - 1));
  };
  const uint32_t places = request_.overcommit ? 1 : std::max(request_.tasks_per_node, 1U);
  const uint32_t cpus =
      Count(std::max({Times(places, cpus_per_task_), uint64_t{request_.min_cpus_per_node},
                      left(total_cpus(), table.most_cpus)}));
  const uint32_t gpus =
      Count(std::max({GpusFor(1, std::min<uint64_t>(job_gpus(), 1)), request_.gpus_per_socket.count,
                      left(total_gpus(), table.most_gpus)}) +
            gres_.other_gpus);
  least_ = {cpus, gpus,
            static_cast<int64_t>(std::min<uint64_t>(MemoryFor(cpus, gpus, 0), INT64_MAX)),
            whole_nodes_};
}

void Demand::CountTasks() {
  if (const uint32_t per_gpu = request_.tasks_per_gpu; per_gpu != 0) {
    if (tasks_ == 0) tasks_ = Count(Times(job_gpus(), per_gpu));
    if (tasks_per_node_ == 0)
      tasks_per_node_ = Count(Times(gres_.gpu.gres.count + gres_.other_gpus, per_gpu));
    if (tasks_ != 0 && tasks_ % per_gpu == 0 && tasks_per_node_ % per_gpu == 0 &&
        tasks_ / per_gpu >= request_.min_nodes)
      task_group_ = per_gpu;
  }
  if (tasks_ == 0 && request_.gpus_per_task.count != 0)
    tasks_ = Count(job_gpus() / request_.gpus_per_task.count);
}

void Demand::CountNodes(const Partition& partition, const Bounds& bounds) {
  const uint32_t required_nodes = CountHosts(request_.required_nodes);
  if (request_.max_nodes != 0) max_nodes_ = request_.max_nodes;
  min_nodes_ = std::max({request_.min_nodes, std::min(required_nodes, max_nodes_), 1U});
  if (request_.min_nodes == 0) {
    if (tasks_per_node_ != 0)
      min_nodes_ = std::max(min_nodes_, Count(CeilDivide(tasks_, tasks_per_node_)));
    if (gres_.gpu.gres.count != 0)
      min_nodes_ = std::max(min_nodes_, Count(CeilDivide(job_gpus(), gres_.gpu.gres.count)));
  }
  if (!bounds.under_partition_min_nodes) min_nodes_ = std::max(min_nodes_, partition.min_nodes);
  if (!bounds.over_partition_max_nodes)
    max_nodes_ = std::min(max_nodes_, partition.max_nodes.value_or(kNoNodeLimit));

  // Each node has at least one task, and one of the GPUs that --gpus asks for.
  if (tasks_ != 0) max_nodes_ = std::min(max_nodes_, std::max(tasks_ / task_group_, min_nodes_));
  if (job_gpus() != 0) max_nodes_ = std::min(max_nodes_, std::max(Count(job_gpus()), min_nodes_));
  const bool takes_all_it_can =
      (request_.max_nodes != 0 && !request_.use_min_nodes) || (request_.spread && tasks_ != 0);
  wanted_nodes_ =
      takes_all_it_can ? std::max(std::min(max_nodes_, bounds.max_nodes), min_nodes_) : min_nodes_;
}

uint64_t Demand::GpusFor(uint64_t tasks, uint64_t job_gpus) const {
  const uint64_t gpus =
      std::max({gres_.gpu.gres.count, job_gpus, Times(tasks, request_.gpus_per_task.count)});
  if (request_.tasks_per_gpu == 0) return gpus;
  const uint64_t for_tasks = CeilDivide(tasks, request_.tasks_per_gpu);
  return std::max(gpus, for_tasks - std::min(for_tasks, gres_.other_gpus));
}

uint64_t Demand::MemoryFor(uint64_t cpus, uint64_t gpus, uint64_t whole_node_mib) const {
  uint64_t mib = request_.memory_per_node_mib.value_or(0);
  if (request_.memory_per_cpu_mib) mib = Times(*request_.memory_per_cpu_mib, cpus);
  if (request_.memory_per_gpu_mib) mib = Times(*request_.memory_per_gpu_mib, gpus);
  return mib == 0 ? whole_node_mib : mib;
}

uint32_t Demand::UsableThreads(const NodeShape& shape) const {
  return request_.threads_per_core == 0 ? shape.core_cpus
                                        : std::min(shape.core_cpus, request_.threads_per_core);
}

uint32_t Demand::UnitOf(const NodeShape& shape) const {
  return cpu_unit_ == UnitOfCpus::kSocket ? shape.socket_cpus : shape.core_cpus;
}

void Demand::LimitBySocket(const NodeShape& shape, uint64_t tasks, Wish& wish) const {
  const uint64_t per_socket = request_.tasks_per_socket;
  const auto cpus_for = [&](uint64_t count) {
    const uint64_t threads = Times(count, cpus_per_task_);
    uint64_t cores = CeilDivide(threads, UsableThreads(shape));
    if (request_.tasks_per_core != 0)
      cores = std::max(cores, CeilDivide(count, request_.tasks_per_core));
    return RoundUp(Times(cores, shape.core_cpus), wish.unit);
  };
  wish.task_cpus = cpus_for(1);
  if (per_socket == 0 || request_.overcommit || wish.task_cpus > shape.socket_cpus) return;
  wish.socket_limit = cpus_for(per_socket);
  wish.limited_cpus = Times(tasks / per_socket, wish.socket_limit) + cpus_for(tasks % per_socket);
  wish.cpus = std::max(wish.cpus, wish.limited_cpus);
  // Tasks that end in the middle of a core share it with the next.
  if (wish.socket_limit % wish.task_cpus != 0) wish.task_cpus = wish.unit;
}

uint64_t Demand::FewestSockets(const NodeShape& shape, uint64_t gpus) const {
  const DeviceMask suitable = shape.DevicesOf(gres_.gpu.kind);
  uint64_t most = 0;
  for (const Locality& socket : shape.by_sockets)
    most = std::max<uint64_t>(most, (socket.devices & suitable).Count());
  return most == 0 ? 0 : std::min<uint64_t>(CeilDivide(gpus, most), shape.sockets);
}

Demand::Need Demand::NeedOf(const NodeShape& shape, uint64_t whole_node_mib, uint64_t tasks,
                            uint64_t job_gpus) const {
  Wish wish{.unit = UnitOf(shape),
            .spread = spread_,
            .binding = binding_,
            .gpus = GpusFor(tasks, job_gpus),
            .gpus_per_socket = request_.gpus_per_socket.count};
  const uint32_t usable = UsableThreads(shape);
  // As in Slurm, a node has CPUs for all of --ntasks-per-node even if it is given fewer tasks.
  const uint64_t places = std::max<uint64_t>(tasks, request_.tasks_per_node);
  uint64_t threads = std::max<uint64_t>(Times(request_.overcommit ? 1 : places, cpus_per_task_),
                                        request_.min_cpus_per_node);
  if (wish.gpus_per_socket != 0) {
    // As in Slurm, only the sockets on which it has CPUs count.
    const uint64_t cores = CeilDivide(threads, usable);
    const uint64_t sockets = std::max(std::min<uint64_t>(request_.sockets_per_node, cores),
                                      CeilDivide(Times(cores, shape.core_cpus), shape.socket_cpus));
    wish.gpus = std::max(wish.gpus, Times(sockets, wish.gpus_per_socket));
  }
  const uint64_t gpus = wish.gpus + gres_.other_gpus;
  threads = std::max(threads, Times(gpus, cpus_per_gpu_));

  uint64_t cores = CeilDivide(threads, usable);
  if (request_.tasks_per_core != 0 && !request_.overcommit)
    cores = std::max(cores, CeilDivide(tasks, request_.tasks_per_core));
  wish.cpus = RoundUp(Times(cores, shape.core_cpus), wish.unit);
  LimitBySocket(shape, tasks, wish);
  if (binding_ == GresBinding::kEnforce)
    wish.cpus = std::max(wish.cpus, FewestSockets(shape, wish.gpus) * wish.unit);
  // With CR_CPU it holds whole cores too, but what it does not need of the last is not its own.
  uint64_t own_cpus = wish.cpus;
  if (cpu_unit_ == UnitOfCpus::kCpu && usable == shape.core_cpus && request_.tasks_per_core == 0)
    own_cpus = std::max(threads, wish.cpus - (shape.core_cpus - 1));
  // Threads that go unused bring no memory with them.
  const uint64_t counted = wish.cpus / shape.core_cpus * usable;
  return {wish, MemoryFor(usable == shape.core_cpus ? own_cpus : counted, gpus, whole_node_mib),
          own_cpus};
}

Demand::Stock Demand::StockOf(const NodeShape& shape, const Resources& free) const {
  Stock stock{.cpus = free.cpus.WholeRuns(UnitOf(shape)).Count(), .memory_mib = free.memory_mib};
  if (max_cpus_per_node_) stock.cpus -= shape.cpus - std::min(shape.cpus, *max_cpus_per_node_);
  if (wants_gpus()) stock.gpus = MostOf(shape, free, gres_.gpu.kind);
  return stock;
}

uint32_t Demand::TaskLimit(const NodeShape& shape) const {
  const uint32_t by_socket = Count(Times(request_.tasks_per_socket, shape.sockets));
  if (by_socket == 0 || tasks_per_node_ == 0) return std::max(by_socket, tasks_per_node_);
  return std::min(by_socket, tasks_per_node_);
}

Offer Demand::OfferOf(const NodeTable& table, NodeIndex node, const Resources& free) const {
  const NodeShape& shape = table.ShapeOf(node);
  Offer offer{.node = node};
  if (!HasOthers(shape, free, gres_)) return offer;
  const Stock stock = StockOf(shape, free);
  const auto fits = [&](uint64_t tasks, uint64_t gpus) {
    const Need need = NeedOf(shape, table.Memory(node), tasks, gpus);
    return stock.Covers(need) &&
           (!IsParticular(shape, need.wish) || Pick(shape, free, gres_, need.wish).has_value());
  };
  const uint32_t limit = TaskLimit(shape);
  const uint32_t least = tasks_ == 0 ? std::max(tasks_per_node_, 1U) : task_group_;
  const uint32_t most = tasks_ == 0 ? least : (limit == 0 ? tasks_ : std::min(tasks_, limit));
  const uint64_t least_gpus = std::min<uint64_t>(job_gpus(), 1);
  const uint64_t per_node = gres_.gpu.gres.count;
  const uint64_t most_gpus =
      std::min({job_gpus(), stock.gpus, per_node == 0 ? job_gpus() : per_node});
  if (most < least || most_gpus < least_gpus) return offer;
  // This is the usual case. Also, bound CPUs may be enough only with those of all the GPUs.
  if (fits(most, most_gpus)) return {node, most / task_group_ * task_group_, most_gpus};
  if (!fits(least, least_gpus)) return offer;
  const uint64_t groups = Largest(least / task_group_, most / task_group_, [&](uint64_t count) {
    return fits(count * task_group_, least_gpus);
  });
  offer.tasks = Count(groups * task_group_);
  offer.gpus = Largest(least_gpus, most_gpus, [&](uint64_t gpus) { return fits(least, gpus); });
  return offer;
}

std::optional<NodeShare> Demand::ShareOf(const NodeTable& table, NodeIndex node,
                                         const Resources& free, uint32_t tasks,
                                         uint64_t gpus) const {
  const NodeShape& shape = table.ShapeOf(node);
  const uint64_t node_mib = table.Memory(node);
  const Need need = NeedOf(shape, node_mib, tasks, gpus);
  if (!StockOf(shape, free).Covers(need)) return std::nullopt;
  std::optional<Resources> picked = Pick(shape, free, gres_, need.wish);
  if (!picked) return std::nullopt;
  if (whole_nodes_) {
    picked = WholeNode(shape, free, *picked);
  } else if (need.own_cpus < need.wish.cpus) {
    picked->cpus = picked->cpus.Lowest(need.own_cpus);
  }
  NodeShare share{.node = table.nodes[node].name,
                  .cpus = picked->cpus.Count(),
                  .tasks = tasks,
                  .memory_mib = need.memory_mib,
                  .gres = shape.Grants(*picked),
                  .cpu_ids = picked->cpus.ToIds()};
  if (whole_nodes_) {
    const uint64_t all_gpus = (picked->devices & shape.gpus).Count();
    share.memory_mib = std::min(MemoryFor(share.cpus, all_gpus, node_mib), node_mib);
  }
  if (tasks_ == 0 && tasks_per_node_ == 0 && request_.gpus_per_task.count == 0) {
    const uint32_t threads = share.cpus * UsableThreads(shape) / shape.core_cpus;
    share.tasks = std::max(threads / cpus_per_task_, 1U);
  }
  return share;
}

Tres Demand::Totals(uint32_t nodes, uint64_t typical_memory_mib) const {
  const uint64_t tasks = tasks_ != 0 ? tasks_ : Times(nodes, std::max(tasks_per_node_, 1U));
  const uint64_t per_node =
      std::max(gres_.gpu.gres.count,
               Times(request_.gpus_per_socket.count, std::max(request_.sockets_per_node, 1U)));
  const uint64_t gpus = GpusFor(tasks, std::max(job_gpus(), Times(per_node, nodes)));
  const uint64_t all_gpus = gpus + Times(gres_.other_gpus, nodes);
  Tres totals{.nodes = nodes};
  const uint64_t places = std::max(tasks, Times(nodes, request_.tasks_per_node));
  totals.cpus =
      Count(std::max({Times(request_.overcommit ? nodes : places, cpus_per_task_),
                      Times(nodes, request_.min_cpus_per_node), Times(all_gpus, cpus_per_gpu_)}));
  const bool by_node =
      request_.memory_per_cpu_mib.value_or(0) == 0 && request_.memory_per_gpu_mib.value_or(0) == 0;
  totals.memory_mib =
      Times(MemoryFor(totals.cpus, all_gpus, typical_memory_mib), by_node ? nodes : 1);
  for (const auto& [gres, kind] : gres_.others)
    totals.gres.push_back({gres.name, gres.type, Times(gres.count, nodes)});
  if (gpus != 0) totals.gres.push_back({gres_.gpu.gres.name, gres_.gpu.gres.type, gpus});
  return totals;
}

}  // namespace drover
