// The file system as the store sees it. The simulation has a fake that loses unsynced writes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace drover {

// For one thread at a time. Each error names the file.
class DiskFile {
 public:
  virtual ~DiskFile() = default;
  virtual Result<uint64_t> Size() = 0;
  // Gives less only at the end of the file.
  virtual Result<std::string> Read(uint64_t offset, size_t count) = 0;
  virtual Status Write(uint64_t offset, std::string_view bytes) = 0;
  virtual Status Truncate(uint64_t size) = 0;
  // Makes the bytes and the size durable, but not the name.
  virtual Status Sync() = 0;
  // Until the file is closed. kBusy if another holds it.
  virtual Status Lock() = 0;
};

// Safe on any thread. What it makes is private to its user.
class Disk {
 public:
  enum class IfMissing : uint8_t { kFail, kCreate };

  virtual ~Disk() = default;
  // The step by which appended files grow. The store's other sizes are multiples of it, so a small
  // one has it roll files, take snapshots and compact after little work.
  virtual size_t growth_bytes() const = 0;
  // Whether two threads may work on different files at the very same time.
  virtual bool is_concurrent() const { return false; }

  // Durably. Leaves a folder that exists as it is.
  virtual Status MakeFolder(const std::string& path) = 0;
  virtual Result<std::vector<std::string>> ListFolder(const std::string& path) = 0;
  // Makes the creations, renamings and removals in it durable.
  virtual Status SyncFolder(const std::string& path) = 0;

  virtual Result<std::unique_ptr<DiskFile>> Open(const std::string& path, IfMissing if_missing) = 0;
  // Whether that file is there, and is this user's or root's, even if it could not be opened.
  virtual bool Has(const std::string& path) { return Open(path, IfMissing::kFail).ok(); }
  virtual Status Rename(const std::string& from, const std::string& to) = 0;
  virtual Status Remove(const std::string& path) = 0;
};

std::unique_ptr<Disk> OpenRealDisk();

}  // namespace drover
