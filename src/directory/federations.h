// Federations, and the settings that give a cluster its place in one.
#pragma once

#include <optional>
#include <string>

#include "directory/edits.h"

namespace drover::directory {

Status AddFederations(Edit& edit);
Status ModifyFederations(Edit& edit);
Status DeleteFederations(Edit& edit);

// Features, Federation and FedState, as `add cluster` and `modify cluster` take them.
class FederationSettings {
 public:
  // Takes them out of `edit.set`.
  static Result<FederationSettings> Take(Edit& edit);

  bool empty() const { return features_.empty() && !federation_ && !state_; }
  // Lines for the report.
  std::string Describe() const;
  // Requires that the draft has the cluster.
  Status ApplyTo(Edit& edit, const std::string& cluster) const;

 private:
  struct FeatureChange {
    Clause::Operator op;
    Names names;
  };

  std::vector<FeatureChange> features_;
  std::optional<std::string> federation_;
  std::optional<FederationState> state_;
};

// The cell of a column that is about the cluster's place. Nothing for other columns.
std::optional<std::string> MembershipCell(const ClusterEntry& cluster, Key key);

}  // namespace drover::directory
