#include "store/content_packs.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <cstring>
#include <utility>

#include "base/log.h"

namespace drover {
namespace {

constexpr size_t kPackGrowths = 32;
constexpr size_t kPacksInSample = 4;
constexpr size_t kCacheGrowths = 16;  // For each half.
constexpr size_t kCacheEntryOverheadBytes = 128;

// Each record of a pack holds one or more items: this, then the bytes.
struct ItemHeader {
  std::array<char, 32> hash;
  uint32_t size;
};
static_assert(sizeof(ItemHeader) == 36);

std::array<char, 32> Sha256(std::string_view bytes) {
  // As in wire/tls.cc: whichever is first decides.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::array<char, 32> hash;
  // EVP_sha256() would be looked up anew for each digest.
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  CHECK(EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(hash.data()),
                   nullptr, kSha256, nullptr) == 1);
  return hash;
}

}  // namespace

std::string HashOfContent(std::string_view bytes) {
  const std::array<char, 32> hash = Sha256(bytes);
  return {hash.data(), hash.size()};
}

ContentHash ToContentHash(std::string_view hash) {
  ContentHash fixed = {};
  hash.copy(fixed.data(), fixed.size());
  return fixed;
}

size_t ContentPacks::FrontOfHash::operator()(const Hash& hash) const noexcept {
  size_t front = 0;
  std::memcpy(&front, hash.data(), sizeof front);
  return front;
}

ContentPacks::ContentPacks(Disk& disk, const std::string& folder)
    : series_(disk, folder, "content") {}

Status ContentPacks::Recover() {
  ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, series_.List());
  for (const uint64_t number : numbers) {
    if (number == kUnflushed) continue;
    packs_[number] = {};
    const auto index = [&](const Record& record) { return Index(number, record); };
    if (number != numbers.back()) {
      RETURN_IF_ERROR(RecordFile::ReadSealed(series_, number, 1, index));
      // Growing by steps would take as long as all the rest.
      if (packs_.size() == kPacksInSample)
        places_.reserve(places_.size() / kPacksInSample * (numbers.size() + 1));
    } else {
      ASSIGN_OR_RETURN(last_pack_, RecordFile::Recover(series_, number, 1, index));
    }
  }
  return {};
}

// An item that is in two packs was being moved, and the later one is its place.
Status ContentPacks::Index(uint64_t pack, const Record& record) {
  for (size_t at = 0; at < record.payload.size();) {
    ItemHeader item;
    if (record.payload.size() - at < sizeof item) return Fail("an item is cut short");
    std::memcpy(&item, &record.payload[at], sizeof item);
    at += sizeof item;
    if (record.payload.size() - at < item.size) return Fail("an item is cut short");
    Place& place = places_[item.hash];
    Release(place);
    place = {pack, record.offset + at, item.size, place.generation};
    packs_[pack].stored_bytes += sizeof item + item.size;
    packs_[pack].live_bytes += sizeof item + item.size;
    at += item.size;
  }
  return {};
}

std::string ContentPacks::Put(std::string_view bytes) {
  const Hash hash = Sha256(bytes);
  const auto [entry, is_new] = places_.try_emplace(hash);
  entry->second.generation = generation_;
  if (is_new) Stage(hash, bytes, entry->second);
  // Its job may start at once.
  if (!cache_.contains(hash)) Cache(hash, bytes);
  return {hash.data(), hash.size()};
}

void ContentPacks::Stage(const Hash& hash, std::string_view bytes, Place& place) {
  const ItemHeader item{hash, static_cast<uint32_t>(bytes.size())};
  unflushed_.append(reinterpret_cast<const char*>(&item), sizeof item);
  Release(place);
  place = {kUnflushed, unflushed_.size(), item.size, place.generation};
  unflushed_.append(bytes);
}

void ContentPacks::Release(const Place& place) {
  if (place.pack == kUnflushed) return;
  uint64_t& live_bytes = packs_.at(place.pack).live_bytes;
  live_bytes -= sizeof(ItemHeader) + place.size;
  if (live_bytes == 0) may_have_empty_packs_ = true;
}

Result<std::string> ContentPacks::Get(const std::string& hash) {
  const Hash key = ToContentHash(hash);
  const auto entry = places_.find(key);
  if (hash.size() != key.size() || entry == places_.end()) {
    return Fail(ErrorCode::kNotFound, "a script or environment is missing from {}",
                series_.folder());
  }
  for (const auto* cache : {&cache_, &older_cache_}) {
    if (const auto cached = cache->find(key); cached != cache->end()) return cached->second;
  }
  const Place& place = entry->second;
  ASSIGN_OR_RETURN(std::string bytes, Read(place));
  if (Sha256(bytes) != key) {
    return Fail("{} is damaged at offset {}: an item does not match its hash",
                series_.Path(place.pack), place.offset);
  }
  Cache(key, bytes);
  return bytes;
}

Result<std::string> ContentPacks::Read(const Place& place) {
  if (place.pack == kUnflushed) return unflushed_.substr(place.offset, place.size);
  if (place.pack != read_pack_) {
    ASSIGN_OR_RETURN(read_file_,
                     series_.disk().Open(series_.Path(place.pack), Disk::IfMissing::kFail));
    read_pack_ = place.pack;
  }
  Result<std::string> bytes = read_file_->Read(place.offset, place.size);
  if (!bytes.ok()) CloseReadFile();
  return bytes;
}

void ContentPacks::CloseReadFile() {
  read_file_.reset();
  read_pack_ = kUnflushed;
}

void ContentPacks::Cache(const Hash& hash, std::string_view bytes) {
  if (cached_bytes_ >= kCacheGrowths * series_.disk().growth_bytes()) {
    older_cache_ = std::exchange(cache_, {});
    cached_bytes_ = 0;
  }
  cache_.emplace(hash, bytes);
  cached_bytes_ += bytes.size() + kCacheEntryOverheadBytes;
}

Status ContentPacks::Flush() {
  MoveSome();
  if (!unflushed_.empty()) {
    if (!last_pack_ || last_pack_->size() >= kPackGrowths * series_.disk().growth_bytes()) {
      const uint64_t number = packs_.empty() ? 1 : packs_.rbegin()->first + 1;
      ASSIGN_OR_RETURN(last_pack_, RecordFile::Create(series_, number, 1));
      packs_[number] = {};
    }
    const Record record{.offset = last_pack_->size() + kRecordHeaderBytes, .payload = unflushed_};
    RETURN_IF_ERROR(last_pack_->Append(unflushed_));
    RETURN_IF_ERROR(Index(packs_.rbegin()->first, record));
    std::string().swap(unflushed_);
  }
  if (std::exchange(may_have_empty_packs_, false)) RemoveEmptyPacks();
  return {};
}

void ContentPacks::MoveSome() {
  const size_t enough = unflushed_.size() + series_.disk().growth_bytes();
  for (; !to_move_.empty() && unflushed_.size() < enough; to_move_.pop_back()) {
    Place& place = places_.at(to_move_.back());
    // What cannot be read stays where it is, and Get() tells whoever needs it.
    if (const Result<std::string> bytes = Read(place); bytes.ok()) {
      Stage(to_move_.back(), *bytes, place);
    }
  }
}

void ContentPacks::RemoveEmptyPacks() {
  const uint64_t last = packs_.rbegin()->first;
  std::erase_if(packs_, [&](const auto& pack) {
    if (pack.first == last || pack.second.live_bytes > 0) return false;
    if (pack.first == read_pack_) CloseReadFile();
    const Status removed = series_.disk().Remove(series_.Path(pack.first));
    if (!removed.ok()) LogWarning("{}", removed.error().message);
    return removed.ok();
  });
}

void ContentPacks::Sweep(const std::vector<ContentHash>& live) {
  for (const Hash& hash : live) {
    if (const auto entry = places_.find(hash); entry != places_.end())
      entry->second.generation = generation_;
  }
  std::erase_if(places_, [&](const auto& entry) {
    const Place& place = entry.second;
    if (place.generation == generation_ || place.pack == kUnflushed) return false;
    Release(place);
    return true;
  });
  may_have_empty_packs_ = !packs_.empty();
  std::map<uint64_t, std::vector<Hash>> by_pack;
  for (const auto& [pack, use] : packs_) {
    if (pack != packs_.rbegin()->first && use.live_bytes > 0 &&
        use.live_bytes < use.stored_bytes / 2)
      by_pack[pack] = {};
  }
  to_move_.clear();
  if (by_pack.empty()) return;
  for (const auto& [hash, place] : places_) {
    if (const auto sparse = by_pack.find(place.pack); sparse != by_pack.end())
      sparse->second.push_back(hash);
  }
  // A pack at a time, so that each can go as early as possible.
  for (const auto& [pack, hashes] : by_pack) {
    to_move_.insert(to_move_.end(), hashes.begin(), hashes.end());
  }
}

}  // namespace drover
