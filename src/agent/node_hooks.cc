#include "agent/node_hooks.h"

#include <chrono>
#include <utility>

#include "base/log.h"

namespace drover {
namespace {

constexpr size_t kMaxAtOnce = 8;
constexpr Duration kHealthCheckLimit = std::chrono::seconds(60);
constexpr Duration kUnkillableProgramLimit = std::chrono::seconds(300);

}  // namespace

NodeHookRunner::NodeHookRunner(IoLoop& loop, const std::string& node,
                               const std::string& config_path)
    : runner_(MakeHookRunner(loop, kMaxAtOnce)),
      variables_{"SLURMD_NODENAME=" + node, "SLURM_CONF=" + config_path} {}

void NodeHookRunner::CheckHealth(const std::string& program, std::function<void()> on_end) {
  if (program.empty()) return on_end();
  if (std::exchange(checking_, true)) return;
  const Hook hook{.setting = "HealthCheckProgram",
                  .program = program,
                  .environment = variables_,
                  .time_limit = kHealthCheckLimit};
  runner_->Run(hook, [this, hook, on_end = std::move(on_end)](const HookOutcome& outcome) {
    checking_ = false;
    if (!outcome.ok()) LogError("{}", DescribeFailure(hook, outcome));
    on_end();
  });
}

void NodeHookRunner::TellUnkillable(const std::string& program, const RunKey& run) {
  if (program.empty()) return;
  std::vector<std::string> variables = variables_;
  variables.push_back(fmt::format("SLURM_JOB_ID={}", run.job));
  variables.push_back(fmt::format("SLURM_JOBID={}", run.job));
  variables.push_back(fmt::format("SLURM_STEP_ID={}", Number(run.step)));
  variables.push_back(fmt::format("SLURM_STEPID={}", Number(run.step)));
  runner_->Run({.setting = "UnkillableStepProgram",
                .program = program,
                .environment = std::move(variables),
                .time_limit = kUnkillableProgramLimit});
}

}  // namespace drover
