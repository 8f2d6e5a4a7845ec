// A real controller with its pretended nodes and its users: what each part of the benchmark runs
// on.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "bench/load/controller_process.h"
#include "bench/load/job_book.h"
#include "bench/load/pretend_nodes.h"
#include "bench/load/user_link.h"
#include "bench/load/workload.h"
#include "wire/io_loop.h"
#include "wire/tls.h"

namespace drover::load {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

class Rig {
 public:
  // Starts the controller, loads the accounts, and waits until each node has registered.
  static Result<std::unique_ptr<Rig>> Start(const Options& options, Duration run_length);

  // Runs the loop until `done`, which is asked every few milliseconds. Fails at the first fault,
  // and if for minutes no job or listing gets further.
  Status Until(const std::string& what, const std::function<bool()>& done);

  std::unique_ptr<UserLink> NewLink(Caller caller);
  // `then` is called once it is accepted.
  void Submit(UserLink& link, uint32_t user, std::function<void()> then);
  // The users submit in turn whenever `wanted`, which is told how many submissions are under way,
  // until `done` and all are answered.
  Status SubmitUntil(const std::function<bool(uint64_t under_way)>& wanted,
                     const std::function<bool()>& done);
  // Until the nodes are full and this many jobs wait.
  Status FillQueue(uint64_t pending);

  // As whoever runs the benchmark, and so the cluster.
  template <class T>
  Status Ask(T request, const std::function<void(const typename T::Reply&)>& on_part) {
    admin_->Ask(FrameOf(Request(std::move(request))), [&](std::string_view frame, bool) {
      ++parts_;
      const auto part = ReplyIn<typename T::Reply>(frame);
      part.ok() ? on_part(*part) : book_.Fault(part.error());
    });
    return Until("an answer", [this] { return !admin_->busy(); });
  }

  // Each job that was accepted must be there once, as it was seen here.
  Status CheckHistory();
  Status CheckQueue();
  // Kills the controller, and starts another at once.
  Status Restart();

  const Options& options() const { return options_; }
  const Caller& administrator() const { return administrator_; }
  ControllerProcess& controller() { return *controller_; }
  JobBook& book() { return book_; }
  PretendNodes& nodes() { return *nodes_; }
  // Before any node had registered.
  const Use& bare_use() const { return bare_use_; }

 private:
  explicit Rig(const Options& options);
  Status Open(Duration run_length);
  DialController Dialler();

  const Options options_;
  const Caller administrator_;
  const std::unique_ptr<IoLoop> loop_ = IoLoop::Create();
  std::unique_ptr<Tls> tls_;
  std::unique_ptr<ControllerProcess> controller_;
  Workload workload_;
  JobBook book_;
  std::unique_ptr<PretendNodes> nodes_;
  std::unique_ptr<UserLink> admin_;
  std::vector<std::unique_ptr<UserLink>> users_;
  std::deque<uint32_t> idle_users_;
  uint64_t parts_ = 0;
  Use bare_use_;
};

}  // namespace drover::load
