// The Store of a leader whose log, snapshots, scripts and environments are in etcd.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "etcd/election.h"
#include "etcd/log_reader.h"
#include "store/store.h"

namespace drover {

struct EtcdSeat {
  EtcdAccess& access;
  std::shared_ptr<EtcdTerm> term;
  std::string name;                // Of this controller.
  std::vector<std::string> names;  // Of all, for whom the log is kept.
};

// Goes on from `view`, which must have been read during the term. An error of kind kUnreachable
// from the store means that the term is over.
Result<std::unique_ptr<Store>> OpenEtcdStore(EtcdSeat seat, const EtcdView& view);

// Removes what is in etcd, and begins a state of that identity, whose log goes on after
// `last_index`. Nobody sees it until its first snapshot has been written and Trim() has returned.
Result<std::unique_ptr<Store>> FoundEtcdStore(EtcdSeat seat, const EtcdView& view,
                                              const std::string& identity, uint64_t last_index);

// Removes the state, and notes that this controller has it now.
Status LeaveEtcd(const EtcdSeat& seat);

}  // namespace drover
