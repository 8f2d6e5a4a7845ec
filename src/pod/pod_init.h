// The first process of each of the operator's pods. It prepares the files, runs the daemon, reaps
// orphans, and keeps a worker pod alive for as long as it has jobs.
#pragma once

#include <string>

#include "pod/node_setup.h"

namespace drover {

// `daemon` is slurmctld, slurmd, sackd or slurmdbd, and `grant` is for slurmd. It returns when the
// pod is to end.
Status RunPodInit(const std::string& daemon, const PodGrant& grant);

}  // namespace drover
