#include "cli/json/spooler.h"

#include <system_error>
#include <utility>

#include "base/files.h"

namespace drover {
namespace {

// Most documents are shorter, and are spared the thread.
constexpr size_t kChunksWithoutThread = 2;
constexpr size_t kMaxUnwrittenChunks = 8;

}  // namespace

// A user at their limit of processes gets the document all the same.
bool Spooler::StartThread() {
  try {
    thread_ = std::thread([this] { WriteChunks(); });
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

Status Spooler::Write(std::string_view chunk) {
  if (!thread_.joinable() && (chunks_++ != kChunksWithoutThread || !StartThread()))
    return WriteAll(fd_, chunk);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return unwritten_.size() < kMaxUnwrittenChunks; });
  std::string copy;
  if (!spare_.empty()) {
    copy = std::move(spare_.back());
    spare_.pop_back();
  }
  lock.unlock();
  copy = chunk;
  lock.lock();
  unwritten_.push_back(std::move(copy));
  changed_.notify_one();
  return status_;
}

Status Spooler::Finish() {
  if (!thread_.joinable()) return status_;
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_one();
  thread_.join();
  return status_;
}

void Spooler::WriteChunks() {
  Status status;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return finishing_ || !unwritten_.empty(); });
    if (unwritten_.empty()) return;
    std::string chunk = std::move(unwritten_.front());
    unwritten_.pop_front();
    lock.unlock();
    if (status.ok()) status = WriteAll(fd_, chunk);
    lock.lock();
    status_ = status;
    spare_.push_back(std::move(chunk));
    // The other thread is woken for several chunks at a time.
    if (unwritten_.size() <= kMaxUnwrittenChunks / 2) changed_.notify_one();
  }
}

}  // namespace drover
