// The answers to recent requests, so that one that is sent again takes effect only once.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "core/events.h"

namespace drover {

struct KeptAnswer {
  Time time;
  Answered answer;
  FIELDS(time, answer)
};

// Only the first 16 bytes of a request's id count, which is all that a command's has.
class KeptAnswers {
 public:
  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  // The oldest has place 0.
  Time TimeAt(size_t place) const { return items_[place].time; }
  KeptAnswer At(size_t place) const;
  // Null if there is none.
  Shared<Answered> Find(std::string_view request_id) const;

  // Does nothing if the request has an answer.
  void Add(Time time, const Answered& answer);
  void DropOldest(uint64_t count);

  // A quick copy in which nothing can be found, for a snapshot.
  KeptAnswers WithoutIndex() const;

 private:
  using Key = std::array<uint64_t, 2>;

  // There is one for each job of the last minutes, so it is small.
  struct Item {
    Key key{};
    Time time;
    JobId job = JobId::kNone;
    uint32_t uid = 0;
    Shared<Answered> whole;  // If there is more to it.
  };

  // A cache line of slots, each with a part of a key's hash and the serial of its item. The slot of
  // an item that was dropped is free.
  struct alignas(64) Bucket {
    std::array<uint64_t, 8> slots{};
  };

  static Key KeyOf(std::string_view request_id);
  std::optional<size_t> PlaceOf(const Key& key) const;
  void Index(size_t place);

  std::deque<Item> items_;
  uint64_t first_serial_ = 1;  // Of the oldest. The others count on from it.
  std::vector<Bucket> buckets_;
  // Serials whose bucket was full. Users choose the keys, and so could make them all collide.
  std::map<Key, uint64_t> overflow_;
};

}  // namespace drover
