// The right to lead, as files in a StateSaveLocation that the controllers share: a lock, a record
// of who has it, and that one's heartbeat. docs/failover.md gives the rules and their limits.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/time.h"
#include "store/disk.h"

namespace drover {

// For one thread at a time. Every call may block on the file system.
class FolderLease {
 public:
  // No other leads for this long after a renewal began.
  static constexpr Duration kLength = std::chrono::seconds(1);

  struct Holder {
    std::string host;
    bool may_found = false;  // May lead a folder in which no controller has yet run.
    std::function<Duration()> uptime;
    std::function<Time()> now;
  };

  FolderLease(Disk& disk, std::string folder, Holder holder);

  // To be repeated several times in kLength, until it returns true. It breaks the lock of a leader
  // that has been silent for `patience`. An error says why this host can't lead.
  Result<bool> Pursue(Duration patience);
  uint64_t epoch() const { return epoch_; }
  // Fails if another has taken over. Requires: Pursue() has returned true.
  Status Renew();
  // Lets the next leader begin without waiting. Harmless at any time.
  void Release();

 private:
  Result<std::string> Read(std::string_view name);
  Status Write(std::string_view name, std::string text, bool durably);
  // Null if another has it.
  Result<std::unique_ptr<DiskFile>> TryLock();
  void NoteSigns(const std::string& record, const std::string& beat, bool locked);
  Status CheckFounded();
  Status BreakLocks();
  Status Claim(std::string_view last_record, bool cleanly);

  Disk& disk_;
  const std::string folder_;
  const Holder holder_;
  std::string record_seen_;
  std::string beat_seen_;
  Duration changed_at_ = kUnlimited;
  uint32_t beats_despite_lock_ = 0;

  // Of a claim, and then of the term.
  std::unique_ptr<DiskFile> lock_;
  std::string record_;
  Duration leads_from_{};
  bool must_fence_ = false;  // The last leader may be alive, and in the middle of a write.
  uint64_t epoch_ = 0;
  uint64_t beats_ = 0;
};

}  // namespace drover
