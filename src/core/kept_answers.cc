#include "core/kept_answers.h"

namespace drover {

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

Shared<Answered> KeptAnswers::Find(std::string_view request_id) const {
  const auto found = serials_.find(KeyOf(request_id));
  return found == serials_.end() ? nullptr : Share(At(found->second - dropped_).answer);
}

void KeptAnswers::Add(Time time, const Answered& answer) {
  const Key key = KeyOf(answer.request_id);
  if (!serials_.emplace(key, dropped_ + items_.size()).second) return;
  const bool has_more = answer.outcomes || !answer.name.empty();
  items_.push_back({key, time, answer.job, answer.uid, has_more ? Share(answer) : nullptr});
}

void KeptAnswers::DropOldest(uint64_t count) {
  for (; count > 0 && !items_.empty(); --count, ++dropped_) {
    serials_.erase(items_.front().key);
    items_.pop_front();
  }
}

KeptAnswers KeptAnswers::WithoutIndex() const {
  KeptAnswers copy;
  copy.items_ = items_;
  return copy;
}

}  // namespace drover
