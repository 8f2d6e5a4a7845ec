// A Disk for tests and the simulation, which breaks on request and loses what was not synced.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>

#include "store/disk.h"

namespace drover {

// Unlike a real one, it is for one thread. Its choices follow from the seed.
class MemoryDisk : public Disk {
 public:
  MemoryDisk(uint64_t seed, size_t growth_bytes) : random_(seed), growth_bytes_(growth_bytes) {}

  // As if its user were killed in the middle of the change after the next `changes`: some, all or
  // none of that one is done, `on_break` is called, and every change fails until Mend().
  void BreakAfter(uint32_t changes, std::function<void()> on_break = nullptr);
  void BreakNow() { broken_ = true; }
  void Mend();
  // Each sector, size and name that was not synced is kept or lost, by chance. Requires that no
  // file is open.
  void CutPower();
  // From now on, a sync of a numbered file of this kind, such as "log", returns at once. It is done
  // only when the file is next written, or is closed.
  void SyncLate(std::string kind) { late_kind_ = std::move(kind); }

  uint64_t sync_count() const { return sync_count_; }
  uint64_t used_bytes() const;

  size_t growth_bytes() const override { return growth_bytes_; }
  Status MakeFolder(const std::string& path) override;
  Result<std::vector<std::string>> ListFolder(const std::string& path) override;
  Status SyncFolder(const std::string& path) override;
  Result<std::unique_ptr<DiskFile>> Open(const std::string& path, IfMissing if_missing) override;
  Status Rename(const std::string& from, const std::string& to) override;
  Status Remove(const std::string& path) override;

 private:
  class File;
  struct Inode {
    std::string bytes;
    std::string durable;
    bool locked = false;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  // Calls `apply`, telling it whether this is the change that breaks.
  Status Change(const std::function<void(bool torn)>& apply);
  bool Coin() { return random_() % 2 == 0; }
  void LoseUnsynced(Inode& inode);

  std::mt19937_64 random_;
  const size_t growth_bytes_;
  Names names_;
  Names durable_names_;
  std::optional<uint32_t> changes_left_;
  std::function<void()> on_break_;
  bool broken_ = false;
  std::string late_kind_;
  uint64_t sync_count_ = 0;
};

}  // namespace drover
