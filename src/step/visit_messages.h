// What sstat, sattach and the dashboard, the visitors, and a supervisor say to each other.
// docs/spool-format.md describes the protocol.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "step/stream_messages.h"

namespace drover {

// A visitor sends this byte after the preamble, where srun has the first of its proof.
enum class Purpose : char { kUsage = 'U', kStreams = 'A', kOutput = 'O' };

// A visitor's first message.
struct VisitBegins {
  uint32_t protocol = 0;
  // For kOutput: which stream, and how much of it the visitor has.
  bool error_stream = false;
  std::optional<uint64_t> offset;
  FIELDS(protocol, error_stream, offset)
};

inline constexpr size_t kMaxOutputPieceBytes = size_t{256} << 10;

// The answer for kOutput: from the offset to the end, or else only the latest.
struct OutputPiece {
  uint64_t offset = 0;
  std::string bytes;
  std::string problem;  // Why there is nothing, if it can't be read.
  FIELDS(offset, bytes, problem)
};

// The answer to sstat. Totals of memory are of what is held now, not of the peaks.
struct RunUsage {
  Usage usage;
  std::vector<int32_t> pids;
  FIELDS(usage, pids)
};

inline constexpr size_t kMaxViewerInputBytes = size_t{64} << 10;

struct ViewerInput {
  std::string bytes;
  std::optional<uint32_t> task;  // Not set: all.
  FIELDS(bytes, task)
};

// Output that was left out because sattach was too far behind.
struct OutputSkipped {
  uint64_t bytes = 0;
  FIELDS(bytes)
};

using VisitMessage = std::variant<std::monostate, VisitBegins, RunUsage, ViewerInput, Output,
                                  OutputSkipped, TasksEnded, Finished, OutputPiece>;

std::string EncodeVisit(const VisitMessage& message);
Status DecodeVisit(std::string_view bytes, VisitMessage& message);

}  // namespace drover
