// Leadership among controllers that share nothing but an etcd.
#pragma once

#include <cstdint>
#include <memory>

#include "controller/leadership.h"
#include "controller/replica.h"
#include "etcd/access.h"

namespace drover {

// `index` is this host's in config.failover.hosts. `has_server` is whether the Controller will be
// given Surroundings::dial_server. Fails only for what is wrong on this host.
Result<std::unique_ptr<Leadership>> OpenEtcdLeadership(Loop& loop, const ClusterConfig& config,
                                                       uint32_t index, bool has_server = true);

// The same, apart from sockets, threads and clocks. `access` and the disk must outlive it.
Result<std::unique_ptr<Leadership>> StartEtcdLeadership(Loop& loop, const ClusterConfig& config,
                                                        EtcdAccess& access, Replica::Place place);

// With the files that a daemon of this configuration uses.
Replica::Place PlaceOfController(Disk& disk, const ClusterConfig& config, uint32_t index,
                                 bool has_server);

}  // namespace drover
