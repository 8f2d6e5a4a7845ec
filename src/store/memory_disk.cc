#include "store/memory_disk.h"

#include <algorithm>
#include <utility>

#include "base/files.h"

namespace drover {
namespace {

// Smaller than any real one, so that even small records tear.
constexpr size_t kSectorBytes = 32;

Error Missing(const std::string& path) { return ErrorFromErrno(ENOENT, "cannot find " + path); }

}  // namespace

class MemoryDisk::File : public DiskFile {
 public:
  File(MemoryDisk& disk, std::string path, std::shared_ptr<Inode> inode)
      : disk_(disk), path_(std::move(path)), inode_(std::move(inode)) {}

  ~File() override {
    if (holds_lock_) inode_->locked = false;
    if (!disk_.broken_) FinishLateSync();
  }

  Result<uint64_t> Size() override { return inode_->bytes.size(); }

  Result<std::string> Read(uint64_t offset, size_t count) override {
    return inode_->bytes.substr(std::min(offset, inode_->bytes.size()), count);
  }

  Status Write(uint64_t offset, std::string_view bytes) override {
    return disk_.Change([&](bool torn) {
      FinishLateSync();
      if (torn) bytes = bytes.substr(0, disk_.random_() % (bytes.size() + 1));
      inode_->bytes.resize(std::max(inode_->bytes.size(), offset + bytes.size()));
      inode_->bytes.replace(offset, bytes.size(), bytes);
    });
  }

  Status Truncate(uint64_t size) override {
    return disk_.Change([&](bool) { inode_->bytes.resize(size); });
  }

  Status Sync() override {
    ++disk_.sync_count_;
    const std::string name = BaseName(path_);
    sync_is_late_ = name.starts_with(disk_.late_kind_ + "-") && !name.ends_with("-draft");
    return disk_.Change([&](bool) {
      if (!sync_is_late_) inode_->durable = inode_->bytes;
    });
  }

  Status Lock() override {
    if (inode_->locked) return Fail(ErrorCode::kBusy, "{} is locked", path_);
    holds_lock_ = inode_->locked = true;
    return {};
  }

 private:
  void FinishLateSync() {
    if (std::exchange(sync_is_late_, false)) inode_->durable = inode_->bytes;
  }

  MemoryDisk& disk_;
  const std::string path_;
  const std::shared_ptr<Inode> inode_;
  bool holds_lock_ = false;
  bool sync_is_late_ = false;
};

void MemoryDisk::BreakAfter(uint32_t changes, std::function<void()> on_break) {
  changes_left_ = changes;
  on_break_ = std::move(on_break);
}

void MemoryDisk::Mend() {
  changes_left_.reset();
  on_break_ = nullptr;
  broken_ = false;
}

Status MemoryDisk::Change(const std::function<void(bool torn)>& apply) {
  if (!broken_ && changes_left_ && (*changes_left_)-- == 0) {
    broken_ = true;
    if (Coin()) apply(true);
    if (on_break_) on_break_();
  }
  if (broken_) return Fail("the disk is broken");
  apply(false);
  return {};
}

void MemoryDisk::CutPower() {
  Names survivors;
  for (const auto& [path, inode] : durable_names_) {
    if (names_.contains(path) || Coin()) survivors[path] = inode;
  }
  for (const auto& [path, inode] : names_) {
    if (Coin()) survivors[path] = inode;
  }
  for (auto& [path, inode] : survivors) {
    // A copy, since both names of a renamed file may have survived.
    inode = std::make_shared<Inode>(*inode);
    LoseUnsynced(*inode);
  }
  names_ = durable_names_ = survivors;
}

void MemoryDisk::LoseUnsynced(Inode& inode) {
  if (inode.bytes == inode.durable) return;
  if (Coin()) inode.durable.resize(inode.bytes.size());
  const size_t size = std::min(inode.bytes.size(), inode.durable.size());
  const uint64_t kept_in_four = random_() % 5;
  for (size_t at = 0; at < size; at += kSectorBytes) {
    const size_t count = std::min(kSectorBytes, size - at);
    if (random_() % 4 < kept_in_four) inode.durable.replace(at, count, inode.bytes, at, count);
  }
  inode.bytes = inode.durable;
}

uint64_t MemoryDisk::used_bytes() const {
  uint64_t total = 0;
  for (const auto& [path, inode] : names_) total += inode->bytes.size();
  return total;
}

Status MemoryDisk::MakeFolder(const std::string&) { return {}; }

Result<std::vector<std::string>> MemoryDisk::ListFolder(const std::string& path) {
  std::vector<std::string> names;
  for (const auto& [file, inode] : names_) {
    if (file == JoinPath(path, BaseName(file))) names.push_back(BaseName(file));
  }
  return names;
}

Status MemoryDisk::SyncFolder(const std::string&) {
  ++sync_count_;
  return Change([&](bool) { durable_names_ = names_; });
}

Result<std::unique_ptr<DiskFile>> MemoryDisk::Open(const std::string& path, IfMissing if_missing) {
  if (!names_.contains(path)) {
    if (if_missing == IfMissing::kFail) return Missing(path);
    RETURN_IF_ERROR(Change([&](bool) { names_[path] = std::make_shared<Inode>(); }));
  }
  return std::unique_ptr<DiskFile>(std::make_unique<File>(*this, path, names_[path]));
}

Status MemoryDisk::Rename(const std::string& from, const std::string& to) {
  if (!names_.contains(from)) return Missing(from);
  return Change([&](bool) { names_[to] = names_.extract(from).mapped(); });
}

Status MemoryDisk::Remove(const std::string& path) {
  if (!names_.contains(path)) return Missing(path);
  return Change([&](bool) { names_.erase(path); });
}

}  // namespace drover
