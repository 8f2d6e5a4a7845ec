#include "cli/top/refresher.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

namespace drover::top {
namespace {

// After this long without an answer, the screen says that it is out of date.
constexpr Duration kPatience = std::chrono::seconds(5);
// However long the queue, a viewer asks for no more than this part of the time.
constexpr int kPauseForEachAsking = 5;

}  // namespace

Refresher::Refresher(Client client, JobFilter filter, Duration delay, Fd news, Fd stop)
    : news_(std::move(news)),
      stop_(std::move(stop)),
      thread_(&Refresher::Run, this, std::move(client), std::move(filter), delay) {}

Refresher::~Refresher() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  eventfd_write(stop_.get(), 1);
  woken_.notify_one();
  thread_.join();
}

std::optional<Result<Snapshot>> Refresher::Take() {
  eventfd_t count = 0;
  eventfd_read(news_.get(), &count);
  const std::scoped_lock lock(mutex_);
  return std::exchange(latest_, std::nullopt);
}

void Refresher::Hurry() {
  const std::scoped_lock lock(mutex_);
  hurried_ = true;
  woken_.notify_one();
}

void Refresher::Run(Client client, const JobFilter& filter, Duration delay) {
  using Clock = std::chrono::steady_clock;
  client.InterruptOn(stop_.get());
  std::unique_lock lock(mutex_);
  for (Clock::duration pause = delay;;) {
    woken_.wait_for(lock, pause, [this] { return hurried_ || stopping_; });
    if (stopping_) return;
    hurried_ = false;
    lock.unlock();
    // Only the first, small question has a time limit: a listing takes as long as it needs.
    client.SetPatience(kPatience);
    const Result<ClusterInfo> reached = client.Call(GetClusterInfo());
    client.SetPatience(std::nullopt);
    const Clock::time_point start = Clock::now();
    Result<Snapshot> snapshot = reached.ok() ? TakeSnapshot(client, filter) : reached.error();
    pause = delay;
    if (snapshot.ok()) pause = std::max(pause, (Clock::now() - start) * kPauseForEachAsking);
    lock.lock();
    latest_ = std::move(snapshot);
    eventfd_write(news_.get(), 1);
  }
}

}  // namespace drover::top
