// etcd's members, clocks and threads as a controller sees them. The simulation has a fake.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "model/etcd_config.h"

namespace drover {

struct EtcdTxn {
  // That the key was last written at that revision. Zero: that it is not there.
  struct Condition {
    std::string key;
    int64_t revision = 0;
  };
  struct Range {
    std::string key;
    std::string end;     // Not included. Empty: `key` alone.
    uint32_t limit = 0;  // Zero: all.
    bool keys_only = false;
    size_t expected_bytes = 0;  // If the answer may be large, and so needs more time.
  };
  struct Put {
    std::string key;
    std::string value;
  };

  std::vector<Condition> conditions;
  // If the conditions hold. No key may be put twice, or be put and removed.
  std::vector<Range> removals;
  std::vector<Put> puts;
  std::vector<Range> reads;
  // If they don't.
  std::vector<Range> reads_if_not;
};

struct EtcdItem {
  std::string key;
  std::string value;
  int64_t revision = 0;  // At which it was last written.
};

struct EtcdOutcome {
  bool succeeded = false;
  int64_t revision = 0;
  std::vector<std::vector<EtcdItem>> reads;  // For each range that was read, in order of keys.
};

struct EtcdMemberStatus {
  uint64_t used_bytes = 0;  // Of its database, less what it can use again.
  bool leads = false;       // Among etcd's members.
};

// etcd's defaults for --max-txn-ops and, in units of chunk_bytes(), --max-request-bytes.
inline constexpr size_t kEtcdMaxOperations = 128;
inline constexpr size_t kEtcdMaxChunksInRequest = 6;

// Connections to the members, for one thread at a time. An error of kind kUnreachable means that
// another member, or a later try, may do better. What was asked may then have been done, or may
// still be.
class EtcdLine {
 public:
  virtual ~EtcdLine() = default;
  virtual Result<EtcdOutcome> Execute(size_t member, const EtcdTxn& txn, Duration timeout) = 0;
  // Lets etcd forget the values that were replaced or removed before `revision`.
  virtual Status Compact(size_t member, int64_t revision, Duration timeout) = 0;
  virtual Result<EtcdMemberStatus> Examine(size_t member, Duration timeout) = 0;
};

// Safe on any thread.
class EtcdAccess {
 public:
  // Runs a step again and again. Its destructor waits for the one that is under way.
  class Repeater {
   public:
    virtual ~Repeater() = default;
    // Has the next step begin at once.
    virtual void Wake() = 0;
  };

  explicit EtcdAccess(EtcdConfig config, std::string cluster = {})
      : config_(std::move(config)), cluster_(std::move(cluster)) {}
  virtual ~EtcdAccess() = default;

  const EtcdConfig& config() const { return config_; }
  // ClusterName. Only a state of that name is read.
  const std::string& cluster() const { return cluster_; }
  // The member that answered last, with which every client begins.
  std::atomic<size_t>& preferred_member() { return preferred_member_; }

  // The largest value. The other sizes are multiples of it, so a small one has little data fill
  // transactions and call for snapshots.
  virtual size_t chunk_bytes() const = 0;
  virtual std::unique_ptr<EtcdLine> OpenLine() = 0;
  // Never jumps back, and goes on while the process or its host is suspended.
  virtual Duration Uptime() const = 0;
  virtual Time Now() const = 0;
  virtual void Pause(Duration length) = 0;
  virtual std::string Random(size_t bytes) = 0;
  // On a thread of its own. `step` returns how long to wait before the next.
  virtual std::unique_ptr<Repeater> Repeat(std::function<Duration()> step) = 0;

 private:
  const EtcdConfig config_;
  const std::string cluster_;
  std::atomic<size_t> preferred_member_ = 0;
};

// Speaks to the members' JSON gateways. It connects when it is first used.
Result<std::unique_ptr<EtcdAccess>> OpenEtcdAccess(const EtcdConfig& config,
                                                   const std::string& cluster);

}  // namespace drover
