#include "core/kept_answers.h"

#include <algorithm>

namespace drover {
namespace {

constexpr uint64_t kSerialMask = (uint64_t{1} << 48U) - 1;
constexpr size_t kMostAnswersForBucket = 4;
constexpr size_t kLeastAnswerBuckets = 16;

uint64_t HashOfKey(const std::array<uint64_t, 2>& key) {
  constexpr uint64_t kOdd = 0x9E37'79B9'7F4A'7C15;
  const auto mix = [](uint64_t bits) { return (bits ^ bits >> 32U) * kOdd; };
  const uint64_t hash = mix(mix(key[0]) + key[1]);
  return hash ^ hash >> 32U;
}

}  // namespace

KeptAnswers::Key KeptAnswers::KeyOf(std::string_view request_id) {
  Key key{};
  request_id.copy(reinterpret_cast<char*>(key.data()), sizeof key);
  return key;
}

KeptAnswer KeptAnswers::At(size_t place) const {
  const Item& item = items_[place];
  if (item.whole) return {item.time, *item.whole};
  const std::string_view id(reinterpret_cast<const char*>(item.key.data()), sizeof item.key);
  return {item.time, {std::string(id), item.uid, item.job}};
}

std::optional<size_t> KeptAnswers::PlaceOf(const Key& key) const {
  if (buckets_.empty()) return std::nullopt;
  const uint64_t hash = HashOfKey(key);
  for (const uint64_t slot : buckets_[hash % buckets_.size()].slots) {
    const uint64_t serial = slot & kSerialMask;
    if ((slot ^ hash) <= kSerialMask && serial >= first_serial_ &&
        items_[serial - first_serial_].key == key)
      return serial - first_serial_;
  }
  const auto found = overflow_.find(key);
  return found == overflow_.end() ? std::nullopt : std::optional(found->second - first_serial_);
}

void KeptAnswers::Index(size_t place) {
  const Key& key = items_[place].key;
  const uint64_t hash = HashOfKey(key);
  for (uint64_t& slot : buckets_[hash % buckets_.size()].slots) {
    if ((slot & kSerialMask) >= first_serial_) continue;
    slot = (hash & ~kSerialMask) | (first_serial_ + place);
    return;
  }
  overflow_.emplace(key, first_serial_ + place);
}

Shared<Answered> KeptAnswers::Find(std::string_view request_id) const {
  const std::optional<size_t> place = PlaceOf(KeyOf(request_id));
  return place ? Share(At(*place).answer) : nullptr;
}

void KeptAnswers::Add(Time time, const Answered& answer) {
  const Key key = KeyOf(answer.request_id);
  if (PlaceOf(key)) return;
  const bool has_more = answer.outcomes || !answer.name.empty();
  items_.push_back({key, time, answer.job, answer.uid, has_more ? Share(answer) : nullptr});
  if (items_.size() <= kMostAnswersForBucket * buckets_.size()) return Index(items_.size() - 1);
  buckets_.assign(std::max(2 * buckets_.size(), kLeastAnswerBuckets), {});
  overflow_.clear();
  for (size_t place = 0; place < items_.size(); ++place) Index(place);
}

void KeptAnswers::DropOldest(uint64_t count) {
  count = std::min<uint64_t>(count, items_.size());
  for (; count > 0; --count, ++first_serial_) {
    overflow_.erase(items_.front().key);
    items_.pop_front();
  }
}

KeptAnswers KeptAnswers::WithoutIndex() const {
  KeptAnswers copy;
  copy.items_ = items_;
  return copy;
}

}  // namespace drover
