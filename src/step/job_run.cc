#include "step/job_run.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "model/hook_variables.h"
#include "step/gpu_environment.h"
#include "step/private_folders.h"
#include "step/spool.h"

namespace drover {
namespace {

constexpr Duration kShortestRemovalPause{5};
constexpr Duration kLongestRemovalPause{1000};

Hook HookOf(const RunPlan& plan) {
  const NodeHooks& hooks = plan.settings.hooks;
  const bool prolog = plan.launch.run.step == StepId::kProlog;
  Environment variables =
      HookVariables(plan.job(), plan.settings.cluster_name, plan.context.config_path);
  variables["SLURMD_NODENAME"] = plan.context.node;
  variables["SLURM_SCRIPT_CONTEXT"] = prolog ? "prolog_slurmd" : "epilog_slurmd";
  // Outside the job's fence, GPUs have the node's numbers.
  RunPlan seen = plan;
  seen.launch.run.step = StepId::kBatch;
  seen.equipment.isolation.constrain_devices &= hooks.run_in_job;
  AddGpuVariables(seen, variables);
  const Duration limit = prolog ? hooks.prolog_limit : hooks.epilog_limit;
  const std::string lock_name = fmt::format("drover-{}/hooks.lock", plan.context.node);
  return {.setting = prolog ? "Prolog" : "Epilog",
          .environment = ToEntries(variables),
          .time_limit = limit == Duration() ? kUnlimited : limit,
          .patterns = prolog ? hooks.prologs : hooks.epilogs,
          .lock_file = hooks.serial ? JoinPath(plan.context.spool_folder, lock_name) : "",
          .cgroups = hooks.run_in_job
                         ? Enclosure(plan.equipment.isolation, plan.launch.run).Folders()
                         : std::vector<std::string>()};
}

}  // namespace

Status JobRun::Start() {
  const StepId step = plan_.launch.run.step;
  if (step == StepId::kExtern) return StartExtern();
  if (plan_.settings.hooks.run_in_job) RETURN_IF_ERROR(group_.Enclose());
  if (step == StepId::kProlog) {
    RETURN_IF_ERROR(MakePrivateFolders(plan_));
    RunScripts(on_end_);
    return {};
  }
  RunScripts([this](const std::string& failure) {
    RemoveEnclosures([this, failure](const std::string& left) {
      const Status cleared = RemovePrivateFolders(plan_);
      on_end_(!failure.empty() ? failure : cleared.ok() ? left : cleared.error().message);
    });
  });
  return {};
}

Status JobRun::StartExtern() {
  RETURN_IF_ERROR(group_.Enclose());
  if (geteuid() != 0) return {};
  Result<std::unique_ptr<LoginDoor>> door = LoginDoor::Open(loop_, plan_);
  if (door.ok()) {
    logins_ = *std::move(door);
  } else {
    LogError("job {} can take no logins: {}", plan_.job().id, door.error().message);
  }
  return {};
}

void JobRun::RunScripts(const OnEnd& then) {
  const Hook hook = HookOf(plan_);
  if (hook.patterns.empty()) return loop_.Post([then] { then(""); });
  runner_ = MakeHookRunner(loop_, 1);
  runner_->Run(hook, [hook, then](const HookOutcome& outcome) {
    then(outcome.ok() ? "" : DescribeFailure(hook, outcome));
  });
}

void JobRun::Stop() {
  if (std::exchange(stopping_, true)) return;
  if (plan_.launch.run.step == StepId::kExtern) {
    logins_.reset();
    loop_.Post([this] {
      RemoveEnclosures([this](const std::string& left) {
        BidNamespaceFarewell(plan_);
        on_end_(left);
      });
    });
  } else {
    KillScripts();
  }
}

// The warden may be yet to start. Once it has died, the run ends and this process with it.
void JobRun::KillScripts() {
  group_.tree().Kill({});
  loop_.After(kLongestRemovalPause, [this] { KillScripts(); });
}

void JobRun::RemoveEnclosures(const OnEnd& then) {
  stopped_at_ = loop_.Uptime();
  RetryRemoval(kShortestRemovalPause, then);
}

void JobRun::RetryRemoval(Duration pause, const OnEnd& then) {
  const Isolation& isolation = plan_.equipment.isolation;
  const RunKey& run = plan_.launch.run;
  bool removed = true;
  if (!isolation.trees.empty()) {
    const Result<Fd> lock = Spool(plan_.context.spool_folder, plan_.context.node).Lock();
    if (run.step == StepId::kEpilog)
      removed = Enclosure(isolation, {run.job, run.attempt, StepId::kProlog}).Remove();
    removed = Enclosure(isolation, run).Remove() && removed;
  }
  const Duration limit = plan_.settings.hooks.unkillable_limit;
  if (!removed && (limit == Duration() || loop_.Uptime() - stopped_at_ < limit)) {
    loop_.After(pause, [this, pause, then] {
      RetryRemoval(std::min(2 * pause, kLongestRemovalPause), then);
    });
    return;
  }
  then(removed ? ""
               : "SIGKILL did not end its logins, or what its hooks left running, within "
                 "UnkillableStepTimeout");
}

}  // namespace drover
