// Reads an ended job's output on the gateway's host, where no supervisor is left to ask.
#pragma once

#include <optional>
#include <string>

#include "model/job.h"
#include "step/visit_messages.h"

namespace drover::dashboard {

// As ReadOutputPiece, with the owner's rights alone, and only of a file that is the owner's: a job
// may name any path, and its user may have no login here. Fails unless this process is root's or
// the owner's. Waits for a few seconds at most.
Result<OutputPiece> ReadOwnFile(const Owner& owner, const std::string& path,
                                std::optional<uint64_t> offset);

}  // namespace drover::dashboard
