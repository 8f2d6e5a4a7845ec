// Generic resources as sinfo and scontrol show them.
#pragma once

#include <string>
#include <vector>

#include "model/node.h"

namespace drover {

// "0-2,5", never with a stride.
std::string RangesText(const IdSet& numbers);

// One for each name and type, where shards have one for each GPU.
std::vector<GresGrant> MergeGrants(const std::vector<GresGrant>& grants);
// What a job holds on a node: "gpu:A100:2(IDX:0-1),license(CNT:3)".
std::string GrantsText(const std::vector<GresGrant>& grants);

// What a node has, with the sockets near its devices: "gpu:A100:4(S:0-1),scratch:no_consume:4G".
std::string NodeGresText(const NodeConfig& node);
// The kinds of generic resource that any of the nodes has.
std::vector<std::string> GresNames(const std::vector<NodeRow>& nodes);
// Lists those of `gres_names` that the node lacks too, as Slurm does.
std::string GresUsedText(const NodeRow& node, const std::vector<std::string>& gres_names);

// The devices that are out of service, as "gpu:A100:1(IDX:3)". Empty if there is none.
std::string GresDrainText(const NodeConfig& node);
// Why they are: "gpu 3: REASON; ...".
std::string DeviceFaultsText(const NodeConfig& node);

}  // namespace drover
