// How squeue and scontrol spell a job's place in a federation. "NA" stands for none.
#pragma once

#include <string>
#include <vector>

#include "model/requests.h"

namespace drover {

std::string OriginText(const Job& job);
std::string OriginIdText(const Job& job);
std::vector<std::string> ViableSiblings(const Job& job);
std::string SiblingsText(const std::vector<std::string>& names);
std::string SiblingIdsText(const std::vector<std::string>& names, const FederationInfo& federation);
// Empty if it has none.
std::string ClusterConstraintOf(const Job& job);

}  // namespace drover
