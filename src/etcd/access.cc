#include "etcd/access.h"

#include <fcntl.h>

#include <condition_variable>
#include <csignal>
#include <ctime>
#include <mutex>
#include <thread>
#include <utility>

#include "base/files.h"
#include "base/random.h"
#include "etcd/gateway_line.h"

namespace drover {
namespace {

constexpr size_t kRealChunkBytes = size_t{256} << 10;

class RepeatingThread final : public EtcdAccess::Repeater {
 public:
  explicit RepeatingThread(std::function<Duration()> step) : step_(std::move(step)) {
    // Signals are for the loop's thread.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread_ = std::thread([this] { Run(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~RepeatingThread() override {
    Raise(ending_);
    thread_.join();
  }

  void Wake() override { Raise(woken_); }

 private:
  void Raise(bool& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_one();
  }

  void Run() {
    for (Duration wait{};; wait = step_()) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, wait, [this] { return woken_ || ending_; });
      if (ending_) return;
      woken_ = false;
    }
  }

  const std::function<Duration()> step_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool ending_ = false;
  std::thread thread_;
};

class RealEtcdAccess final : public EtcdAccess {
 public:
  using EtcdAccess::EtcdAccess;

  size_t chunk_bytes() const override { return kRealChunkBytes; }

  // Only loading libcurl can fail, and OpenEtcdAccess() has done that.
  std::unique_ptr<EtcdLine> OpenLine() override { return *OpenGatewayLine(config()); }

  Duration Uptime() const override {
    timespec now = {};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec / 1'000'000);
  }

  Time Now() const override { return WallClockNow(); }
  void Pause(Duration length) override { std::this_thread::sleep_for(length); }
  std::string Random(size_t bytes) override { return RandomBytes(bytes); }

  std::unique_ptr<Repeater> Repeat(std::function<Duration()> step) override {
    return std::make_unique<RepeatingThread>(std::move(step));
  }
};

}  // namespace

Result<std::unique_ptr<EtcdAccess>> OpenEtcdAccess(const EtcdConfig& config,
                                                   const std::string& cluster) {
  for (const std::string& path :
       {config.authority_file, config.certificate_file, config.key_file}) {
    if (path.empty()) continue;
    if (const Result<Fd> file = OpenFile(path, O_RDONLY); !file.ok())
      return Fail("DroverEtcdParameters: {}", file.error().message);
  }
  RETURN_IF_ERROR(OpenGatewayLine(config));
  return std::unique_ptr<EtcdAccess>(std::make_unique<RealEtcdAccess>(config, cluster));
}

}  // namespace drover
