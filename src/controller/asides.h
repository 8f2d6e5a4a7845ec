// What a leader's books get from elsewhere than the log's events. Where standbys keep books of
// their own, it rides along with a batch, as Batch::asides.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "accounting/history_changes.h"

namespace drover {

struct Aside {
  // Stored, so only ever appended to. Each says which member of `changes` it uses.
  enum class Kind : uint8_t {
    kCensus,       // nodes
    kImport,       // whole_jobs, as given to `drover import`
    kTransaction,  // plain_rows: the record of a change to the directory
    kDelivery,     // log_index: slurmdbd has all up to there
  };

  Kind kind = Kind::kCensus;
  HistoryChanges changes;
};

std::string EncodeAside(const Aside& aside);
Result<Aside> DecodeAside(std::string_view bytes);

}  // namespace drover
