// scontrol update JobId=... KEY=VALUE...

#include <algorithm>
#include <array>
#include <utility>

#include "base/memory_size.h"
#include "base/users.h"
#include "cli/control/job_actions.h"
#include "cli/control/update.h"
#include "model/licenses.h"
#include "model/mail.h"

namespace drover {
namespace {

using Given = const Assignment&;
using Kind = Assignment::Kind;

template <std::optional<std::string> UpdateJobs::* Member>
Status SetText(UpdateJobs& update, Given given) {
  update.*Member = given.value;
  return {};
}

template <auto Member, auto Parse>
Status SetParsed(UpdateJobs& update, Given given) {
  ASSIGN_OR_RETURN(update.*Member, Parse(given.value));
  return {};
}

template <auto Member>
constexpr auto kSetCount = SetParsed<Member, ParseUint32>;
template <auto Member>
constexpr auto kSetMemory = SetParsed<Member, ParseMemoryMib>;

Result<Time> ParseFutureTime(std::string_view text) {
  return ParseTime(text, WallClockNow(), Looking::kAhead);
}

// TimeLimit=+5 is the older spelling of TimeLimit+=5.
Status SetTimeLimit(UpdateJobs& update, Given given) {
  std::string_view text = given.value;
  Kind kind = given.kind;
  if (kind == Kind::kSet && (text.starts_with('+') || text.starts_with('-'))) {
    kind = text.starts_with('+') ? Kind::kAdd : Kind::kSubtract;
    text.remove_prefix(1);
  }
  if (kind == Kind::kSet) return SetParsed<&UpdateJobs::time_limit, ParseTimeLimit>(update, given);
  ASSIGN_OR_RETURN(const Duration change, ParseDuration(text));
  if (change >= kUnlimited) return Fail("a change must be of a definite length");
  const Duration minutes = std::chrono::ceil<std::chrono::minutes>(change);
  update.time_limit_change = kind == Kind::kAdd ? minutes : -minutes;
  return {};
}

Status SetMailUser(UpdateJobs& update, Given given) {
  if (!given.value.empty()) RETURN_IF_ERROR(CheckMailAddresses(given.value));
  update.mail_user = given.value;
  return {};
}

Status SetNice(UpdateJobs& update, Given given) {
  constexpr int64_t kMostNice = INT32_MAX - 2;
  ASSIGN_OR_RETURN(const int64_t nice, ParseSigned(given.kind == Kind::kBare ? "100" : given.value,
                                                   -kMostNice, kMostNice));
  update.nice = static_cast<int32_t>(nice);
  return {};
}

Status SetNodeCount(UpdateJobs& update, Given given) {
  const size_t dash = given.value.find('-');
  ASSIGN_OR_RETURN(update.min_nodes, ParseUint32(given.value.substr(0, dash)));
  ASSIGN_OR_RETURN(update.max_nodes, ParseUint32(given.value.substr(dash + 1)));
  if (update.min_nodes > update.max_nodes) return Fail("the least is more than the most");
  return {};
}

Status SetDependencies(UpdateJobs& update, Given given) {
  if (given.value.empty() || given.value == "0") {
    update.dependencies.emplace();
    return {};
  }
  return SetParsed<&UpdateJobs::dependencies, ParseDependencies>(update, given);
}

Status SetGres(UpdateJobs& update, Given given) {
  ASSIGN_OR_RETURN(update.gres_per_node.emplace().items, ParseGresList(given.value));
  return {};
}

Status SetSharing(UpdateJobs& update, Given given) {
  ASSIGN_OR_RETURN(const bool shares, ParseBool(given.value));
  update.sharing = shares ? Sharing::kOversubscribe : Sharing::kExclusive;
  return {};
}

Status SetLicenses(UpdateJobs& update, Given given) {
  std::vector<LicenseCount>& licenses = update.licenses.emplace().items;
  if (given.value.empty()) return {};
  ASSIGN_OR_RETURN(licenses, ParseLicenses(given.value));
  return {};
}

Status SetJobClusters(UpdateJobs& update, Given given) {
  update.clusters.emplace().items = NamedClusters(given.value);
  return {};
}

Status ResetAccrueTime(UpdateJobs& update, Given /*given*/) {
  update.reset_accrue_time = true;
  return {};
}

struct JobKey {
  std::string_view name;
  // Null for those of Slurm's keys that are refused: they still make abbreviations ambiguous.
  Status (*set)(UpdateJobs& update, Given given) = nullptr;
};

constexpr auto kKeys = std::to_array<JobKey>({
    {"Account", SetText<&UpdateJobs::account>},
    {"AdminComment", SetText<&UpdateJobs::admin_comment>},
    {"ArrayTaskThrottle", kSetCount<&UpdateJobs::array_throttle>},
    {"ClusterFeatures", SetText<&UpdateJobs::cluster_constraint>},
    {"Clusters", SetJobClusters},
    {"Comment", SetText<&UpdateJobs::comment>},
    {"Contiguous", SetParsed<&UpdateJobs::contiguous, ParseBool>},
    {"CPUsPerTask", kSetCount<&UpdateJobs::cpus_per_task>},
    {"Deadline", SetParsed<&UpdateJobs::deadline, ParseFutureTime>},
    {"Dependency", SetDependencies},
    {"EligibleTime", SetParsed<&UpdateJobs::begin, ParseFutureTime>},
    {"EndTime", SetParsed<&UpdateJobs::end_time, ParseFutureTime>},
    {"ExcNodeList", SetText<&UpdateJobs::excluded_nodes>},
    {"Features", SetText<&UpdateJobs::constraint>},
    {"Gres", SetGres},
    {"JobName", SetText<&UpdateJobs::name>},
    {"Licenses", SetLicenses},
    {"MailType", SetParsed<&UpdateJobs::mail_types, ParseMailTypes>},
    {"MailUser", SetMailUser},
    {"MinCPUsNode", kSetCount<&UpdateJobs::min_cpus_per_node>},
    {"MinMemoryCPU", kSetMemory<&UpdateJobs::memory_per_cpu_mib>},
    {"MinMemoryNode", kSetMemory<&UpdateJobs::memory_per_node_mib>},
    {"MinTmpDiskNode", kSetMemory<&UpdateJobs::tmp_disk_mib>},
    {"Name", SetText<&UpdateJobs::name>},
    {"Nice", SetNice},
    {"NodeList"},
    {"NumCPUs", kSetCount<&UpdateJobs::cpus>},
    {"NumNodes", SetNodeCount},
    {"NumTasks", kSetCount<&UpdateJobs::tasks>},
    {"OverSubscribe", SetSharing},
    {"Partition", SetText<&UpdateJobs::partitions>},
    {"Prefer", SetText<&UpdateJobs::preferred_constraint>},
    {"Priority", kSetCount<&UpdateJobs::priority>},
    {"QOS", SetText<&UpdateJobs::qos>},
    {"ReqNodeList", SetText<&UpdateJobs::required_nodes>},
    {"ReqNodes", SetNodeCount},
    {"ReqProcs", kSetCount<&UpdateJobs::tasks>},
    {"Requeue", SetParsed<&UpdateJobs::requeue, ParseBool>},
    {"ReservationName", SetText<&UpdateJobs::reservations>},
    {"ResetAccrueTime", ResetAccrueTime},
    {"Shared", SetSharing},
    {"StartTime", SetParsed<&UpdateJobs::begin, ParseFutureTime>},
    {"StdErr", SetText<&UpdateJobs::error>},
    {"StdIn", SetText<&UpdateJobs::input>},
    {"StdOut", SetText<&UpdateJobs::output>},
    {"TasksPerNode", kSetCount<&UpdateJobs::tasks_per_node>},
    {"TimeLimit", SetTimeLimit},
    {"TimeMin", SetParsed<&UpdateJobs::min_time, ParseTimeLimit>},
    {"TresPerNode", SetGres},
    {"WCKey", SetText<&UpdateJobs::wckey>},
    {"WorkDir", SetText<&UpdateJobs::work_dir>},
});

bool Takes(const JobKey& key, Kind kind) {
  if (key.set == ResetAccrueTime) return kind == Kind::kBare;
  if (kind == Kind::kSet) return key.set != nullptr;
  return key.set == (kind == Kind::kBare ? SetNice : SetTimeLimit);
}

bool GivesIds(Given given) { return Abbreviates(given.key, "JobId", 3); }

// Returns whether the assignment says which jobs are meant, and not what to change. JobName does so
// where no id is given.
Result<bool> ChooseJobs(Given given, bool by_id, JobFilter& filter) {
  if (given.kind != Kind::kSet) return false;
  if (GivesIds(given)) {
    ASSIGN_OR_RETURN(filter.jobs, ParseJobList(given.value));
  } else if (!by_id && Abbreviates(given.key, "JobName", 4)) {
    filter.names = {given.value};
  } else if (Abbreviates(given.key, "UserID", 3)) {
    const Result<uint32_t> uid = ParseUid(given.value);
    if (!uid.ok()) return Fail("Invalid UserID: {}\nRequest aborted", Printable(given.value));
    filter.users = {*uid};
  } else {
    return false;
  }
  return true;
}

}  // namespace

Status UpdateJob(Session& session, Assignments assignments) {
  const bool by_id = std::any_of(assignments.begin(), assignments.end(), GivesIds);
  UpdateJobs update;
  bool changes = false;
  for (const Assignment& given : assignments) {
    ASSIGN_OR_RETURN(const bool chooses, ChooseJobs(given, by_id, update.filter));
    if (chooses) continue;
    // Slurm takes "Res" for this one.
    const JobKey* key = FindKey(
        kKeys, Abbreviates(given.key, "ReservationName", 3) ? "ReservationName" : given.key);
    if (key == nullptr || !Takes(*key, given.kind)) return Unsupported(given);
    if (const Status set = key->set(update, given); !set.ok()) {
      return Fail("scontrol: error: Invalid {} value: {}", key->name, set.error().message);
    }
    changes = true;
  }
  if (!changes) return Fail("No changes specified");
  ASSIGN_OR_RETURN(const JobOutcomes outcomes, AskToChange(session, update));
  if (!by_id && outcomes.changed == 0 && outcomes.failures.empty()) {
    return Fail("scontrol: error: No jobs with name {}", Quoted(update.filter.names.front()));
  }
  return CheckOutcomes(outcomes);
}

}  // namespace drover
