// The site's programs that an agent runs itself: HealthCheckProgram and UnkillableStepProgram.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/hook_runner.h"
#include "model/ids.h"

namespace drover {

class NodeHookRunner {
 public:
  NodeHookRunner(IoLoop& loop, const std::string& node, const std::string& config_path);

  // Does nothing while the last check runs. Either program may be empty.
  void CheckHealth(const std::string& program, std::function<void()> on_end);
  void TellUnkillable(const std::string& program, const RunKey& run);

 private:
  const std::unique_ptr<HookRunner> runner_;
  const std::vector<std::string> variables_;
  bool checking_ = false;
};

}  // namespace drover
