// What the controller knows of srun's step. Nothing that srun does depends on its answering.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/files.h"
#include "model/requests.h"
#include "wire/loop.h"

namespace drover {

// Asks the controller to end the step, for nodes that srun cannot tell itself. Waits only briefly:
// the supervisors give srun up by themselves a little later.
void CancelStep(const RunKey& step);

class StepWatcher {
 public:
  // `on_status` runs on the loop: for each failure of nodes, and when the step has ended.
  StepWatcher(Loop& loop, const RunKey& step, std::function<void(const StepStatus&)> on_status);
  ~StepWatcher();

  // CancelStep(), on another thread.
  void Cancel();
  // Call it at most once. `on_answer` runs on the loop, with nothing if the controller can't say.
  void AskIfJobIsEnding(std::function<void(std::optional<bool>)> on_answer);

 private:
  void Watch();

  Loop& loop_;
  RunKey step_;
  std::function<void(const StepStatus&)> on_status_;
  Fd interrupt_;
  std::unique_ptr<Worker> watcher_;
  std::unique_ptr<Worker> canceller_;
  std::unique_ptr<Worker> asker_;
};

}  // namespace drover
