#include "cli/query/sibling_text.h"

#include <algorithm>

#include "base/text.h"
#include "model/federated_job.h"

namespace drover {

std::string OriginText(const Job& job) { return PartOf(job) ? PartOf(job)->origin : "NA"; }

std::string OriginIdText(const Job& job) {
  return PartOf(job) ? std::to_string(PartOf(job)->origin_id) : "NA";
}

std::vector<std::string> ViableSiblings(const Job& job) {
  return PartOf(job) ? PartOf(job)->viable : std::vector<std::string>();
}

std::string SiblingsText(const std::vector<std::string>& names) {
  return names.empty() ? "NA" : Join(names, ",");
}

std::string SiblingIdsText(const std::vector<std::string>& names,
                           const FederationInfo& federation) {
  std::vector<std::string> ids;
  for (const MemberRow& member : federation.members) {
    if (std::ranges::count(names, member.cluster.name) != 0)
      ids.push_back(std::to_string(member.cluster.membership.id));
  }
  return SiblingsText(ids);
}

std::string ClusterConstraintOf(const Job& job) {
  return PartOf(job) ? PartOf(job)->choice.constraint : "";
}

}  // namespace drover
