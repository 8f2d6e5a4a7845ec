// A real command that a thread runs again and again, and times.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace drover::load {

class RepeatedCommand {
 public:
  struct Plan {
    // On the thread. The first word is the program's path.
    std::function<std::vector<std::string>(uint64_t round)> words;
    std::string config_path;
    Duration delay{};     // Before the first.
    Duration interval{};  // From start to start. One that takes longer delays the next.
    uint64_t most_rounds = UINT64_MAX;
  };

  struct Run {
    double milliseconds = 0;
    Result<std::string> output;
  };

  explicit RepeatedCommand(Plan plan);
  ~RepeatedCommand() { Finish(); }

  // It runs at least once.
  void Stop() { stopping_ = true; }
  bool stopped() const { return stopped_; }
  const std::vector<Run>& Finish();

 private:
  void Repeat();

  const Plan plan_;
  std::vector<Run> runs_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace drover::load
