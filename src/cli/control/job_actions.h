// The scontrol commands that act on jobs.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "cli/control/session.h"
#include "model/requests.h"

namespace drover {

// Hold, release, requeue, suspend and their like. `words` are lists of ids, or Name=NAME.
Status ActOnJobs(Session& session, ControlJobs::Action action, Words words);
// ID MESSAGE...
Status NotifyJob(Session& session, Words words);
// ID
Status WaitForJob(Session& session, Words words);
// batch_script ID [FILE]
Status WriteScript(Session& session, Words words);

// At least one job, and no step.
Result<std::vector<JobRef>> ParseJobList(std::string_view list);

// Makes a request with this filter in place of its own.
using JobChanger = std::function<Result<JobOutcomes>(Client& client, const JobFilter& filter)>;
// If the request is refused whole, that is a failure of each job that it names. A filter without
// ids reaches all members of a federation, unless -M or --local is given.
Result<JobOutcomes> ChangeJobs(Session& session, const JobFilter& filter, const JobChanger& change);

// Does so with a ControlJobs or an UpdateJobs.
template <class T>
Result<JobOutcomes> AskToChange(Session& session, const T& request) {
  return ChangeJobs(session, request.filter, [&](Client& client, const JobFilter& filter) {
    T part = request;
    part.filter = filter;
    return client.Call(std::move(part));
  });
}

// A line for each failure.
Status CheckOutcomes(const JobOutcomes& outcomes);

}  // namespace drover
