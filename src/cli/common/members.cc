#include "cli/common/members.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "model/federated_job.h"
#include "wire/controllers.h"
#include "wire/io_loop.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

// For a sibling that the home controller can't reach either.
constexpr Duration kPatienceWithAbsent = std::chrono::seconds(1);
// For any other. It outlasts a change of the sibling's leader.
constexpr Duration kPatienceWithSibling = std::chrono::seconds(5);

Duration PatienceWith(const Client& client, const FederationInfo& at_home) {
  const Duration usual = client.config().message_timeout;
  const auto member = std::ranges::find(at_home.members, client.cluster_name(),
                                        [](const MemberRow& row) { return row.cluster.name; });
  if (!client.destination() || member == at_home.members.end()) return usual;
  return member->sends ? std::min(usual, kPatienceWithSibling) : kPatienceWithAbsent;
}

// A short question first, since a long listing can't be given a limit.
Status ProbeCluster(Client& client, Duration patience) {
  client.SetPatience(patience);
  const Result<ClusterInfo> info = client.Call(GetClusterInfo());
  client.SetPatience(std::nullopt);
  if (info.ok()) return {};
  if (info.error().code != ErrorCode::kTimedOut) return info.error();
  return Fail(ErrorCode::kTimedOut, "its controller does not answer");
}

std::vector<Status> AllAtOnce(size_t count, const std::function<Status(size_t place)>& work) {
  std::vector<Status> outcomes(count);
  std::vector<std::unique_ptr<Worker>> threads;
  for (size_t place = 0; place < count; ++place)
    threads.emplace_back(StartWorkerThread())->Run([&, place] { outcomes[place] = work(place); });
  threads.clear();
  return outcomes;
}

// All its records, of whatever standing. An id that it does not know gives none.
Result<std::vector<Shared<Job>>> RecordsAt(Client& client, std::span<const JobRef> jobs) {
  ListJobs request{.filter = {.jobs = {jobs.begin(), jobs.end()}}, .with_revoked = true};
  for (JobRef& ref : request.filter.jobs) ref.step.reset();
  std::vector<Shared<Job>> records;
  const Status listed = client.Stream(std::move(request), [&](JobRows& part) {
    for (JobRow& row : part.rows) records.push_back(std::move(row.job));
  });
  if (!listed.ok() && listed.error().code != ErrorCode::kNoSuchJob) return listed.error();
  return records;
}

// Only the origin knows whether a job that ended here has been requeued since.
bool IsCurrent(const Job& job) { return IsPrincipal(job) && !(IsGuest(job) && IsFinished(job)); }

// One that waits may have moved by the next question, and only its origin has all of an array.
bool MayBeElsewhere(const Job& job) {
  const FederatedPart* const part = PartOf(job);
  if (part == nullptr) return false;
  if (!IsCurrent(job) || (IsGuest(job) && IsArray(job))) return true;
  return job.state == JobState::kPending && part->viable != std::vector{part->origin};
}

Result<bool> AnyMayBeElsewhere(Client& home, std::span<const JobRef> jobs) {
  ASSIGN_OR_RETURN(const std::vector<Shared<Job>> records, RecordsAt(home, jobs));
  std::vector<JobId> present;
  for (const Shared<Job>& job : records) {
    if (MayBeElsewhere(*job)) return true;
    present.insert(present.end(), {job->id, job->array.id});
  }
  std::ranges::sort(present);
  return std::ranges::any_of(
      jobs, [&](const JobRef& ref) { return !std::ranges::binary_search(present, ref.id); });
}

}  // namespace

bool ShowsFederation(const ViewOptions& view, std::string_view clusters,
                     const ClientConfig& config) {
  return !view.local && clusters.empty() &&
         (view.federation || view.sibling || config.shows_federation);
}

bool NamesFederatedJob(std::span<const JobRef> jobs) {
  return std::ranges::any_of(jobs, [](const JobRef& ref) { return OriginIdOf(ref.id) != 0; });
}

std::vector<std::string> NamedClusters(std::string_view list) {
  std::vector<std::string> names = SplitList(ToLower(list));
  if (std::ranges::count(names, "all") != 0) names.clear();
  return names;
}

Client ClientOfMember(const ClientConfig& config, const ClusterEntry& member) {
  return ClientFor(config, member.name, ControllersOf(member.contact));
}

Status FollowJob(Client& client, const JobRef& job) {
  if (OriginIdOf(job.id) == 0) return {};
  // To the origin, and from there to the member that runs it.
  for (int hop = 0; hop < 2; ++hop) {
    const Result<std::vector<Shared<Job>>> records = RecordsAt(client, {&job, 1});
    if (!records.ok()) return {};
    const Job* const record = records->empty() ? nullptr : records->front().get();
    if (record != nullptr && IsCurrent(*record)) return {};
    const Result<FederationInfo> info = client.Call(GetFederation());
    if (!info.ok()) return {};
    const auto next = std::ranges::find_if(info->members, [&](const MemberRow& member) {
      return record != nullptr && IsAway(*record)
                 ? member.cluster.name == PartOf(*record)->holder
                 : member.cluster.membership.id == OriginIdOf(job.id);
    });
    if (next == info->members.end() || next->self) return {};
    Client there = ClientOfMember(client.config(), next->cluster);
    const Status alive =
        ProbeCluster(there, std::min(client.config().message_timeout, kPatienceWithSibling));
    if (!alive.ok()) {
      return Fail(alive.error().code, "job {} is with cluster {}: {}", job.id, next->cluster.name,
                  alive.error().message);
    }
    client = std::move(there);
  }
  return {};
}

std::vector<Status> ProbeClusters(std::span<Client> clients) {
  if (clients.empty()) return {};
  Client home(clients.front().config());
  home.TryOnlyOnce();
  home.SetPatience(kPatienceWithAbsent);
  Result<FederationInfo> asked = home.Call(GetFederation());
  const FederationInfo info = asked.ok() ? *std::move(asked) : FederationInfo();
  return AllAtOnce(clients.size(), [&](size_t place) {
    return ProbeCluster(clients[place], PatienceWith(clients[place], info));
  });
}

Result<std::vector<ClusterEntry>> FederationOfStore(Client& store) {
  ASSIGN_OR_RETURN(KnownClusters known, store.Call(ListClusters()));
  const auto own = std::ranges::find(known.clusters, store.cluster_name(), &ClusterEntry::name);
  const std::string federation = own == known.clusters.end() ? "" : own->membership.federation;
  std::erase_if(known.clusters, [&](const ClusterEntry& cluster) {
    return federation.empty() || cluster.membership.federation != federation;
  });
  return std::move(known.clusters);
}

Status Members::AddSiblings() {
  ASSIGN_OR_RETURN(const FederationInfo info, home_.Call(GetFederation()));
  federated_ = !info.members.empty();
  for (const MemberRow& member : info.members) {
    // One whose controller has never started has nothing to show.
    if (member.self || member.cluster.contact.host.empty()) continue;
    siblings_.push_back(ClientOfMember(home_.config(), member.cluster));
  }
  std::vector<std::optional<Client>> answering(siblings_.size());
  RETURN_IF_ERROR(OnEach([&](size_t place) -> Status {
    if (place == 0) return {};
    RETURN_IF_ERROR(ProbeCluster(At(place), PatienceWith(At(place), info)));
    answering[place - 1] = std::move(At(place));
    return {};
  }));
  siblings_.clear();
  for (std::optional<Client>& sibling : answering) {
    if (sibling) siblings_.push_back(*std::move(sibling));
  }
  return {};
}

Status Members::Choose(const ViewOptions& view, std::string_view clusters,
                       std::span<const JobRef> named) {
  bool wide = ShowsFederation(view, clusters, home_.config());
  if (!wide && !view.local && clusters.empty() && NamesFederatedJob(named)) {
    ASSIGN_OR_RETURN(wide, AnyMayBeElsewhere(home_, named));
  }
  return wide ? AddSiblings() : Status();
}

std::vector<Client*> Members::All() {
  std::vector<Client*> all = {&home_};
  for (Client& sibling : siblings_) all.push_back(&sibling);
  return all;
}

Status Members::OnEach(const std::function<Status(size_t place)>& work) {
  // A job that home has given away is then sure to be found at the sibling.
  RETURN_IF_ERROR(work(0));
  const std::vector<Status> outcomes =
      AllAtOnce(siblings_.size(), [&](size_t sibling) { return work(sibling + 1); });
  for (size_t sibling = 0; sibling < outcomes.size(); ++sibling) {
    if (outcomes[sibling].ok()) continue;
    Inform(command_,
           fmt::format("warning: cluster {} is left out: {}", siblings_[sibling].cluster_name(),
                       outcomes[sibling].error().message));
  }
  return {};
}

}  // namespace drover
