// Takes snapshots on a thread of its own, so that keys work while the controller is slow or away.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "base/files.h"
#include "cli/top/snapshot.h"

namespace drover::top {

class Refresher {
 public:
  // `news` and `stop` are eventfds. The first snapshot is taken after `delay`.
  Refresher(Client client, JobFilter filter, Duration delay, Fd news, Fd stop);
  Refresher(const Refresher&) = delete;
  Refresher& operator=(const Refresher&) = delete;
  ~Refresher();

  // Readable when there is something to Take.
  int fd() const { return news_.get(); }
  std::optional<Result<Snapshot>> Take();
  // Cuts the present pause short.
  void Hurry();

 private:
  void Run(Client client, const JobFilter& filter, Duration delay);

  Fd news_;
  Fd stop_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::optional<Result<Snapshot>> latest_;
  bool hurried_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace drover::top
