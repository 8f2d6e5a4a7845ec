// The next version of a directory while it is being made. It keeps rows consistent with each other.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "directory/values.h"

namespace drover::directory {

inline constexpr size_t kMaxAccountDepth = 64;
inline constexpr size_t kMaxRows = 1'000'000;  // Of each table.

// Pointers are null where there is no such row, and last until that row is put or erased.
class Draft {
 public:
  // A new cluster gets `default_qos`, if there is such a QOS, and otherwise normal.
  Draft(const Directory& directory, Names tracked_gres, std::string default_qos = "");
  // With the next version. Rows that were not put are shared with the first directory.
  Directory Finish() const;

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const auto& clusters() const { return clusters_; }
  const auto& users() const { return users_; }
  const auto& associations() const { return associations_; }
  const auto& qos() const { return qos_; }
  const auto& wckeys() const { return wckeys_; }

  const ClusterEntry* FindCluster(const std::string& name) const;
  const Federation* FindFederation(const std::string& name) const;
  bool HasMember(const std::string& federation, uint32_t id) const;
  const Account* FindAccount(const std::string& name) const;
  const User* FindUser(const std::string& name) const;
  const Qos* FindQos(const std::string& name) const;
  const Association* Find(AssociationId id) const;
  const Association* Find(std::string_view cluster, std::string_view account,
                          std::string_view user = {}, std::string_view partition = {}) const;
  // With any partition.
  bool IsMember(std::string_view cluster, std::string_view account, std::string_view user) const;
  // The first by name of the accounts that the user is in, or nothing.
  std::string FirstAccountOf(std::string_view cluster, std::string_view user) const;
  bool HasWckey(const std::string& cluster, const std::string& user, const std::string& name) const;

  // Each adds the row, or replaces the one with its key. A row without an id is given one.
  Status Put(ClusterEntry row);
  Status Put(Federation row);
  Status Put(Account row);
  Status Put(User row);
  Status Put(Association row);
  Status Put(Qos row);
  Status Put(Wckey row);
  // With its root account and root user.
  Status AddCluster(const ClusterEntry& cluster);
  // Gives an account's association another parent, which must not be beneath it.
  Status Move(Association& association, const std::string& parent) const;
  // Sets those of the defaults that are not empty.
  Status SetDefaults(const std::string& user, const UserDefaults& defaults);

  void EraseCluster(const std::string& name) { clusters_.erase(name); }
  void EraseFederation(const std::string& name) { federations_.erase(name); }
  void EraseAccount(const std::string& name) { accounts_.erase(name); }
  void EraseUser(const std::string& name) { users_.erase(name); }
  void Erase(AssociationId id);
  void Erase(const Qos& qos);
  void Erase(const Wckey& wckey);

 private:
  // Cluster, user, account and partition. It points into the association.
  using Place = std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>;
  static Place PlaceOf(const Association& row) {
    return {row.cluster, row.user, row.account, row.partition};
  }

  Directory counters_;
  Vocabulary vocabulary_;
  std::string default_qos_;
  std::map<std::string, Shared<ClusterEntry>> clusters_;
  std::map<std::string, Shared<Federation>> federations_;
  std::map<std::string, Shared<Account>> accounts_;
  std::map<std::string, Shared<User>> users_;
  std::map<uint32_t, Shared<Association>> associations_;
  std::map<uint32_t, Shared<Qos>> qos_;
  std::map<uint32_t, Shared<Wckey>> wckeys_;
  std::map<Place, const Association*> places_;
  std::set<std::tuple<std::string, std::string, std::string>> wckey_places_;
};

}  // namespace drover::directory
