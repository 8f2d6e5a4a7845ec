// For tests: the state that a log gives, and that it is the one from which the log was written.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/stored_forms.h"

namespace drover {

inline State Replayed(const std::vector<std::string>& log) {
  State state;
  Changes changes;
  for (const std::string& bytes : log) {
    const Result<Batch> batch = DecodeBatch(bytes);
    for (const Entry& entry : batch->entries) EXPECT_TRUE(Apply(state, entry, changes).ok());
  }
  return state;
}

inline std::vector<std::string> SnapshotRecordsOf(const State& state) {
  std::vector<std::string> records;
  EXPECT_TRUE(WriteSnapshot(state, [&](std::string_view record) {
                records.emplace_back(record);
                return Status();
              }).ok());
  return records;
}

inline void ExpectLogAndSnapshotToGive(const State& state, const std::vector<std::string>& log) {
  const std::vector<std::string> records = SnapshotRecordsOf(state);
  EXPECT_TRUE(SnapshotRecordsOf(Replayed(log)) == records);
  State restored;
  for (const std::string& record : records) ASSERT_TRUE(ReadSnapshotRecord(record, restored).ok());
  EXPECT_TRUE(SnapshotRecordsOf(restored) == records);
}

}  // namespace drover
