// What `drover why` says of a job that other clusters of the federation have a part in.
#pragma once

#include <string>
#include <vector>

#include "core/explain_parts.h"

namespace drover::explain {

// Explains an unfinished job that this cluster's scheduler has no say in. Returns false for others.
bool ExplainElsewhere(Inquiry& inquiry, const Job& job);
// At the origin: adds a finding for each sibling that has the job, or has refused it.
void MentionSiblings(Inquiry& inquiry, const Job& job);

// The siblings whose findings are still to be filled in by AddSiblingAnswer.
std::vector<std::string> SiblingsToHear(const Explanation& answer);
void AddSiblingAnswer(Explanation& answer, const std::string& sibling,
                      const Result<Explanation>& theirs);

}  // namespace drover::explain
