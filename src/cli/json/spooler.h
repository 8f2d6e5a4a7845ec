// Writes a long output on a thread of its own. The kernel takes longer to store a listing of jobs
// than the command takes to compose it, so the two go on side by side.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/result.h"

namespace drover {

class Spooler {
 public:
  explicit Spooler(int fd) : fd_(fd) {}
  Spooler(const Spooler&) = delete;
  Spooler& operator=(const Spooler&) = delete;
  ~Spooler() { static_cast<void>(Finish()); }

  // Waits while too many chunks are unwritten. An error may be that of an earlier chunk.
  Status Write(std::string_view chunk);
  // Waits until all are written.
  Status Finish();

 private:
  bool StartThread();
  void WriteChunks();

  const int fd_;
  size_t chunks_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> unwritten_;
  std::vector<std::string> spare_;  // Used again, since fresh memory is slow.
  Status status_;
  bool finishing_ = false;
  std::thread thread_;
};

}  // namespace drover
