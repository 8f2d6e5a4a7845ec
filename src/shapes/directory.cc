#include "shapes/directory.h"

#include <algorithm>
#include <limits>
#include <map>

#include "model/directory_index.h"
#include "shapes/parts.h"

namespace drover::shapes {
namespace {

using Limits = std::vector<TresLimit>;

// Finds what the rows of a directory refer to.
class DirectoryLookup {
 public:
  explicit DirectoryLookup(const Directory& directory) {
    for (const Shared<Association>& row : directory.associations) by_id_[row->id] = row.get();
    for (const Shared<User>& user : directory.users) users_[user->name] = user.get();
    for (const Shared<ClusterEntry>& cluster : directory.clusters) {
      for (const std::string& name : cluster->contact.tracked_gres) {
        if (std::ranges::count(tracked_gres_, name) == 0) tracked_gres_.push_back(name);
      }
    }
  }

  const std::vector<std::string>& tracked_gres() const { return tracked_gres_; }

  // From the highest one that the directory has down to the association itself.
  std::vector<const Association*> PathTo(const Association& association) const {
    std::vector<const Association*> path = {&association};
    for (auto parent = by_id_.find(association.parent);
         parent != by_id_.end() && path.size() < by_id_.size();
         parent = by_id_.find(parent->second->parent))
      path.push_back(parent->second);
    std::ranges::reverse(path);
    return path;
  }

  bool IsDefault(const Association& association) const {
    const auto user = users_.find(association.user);
    return user != users_.end() &&
           DefaultsOn(*user->second, association.cluster).account == association.account;
  }

 private:
  std::map<AssociationId, const Association*> by_id_;
  std::map<std::string_view, const User*> users_;
  std::vector<std::string> tracked_gres_;
};

// Writes limits, each of which is infinite or an empty list where there is none.
struct LimitWriter {
  ShapeWriter& out;
  const DirectoryLookup& lookup;

  void Count(std::string_view key, std::optional<uint32_t> count) const {
    out.Number(key, AmountOr(count, kInfinite));
  }
  void Minutes(std::string_view key, std::optional<Duration> wall) const {
    out.Number(key, InMinutes(wall.value_or(kUnlimited)));
  }
  void Resources(std::string_view key, const Limits& limits) const {
    std::vector<TresAmount> amounts;
    amounts.reserve(limits.size());
    for (const TresLimit& limit : limits) amounts.push_back({limit.name, limit.count});
    WriteTres(out, key, amounts, lookup.tracked_gres());
  }
};

template <class Row>
void WriteWanted(ShapeWriter& out, std::string_view key, const std::vector<Shared<Row>>& rows,
                 const Wanted<Row>& wanted, const auto& write_members) {
  out.BeginList(key);
  for (const Shared<Row>& row : rows) {
    if (!wanted || wanted(*row)) out.Object(ShapeWriter::kItem, [&] { write_members(*row); });
  }
  out.EndList();
}

template <class Row>
std::map<std::string_view, std::vector<Row>> GroupedBy(const std::vector<Shared<Row>>& rows,
                                                       std::string Row::* name) {
  std::map<std::string_view, std::vector<Row>> groups;
  for (const Shared<Row>& row : rows) groups[(*row).*name].push_back(*row);
  return groups;
}

void WriteAssociationName(ShapeWriter& out, const Association& association) {
  out.Integer("id", Number(association.id));
  out.Text("cluster", association.cluster);
  out.Text("account", association.account);
  out.Text("user", association.user);
  out.Text("partition", association.partition);
}

void WriteAssociationNames(ShapeWriter& out, const std::vector<Association>& associations) {
  out.List("associations", associations,
           [&](const Association& association) { WriteAssociationName(out, association); });
}

void WriteCoordinators(ShapeWriter& out, const std::vector<std::string>& names) {
  out.List("coordinators", names, [&](const std::string& name) {
    out.Text("name", name);
    out.Bool("direct", true);
  });
}

// Usage over time is sreport's to tell.
void WriteNoAccounting(ShapeWriter& out) {
  out.List("accounting", std::span<const int>(), [](int) {});
}

void WriteAssociationLimits(const LimitWriter& limit, const LimitSet& group, const LimitSet& max) {
  ShapeWriter& out = limit.out;
  out.Object("jobs", [&] {
    out.Object("per", [&] {
      limit.Count("count", group.jobs);
      limit.Count("accruing", group.accruing_jobs);
      limit.Count("submitted", group.submitted_jobs);
      limit.Minutes("wall_clock", max.wall);
    });
    limit.Count("active", max.jobs);
    limit.Count("accruing", max.accruing_jobs);
    limit.Count("total", max.submitted_jobs);
  });
  out.Object("tres", [&] {
    limit.Resources("total", group.tres);
    out.Object("group", [&] {
      limit.Resources("minutes", group.tres_minutes);
      limit.Resources("active", group.tres_run_minutes);
    });
    out.Object("minutes", [&] {
      limit.Resources("total", max.tres_run_minutes);
      out.Object("per", [&] { limit.Resources("job", max.tres_minutes); });
    });
    out.Object("per", [&] {
      limit.Resources("job", max.tres);
      limit.Resources("node", max.tres_per_node);
    });
  });
  out.Within({"per", "account"}, [&] { limit.Minutes("wall_clock", group.wall); });
}

void WriteAssociation(const LimitWriter& limit, const Association& association) {
  ShapeWriter& out = limit.out;
  const std::vector<const Association*> path = limit.lookup.PathTo(association);
  EffectiveSettings effective;
  std::string lineage(1, '/');
  for (const Association* one : path) {
    effective = Inherit(std::move(effective), *one);
    if (one->parent == AssociationId::kNone) continue;
    lineage += one->user.empty() ? one->account + '/' : fmt::format("0-{}/", one->user);
    if (!one->partition.empty()) lineage += one->partition + '/';
  }
  const bool has_parent = association.user.empty() && path.size() > 1;
  WriteAssociationName(out, association);
  out.Text("parent_account", has_parent ? path[path.size() - 2]->account : std::string_view());
  out.Text("lineage", lineage);
  out.Bool("is_default", limit.lookup.IsDefault(association));
  out.Integer("shares_raw", association.shares.value_or(kSharesOfParent));
  limit.Count("priority", effective.priority);
  out.Texts("qos", effective.qos);
  out.Object("default", [&] { out.Text("qos", effective.default_qos); });
  out.Object("max", [&] { WriteAssociationLimits(limit, association.group, effective.max); });
  out.Object("min", [&] { limit.Count("priority_threshold", effective.min_priority_threshold); });
  out.Text("comment", association.comment);
  out.Flags("flags", {});
  WriteNoAccounting(out);
}

void WriteQosMaximums(const LimitWriter& limit, const Qos& qos) {
  ShapeWriter& out = limit.out;
  const auto per_holder = [&](std::optional<uint32_t> LimitSet::* count) {
    out.Object("per", [&] {
      limit.Count("account", qos.per_account.*count);
      limit.Count("user", qos.per_user.*count);
    });
  };
  out.Object("active_jobs", [&] {
    limit.Count("accruing", qos.group.accruing_jobs);
    limit.Count("count", qos.group.jobs);
  });
  out.Object("jobs", [&] {
    limit.Count("count", qos.group.submitted_jobs);
    out.Object("active_jobs", [&] { per_holder(&LimitSet::jobs); });
    per_holder(&LimitSet::submitted_jobs);
  });
  out.Object("accruing", [&] { per_holder(&LimitSet::accruing_jobs); });
  out.Object("tres", [&] {
    limit.Resources("total", qos.group.tres);
    out.Object("minutes", [&] {
      limit.Resources("total", qos.group.tres_minutes);
      out.Object("per", [&] {
        limit.Resources("qos", qos.group.tres_run_minutes);
        limit.Resources("job", qos.per_job.tres_minutes);
        limit.Resources("account", qos.per_account.tres_run_minutes);
        limit.Resources("user", qos.per_user.tres_run_minutes);
      });
    });
    out.Object("per", [&] {
      limit.Resources("account", qos.per_account.tres);
      limit.Resources("job", qos.per_job.tres);
      limit.Resources("node", qos.per_job.tres_per_node);
      limit.Resources("user", qos.per_user.tres);
    });
  });
  out.Within({"wall_clock", "per"}, [&] {
    limit.Minutes("qos", qos.group.wall);
    limit.Minutes("job", qos.per_job.wall);
  });
}

void WriteOneQos(const LimitWriter& limit, const Qos& qos) {
  ShapeWriter& out = limit.out;
  const auto flag = [&](QosFlag bit, std::string_view name) { return FlagIf(qos.Has(bit), name); };
  const auto mode = [&](QosPreemptMode one, std::string_view name) {
    return FlagIf(qos.preempt_mode == one, name);
  };
  const auto factor = [&](std::string_view key, std::optional<Factor> value) {
    out.RealNumber(key, value ? value->value() : std::numeric_limits<double>::infinity());
  };
  out.Integer("id", Number(qos.id));
  out.Text("name", qos.name);
  out.Text("description", qos.description);
  out.Number("priority", qos.priority);
  out.Flags(
      "flags",
      {flag(QosFlag::kPartitionMinNodes, "PARTITION_MINIMUM_NODE"),
       flag(QosFlag::kPartitionMaxNodes, "PARTITION_MAXIMUM_NODE"),
       flag(QosFlag::kPartitionTimeLimit, "PARTITION_TIME_LIMIT"),
       flag(QosFlag::kEnforceUsageThreshold, "ENFORCE_USAGE_THRESHOLD"),
       flag(QosFlag::kNoReserve, "NO_RESERVE"),
       flag(QosFlag::kRequiresReservation, "REQUIRED_RESERVATION"),
       flag(QosFlag::kDenyOnLimit, "DENY_LIMIT"),
       flag(QosFlag::kOverPartQos, "OVERRIDE_PARTITION_QOS"), flag(QosFlag::kNoDecay, "NO_DECAY"),
       flag(QosFlag::kUsageFactorSafe, "USAGE_FACTOR_SAFE"), flag(QosFlag::kRelative, "RELATIVE")});
  factor("usage_factor", qos.usage_factor);
  factor("usage_threshold", qos.usage_threshold);
  out.Object("preempt", [&] {
    out.Texts("list", qos.preempts);
    out.Flags(
        "mode",
        {mode(QosPreemptMode::kCluster, "DISABLED"), mode(QosPreemptMode::kCancel, "CANCEL"),
         mode(QosPreemptMode::kRequeue, "REQUEUE"), mode(QosPreemptMode::kSuspend, "SUSPEND")});
    out.Number("exempt_time", InSeconds(qos.preempt_exempt_time.value_or(kUnlimited)));
  });
  out.Object("limits", [&] {
    out.Integer("grace_time", InSeconds(qos.grace_time).number);
    factor("factor", qos.limit_factor);
    out.Object("max", [&] { WriteQosMaximums(limit, qos); });
    out.Object("min", [&] {
      limit.Count("priority_threshold", qos.min_priority_threshold);
      out.Within({"tres", "per"}, [&] { limit.Resources("job", qos.minimum.tres); });
    });
  });
}

}  // namespace

void WriteAccounts(ShapeWriter& out, const Directory& directory, const Wanted<Account>& wanted) {
  auto associations = GroupedBy(directory.associations, &Association::account);
  std::map<std::string_view, std::vector<std::string>> coordinators;
  for (const Shared<User>& user : directory.users) {
    for (const std::string& account : user->coordinator_of)
      coordinators[account].push_back(user->name);
  }
  WriteWanted(out, "accounts", directory.accounts, wanted, [&](const Account& account) {
    out.Text("name", account.name);
    out.Text("description", account.description);
    out.Text("organization", account.organization);
    WriteAssociationNames(out, associations[account.name]);
    WriteCoordinators(out, coordinators[account.name]);
    out.Flags("flags", {});
  });
}

void WriteUsers(ShapeWriter& out, const Directory& directory, const Wanted<User>& wanted) {
  auto associations = GroupedBy(directory.associations, &Association::user);
  auto wckeys = GroupedBy(directory.wckeys, &Wckey::user);
  WriteWanted(out, "users", directory.users, wanted, [&](const User& user) {
    const AdminLevel level = user.admin_level;
    const UserDefaults defaults = user.defaults.empty() ? UserDefaults() : user.defaults.front();
    out.Text("name", user.name);
    out.Text("old_name", "");
    out.Flags("administrator_level",
              {FlagIf(level == AdminLevel::kNone, "None"),
               FlagIf(level == AdminLevel::kOperator, "Operator"),
               FlagIf(level == AdminLevel::kAdministrator, "Administrator")});
    out.Object("default", [&] {
      out.Text("account", defaults.account);
      out.Text("wckey", defaults.wckey);
    });
    WriteAssociationNames(out, associations[user.name]);
    WriteCoordinators(out, user.coordinator_of);
    out.List("wckeys", wckeys[user.name], [&](const Wckey& wckey) {
      out.Integer("id", wckey.id);
      out.Text("cluster", wckey.cluster);
      out.Text("name", wckey.name);
      out.Text("user", wckey.user);
      out.Flags("flags", {});
      WriteNoAccounting(out);
    });
    out.Flags("flags", {});
  });
}

void WriteAssociations(ShapeWriter& out, const Directory& directory,
                       const Wanted<Association>& wanted) {
  const DirectoryLookup lookup(directory);
  WriteWanted(
      out, "associations", directory.associations, wanted,
      [&](const Association& association) { WriteAssociation({out, lookup}, association); });
}

void WriteQos(ShapeWriter& out, const Directory& directory, const Wanted<Qos>& wanted) {
  const DirectoryLookup lookup(directory);
  WriteWanted(out, "qos", directory.qos, wanted,
              [&](const Qos& qos) { WriteOneQos({out, lookup}, qos); });
}

void WriteClusters(ShapeWriter& out, const Directory& directory,
                   const Wanted<ClusterEntry>& wanted) {
  WriteWanted(out, "clusters", directory.clusters, wanted, [&](const ClusterEntry& cluster) {
    const auto root = std::ranges::find_if(directory.associations, [&](const auto& row) {
      return row->cluster == cluster.name && row->parent == AssociationId::kNone;
    });
    out.Text("name", cluster.name);
    out.Object("controller", [&] {
      out.Text("host", cluster.contact.host);
      out.Integer("port", cluster.contact.port);
    });
    out.Integer("rpc_version", cluster.contact.protocol);
    out.Flags("flags", {FlagIf(!cluster.membership.federation.empty(), "FEDERATION")});
    out.Object("associations", [&] {
      out.Optional("root", root != directory.associations.end(), [&] {
        WriteAssociationName(out, root != directory.associations.end() ? **root : Association());
      });
    });
  });
}

void WriteTrackedResources(ShapeWriter& out, const Directory& directory) {
  const DirectoryLookup lookup(directory);
  std::vector<TresAmount> all;
  all.reserve(kFixedTres.size() + lookup.tracked_gres().size());
  for (const std::string_view name : kFixedTres) all.push_back({std::string(name), 0});
  for (const std::string& name : lookup.tracked_gres()) all.push_back({TrackedName(name), 0});
  WriteTres(out, "TRES", all, lookup.tracked_gres());
}

}  // namespace drover::shapes
