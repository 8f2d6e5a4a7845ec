// The answers to recent requests, so that one that is sent again takes effect only once.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string_view>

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

  static Key KeyOf(std::string_view request_id);

  std::deque<Item> items_;
  uint64_t dropped_ = 0;
  std::map<Key, uint64_t> serials_;  // An item's place, plus `dropped_`.
};

}  // namespace drover
