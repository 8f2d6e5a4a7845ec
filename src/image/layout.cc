#include "image/layout.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <thread>
#include <tuple>

#include "base/folder_tree.h"
#include "base/random.h"
#include "base/text.h"

namespace drover {
namespace {

// A release that changes the layout takes another, and so leaves running jobs alone.
constexpr std::string_view kVersionFolder = "v1";
constexpr auto kShelfNames =
    std::to_array<std::string_view>({"images", "containers", "aliases", "locks", "scratch"});
constexpr Duration kTurnPause{20};
constexpr size_t kMaxPostBytes = 1024;

bool IsAt(const Fd& file, const std::string& path) {
  struct stat held = {};
  struct stat named = {};
  return fstat(file.get(), &held) == 0 && lstat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

Result<Fd> LockFolder(const std::string& folder, int how) {
  while (true) {
    ASSIGN_OR_RETURN(Fd opened, OpenFile(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    if (flock(opened.get(), how | LOCK_NB) == 0) {
      if (IsAt(opened, folder)) return opened;
    } else if (errno != EWOULDBLOCK) {
      return SystemError("cannot lock {}", folder);
    } else if (how == LOCK_EX) {
      return Fail(ErrorCode::kBusy, "it is in use");
    } else {
      // Not a blocking lock, which would wait for all of a removal though the place is free at
      // once.
      std::this_thread::sleep_for(Duration(1));
    }
  }
}

Status MakeShelves(const ImageCache& cache) {
  for (size_t shelf = 0; shelf < kShelfNames.size(); ++shelf) {
    RETURN_IF_ERROR(MakeFolders(PathOf(cache, static_cast<Shelf>(shelf)), 0700));
  }
  return {};
}

std::string NewScratchPath(const ImageCache& cache) {
  return PathOf(cache, Shelf::kScratch, HashedName(RandomBytes(16)));
}

}  // namespace

std::string PathOf(const ImageCache& cache, Shelf shelf, std::string_view name) {
  return fmt::format("{}/{}/{}{}{}", cache.folder, kVersionFolder,
                     kShelfNames[static_cast<size_t>(shelf)], name.empty() ? "" : "/", name);
}

std::string HashedName(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

Result<Fd> Lease(const std::string& folder) {
  ASSIGN_OR_RETURN(Fd lease, LockFolder(folder, LOCK_SH));
  futimens(lease.get(), nullptr);
  return lease;
}

Result<Fd> Seize(const std::string& folder) { return LockFolder(folder, LOCK_EX); }

Status Discard(const ImageCache& cache, const std::string& folder, Fd seized) {
  const std::string trash = NewScratchPath(cache);
  if (std::rename(folder.c_str(), trash.c_str()) != 0) {
    return SystemError("cannot remove {}", Printable(folder));
  }
  Status removed = RemoveTree(trash);
  seized.Reset();
  return removed;
}

Result<Scratch> Scratch::Make(const ImageCache& cache) {
  RETURN_IF_ERROR(MakeShelves(cache));
  while (true) {
    std::string path = NewScratchPath(cache);
    if (mkdir(path.c_str(), 0700) != 0) return SystemError("cannot make the folder {}", path);
    Result<Fd> lease = Lease(path);
    if (lease.ok()) return Scratch(std::move(path), *std::move(lease));
    // A sweep may have come between the two.
    if (lease.error().code != ErrorCode::kNotFound) return lease.error();
  }
}

Scratch::~Scratch() {
  if (lease_.valid()) std::ignore = RemoveTree(path_);
}

Result<Fd> Scratch::KeepAs(const std::string& folder) {
  if (std::rename(path_.c_str(), folder.c_str()) == 0) return std::move(lease_);
  if (errno == ENOTEMPTY || errno == EEXIST) return Fail(ErrorCode::kBusy, "{} exists", folder);
  return SystemError("cannot make {}", Printable(folder));
}

Result<Turn> Turn::Await(const ImageCache& cache, std::string_view subject,
                         const Progress& progress) {
  RETURN_IF_ERROR(MakeShelves(cache));
  std::string path = PathOf(cache, Shelf::kLocks, HashedName(subject));
  std::string shown;
  while (true) {
    ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDWR | O_CREAT));
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
      if (!IsAt(file, path)) continue;
      std::ignore = ftruncate(file.get(), 0);
      return Turn(std::move(path), std::move(file));
    }
    if (errno != EWOULDBLOCK) return SystemError("cannot lock {}", path);
    const Result<std::string> posted = ReadAll(file.get(), kMaxPostBytes);
    const std::string line = posted.ok() ? posted->substr(0, posted->find('\n')) : "";
    if (progress && !line.empty() && line != shown) {
      progress(Printable(line) + " (in another step)");
      shown = line;
    }
    std::this_thread::sleep_for(kTurnPause);
  }
}

Turn::~Turn() {
  if (file_.valid()) unlink(path_.c_str());
}

void Turn::Post(std::string_view line) const {
  const std::string text = std::string(line.substr(0, kMaxPostBytes - 1)) + '\n';
  std::ignore = pwrite(file_.get(), text.data(), text.size(), 0);
}

}  // namespace drover
