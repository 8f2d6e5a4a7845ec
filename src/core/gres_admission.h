// Refuses a job whose options for generic resources are unknown here or contradict each other.
#pragma once

#include "base/result.h"
#include "model/cluster_config.h"
#include "model/job_request.h"

namespace drover {

class Cluster;

Status CheckGres(const ClusterConfig& config, const ResourceRequest& request);

// DroverDefaultGpus=ALL: a job that says nothing of GPUs asks, on each node, for as many as every
// node of its partitions has. Requires: its partitions exist.
void ApplyDefaultGpus(const Cluster& cluster, JobRequest& request);

// Whole ones, in any of the forms.
bool AsksForGpus(const ResourceRequest& request);

}  // namespace drover
