#include "controller/folder_leadership.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "controller/folder_lease.h"
#include "wire/io_loop.h"

namespace drover {
namespace {

constexpr Duration kLeasePoll = FolderLease::kLength / 8;
// The rest of the lease is for the write that follows a check.
constexpr Duration kLeaseTrusted = FolderLease::kLength * 3 / 4;
// After `scontrol takeover`, in place of SlurmctldTimeout.
constexpr Duration kPatienceWhenInsisting = std::chrono::seconds(3);

// Unlike the loop's clock, it counts the time for which the host was suspended.
Duration SinceBoot() {
  timespec now = {};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::duration_cast<Duration>(std::chrono::seconds(now.tv_sec) +
                                              std::chrono::nanoseconds(now.tv_nsec));
}

// It has a thread of its own, since the file server may hang, and the loop be busy with a replay.
class FolderLeadership final : public Leadership {
 public:
  FolderLeadership(Loop& loop, Disk& disk, const ClusterConfig& config, uint32_t index)
      : loop_(loop),
        lease_(disk, config.controller_files.folder,
               {config.failover.hosts[index].name, index == 0, SinceBoot, WallClockNow}),
        timeout_(config.failover.timeout) {}

  ~FolderLeadership() override { Resign(); }

  void Campaign(Handlers handlers) override {
    handlers_ = std::make_shared<Handlers>(std::move(handlers));
    resigning_ = false;
    thread_ = StartWorkerThread();
    thread_->Run([this, told = std::weak_ptr(handlers_)] {
      if (Pursue(told)) Keep(told);
    });
  }

  void Resign() final {
    handlers_.reset();
    {
      const std::lock_guard lock(mutex_);
      resigning_ = true;
    }
    woken_.notify_all();
    thread_.reset();
    trusted_until_ = Duration();
    lease_.Release();
  }

  void Insist() override { insists_until_ = SinceBoot() + kPatienceWhenInsisting; }

  Status Reconfigure(const ClusterConfig& fresh) override {
    timeout_ = fresh.failover.timeout;
    return {};
  }

  bool Holds() override {
    if (SinceBoot() < trusted_until_.load()) return true;
    const std::lock_guard lock(mutex_);
    return Renew().ok();
  }

  bool shares_files() const override { return true; }

 private:
  using Told = std::weak_ptr<Handlers>;

  void Tell(const Told& told, std::function<void(const Handlers&)> call) {
    loop_.Post([told, call = std::move(call)] {
      if (const std::shared_ptr<Handlers> handlers = told.lock()) call(*handlers);
    });
  }

  // Returns whether to go on.
  bool Rest(std::unique_lock<std::mutex>& lock) {
    return !woken_.wait_for(lock, kLeasePoll, [this] { return resigning_; });
  }

  Duration Patience() const {
    const Duration timeout = timeout_;
    const Duration usual = timeout == Duration() ? kUnlimited : timeout;
    return SinceBoot() < insists_until_.load() ? std::min(usual, kPatienceWhenInsisting) : usual;
  }

  bool Pursue(const Told& told) {
    std::unique_lock lock(mutex_);
    std::optional<std::string> last_trouble;
    do {
      const Result<bool> won = lease_.Pursue(Patience());
      if (won.ok() && *won) {
        Tell(told, [epoch = lease_.epoch()](const Handlers& to) { to.on_elected(epoch); });
        return true;
      }
      const Status fitness = won.ok() ? Status() : won.error();
      const std::string trouble = won.ok() ? "" : won.error().message;
      if (std::exchange(last_trouble, trouble) != trouble)
        Tell(told, [fitness](const Handlers& to) { to.on_waiting(fitness); });
    } while (Rest(lock));
    return false;
  }

  void Keep(const Told& told) {
    std::unique_lock lock(mutex_);
    while (Rest(lock)) {
      const Status renewed = Renew();
      if (!renewed.ok())
        return Tell(told, [renewed](const Handlers& to) { to.on_lost(renewed.error()); });
    }
  }

  // Requires: the mutex.
  Status Renew() {
    const Duration began = SinceBoot();
    RETURN_IF_ERROR(lease_.Renew());
    trusted_until_ = began + kLeaseTrusted;
    return {};
  }

  Loop& loop_;
  std::mutex mutex_;  // Over the next two.
  FolderLease lease_;
  bool resigning_ = false;
  std::condition_variable woken_;
  std::atomic<Duration> timeout_;
  std::atomic<Duration> insists_until_{};
  std::atomic<Duration> trusted_until_{};
  std::shared_ptr<Handlers> handlers_;
  std::unique_ptr<Worker> thread_;
};

}  // namespace

std::unique_ptr<Leadership> MakeFolderLeadership(Loop& loop, Disk& disk,
                                                 const ClusterConfig& config, uint32_t index) {
  return std::make_unique<FolderLeadership>(loop, disk, config, index);
}

}  // namespace drover
