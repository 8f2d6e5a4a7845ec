// Filters and sorts the queue in the gateway, so that a browser holds only the lines in view.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "dashboard/queue_picture.h"

namespace drover::dashboard {

// What is empty selects all.
struct QueueSearch {
  // Each of its words must start the job's id, or be in its name, comment, user, account,
  // partition, state, reason or node list. Letter case does not count.
  std::string text;
  std::string user;
  std::string account;
  std::string partition;
  std::vector<Phase> phases;
  // A column, after a minus to reverse it. Empty: running jobs, waiting ones by priority, and then
  // ended ones, the latest first.
  std::string sort;
};

struct FoundLines {
  std::vector<uint32_t> lines;
  std::array<size_t, 3> by_phase{};  // The jobs and tasks that would be found in each.
};

// Safe on any thread.
Result<Shared<FoundLines>> Search(const QueuePicture& queue, const QueueSearch& search);

}  // namespace drover::dashboard
