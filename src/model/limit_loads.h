// Users, associations and QOS with their limits and what jobs have taken of each: the answer to
// `scontrol show assoc_mgr`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/directory.h"
#include "model/shares.h"

namespace drover {

// What a set of jobs has taken. A resource that is not listed is at zero.
struct JobLoad {
  uint64_t running_jobs = 0;
  uint64_t accruing_jobs = 0;
  uint64_t submitted_jobs = 0;
  double wall_minutes = 0;
  std::vector<TresFigure> held;
  std::vector<TresFigure> minutes_used;
  std::vector<TresFigure> minutes_left;  // Of running jobs' time limits.
  FIELDS(running_jobs, accruing_jobs, submitted_jobs, wall_minutes, held, minutes_used,
         minutes_left)
};

struct AssociationLoad {
  Association association;  // With what it inherits filled in.
  std::string parent_account;
  uint32_t place = 0;  // Its left edge in the tree as nested sets, from 1.
  bool is_default = false;
  uint64_t level_shares = 0;  // Its own and its siblings'.
  double raw_usage = 0;
  ShareFigures figures;
  JobLoad load;
  FIELDS(association, parent_account, place, is_default, level_shares, raw_usage, figures, load)
};

// Of one account's or one user's jobs in a QOS.
struct MemberLoad {
  std::string name;
  uint32_t uid = 0;
  JobLoad load;
  FIELDS(name, uid, load)
};

struct QosLoad {
  Shared<Qos> qos;
  double raw_usage = 0;
  JobLoad load;
  std::vector<MemberLoad> accounts;
  std::vector<MemberLoad> users;
  FIELDS(qos, raw_usage, load, accounts, users)
};

struct LoadRows {
  std::vector<Shared<User>> users;
  std::vector<AssociationLoad> associations;
  std::vector<QosLoad> qos;
  std::string cluster;
  std::vector<std::string> resources;  // All that are tracked, in Slurm's order.
  FIELDS(users, associations, qos, cluster, resources)
};

// Answered in several parts: the users, then the associations, then the QOS.
struct ListLoads {
  using Reply = LoadRows;
  bool with_users = false;
  bool with_associations = false;
  bool with_qos = false;
  // Empty: all.
  std::vector<std::string> users;
  std::vector<std::string> accounts;
  std::vector<std::string> qos;
  FIELDS(with_users, with_associations, with_qos, users, accounts, qos)
};

}  // namespace drover
