// A real slurmctld in a folder of its own, and what the kernel says that it uses.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "bench/load/options.h"

namespace drover::load {

struct Use {
  double cpu_seconds = 0;  // Of all its threads.
  uint64_t resident_bytes = 0;
  uint64_t peak_resident_bytes = 0;
};

// Moves this process to a network of its own if it may, and raises its limit on descriptors.
// Call it before any thread is started.
Status PrepareHost(uint64_t descriptors_needed);

class ControllerProcess {
 public:
  static Result<std::unique_ptr<ControllerProcess>> Create(const Options& options);
  ControllerProcess(const ControllerProcess&) = delete;
  ControllerProcess& operator=(const ControllerProcess&) = delete;
  ~ControllerProcess();

  // Does not wait until it serves.
  Status Start();
  void Kill();
  // Fails with the end of its log.
  Status CheckAlive();

  Use Measure() const;
  uint64_t Descriptors() const;
  // Of the log, snapshots and scripts: all but the databases, which are meant to grow.
  uint64_t StateBytes() const;

  pid_t pid() const { return pid_; }
  uint16_t port() const { return port_; }
  const std::string& key() const { return key_; }
  const std::string& folder() const { return folder_; }
  std::string config_path() const { return folder_ + "/slurm.conf"; }

 private:
  ControllerProcess(Options options, std::string folder);
  Status WriteFiles();

  const Options options_;
  const std::string folder_;
  std::string key_;
  uint16_t port_ = 0;
  pid_t pid_ = 0;
};

}  // namespace drover::load
