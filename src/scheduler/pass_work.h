// What a pass may spend and what its parts cost, in NodePlan's units of work.
#pragma once

#include <cstdint>

namespace drover {

inline constexpr uint64_t kWorkPerPass = 1500;
inline constexpr uint64_t kStartWork = 300;
inline constexpr uint64_t kStartWorkPerNode = 60;
inline constexpr uint64_t kSearchWork = 30;
inline constexpr uint64_t kNodesScannedPerUnit = 24;
inline constexpr int64_t kCreditPerPause = 20'000;

}  // namespace drover
