#include "core/named_containers.h"

#include <algorithm>

#include "base/host_list.h"
#include "base/text.h"
#include "core/request_limits.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr size_t kMaxImageBytes = 4096;
// Of each of a name's two lists. Each node's report logs the whole record.
constexpr size_t kMaxNodesOfName = 128;
// Mere use is logged no more often.
constexpr Duration kUseResolution = std::chrono::hours(1);

std::string_view NameOf(const Job& job, const Step& step) {
  if (step.id != StepId::kBatch) return step.container_name;
  return job.request->container ? std::string_view((*job.request->container)->name) : "";
}

const NamedContainer* Find(const Cluster& cluster, uint32_t uid, std::string_view name) {
  if (name.empty()) return nullptr;
  const auto found = cluster.state().containers.find({uid, std::string(name)});
  return found == cluster.state().containers.end() ? nullptr : &found->second;
}

std::vector<NamedContainer> AllOf(const Cluster& cluster, uint32_t uid) {
  const auto& all = cluster.state().containers;
  std::vector<NamedContainer> own;
  for (auto entry = all.lower_bound({uid, ""}); entry != all.end() && entry->first.first == uid;
       ++entry)
    own.push_back(entry->second);
  return own;
}

// A job may be submitted before the one that makes its container has run.
void RedirectWaitingJobs(Cluster& cluster, uint32_t uid, const std::string& name) {
  std::vector<Shared<Job>> jobs;
  cluster.state().jobs.ForEachOfUser(uid, [&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (job.state == JobState::kPending && job.request->container &&
        (*job.request->container)->name == name)
      jobs.push_back(JobOf(record));
  });
  for (const Shared<Job>& job : jobs) {
    JobRequest request = *job->request;
    PreferContainerNodes(cluster, uid, request);
    cluster.Emit(JobChanged{.id = job->id, .request = Share(std::move(request))});
  }
}

void Remember(Cluster& cluster, uint32_t uid, NamedContainer container) {
  if (container.nodes.empty()) std::swap(container.nodes, container.copies);
  for (std::vector<std::string>* nodes : {&container.nodes, &container.copies})
    nodes->resize(std::min(nodes->size(), kMaxNodesOfName));
  const NamedContainer* before = Find(cluster, uid, container.name);
  const bool moved = before == nullptr || before->nodes != container.nodes;
  if (before == nullptr) {
    const std::vector<NamedContainer> own = AllOf(cluster, uid);
    if (own.size() >= kMaxContainerNamesOfUser) {
      cluster.Emit(ContainerRemembered{
          uid, {std::ranges::min_element(own, {}, &NamedContainer::last_used)->name}});
    }
  }
  cluster.Emit(ContainerRemembered{uid, container});
  if (moved) RedirectWaitingJobs(cluster, uid, container.name);
}

// Returns whether the report changes anything.
bool Learn(NamedContainer& container, const std::string& node, const std::string& image) {
  const bool at_home = IsListed(container.nodes, node);
  if (!container.confirmed || (at_home && image != container.image)) {
    if (!at_home) container.nodes.push_back(node);
  } else if (at_home || IsListed(container.copies, node)) {
    return false;
  } else if (image == container.image) {
    container.copies.push_back(node);
    return container.copies.size() <= kMaxNodesOfName;
  } else {
    // The user has given the name to another image, and means that one from now on.
    container.copies.insert(container.copies.begin(), container.nodes.begin(),
                            container.nodes.end());
    container.nodes = {node};
  }
  container.image = image;
  container.confirmed = true;
  return true;
}

}  // namespace

Status CheckLimits(const std::optional<Shared<ContainerName>>& container) {
  if (!container) return {};
  RETURN_IF_ERROR(CheckLength("the container's name", (*container)->name, kMaxNameBytes));
  return CheckLength("the container's image", (*container)->image, kMaxImageBytes);
}

void PreferContainerNodes(const Cluster& cluster, uint32_t uid, JobRequest& request) {
  const NamedContainer* known =
      request.container ? Find(cluster, uid, (*request.container)->name) : nullptr;
  request.resources.preferred_nodes = known != nullptr ? CompressHostList(known->nodes) : "";
}

void ExpectContainer(Cluster& cluster, const Job& job, const Step& step,
                     const std::optional<Shared<ContainerName>>& container) {
  if (!container) return;
  const auto& [name, image] = **container;
  if (name.empty() || image.empty() || Find(cluster, job.owner.uid, name) != nullptr) return;
  NamedContainer expected{.name = name, .image = image, .last_used = cluster.now()};
  for (const StepNode& part : step.nodes) expected.nodes.push_back(part.node);
  Remember(cluster, job.owner.uid, std::move(expected));
}

std::optional<Shared<NamedContainer>> KnownContainer(const Cluster& cluster, const Job& job,
                                                     const Step& step) {
  const NamedContainer* known = Find(cluster, job.owner.uid, NameOf(job, step));
  return known != nullptr ? std::optional(Share(*known)) : std::nullopt;
}

void RecordContainer(Cluster& cluster, const Job& job, const Step& step, const std::string& node,
                     const Exited& exited) {
  const std::string_view name = NameOf(job, step);
  if (name.empty()) return;
  const NamedContainer* known = Find(cluster, job.owner.uid, name);
  NamedContainer container = known != nullptr ? *known : NamedContainer{std::string(name)};
  const std::string& image = exited.container_image;
  if (image.empty()) {
    if (!container.confirmed && std::erase(container.nodes, node) != 0)
      Remember(cluster, job.owner.uid, std::move(container));
    return;
  }
  if (!CheckLength("", image, kMaxImageBytes).ok()) return;
  if (!Learn(container, node, image) && cluster.now() < container.last_used + kUseResolution)
    return;
  container.last_used = cluster.now();
  Remember(cluster, job.owner.uid, std::move(container));
}

Result<ContainerRows> Decide(Cluster& cluster, const RequestContext& context,
                             const ListContainers& request) {
  const uint32_t uid = context.caller.owner.uid;
  if (const NamedContainer* known = Find(cluster, uid, request.forget_name)) {
    NamedContainer container = *known;
    const auto goes = [&](const std::string& node) {
      return request.forget_node.empty() || node == request.forget_node;
    };
    if (std::erase_if(container.nodes, goes) + std::erase_if(container.copies, goes) != 0)
      Remember(cluster, uid, std::move(container));
  }
  return ContainerRows{AllOf(cluster, uid)};
}

}  // namespace drover
