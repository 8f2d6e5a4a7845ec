// The load generator's command line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace drover::load {

struct Options {
  std::string bin;
  std::vector<std::string> parts;
  std::string folder = "/var/tmp";
  bool keep = false;
  uint32_t nodes = 10'000;
  uint32_t jobs = 1'000'000;
  uint32_t users = 1000;
  uint32_t seconds = 60;
  uint32_t queued = 20'000;
  uint32_t watchers = 50;
  uint32_t flood = 1000;
  uint32_t submitters = 256;
  uint32_t ahead = 2000;
  uint32_t run_ms = 10;
  uint32_t min_job_age = 10;
  uint32_t seed = 1;
};

Result<Options> ParseOptions(const std::vector<std::string>& words);
std::string DescribeOptions();

}  // namespace drover::load
