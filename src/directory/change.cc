#include "directory/change.h"

#include <algorithm>

#include "base/text.h"
#include "directory/edits.h"
#include "directory/rights.h"

namespace drover::directory {
namespace {

using Verb = ChangeDirectory::Verb;
using Indexes = std::vector<DirectoryIndex>;

constexpr size_t kMaxClusters = 256;
constexpr size_t kMaxListedItems = 10'000;  // Under one heading of a report.
constexpr size_t kMaxReportBytes = size_t{2} << 20;

Indexes IndexClusters(const Shared<Directory>& directory) {
  Indexes indexes;
  for (const Shared<ClusterEntry>& cluster : directory->clusters)
    indexes.emplace_back(directory, cluster->name);
  return indexes;
}

// Add takes only those that name what to add.
Status CheckKeysToAdd(const ChangeDirectory& request) {
  for (const Clause& clause : request.where) {
    const Key key = FindProperty(clause.key)->key;
    const bool of_user = request.entity != Entity::kAccount;
    const bool names_user = of_user && (key == Key::kUser || key == Key::kPartition);
    if (key != Key::kName && key != Key::kCluster && key != Key::kAccount && !names_user)
      return UnknownOption(clause.key, clause.value);
  }
  return {};
}

Status CarryOut(Edit& edit, const ChangeDirectory& request) {
  const Entity entity = request.verb == Verb::kLoad ? Entity::kFlatFile : request.entity;
  ASSIGN_OR_RETURN(edit.where, Conditions::Parse(entity, request.where));
  ASSIGN_OR_RETURN(edit.set, Resolve(request.set));
  switch (request.verb) {
    case Verb::kAdd:
      RETURN_IF_ERROR(CheckKeysToAdd(request));
      return Add(edit, entity);
    case Verb::kModify:
      return Modify(edit, entity);
    case Verb::kDelete:
      return Delete(edit, entity);
    case Verb::kLoad:
      return Load(edit, request.flat_file, request.clean);
  }
  return Fail("the controller is too old to know this request");
}

std::string NothingDone(const Edit& edit, const ChangeDirectory& request) {
  if (request.verb == Verb::kModify) return " Nothing modified\n";
  if (request.verb == Verb::kDelete) return " Nothing deleted\n";
  if (request.verb == Verb::kAdd && request.entity == Entity::kFederation) {
    return fmt::format(" This federation {} already exists.  Not adding.\n",
                       Join(edit.where.Listed(Key::kFederation), ","));
  }
  if (request.verb == Verb::kLoad || request.entity != Entity::kCluster)
    return " Nothing new added.\n";
  return fmt::format(" This cluster {} already exists.  Not adding.\n",
                     Join(edit.where.Listed(Key::kCluster), ","));
}

// `inherited` is what the row's parent has.
Status CheckBranch(const Edit& edit, const DirectoryIndex& index, const Association& row,
                   const EffectiveSettings& inherited, size_t depth, Names& without_default) {
  if (depth > kMaxAccountDepth + 1)
    return Fail(" Accounts may be at most {} deep", kMaxAccountDepth);
  const EffectiveSettings own = Inherit(inherited, row);
  if (!own.default_qos.empty() && !Contains(own.qos, own.default_qos))
    without_default.push_back(
        fmt::format("DefQOS = {:<10} {}", own.default_qos, Describe(edit, row)));
  for (const Association* child : index.ChildrenOf(row))
    RETURN_IF_ERROR(CheckBranch(edit, index, *child, own, depth + 1, without_default));
  return {};
}

Status CheckTrees(const Edit& edit, const Indexes& indexes) {
  Names lacking;
  for (const DirectoryIndex& index : indexes)
    RETURN_IF_ERROR(CheckBranch(edit, index, *index.root(), {}, 1, lacking));
  if (lacking.empty()) return {};
  lacking.resize(std::min(lacking.size(), kMaxListedItems));
  return Fail(
      " These associations don't have access to their default qos.\n"
      " Please give them access before the default can be set to this.\n  {}",
      Join(lacking, "\n  "));
}

// Takes away those that preempt none of the rest. What stays has a loop.
Status CheckPreemption(const Directory& directory) {
  std::map<std::string_view, const Qos*> rest;
  for (const Shared<Qos>& qos : directory.qos) rest[qos->name] = qos.get();
  const auto is_last = [&](const auto& entry) {
    return std::ranges::none_of(entry.second->preempts,
                                [&](const std::string& name) { return rest.contains(name); });
  };
  while (!rest.empty()) {
    if (std::erase_if(rest, is_last) == 0)
      return Fail(" Error with request: QOS Preemption loop detected");
  }
  return {};
}

Status CheckJobs(const Edit& edit, const Site& site) {
  const auto is_gone = [&](AssociationId id) { return edit.draft.Find(id) == nullptr; };
  Names busy;
  for (const DirectoryIndex& index : edit.indexes) {
    if (edit.draft.FindCluster(index.cluster()) == nullptr ||
        std::ranges::none_of(edit.before.associations, [&](const Shared<Association>& row) {
          return row->cluster == index.cluster() && is_gone(row->id);
        }))
      continue;
    ASSIGN_OR_RETURN(const std::vector<ActiveJob> jobs, site.active_jobs(index));
    for (const auto& [job, association] : jobs) {
      if (!is_gone(association) || busy.size() == kMaxListedItems) continue;
      busy.push_back(fmt::format("JobID = {:<10} {}", Number(job),
                                 Describe(edit, *index.Find(association), 10)));
    }
  }
  if (busy.empty()) return {};
  return Fail(" Error with request: Job(s) active, cancel job(s) before remove\n  {}",
              Join(busy, "\n  "));
}

}  // namespace

void Edit::SayList(std::string_view heading, const Names& items) {
  if (items.empty()) return;
  Say("{}", heading);
  size_t said = 0;
  while (said < std::min(items.size(), kMaxListedItems) && report.size() < kMaxReportBytes)
    Say("  {}", items[said++]);
  if (said < items.size()) Say("  and {} more", items.size() - said);
}

AdminLevel LevelOf(const DirectoryIndex& index, const Actor& actor) {
  return actor.runs_cluster ? AdminLevel::kAdministrator : index.AdminLevelOf(actor.name);
}

Result<Proposal> Propose(const Shared<Directory>& directory, const Site& site, const Actor& actor,
                         const ChangeDirectory& request) {
  const Indexes before = IndexClusters(directory);
  const auto found = std::ranges::find(before, ToLower(site.cluster), &DirectoryIndex::cluster);
  const DirectoryIndex local =
      found != before.end() ? *found : DirectoryIndex(directory, site.cluster);
  RETURN_IF_ERROR(CheckRequest(local, actor, request));
  if (before.empty() && request.verb != Verb::kLoad && request.entity != Entity::kCluster &&
      request.entity != Entity::kQos && request.entity != Entity::kFederation)
    return Fail(" There is no cluster yet.\n Add one with: sacctmgr add cluster NAME");
  Edit edit{*directory, before, site, Draft(*directory, site.tracked_gres, site.default_qos)};
  RETURN_IF_ERROR(CarryOut(edit, request));
  if (edit.report.empty()) return Proposal{{NothingDone(edit, request), false}};

  const Shared<Directory> next = Share(edit.draft.Finish());
  if (next->clusters.size() > kMaxClusters) return Fail(" More than {} clusters", kMaxClusters);
  const Indexes after = IndexClusters(next);
  if (!before.empty()) RETURN_IF_ERROR(CheckResult(before, after, actor));
  RETURN_IF_ERROR(CheckTrees(edit, after));
  RETURN_IF_ERROR(CheckPreemption(*next));
  RETURN_IF_ERROR(CheckJobs(edit, site));
  if (!request.agreed.empty() && request.agreed != edit.report)
    return Fail(" Someone else has changed these records meanwhile.\n Changes Discarded");
  return Proposal{{std::move(edit.report), true}, *next};
}

std::vector<ActiveJob> ActiveUnder(const DirectoryIndex& index, const Job& job) {
  std::set<AssociationId> busy;
  if (index.Find(job.association) != nullptr) busy.insert(job.association);
  for (const std::string& partition : job.request->partitions) {
    if (const Association* own = index.ForJob(job.owner.user, job.request->account, partition))
      busy.insert(own->id);
  }
  std::vector<ActiveJob> active;
  active.reserve(busy.size());
  for (const AssociationId association : busy) active.push_back({job.id, association});
  return active;
}

Directory WithoutClusters() {
  const Directory initial = InitialDirectory("");
  User root = *initial.users.front();
  root.defaults.clear();
  return {.last_qos_id = initial.last_qos_id,
          .accounts = initial.accounts,
          .users = {Share(std::move(root))},
          .qos = initial.qos};
}

Result<Directory> WithCluster(const Directory& directory, const ClusterEntry& cluster,
                              const std::string& default_qos) {
  Draft draft(directory, {}, default_qos);
  ClusterEntry row = {.name = ToLower(cluster.name), .contact = cluster.contact};
  const ClusterEntry* known = draft.FindCluster(row.name);
  if (known == nullptr) {
    if (directory.clusters.size() >= kMaxClusters)
      return Fail("there are {} clusters already", kMaxClusters);
    RETURN_IF_ERROR(draft.AddCluster(row));
    return draft.Finish();
  }
  if (row.contact.host.empty() || row.contact == known->contact) return directory;
  row = *known;
  row.contact = cluster.contact;
  RETURN_IF_ERROR(draft.Put(std::move(row)));
  return draft.Finish();
}

}  // namespace drover::directory
