// The controller's memory of users' named containers: which image each has, and on which nodes. The
// containers themselves are on the nodes, which work without it; it lets a job that gives only a
// name go where the container is, or make it again elsewhere.
#pragma once

#include <optional>
#include <string>

#include "core/decide.h"

namespace drover {

// A user's least recently used name makes way. Its container stays on its node.
inline constexpr size_t kMaxContainerNamesOfUser = 256;

Status CheckLimits(const std::optional<Shared<ContainerName>>& container);

// Sets `preferred_nodes`, whatever the command sent.
void PreferContainerNodes(const Cluster& cluster, uint32_t uid, JobRequest& request);

// For a step that is about to start. A new name is remembered at once, so that others can use it
// while the step runs, and is dropped again if the step makes no container.
void ExpectContainer(Cluster& cluster, const Job& job, const Step& step,
                     const std::optional<Shared<ContainerName>>& container);
std::optional<Shared<NamedContainer>> KnownContainer(const Cluster& cluster, const Job& job,
                                                     const Step& step);
void RecordContainer(Cluster& cluster, const Job& job, const Step& step, const std::string& node,
                     const Exited& exited);

Result<ContainerRows> Decide(Cluster& cluster, const RequestContext& context,
                             const ListContainers& request);

}  // namespace drover
