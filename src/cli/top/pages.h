// The three pages, as lines of a given width.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/top/line.h"
#include "cli/top/snapshot.h"

namespace drover::top {

std::vector<Line> OverviewLines(const Snapshot& snapshot, size_t width);

// Those that show each word of `search` somewhere, in any letter case.
std::vector<const NodeRow*> FindNodes(const Snapshot& snapshot, std::string_view search);
// The headings, and a line for each. So has QueueLines.
std::vector<Line> NodeLines(std::span<const NodeRow* const> nodes, size_t width);

// kQueue is the running jobs and then the others by priority.
enum class JobOrder : uint8_t { kQueue, kNewest, kUser, kLargest, kLongest, kCount };
std::string_view NameOf(JobOrder order);

struct JobChoice {
  std::string search;
  std::optional<uint32_t> owner;
  JobOrder order = JobOrder::kQueue;
};

std::vector<const QueuedJob*> FindJobs(const Snapshot& snapshot, const JobChoice& choice);
std::vector<Line> QueueLines(std::span<const QueuedJob* const> jobs, size_t width);

// 512M, 62.5G, 1.2T
std::string MemoryText(uint64_t mib);

}  // namespace drover::top
