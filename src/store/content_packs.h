// Scripts and environments, each kept once by its SHA-256 in append-only pack files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "store/record_file.h"
#include "store/store.h"

namespace drover {

// For one thread. Memory holds an index, a small cache, and what is not yet flushed.
class ContentPacks {
 public:
  ContentPacks(Disk& disk, const std::string& folder);
  // Before anything else.
  Status Recover();

  // Returns the hash. Touches no file.
  std::string Put(std::string_view bytes);
  Result<std::string> Get(const std::string& hash);
  size_t unflushed_bytes() const { return unflushed_.size(); }
  // Makes all that was put durable, and does a slice of any compaction. Free if there is neither.
  // After a failure only Get() may be used.
  Status Flush();

  // What is put from now on, even if it was here before, outlasts the next Sweep().
  void Mark() { ++generation_; }
  // Forgets the rest, unless it is in `live`. Later flushes give back the space.
  void Sweep(const std::vector<ContentHash>& live);

 private:
  using Hash = ContentHash;
  struct FrontOfHash {
    size_t operator()(const Hash& hash) const noexcept;
  };
  template <class Value>
  using ByHash = std::unordered_map<Hash, Value, FrontOfHash>;
  static constexpr uint64_t kUnflushed = 0;

  struct Place {
    uint64_t pack = kUnflushed;
    uint64_t offset = 0;  // In the pack, or in `unflushed_`.
    uint32_t size = 0;
    uint32_t generation = 0;
  };
  struct PackUse {
    uint64_t stored_bytes = 0;
    uint64_t live_bytes = 0;
  };

  Status Index(uint64_t pack, const Record& record);
  void Stage(const Hash& hash, std::string_view bytes, Place& place);
  void Release(const Place& place);
  Result<std::string> Read(const Place& place);
  void CloseReadFile();
  void Cache(const Hash& hash, std::string_view bytes);
  void MoveSome();
  void RemoveEmptyPacks();

  const FileSeries series_;
  ByHash<Place> places_;
  std::map<uint64_t, PackUse> packs_;  // The last is the one that is appended to.
  std::optional<RecordFile> last_pack_;
  std::unique_ptr<DiskFile> read_file_;  // Of `read_pack_`, which was read last.
  uint64_t read_pack_ = kUnflushed;
  std::string unflushed_;
  uint32_t generation_ = 0;
  std::vector<Hash> to_move_;  // What still lives in packs that are mostly dead.
  bool may_have_empty_packs_ = false;
  // When the first is full it takes the place of the second.
  ByHash<std::string> cache_;
  ByHash<std::string> older_cache_;
  size_t cached_bytes_ = 0;
};

}  // namespace drover
