// What follows `where`.
#pragma once

#include <map>
#include <span>
#include <string>

#include "directory/change.h"
#include "directory/values.h"
#include "model/directory_index.h"

namespace drover::directory {

class Conditions {
 public:
  // Name= stands for the entity's own key. Refuses keys that mean nothing for the entity.
  static Result<Conditions> Parse(Entity entity, std::span<const Clause> clauses);

  bool empty() const { return lists_.empty(); }
  bool Has(Key key) const { return lists_.contains(key); }
  // As they were given. Empty without such a condition.
  Names Listed(Key key) const;
  // True without such a condition.
  bool Allows(Key key, const std::string& value) const;
  // Whether they pick some of a user's or an account's associations, and so not the whole of it.
  bool PickAssociations() const;

  bool Match(const ClusterEntry& cluster) const;
  bool Match(const Directory& directory, const Federation& federation) const;
  bool Match(const Account& account) const;
  bool Match(const User& user) const;
  bool Match(const Qos& qos) const;
  bool Match(const Wckey& wckey) const;
  bool Match(const DirectoryIndex& index, const Association& association,
             bool with_subaccounts = false) const;

 private:
  struct Values {
    Names in_order;
    std::set<std::string> all;
  };

  Entity entity_ = Entity::kCluster;
  std::map<Key, Values> lists_;
};

}  // namespace drover::directory
