// The schemas of the documents, derived from the code that writes them.
#pragma once

#include <cstdint>
#include <functional>

#include "base/json_writer.h"
#include "shapes/shape_writer.h"

namespace drover::shapes {

enum class DocumentKind : uint8_t {
  kEmpty,  // Only "meta", "errors" and "warnings".
  kJobs,
  kSteps,
  kNodes,
  kPartitions,
  kNodeSummaries,
  kPings,
  kStatistics,
  kReservations,
  kLicenses,
  kShares,
  kHistory,
  kAccounts,
  kUsers,
  kAssociations,
  kQos,
};

// Writes one value: an OpenAPI 3.0 schema of the whole document, without references.
void WriteSchema(JsonWriter& json, DocumentKind kind);
// The same for a document whose own members are those that `write_members` writes.
void WriteSchema(JsonWriter& json, const std::function<void(ShapeWriter&)>& write_members);

}  // namespace drover::shapes
