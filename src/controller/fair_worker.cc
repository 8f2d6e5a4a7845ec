#include "controller/fair_worker.h"

#include <utility>

namespace drover {

void FairWorker::Run(uint32_t uid, Task task) {
  users_[uid].waiting.push_back(std::move(task));
  HandOver(uid);
}

size_t FairWorker::UnfinishedOf(uint32_t uid) const {
  const auto user = users_.find(uid);
  return user == users_.end() ? 0 : user->second.on_worker + user->second.waiting.size();
}

void FairWorker::HandOver(uint32_t uid) {
  User& user = users_.at(uid);
  for (; !user.waiting.empty() && user.on_worker < kTasksOfUserOnWorker; user.waiting.pop_front()) {
    Task& task = user.waiting.front();
    if (!task.is_wanted()) continue;
    ++user.on_worker;
    worker_.Run([this, uid, work = std::move(task.work)] {
      loop_.Post([this, uid, then = work()] {
        --users_.at(uid).on_worker;
        HandOver(uid);
        then();
      });
    });
  }
  if (user.on_worker == 0) users_.erase(uid);
}

}  // namespace drover
