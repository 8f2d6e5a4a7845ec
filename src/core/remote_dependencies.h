// Dependencies on the jobs of other clusters of the federation. Only a job's origin looks at its
// dependencies. It asks the origins of those that it waits for, again and again, and remembers
// nothing of an answer but what it settles.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/dependencies.h"
#include "core/sibling_messages.h"

namespace drover {

// The jobs of other clusters that must exist for these dependencies to be accepted, by origin.
// Those in `asked` are left out.
std::map<std::string, std::vector<sibling::Watch>> TargetsToVerify(const Cluster& cluster,
                                                                   const Dependencies& dependencies,
                                                                   const PastJobs& asked);
// Given the answer to those, fails as one cluster does for a job that it does not know.
Status CheckTargetsExist(const std::vector<sibling::Sighting>& sightings);

// By the sibling that is to be asked.
std::map<std::string, std::vector<sibling::Watch>> WatchesToSend(const Cluster& cluster);

// The jobs that only the history can know of.
std::vector<JobId> WatchedPastJobs(const Cluster& cluster,
                                   const std::vector<sibling::Watch>& watches);
// A job of WatchedPastJobs that is not in `past` is left for next time.
std::vector<sibling::Sighting> SightingsOf(const Cluster& cluster,
                                           const std::vector<sibling::Watch>& watches,
                                           const PastJobs& past);

// Takes the answers to one round of watches, by sibling.
void FollowSightings(Cluster& cluster,
                     const std::map<std::string, std::vector<sibling::Sighting>>& answers);

}  // namespace drover
