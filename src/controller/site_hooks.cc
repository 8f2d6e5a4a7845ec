#include "controller/site_hooks.h"

#include <unistd.h>

#include <chrono>
#include <utility>

#include "base/log.h"
#include "controller/completion_file.h"
#include "controller/letters.h"
#include "core/job_stages.h"
#include "model/hook_variables.h"

namespace drover {
namespace {

using Kind = Errand::Kind;

constexpr size_t kMaxJobHooksAtOnce = 128;
constexpr Duration kCompletionScriptLimit = std::chrono::seconds(60);

std::pair<JobId, uint32_t> AttemptOf(const Job& job) { return {job.id, job.attempt}; }

Duration OrUnlimited(Duration limit) { return limit == Duration() ? kUnlimited : limit; }

std::string MailProgram(const ControllerHooks& hooks) {
  if (!hooks.mail_program.empty()) return hooks.mail_program;
  static const bool only_in_usr =
      access("/bin/mail", X_OK) != 0 && access("/usr/bin/mail", X_OK) == 0;
  return only_in_usr ? "/usr/bin/mail" : "/bin/mail";
}

bool WantsCheck(const Cluster& cluster, const NodeConfig& node) {
  const HealthCheck& health = cluster.config().hooks.health;
  uint64_t cpus = 0;
  const auto& by_node = cluster.index().by_node;
  if (const auto jobs = by_node.find(node.name); jobs != by_node.end()) {
    for (const JobId id : jobs->second) cpus += FindShare(*cluster.FindJob(id), node.name)->cpus;
  }
  if (cpus != 0) return cpus >= node.hardware.cpus ? health.on_allocated : health.on_mixed;
  return health.on_idle ||
         (health.on_undrained_idle && !cluster.RecordOf(node.name).condition.drain);
}

}  // namespace

// Mail and records go one at a time, so that they arrive in order.
SiteHooks::SiteHooks(IoLoop& loop, Turns& turns, Cluster& cluster)
    : loop_(loop),
      turns_(turns),
      cluster_(cluster),
      for_jobs_(MakeHookRunner(loop, kMaxJobHooksAtOnce)),
      for_mail_(MakeHookRunner(loop, 1)),
      for_completions_(MakeHookRunner(loop, 1)),
      for_reservations_(MakeHookRunner(loop, 1)),
      last_health_look_(loop.Uptime()) {}

void SiteHooks::Release() {
  const auto& waiting = cluster_.state().errands.waiting;
  for (auto next = waiting.upper_bound(last_started_); next != waiting.end(); ++next) {
    last_started_ = next->first;
    Start(next->second);
  }
  WriteCompletions();
}

void SiteHooks::Tick() {
  if (writing_ == Writing::kPaused) writing_ = Writing::kIdle;
  NoteReservations(cluster_);
  OrderHealthChecks();
}

void SiteHooks::Start(const Shared<Errand>& errand) {
  const ClusterConfig& config = cluster_.config();
  const ControllerHooks& hooks = config.hooks;
  if (errand->kind == Kind::kProlog || errand->kind == Kind::kEpilog) return RunForJob(errand);
  if (errand->kind == Kind::kMail) return SendMail(errand);
  if (errand->kind == Kind::kCompletion) {
    if (hooks.completion_log == CompletionLog::kFile) return unwritten_.push_back(errand);
    return Run(
        *for_completions_, errand,
        {.setting = "JobCompLoc",
         .program = hooks.completion_log == CompletionLog::kScript ? hooks.completion_place : "",
         .environment = CompletionVariables(**errand->job, config),
         .time_limit = kCompletionScriptLimit});
  }
  const bool begins = errand->kind == Kind::kReservationProlog;
  const NodeHooks& limits = config.node_settings.hooks;
  Run(*for_reservations_, errand,
      {.setting = begins ? "ResvProlog" : "ResvEpilog",
       .program = begins ? hooks.reservation_prolog : hooks.reservation_epilog,
       .arguments = {errand->reservation},
       .environment = {"SLURM_CONF=" + config.path,
                       "SLURM_CLUSTER_NAME=" + config.node_settings.cluster_name},
       .time_limit = OrUnlimited(begins ? limits.prolog_limit : limits.epilog_limit)});
}

void SiteHooks::Finish(const std::vector<uint64_t>& ids, bool failed) {
  turns_.Join();
  FinishErrands(cluster_, ids, failed);
}

void SiteHooks::Run(HookRunner& runner, const Shared<Errand>& errand, const Hook& hook) {
  const Hook named{.setting = hook.setting, .program = hook.program, .patterns = hook.patterns};
  const auto on_end = [this, errand, named](const HookOutcome& outcome) {
    const std::string failure = outcome.ok() ? "" : DescribeFailure(named, outcome);
    if (errand->kind == Kind::kMail && !outcome.started) {
      if (std::exchange(missing_mail_program_, named.program) != named.program)
        LogError("no mail is sent: {}", failure);
    } else if (!outcome.ok()) {
      LogError(
          "{}: {}",
          errand->job ? "job " + DisplayId(**errand->job) : "reservation " + errand->reservation,
          failure);
    }
    Finish({errand->id}, !outcome.ok());
    if (errand->kind != Kind::kProlog) return;
    if (const Shared<Errand> epilog = prologs_.extract(AttemptOf(**errand->job)).mapped())
      RunForJob(epilog);
  };
  if (hook.program.empty() && hook.patterns.empty()) return loop_.Post([on_end] { on_end({}); });
  runner.Run(hook, on_end);
}

void SiteHooks::RunForJob(const Shared<Errand>& errand) {
  const ClusterConfig& config = cluster_.config();
  const Job& job = **errand->job;
  const bool prolog = errand->kind == Kind::kProlog;
  if (prolog) {
    prologs_.try_emplace(AttemptOf(job));
  } else if (const auto running = prologs_.find(AttemptOf(job)); running != prologs_.end()) {
    running->second = errand;
    return;
  }
  Environment variables = HookVariables(job, config.node_settings.cluster_name, config.path);
  variables["SLURM_SCRIPT_CONTEXT"] = prolog ? "prolog_slurmctld" : "epilog_slurmctld";
  const NodeHooks& limits = config.node_settings.hooks;
  Run(*for_jobs_, errand,
      {.setting = prolog ? "PrologSlurmctld" : "EpilogSlurmctld",
       .environment = ToEntries(variables),
       .time_limit = OrUnlimited(prolog ? limits.prolog_limit : limits.epilog_limit),
       .patterns = prolog ? config.hooks.prologs : config.hooks.epilogs});
}

void SiteHooks::SendMail(const Shared<Errand>& errand) {
  Result<Hook> mail = MailOf(*errand, cluster_.config());
  if (!mail.ok()) {
    LogInfo("job {}: no mail is sent: {}", DisplayId(**errand->job), mail.error().message);
    return Run(*for_mail_, errand, {});
  }
  mail->program = MailProgram(cluster_.config().hooks);
  Run(*for_mail_, errand, *mail);
}

void SiteHooks::WriteCompletions() {
  if (unwritten_.empty() || writing_ != Writing::kIdle) return;
  const ClusterConfig& config = cluster_.config();
  std::vector<std::string> lines;
  std::vector<uint64_t> ids;
  for (const Shared<Errand>& errand : unwritten_) {
    lines.push_back(CompletionLine(**errand->job, config));
    ids.push_back(errand->id);
  }
  const auto on_written = [this, ids](const Status& written) {
    last_write_is_known_ = written.ok();
    writing_ = written.ok() ? Writing::kIdle : Writing::kPaused;
    const std::string failure = written.ok() ? "" : written.error().message;
    if (std::exchange(write_failure_, failure) != failure && !written.ok())
      LogError("records of completion wait until JobCompLoc can be written: {}", failure);
    if (!written.ok()) return;
    unwritten_.erase(unwritten_.begin(), unwritten_.begin() + std::ssize(ids));
    Finish(ids, false);
  };
  writing_ = Writing::kBusy;
  if (!writer_) writer_ = StartWorkerThread();
  const bool wanted = config.hooks.completion_log == CompletionLog::kFile;
  writer_->Run([&loop = loop_, path = config.hooks.completion_place, lines = std::move(lines),
                again = !last_write_is_known_, wanted, on_written] {
    const Status written = wanted ? AppendCompletions(path, lines, again) : Status();
    loop.Post([on_written, written] { on_written(written); });
  });
}

void SiteHooks::OrderHealthChecks() {
  const ClusterConfig& config = cluster_.config();
  const HealthCheck& health = config.hooks.health;
  const Duration now = loop_.Uptime();
  const Duration before = std::exchange(last_health_look_, now);
  if (health.program.empty() || health.interval == Duration()) return;
  for (int64_t place = 0; const NodeConfig& node : config.nodes) {
    const Duration lead =
        health.cycles ? health.interval * place++ / std::ssize(config.nodes) : Duration();
    const bool due = (now + lead) / health.interval != (before + lead) / health.interval;
    if (due && cluster_.PresenceOf(node.name).connected && WantsCheck(cluster_, node))
      cluster_.Send(node.name, CheckHealth{health.program});
  }
}

}  // namespace drover
