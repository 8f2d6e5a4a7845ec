// Loads a real controller as a large cluster and its users would. See docs/performance.md.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <optional>

#include "base/log.h"
#include "base/text.h"
#include "bench/load/controller_process.h"
#include "bench/load/figures.h"
#include "bench/load/parts.h"

namespace drover::load {
namespace {

constexpr int kMissedStatus = 3;
constexpr uint64_t kSpareDescriptors = 256;
// The most by which a cost that is flat may grow, from a tenth of the size to the whole.
constexpr double kFlatRatio = 1.5;

// Keeps what `flat` needs of the parts before it.
class Benchmark {
 public:
  explicit Benchmark(Options options) : options_(std::move(options)) {}

  Status Queue() {
    ASSIGN_OR_RETURN(queue_, MeasureQueue(options_));
    return {};
  }

  Status Throughput() {
    ASSIGN_OR_RETURN(microseconds_a_job_, MeasureThroughput(options_));
    return {};
  }

  Status Latency() { return MeasureLatency(options_); }
  Status Flooding() { return MeasureFlood(options_); }
  Status Soak() { return MeasureSoak(options_); }

  Status Flat() {
    if (queue_.cpu_microseconds_a_job == 0) RETURN_IF_ERROR(Queue());
    if (microseconds_a_job_ == 0) RETURN_IF_ERROR(Throughput());
    Options tenth = options_;
    for (uint32_t* size : {&tenth.nodes, &tenth.jobs, &tenth.users, &tenth.seconds})
      *size = std::max(*size / 10, 1U);
    ASSIGN_OR_RETURN(const QueueCosts queue, MeasureQueue(tenth));
    ASSIGN_OR_RETURN(const double microseconds_a_job, MeasureThroughput(tenth));
    fmt::print("flat: the cost of a job at the whole size, over that at a tenth\n");
    const Target flat = AtMost(kFlatRatio);
    Show("Memory", queue_.bytes_a_job / queue.bytes_a_job, flat);
    Show("Processor time to queue it", queue_.cpu_microseconds_a_job / queue.cpu_microseconds_a_job,
         flat);
    Show("Time to restart", queue_.restart_microseconds_a_job / queue.restart_microseconds_a_job,
         flat);
    Show("Processor time from submission to history", microseconds_a_job_ / microseconds_a_job,
         flat);
    return {};
  }

 private:
  const Options options_;
  QueueCosts queue_;
  double microseconds_a_job_ = 0;
};

struct Part {
  std::string_view name;
  Status (Benchmark::*run)();
};

constexpr Part kParts[] = {{"queue", &Benchmark::Queue},    {"throughput", &Benchmark::Throughput},
                           {"flat", &Benchmark::Flat},      {"latency", &Benchmark::Latency},
                           {"flood", &Benchmark::Flooding}, {"soak", &Benchmark::Soak}};

int ShowUsage(const std::string& complaint) {
  std::string parts;
  for (const Part& part : kParts) parts += fmt::format(" [{}]", part.name);
  fmt::print(stderr, "bench-load: {}\nusage: bench-load BIN_DIR{} [OPTION...]\n{}", complaint,
             parts, DescribeOptions());
  return 2;
}

Status RunParts(const Options& options) {
  RETURN_IF_ERROR(PrepareHost(kSpareDescriptors + options.nodes + options.users + options.flood));
  Benchmark benchmark(options);
  for (const Part& part : kParts) {
    if (options.parts.empty() || IsListed(options.parts, part.name))
      RETURN_IF_ERROR((benchmark.*part.run)());
  }
  return {};
}

int Main(const std::vector<std::string>& words) {
  const Result<Options> options = ParseOptions(words);
  if (!options.ok()) return ShowUsage(options.error().message);
  for (const std::string& name : options->parts) {
    if (std::ranges::count(kParts, name, &Part::name) == 0)
      return ShowUsage(Quoted(name) + " is no part");
  }
  SetLogLevel(LogLevel::kError);
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
  const Status status = RunParts(*options);
  if (!status.ok()) {
    fmt::print(stderr, "bench-load: {}\n", status.error().message);
    return 1;
  }
  if (Misses() == 0) return 0;
  fmt::print("Figures that missed their aims: {}\n", Misses());
  return kMissedStatus;
}

}  // namespace
}  // namespace drover::load

int main(int argc, char** argv) { return drover::load::Main({argv + 1, argv + argc}); }
