// Carries out the errands that the state machine has logged, and orders the health checks.
//
// An errand is done at least once: one that was under way when the controller ended is done again.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/turns.h"
#include "core/cluster.h"
#include "daemon/hook_runner.h"
#include "wire/io_loop.h"

namespace drover {

class SiteHooks {
 public:
  SiteHooks(IoLoop& loop, Turns& turns, Cluster& cluster);

  // After a turn's commit: starts the new errands.
  void Release();
  // About once a second, within a turn.
  void Tick();

 private:
  void Start(const Shared<Errand>& errand);
  void Finish(const std::vector<uint64_t>& ids, bool failed);
  // `hook` may have no program, if the settings have changed.
  void Run(HookRunner& runner, const Shared<Errand>& errand, const Hook& hook);
  void RunForJob(const Shared<Errand>& errand);
  void SendMail(const Shared<Errand>& errand);
  void WriteCompletions();
  void OrderHealthChecks();

  IoLoop& loop_;
  Turns& turns_;
  Cluster& cluster_;
  uint64_t last_started_ = 0;
  // Each kind has its own, so that a mail program that hangs keeps no job from starting.
  const std::unique_ptr<HookRunner> for_jobs_;
  const std::unique_ptr<HookRunner> for_mail_;
  const std::unique_ptr<HookRunner> for_completions_;
  const std::unique_ptr<HookRunner> for_reservations_;
  // The attempts at jobs whose prolog is running, each with the epilog that waits for it.
  std::map<std::pair<JobId, uint32_t>, Shared<Errand>> prologs_;
  std::string missing_mail_program_;  // Which has been logged.
  std::vector<Shared<Errand>> unwritten_;
  enum class Writing : uint8_t { kIdle, kBusy, kPaused } writing_ = Writing::kIdle;
  bool last_write_is_known_ = false;
  std::string write_failure_;
  Duration last_health_look_;
  std::unique_ptr<Worker> writer_;
};

}  // namespace drover
