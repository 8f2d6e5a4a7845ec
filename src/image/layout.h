// The files of a cache, and the locks with which processes share them.
//
// An image or a container is a folder. It is made under scratch/ and renamed into place, and it is
// renamed back before it is removed, so what is in place is whole. A shared flock on the folder is
// a lease. Whoever would remove the folder needs the exclusive one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/codec.h"
#include "image/cache.h"

namespace drover {

struct ImageRecord {
  std::string digest;
  ImageConfig config;
  uint64_t disk_bytes = 0;
  std::string source;  // The reference by which it was first asked for.
  FIELDS(digest, config, disk_bytes, source)
};

// What a reference meant when it was last looked up.
struct AliasRecord {
  std::string reference;
  std::string key;           // The image's folder.
  std::string named_digest;  // It may be that of an index. Empty for a file.
  Time checked;
  FIELDS(reference, key, named_digest, checked)
};

struct ContainerRecord {
  std::string key;
  std::string pinned;
  FIELDS(key, pinned)
};

enum class Shelf : uint8_t { kImages, kContainers, kAliases, kLocks, kScratch };

// The folder itself if `name` is empty.
std::string PathOf(const ImageCache& cache, Shelf shelf, std::string_view name = {});
inline std::string RecordIn(const std::string& folder) { return JoinPath(folder, "record"); }
// A file name for any text. Two texts may share one.
std::string HashedName(std::string_view text);

inline constexpr size_t kMaxRecordBytes = size_t{16} << 20;

template <class Record>
Result<Record> ReadRecord(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxRecordBytes));
  Record record;
  if (bytes.empty() || !DecodeMessage(bytes, record).ok()) return Fail("{} is damaged", path);
  return record;
}

template <class Record>
Status WriteRecord(const std::string& path, const Record& record) {
  return ReplaceFile(path, EncodeMessage(record), 0600);
}

// Also marks the folder as used now. kNotFound if it is not there.
Result<Fd> Lease(const std::string& folder);
// The exclusive lock. kBusy if the folder is leased.
Result<Fd> Seize(const std::string& folder);
// Takes the folder from its place at once, and then removes it.
Status Discard(const ImageCache& cache, const std::string& folder, Fd seized);

// A leased folder under scratch/, which is removed unless it is kept.
class Scratch {
 public:
  static Result<Scratch> Make(const ImageCache& cache);
  Scratch(Scratch&&) = default;
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  int lease() const { return lease_.get(); }
  // kBusy if there is such a folder already.
  Result<Fd> KeepAs(const std::string& folder);
  // Leaves it where it is, for as long as the result is open.
  Fd KeepLeased() { return std::move(lease_); }

 private:
  Scratch(std::string path, Fd lease) : path_(std::move(path)), lease_(std::move(lease)) {}

  std::string path_;
  Fd lease_;
};

// Held by one process at a time for each subject. Those who wait are shown what the holder posts.
class Turn {
 public:
  static Result<Turn> Await(const ImageCache& cache, std::string_view subject,
                            const Progress& progress);
  Turn(Turn&&) = default;
  Turn& operator=(Turn&&) = delete;
  ~Turn();

  void Post(std::string_view line) const;

 private:
  Turn(std::string path, Fd file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  Fd file_;
};

}  // namespace drover
