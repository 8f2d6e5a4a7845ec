// Shared values by ids that lie close together. Copy-on-write, so that other threads can read a
// fixed view if the values are const.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

namespace drover {

template <class Id, class Value>
class IdTable {
 public:
  using Entry = std::shared_ptr<Value>;

  // Null if there is none.
  const Entry& Find(Id id) const {
    const auto chunk = chunks_.find(ChunkOf(id));
    return chunk == chunks_.end() ? none_ : chunk->second->entries[PlaceOf(id)];
  }

  // The one with the lowest id that is `from` or more.
  const Entry& FindFrom(Id from) const {
    for (auto chunk = chunks_.lower_bound(ChunkOf(from)); chunk != chunks_.end(); ++chunk) {
      for (uint64_t i = chunk->first == ChunkOf(from) ? PlaceOf(from) : 0; i < kChunkSize; ++i) {
        if (chunk->second->entries[i]) return chunk->second->InTurn(i);
      }
    }
    return none_;
  }

  void Put(Id id, Entry entry) {
    Chunk& chunk = Writable(id);
    Entry& slot = chunk.entries[PlaceOf(id)];
    if (!slot) ++chunk.count;
    slot = std::move(entry);
  }

  void Erase(Id id) {
    if (!Find(id)) return;
    Chunk& chunk = Writable(id);
    chunk.entries[PlaceOf(id)] = nullptr;
    if (--chunk.count == 0) chunks_.erase(ChunkOf(id));
  }

  // A copy that later changes do not reach, and that any thread may read.
  IdTable Freeze() {
    ++generation_;
    return *this;
  }

  // By ascending id. `visit` must not change the table.
  void ForEach(const auto& visit) const {
    for (const auto& [number, chunk] : chunks_) chunk->ForEach(visit);
  }

  // The same for the next `count` or so, from where the last call ended. Nothing at the end.
  std::optional<Id> ForSome(Id from, uint64_t count, const auto& visit) const {
    for (auto chunk = chunks_.lower_bound(ChunkOf(from)); chunk != chunks_.end(); ++chunk) {
      if (count == 0) return static_cast<Id>(chunk->first * kChunkSize);
      count -= std::min<uint64_t>(count, chunk->second->count);
      chunk->second->ForEach(visit);
    }
    return std::nullopt;
  }

 private:
  static constexpr uint64_t kChunkSize = 256;

  struct Chunk {
    // Values lie all over memory, and a scan would mostly wait for them. So it asks ahead for the
    // next ones, and for what they point to.
    const Entry& InTurn(uint64_t place) const {
      __builtin_prefetch(entries[(place + 8) % kChunkSize].get());
      if constexpr (requires(const Value& value) { value.Prefetch(); }) {
        if (const Entry& soon = entries[(place + 4) % kChunkSize]) soon->Prefetch();
      }
      return entries[place];
    }

    void ForEach(const auto& visit) const {
      for (uint64_t i = 0; i < kChunkSize; ++i) {
        if (entries[i]) visit(InTurn(i));
      }
    }

    std::array<Entry, kChunkSize> entries;
    uint32_t count = 0;
    uint64_t generation = 0;  // If it is not the table's, a frozen copy may share the chunk.
  };

  static uint64_t ChunkOf(Id id) { return static_cast<uint64_t>(id) / kChunkSize; }
  static uint64_t PlaceOf(Id id) { return static_cast<uint64_t>(id) % kChunkSize; }

  Chunk& Writable(Id id) {
    std::shared_ptr<Chunk>& chunk = chunks_[ChunkOf(id)];
    if (!chunk) {
      chunk = std::make_shared<Chunk>();
    } else if (chunk->generation != generation_) {
      chunk = std::make_shared<Chunk>(*chunk);
    }
    chunk->generation = generation_;
    return *chunk;
  }

  std::map<uint64_t, std::shared_ptr<Chunk>> chunks_;
  uint64_t generation_ = 0;
  Entry none_;
};

}  // namespace drover
