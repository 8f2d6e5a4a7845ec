// Rows of the history with their jobs and steps still encoded, as the database has them. A daemon
// so passes them on without decoding, and a command decodes each into the same object.
// docs/history-format.md has the format.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/history.h"

namespace drover {

// The members are as HistoryRow's.
struct EncodedRow {
  std::string_view job;  // Without its steps.
  std::vector<std::string_view> steps;
  uint64_t index = 0;
  Reason blocked_by = Reason::kNone;
  bool steps_only = false;
  bool more_steps = false;
  uint32_t qos_id = 0;
  uint32_t wckey_id = 0;
};

Status DecodeRow(const EncodedRow& encoded, HistoryRow& row);

void PackRow(const EncodedRow& row, std::string& packed);
void PackRow(const HistoryRow& row, std::string& packed);
// `visit` may change the row, or move from it.
Status UnpackRows(std::string_view packed, const std::function<void(HistoryRow&)>& visit);

}  // namespace drover
