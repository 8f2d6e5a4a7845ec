#include "directory/merge.h"

#include <algorithm>

#include "base/text.h"
#include "directory/draft.h"
#include "model/directory_index.h"

namespace drover::directory {
namespace {

Directory WithCountersOfBoth(Directory shared, const Directory& copy) {
  shared.last_association_id = std::max(shared.last_association_id, copy.last_association_id);
  shared.last_qos_id = std::max(shared.last_qos_id, copy.last_qos_id);
  shared.last_wckey_id = std::max(shared.last_wckey_id, copy.last_wckey_id);
  return shared;
}

class Merger {
 public:
  Merger(const Directory& shared, const Directory& copy, std::string_view cluster,
         std::vector<std::string>& conflicts)
      : shared_(shared),
        copy_(Share(copy)),
        cluster_(ToLower(cluster)),
        conflicts_(conflicts),
        draft_(WithCountersOfBoth(shared, copy), {}) {}

  Result<Directory> Run() {
    for (const Shared<Qos>& qos : copy_->qos) RETURN_IF_ERROR(TakeQos(*qos));
    for (const Shared<Account>& account : copy_->accounts) {
      if (draft_.FindAccount(account->name) == nullptr) RETURN_IF_ERROR(draft_.Put(*account));
    }
    for (const Shared<User>& user : copy_->users) RETURN_IF_ERROR(TakeUser(*user));
    for (const Shared<ClusterEntry>& cluster : copy_->clusters) {
      const bool known = draft_.FindCluster(cluster->name) != nullptr;
      if (known && cluster->name != cluster_) continue;
      RETURN_IF_ERROR(TakeEntry(*cluster));
      RETURN_IF_ERROR(TakeCluster(cluster->name));
    }
    return draft_.Finish();
  }

 private:
  // Its jobs' ids hold its id, so it keeps that or stays out of the federation.
  Status TakeEntry(const ClusterEntry& cluster) {
    const ClusterEntry* known = draft_.FindCluster(cluster.name);
    ClusterEntry row = known != nullptr ? *known : cluster;
    if (known == nullptr) row.membership = {};
    if (row.features.empty()) row.features = cluster.features;
    const Membership& place = cluster.membership;
    if (place.federation.empty() || row.membership == place) return draft_.Put(std::move(row));
    if (row.membership.federation.empty() && !draft_.HasMember(place.federation, place.id)) {
      RETURN_IF_ERROR(draft_.Put(Federation{place.federation}));
      row.membership = place;
    } else {
      conflicts_.push_back("place in a federation for cluster " + cluster.name);
    }
    return draft_.Put(std::move(row));
  }

  Status TakeQos(Qos qos) {
    const Qos* known = draft_.FindQos(qos.name);
    if (known == nullptr) {
      if (Number(qos.id) <= shared_.last_qos_id) qos.id = QosId::kNone;
      return draft_.Put(std::move(qos));
    }
    qos.id = known->id;
    if (qos == *known) return {};
    // Other clusters' jobs run under it too.
    const bool alone = std::ranges::all_of(
        shared_.clusters, [&](const Shared<ClusterEntry>& one) { return one->name == cluster_; });
    if (alone && shared_.qos.size() == 1 && *known == *initial_.qos.front())
      return draft_.Put(std::move(qos));
    conflicts_.push_back("QOS " + qos.name);
    return {};
  }

  Status TakeUser(User user) {
    const User* known = draft_.FindUser(user.name);
    if (known == nullptr) {
      user.defaults.clear();
      return draft_.Put(std::move(user));
    }
    if (known->admin_level != user.admin_level ||
        !std::ranges::includes(known->coordinator_of, user.coordinator_of))
      conflicts_.push_back("AdminLevel or coordinated account for user " + user.name);
    return {};
  }

  // As `add cluster` or a controller's first start makes it.
  bool IsUntouched(const Association& row) const {
    if (row.account != kRootName || (!row.user.empty() && row.user != kRootName)) return false;
    Association fresh = *initial_.associations[row.user.empty() ? 0 : 1];
    fresh.id = row.id;
    fresh.parent = row.parent;
    fresh.cluster = row.cluster;
    return row == fresh;
  }

  Status TakeAssociation(const DirectoryIndex& index, Association row) {
    const Association* parent = index.ParentOf(row);
    if (parent != nullptr) row.parent = draft_.Find(row.cluster, parent->account)->id;
    const Association* known = draft_.Find(row.cluster, row.account, row.user, row.partition);
    if (known != nullptr) {
      row.id = known->id;
    } else if (Number(row.id) <= shared_.last_association_id) {
      row.id = AssociationId::kNone;
    }
    if (known == nullptr || IsUntouched(*known)) return draft_.Put(std::move(row));
    if (row != *known)
      conflicts_.push_back(fmt::format("association A={} U={}", row.account, row.user));
    return {};
  }

  Status TakeCluster(const std::string& name) {
    const DirectoryIndex index(copy_, name);
    for (const Association* row : index.InTreeOrder())
      RETURN_IF_ERROR(TakeAssociation(index, *row));
    for (const Shared<Wckey>& wckey : copy_->wckeys) {
      if (wckey->cluster != name || draft_.HasWckey(name, wckey->user, wckey->name)) continue;
      Wckey row = *wckey;
      if (row.id <= shared_.last_wckey_id) row.id = 0;
      RETURN_IF_ERROR(draft_.Put(std::move(row)));
    }
    for (const Shared<User>& user : copy_->users) {
      const UserDefaults here = DefaultsOn(*draft_.FindUser(user->name), name);
      UserDefaults wanted = DefaultsOn(*user, name);
      if (!here.account.empty() && here.account != kRootName) wanted.account.clear();
      if (!here.wckey.empty()) wanted.wckey.clear();
      if (!wanted.account.empty() || !wanted.wckey.empty())
        RETURN_IF_ERROR(draft_.SetDefaults(user->name, wanted));
    }
    return {};
  }

  const Directory& shared_;
  const Shared<Directory> copy_;
  const std::string cluster_;
  std::vector<std::string>& conflicts_;
  const Directory initial_ = InitialDirectory(cluster_);
  Draft draft_;
};

}  // namespace

Result<Directory> Merge(const Shared<Directory>& shared, const Directory& copy,
                        std::string_view cluster, std::vector<std::string>& conflicts) {
  return Merger(*shared, copy, cluster, conflicts).Run();
}

}  // namespace drover::directory
