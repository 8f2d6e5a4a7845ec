// Some of one node's resources: what is free, or what a job or step holds. The node's NodeShape
// says what the bits and counters stand for.
#pragma once

#include <algorithm>
#include <cstdint>

#include "scheduler/bits.h"

namespace drover {

using CpuMask = Bits<8>;
using DeviceMask = Bits<1>;

struct Resources {
  CpuMask cpus;
  DeviceMask devices;
  int64_t memory_mib = 0;  // Below zero if the node has shrunk under its jobs.
  Words<4> counts;

  void Subtract(const Resources& other) {
    cpus -= other.cpus;
    devices -= other.devices;
    memory_mib -= other.memory_mib;
    counts.Combine(other.counts, [](uint64_t a, uint64_t b) { return a - std::min(a, b); });
  }
};

}  // namespace drover
