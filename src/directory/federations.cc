// The reports are worded as Slurm's.
#include "directory/federations.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace drover::directory {
namespace {

constexpr size_t kMaxClusterFeatures = 256;

std::string_view SignOf(Clause::Operator op) {
  return op == Clause::Operator::kIs ? " =" : op == Clause::Operator::kAdd ? "+=" : "-=";
}

Names MembersOf(const Draft& draft, const std::string& federation) {
  Names members;
  for (const auto& [name, cluster] : draft.clusters()) {
    if (cluster->membership.federation == federation) members.push_back(name);
  }
  return members;
}

Status CheckClustersExist(const Draft& draft, const Names& clusters) {
  for (const std::string& name : clusters) {
    if (draft.FindCluster(name) == nullptr)
      return Fail(" The cluster {} doesn't exist. Please add first.", Printable(name));
  }
  return {};
}

Status LeaveFederation(Draft& draft, const std::string& cluster) {
  ClusterEntry row = *draft.FindCluster(cluster);
  row.membership = {};
  return draft.Put(std::move(row));
}

Status JoinFederation(Edit& edit, const std::string& cluster, const std::string& federation) {
  ClusterEntry row = *edit.draft.FindCluster(cluster);
  if (row.membership.federation == federation) return {};
  if (!edit.site.shared) {
    return Fail(
        " The clusters of a federation share one slurmdbd, but this one keeps its own accounts.\n"
        " Set AccountingStorageType=accounting_storage/slurmdbd, or try: drover up --clusters a,b");
  }
  if (!row.membership.federation.empty())
    edit.Say(" The cluster {} is assigned to federation {}", cluster, row.membership.federation);
  uint32_t id = 1;
  while (id <= kMaxFederatedClusters && edit.draft.HasMember(federation, id)) ++id;
  if (id > kMaxFederatedClusters)
    return Fail(" Too many clusters in federation {}: at most {}", federation,
                kMaxFederatedClusters);
  row.membership = {federation, id};
  return edit.draft.Put(std::move(row));
}

// Those that leave do so first, and so make room. Adds a line to `lines` for each that changes.
Status ChangeMembers(Edit& edit, const std::string& federation, const Clause& clause,
                     std::string& lines) {
  const Names named = SplitList(ToLower(clause.value));
  RETURN_IF_ERROR(CheckClustersExist(edit.draft, named));
  const bool removes = clause.op == Clause::Operator::kRemove;
  const auto is_member = [&](const std::string& name) {
    return edit.draft.FindCluster(name)->membership.federation == federation;
  };
  for (const std::string& name : named) {
    if (removes && !is_member(name))
      return Fail(" The cluster {} isn't assigned to federation {}", name, federation);
  }
  for (const std::string& name : MembersOf(edit.draft, federation)) {
    if (clause.op == Clause::Operator::kAdd || (std::ranges::count(named, name) != 0) != removes)
      continue;
    RETURN_IF_ERROR(LeaveFederation(edit.draft, name));
    lines += fmt::format("  Cluster      -= {}\n", name);
  }
  for (const std::string& name : named) {
    if (removes || is_member(name)) continue;
    RETURN_IF_ERROR(JoinFederation(edit, name, federation));
    lines += fmt::format("  Cluster      += {}\n", name);
  }
  return {};
}

Names PickedFederations(const Edit& edit) {
  Names names;
  for (const Shared<Federation>& federation : edit.before.federations) {
    if (edit.where.Match(edit.before, *federation)) names.push_back(federation->name);
  }
  return names;
}

Result<FederationState> ParseFederationState(const std::string& text) {
  using enum FederationState;
  for (const FederationState state : {kActive, kInactive, kDrain, kDrainRemove}) {
    if (!text.empty() && StartsWithIgnoreCase(NameOf(state), text)) return state;
  }
  return Fail("Invalid FedState {}.\n Use ACTIVE, INACTIVE, DRAIN or DRAIN+REMOVE",
              Printable(text));
}

// Slurm's numbers: 1 is active and 2 inactive, with the flags 0x10 for drain and 0x20 for remove.
uint32_t RawStateOf(FederationState state) {
  constexpr std::array<uint32_t, 5> kRaw = {0x01, 0x02, 0x11, 0x31, 0x12};
  return kRaw.at(static_cast<size_t>(state));
}

}  // namespace

Status AddFederations(Edit& edit) {
  if (!edit.set.empty()) return UnknownOption(edit.set[0].clause.key, edit.set[0].clause.value);
  const Names names = edit.where.Listed(Key::kFederation);
  if (names.empty()) return Fail(" Need name of federation to add.");
  Names clusters = edit.where.Listed(Key::kCluster);
  std::erase(clusters, "");
  if (names.size() > 1 && !clusters.empty())
    return Fail(" Can't assign clusters to multiple federations.");
  RETURN_IF_ERROR(CheckClustersExist(edit.draft, clusters));
  Names added;
  Names settings;
  for (const std::string& name : names) {
    if (edit.draft.FindFederation(name) != nullptr) continue;
    RETURN_IF_ERROR(edit.draft.Put(Federation{name}));
    added.push_back(name);
    for (const std::string& cluster : clusters) {
      RETURN_IF_ERROR(JoinFederation(edit, cluster, name));
      settings.push_back("Cluster       = " + cluster);
    }
  }
  edit.SayList(" Adding Federation(s)", added);
  edit.SayList(" Settings", settings);
  return {};
}

Status ModifyFederations(Edit& edit) {
  const Names picked = PickedFederations(edit);
  for (const Setting& setting : edit.set) {
    const Clause& clause = setting.clause;
    if (setting.property->key != Key::kCluster) return UnknownOption(clause.key, clause.value);
    if (picked.size() > 1 && !SplitList(clause.value).empty())
      return Fail(" Can't assign clusters to multiple federations.");
  }
  std::string lines;
  Names changed;
  for (const std::string& federation : picked) {
    const size_t before = lines.size();
    for (const Setting& setting : edit.set)
      RETURN_IF_ERROR(ChangeMembers(edit, federation, setting.clause, lines));
    if (lines.size() != before) changed.push_back(federation);
  }
  if (!changed.empty()) edit.report += " Setting\n" + lines;
  edit.SayList(" Modified federation...", changed);
  return {};
}

Status DeleteFederations(Edit& edit) {
  const Names picked = PickedFederations(edit);
  for (const std::string& federation : picked) {
    for (const std::string& cluster : MembersOf(edit.draft, federation))
      RETURN_IF_ERROR(LeaveFederation(edit.draft, cluster));
    edit.draft.EraseFederation(federation);
  }
  edit.SayList(" Deleting federations...", picked);
  return {};
}

Result<FederationSettings> FederationSettings::Take(Edit& edit) {
  FederationSettings taken;
  const auto is_feature = [](const Setting& one) { return one.property->key == Key::kFeatures; };
  for (const Setting& setting : edit.set) {
    if (!is_feature(setting)) continue;
    taken.features_.push_back({setting.clause.op, SplitList(ToLower(setting.clause.value))});
    for (const std::string& name : taken.features_.back().names) {
      RETURN_IF_ERROR(CheckName(name));
      if (name.starts_with('!')) return Fail(" A feature can't begin with !: {}", Quoted(name));
    }
  }
  std::erase_if(edit.set, is_feature);
  ASSIGN_OR_RETURN(taken.federation_, directory::Take(edit.set, Key::kFederation));
  if (const std::string name = taken.federation_.value_or("");
      !name.empty() && edit.draft.FindFederation(name) == nullptr)
    return Fail(" The federation {} doesn't exist.", name);
  ASSIGN_OR_RETURN(const auto state, directory::Take(edit.set, Key::kFederationState));
  if (state) {
    ASSIGN_OR_RETURN(taken.state_, ParseFederationState(*state));
  }
  return taken;
}

std::string FederationSettings::Describe() const {
  std::string lines;
  for (const auto& [op, names] : features_) {
    if (names.empty()) lines += "  Feature     = \n";
    const std::string_view gap = op == Clause::Operator::kIs ? " " : "";
    for (const std::string& name : names)
      lines += fmt::format("  Feature     {}{} {}\n", gap, SignOf(op), name);
  }
  if (federation_) lines += fmt::format("  Federation     = {}\n", *federation_);
  if (state_) lines += fmt::format("  FedState       = {}\n", NameOf(*state_));
  return lines;
}

Status FederationSettings::ApplyTo(Edit& edit, const std::string& cluster) const {
  if (empty()) return {};
  if (federation_) {
    RETURN_IF_ERROR(federation_->empty() ? LeaveFederation(edit.draft, cluster)
                                         : JoinFederation(edit, cluster, *federation_));
  }
  ClusterEntry row = *edit.draft.FindCluster(cluster);
  if (state_ && row.membership.federation.empty())
    return Fail(" The cluster {} is in no federation, so it has no FedState.", cluster);
  if (state_) row.membership.state = *state_;
  for (const auto& [op, names] : features_) {
    if (op == Clause::Operator::kIs) row.features.clear();
    for (const std::string& name : names) {
      if (op == Clause::Operator::kRemove) {
        std::erase(row.features, name);
      } else {
        Insert(row.features, name);
      }
    }
  }
  if (row.features.size() > kMaxClusterFeatures)
    return Fail(" A cluster has at most {} features", kMaxClusterFeatures);
  return edit.draft.Put(std::move(row));
}

std::optional<std::string> MembershipCell(const ClusterEntry& cluster, Key key) {
  const auto& [federation, id, state] = cluster.membership;
  switch (key) {
    case Key::kFederation:
      return federation;
    case Key::kId:
      return std::to_string(id);
    case Key::kFeatures:
      return Join(cluster.features, ",");
    case Key::kFederationState:
      return std::string(federation.empty() ? "NA" : NameOf(state));
    case Key::kFederationStateRaw:
      return std::to_string(federation.empty() ? 0 : RawStateOf(state));
    default:
      return std::nullopt;
  }
}

Result<Directory> WithDrained(const Directory& directory, std::string_view cluster) {
  const ClusterEntry* const known = FindCluster(directory, cluster);
  if (known == nullptr || !IsDraining(known->membership)) return directory;
  ClusterEntry row = *known;
  if (row.membership.state == FederationState::kDrainRemove) {
    row.membership = {};
  } else {
    row.membership.state = FederationState::kDrained;
  }
  Draft draft(directory, {});
  RETURN_IF_ERROR(draft.Put(std::move(row)));
  return draft.Finish();
}

bool IsDraining(const Membership& membership) {
  return membership.state == FederationState::kDrain ||
         membership.state == FederationState::kDrainRemove;
}

}  // namespace drover::directory
