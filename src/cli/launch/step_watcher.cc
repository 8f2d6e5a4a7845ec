#include "cli/launch/step_watcher.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <chrono>
#include <tuple>

#include "wire/client.h"
#include "wire/io_loop.h"

namespace drover {
namespace {

constexpr int kRetryPauseMs = 500;
constexpr Duration kCancelPatience = std::chrono::seconds(2);

std::optional<bool> IsJobEnding(const RunKey& step, const Fd& interrupt) {
  Result<Client> client = Client::Open();
  if (!client.ok()) return std::nullopt;
  client->InterruptOn(interrupt.get());
  client->TryOnlyOnce();
  const Result<JobStatus> status = client->Call(AwaitJob{step.job, AwaitJob::Until::kNow});
  if (!status.ok()) return std::nullopt;
  return HasEnded(status->row.job->state) || status->row.job->attempt != step.attempt;
}

}  // namespace

void CancelStep(const RunKey& step) {
  Result<Client> client = Client::Open();
  if (!client.ok()) return;
  client->SetPatience(kCancelPatience);
  std::ignore = client->Call(ControlJobs{.action = ControlJobs::Action::kCancel,
                                         .filter = {.jobs = {{step.job, {}, step.step}}}});
}

StepWatcher::StepWatcher(Loop& loop, const RunKey& step,
                         std::function<void(const StepStatus&)> on_status)
    : loop_(loop),
      step_(step),
      on_status_(std::move(on_status)),
      interrupt_(eventfd(0, EFD_CLOEXEC)) {
  if (!interrupt_.valid()) return;
  watcher_ = StartWorkerThread();
  watcher_->Run([this] { Watch(); });
}

StepWatcher::~StepWatcher() { eventfd_write(interrupt_.get(), 1); }

void StepWatcher::Watch() {
  Result<Client> client = Client::Open();
  if (!client.ok()) return;
  client->InterruptOn(interrupt_.get());
  AwaitStep question{.step = step_};
  while (true) {
    Result<StepStatus> status = client->Call(question);
    if (!status.ok() && status.error().code == ErrorCode::kNoSuchJob) status = StepStatus{true};
    if (!status.ok()) {
      pollfd interrupted{.fd = interrupt_.get(), .events = POLLIN};
      if (poll(&interrupted, 1, kRetryPauseMs) > 0) return;
      continue;
    }
    loop_.Post([this, news = *status] { on_status_(news); });
    if (status->ended) return;
    question.known_failed.insert(question.known_failed.end(), status->failed_nodes.begin(),
                                 status->failed_nodes.end());
  }
}

void StepWatcher::Cancel() {
  if (canceller_) return;
  canceller_ = StartWorkerThread();
  canceller_->Run([this] { CancelStep(step_); });
}

void StepWatcher::AskIfJobIsEnding(std::function<void(std::optional<bool>)> on_answer) {
  asker_ = StartWorkerThread();
  asker_->Run([this, on_answer = std::move(on_answer)] {
    loop_.Post([on_answer, answer = IsJobEnding(step_, interrupt_)] { on_answer(answer); });
  });
}

}  // namespace drover
