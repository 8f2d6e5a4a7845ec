// Jobs that run, and what ended the others.
#include <algorithm>
#include <csignal>

#include "base/memory_size.h"
#include "base/signal_names.h"
#include "core/explain_parts.h"
#include "core/explain_power.h"
#include "core/reservations.h"
#include "model/federated_job.h"

namespace drover::explain {
namespace {

// Slurm's mark for it. There is no such signal.
constexpr ExitStatus kOutOfMemoryExit = {.signal = 125};

std::vector<std::string> NodesOf(const Job& job) {
  std::vector<std::string> nodes;
  nodes.reserve(job.allocation.size());
  for (const NodeShare& share : job.allocation) nodes.push_back(share.node);
  return nodes;
}

std::string SignalText(uint32_t signal) {
  const int number = static_cast<int>(signal);
  const std::string_view meaning = number == SIGSEGV || number == SIGBUS ? ", a bad memory access"
                                   : number == SIGABRT ? ", which a program sends itself to give up"
                                   : number == SIGILL  ? ", an instruction that the CPU lacks"
                                                       : "";
  return fmt::format("signal {} ({}){}", signal, SignalName(number), meaning);
}

std::string ExitText(ExitStatus exit) {
  if (exit == kOutOfMemoryExit) return "ran out of memory";
  if (exit.signal != 0) return "was killed by " + SignalText(exit.signal);
  std::string text = fmt::format("exited with code {}", exit.code);
  if (exit.code == 126) return text + ", a shell's code for a file that cannot be run";
  if (exit.code == 127) return text + ", a shell's code for a command that was not found";
  if (exit.code <= 128 || exit.code > 128 + SIGSYS) return text;
  return text + ", a shell's code for a program killed by " + SignalText(exit.code - 128);
}

void ExplainMemory(Explanation& answer, const Job& job) {
  uint64_t limit_mib = 0;
  uint64_t peak_mib = 0;
  for (const NodeShare& share : job.allocation) limit_mib = std::max(limit_mib, share.memory_mib);
  const uint64_t job_mib = limit_mib;
  std::string whose = "its";
  for (const Shared<Step>& step : job.steps) {
    if (step->nodes.empty()) continue;
    const Figure& resident = step->usage.resident_bytes;
    peak_mib =
        std::max(peak_mib, std::max(resident.max, resident.total / step->nodes.size()) >> 20);
    const uint64_t own = step->nodes.front().memory_mib;
    if (step->state != JobState::kOutOfMemory || own == 0 || own >= limit_mib) continue;
    limit_mib = own;
    whose = fmt::format("step {}'s", StepName(step->id));
  }
  Finding& finding = Say(answer, "out_of_memory",
                         fmt::format("Job {} ran out of memory: {} limit was {} per node.",
                                     answer.job, whose, FormatMemory(limit_mib)),
                         {NumberFact("limit_mib", limit_mib)});
  if (peak_mib != 0) {
    finding.facts.push_back(NumberFact("peak_mib", peak_mib));
    finding.text.pop_back();
    finding.text += fmt::format(", and the last peak measured was {}.", FormatMemory(peak_mib));
  }
  answer.remedies.push_back({.kind = "memory",
                             .text = limit_mib < job_mib ? "Give that srun more memory"
                                                         : "Submit it with more memory, such as",
                             .option = fmt::format("--mem={}M", 2 * limit_mib)});
}

// Where the step is still under way.
std::vector<std::string> NodesOf(const Job& job, StepId id) {
  std::vector<std::string> nodes;
  const Step* step = FindStep(job, id);
  if (step == nullptr) return nodes;
  for (const StepNode& part : step->nodes) {
    if (!part.ended) nodes.push_back(part.node);
  }
  return nodes;
}

void ExplainProlog(Inquiry& inquiry, const Job& job) {
  const std::vector<std::string> nodes = NodesOf(job, StepId::kProlog);
  inquiry.Say("prolog",
              fmt::format("Job {} is waiting for the site's {}.", inquiry.answer.job,
                          nodes.empty() ? "PrologSlurmctld" : "Prolog on " + Hosts(nodes)));
}

std::string WhyCompleting(const Job& job) {
  const auto is_stopping = [](const Shared<Step>& step) {
    return !IsHook(step->id) && !HasEnded(step->state);
  };
  if (std::ranges::none_of(job.steps, is_stopping)) {
    for (const auto& [id, name] :
         {std::pair(StepId::kProlog, "Prolog"), {StepId::kEpilog, "Epilog"}}) {
      if (const std::vector<std::string> nodes = NodesOf(job, id); !nodes.empty())
        return fmt::format("The site's {} is still running on {}", name, Hosts(nodes));
    }
    if (job.stage == JobStage::kControllerEpilog)
      return "The site's EpilogSlurmctld is still running";
  }
  return "Its processes are still being stopped";
}

void ExplainEnd(Explanation& answer, const Job& job) {
  const auto say = [&](std::string kind, const std::string& what, std::vector<Fact> facts = {}) {
    if (!job.detail.empty()) facts.push_back(TextFact("detail", job.detail));
    Say(answer, std::move(kind), fmt::format("Job {} {}.", answer.job, what), std::move(facts));
  };
  const std::string detail = job.detail.empty() ? "" : ": " + job.detail;
  const std::string_view program = job.request->kind == JobKind::kBatch ? "script" : "command";
  if (job.state == JobState::kOutOfMemory && IsAway(job)) {
    say("out_of_memory", "ran out of memory");
  } else if (job.state == JobState::kOutOfMemory) {
    ExplainMemory(answer, job);
  } else if (job.state == JobState::kCompleted) {
    say("completed", "completed successfully");
  } else if (job.reason == Reason::kInactiveLimit) {
    say("abandoned", "was ended because its srun or salloc had gone");
  } else if (job.state == JobState::kTimeout && job.detail.empty()) {
    say("time_limit", "was stopped at its time limit of " + Spoken(job.time_limit),
        {SecondsFact("limit_s", job.time_limit)});
  } else if (job.state == JobState::kTimeout) {
    say("time_limit", "ran out of time" + detail, {SecondsFact("limit_s", job.time_limit)});
  } else if (job.state == JobState::kNodeFail) {
    say("node_failure", "was lost to a failure of the cluster" + detail);
  } else if (job.state == JobState::kPreempted) {
    say("preempted", fmt::format("was preempted, to make way for job {}", job.preemption.by),
        {NumberFact("by_job", Number(job.preemption.by))});
  } else if (job.state == JobState::kDeadline) {
    say("deadline", "was ended because it could not meet its deadline");
    answer.findings.back().time = job.request->resources.deadline;
  } else if (job.reason == Reason::kJobLaunchFailure) {
    say("launch_failure", "could not be launched" + detail);
  } else if (job.state == JobState::kRequeued) {
    say("requeued", "was stopped, to be run again");
  } else if (job.state == JobState::kCancelled && job.cancelled_by) {
    say("cancelled", "was cancelled " + ByText(*job.cancelled_by) + detail,
        {ByFact(*job.cancelled_by)});
  } else if (job.state == JobState::kCancelled && CanNeverBeFulfilled(job.dependencies)) {
    say("dependency", "was cancelled because it could never start, with the dependency " +
                          FormatDependencies(job.dependencies));
  } else if (job.state == JobState::kCancelled) {
    say("cancelled", "was cancelled" + detail);
  } else {
    say(job.exit.signal != 0 ? "signal" : "exit_code",
        fmt::format("failed: its {} {}{}", program, ExitText(job.exit), detail),
        {NumberFact("exit_code", job.exit.code), NumberFact("signal", job.exit.signal)});
  }
}

// Its kind, and what follows "its last run".
std::pair<std::string, std::string> EndOf(const Inquiry& inquiry, const EarlierRun& run) {
  const std::string detail = run.detail.empty() ? "" : ": " + run.detail;
  if (run.state == JobState::kPreempted)
    return {"preempted", "was preempted by " + inquiry.Mention(run.preempted_by)};
  if (run.state == JobState::kNodeFail) {
    return {"node_failure",
            "was lost to a failure of the cluster" + (inquiry.hidden.nodes ? "" : detail)};
  }
  if (run.state == JobState::kCompleted) return {"completed", "completed"};
  if (run.state == JobState::kTimeout) return {"time_limit", "ran out of time"};
  if (run.state == JobState::kCancelled) return {"cancelled", "was cancelled"};
  if (run.reason == Reason::kJobLaunchFailure) return {"launch_failure", "could not be launched"};
  if (Succeeded(run.exit)) return {"requeued", "was stopped"};
  return {run.exit.signal != 0 ? "signal" : "exit_code", ExitText(run.exit)};
}

// When the end of its reservation stops it, if that comes before its own limit.
std::optional<Time> EarlyCurfew(const Cluster& cluster, const Job& job) {
  const auto found = cluster.state().reservations.find(job.started.reservation);
  if (found == cluster.state().reservations.end()) return std::nullopt;
  const std::optional<Time> curfew = Curfew(cluster, found->second);
  return job.time_limit >= kUnlimited || curfew < LimitTime(job, cluster.now()) ? curfew
                                                                                : std::nullopt;
}

}  // namespace

void ExplainRequeues(Inquiry& inquiry, const Job& job) {
  if (job.attempt == 0) return;
  Finding& finding = inquiry.Say("requeued", "It has been requeued " + Counted(job.attempt, "time"),
                                 {NumberFact("times", job.attempt)});
  if (job.earlier_run) {
    const EarlierRun& run = **job.earlier_run;
    auto [kind, words] = EndOf(inquiry, run);
    finding.text += fmt::format("; {} ago its last run {}",
                                Spoken(inquiry.cluster.now() - run.end_time), words);
    finding.facts.push_back(TextFact("why", std::move(kind)));
    if (run.state == JobState::kPreempted && inquiry.Visible(run.preempted_by))
      finding.facts.push_back(NumberFact("by_job", Number(run.preempted_by)));
  }
  finding.text += fmt::format(". sacct -D -j {} shows each run.", inquiry.answer.job);
}

void ExplainRunning(Inquiry& inquiry, const Job& job) {
  if (job.stage == JobStage::kAwaitingNodes) return ExplainConfiguring(inquiry, job);
  if (job.stage != JobStage::kLaunched) ExplainProlog(inquiry, job);
  const Time now = inquiry.cluster.now();
  const std::string& id = inquiry.answer.job;
  const Preemption& preemption = job.preemption;
  const bool suspended = job.state == JobState::kSuspended;
  if (suspended) {
    inquiry.Say(
        "suspended",
        preemption.by == JobId::kNone
            ? fmt::format("Job {} was suspended by an administrator, who can resume it.", id)
            : fmt::format("Job {} is suspended to make way for {}, and will then go on.", id,
                          inquiry.Mention(preemption.by)));
  } else if (preemption.by != JobId::kNone) {
    inquiry
        .Say("preempting",
             fmt::format("Job {} must make way for {} {}.", id, inquiry.Mention(preemption.by),
                         FromNow(preemption.due, now)))
        .time = preemption.due;
  } else if (job.stopped) {
    inquiry.Say("stopped", fmt::format("Job {} was sent SIGSTOP, and its time still counts.", id));
    inquiry.answer.remedies.push_back({"continue", "Let it go on", "scancel --signal=CONT " + id});
  }
  const bool first = inquiry.answer.findings.empty();
  inquiry
      .Say("running",
           fmt::format("{} on {}, and started {} ago.",
                       first ? fmt::format("Job {} is running", id) : "It is", Hosts(NodesOf(job)),
                       Spoken(now - job.start_time)),
           {TextFact("nodes", NodeList(job)), TextFact("partition", job.partition),
            SecondsFact("run_s", RunTime(job, now))})
      .time = job.start_time;
  inquiry.Say(
      "waited",
      fmt::format("It has {} in partition {}, for which it waited {}.", SizeText(Allocated(job)),
                  job.partition, Spoken(job.start_time - job.submit_time)),
      {SecondsFact("wait_s", job.start_time - job.submit_time),
       FlagFact("backfilled", job.started.backfilled)});
  if (const std::optional<Time> curfew = EarlyCurfew(inquiry.cluster, job)) {
    inquiry
        .Say("ends", fmt::format("It ends with its reservation {}, so it has {} left.",
                                 job.started.reservation, Spoken(*curfew - now)))
        .time = *curfew;
  } else if (job.time_limit >= kUnlimited) {
    inquiry.Say("no_time_limit", "It has no time limit.");
  } else if (!suspended) {
    inquiry
        .Say("ends",
             fmt::format("Its time limit is {}, so it has {} left.", Spoken(job.time_limit),
                         Spoken(LimitTime(job, now) - now)),
             {SecondsFact("limit_s", job.time_limit)})
        .time = LimitTime(job, now);
  }
  ExplainRequeues(inquiry, job);
}

void ExplainEnded(Explanation& answer, const Job& job, Time now) {
  ExplainEnd(answer, job);
  const bool by_itself = job.state == JobState::kCompleted || job.state == JobState::kFailed;
  if (by_itself && !Succeeded(job.derived_exit) && job.derived_exit != job.exit) {
    Say(answer, "step_failed",
        fmt::format("One of its steps {}; sacct -j {} shows which.", ExitText(job.derived_exit),
                    answer.job),
        {NumberFact("exit_code", job.derived_exit.code),
         NumberFact("signal", job.derived_exit.signal)});
  }
  const std::string ago = Spoken(now - job.end_time);
  if (IsAway(job)) {
    const std::string& holder = PartOf(job)->holder;
    Say(answer, "ended_elsewhere",
        fmt::format("It ran on cluster {0}, and ended {1} ago; sacct -M {0} has more.", holder,
                    ago),
        {TextFact("cluster", holder)})
        .time = job.end_time;
    return;
  }
  Say(answer, "ended",
      HasStarted(job) ? fmt::format("It ran for {} on {}, and ended {} ago.",
                                    Spoken(RunTime(job, now)), Hosts(NodesOf(job)), ago)
                      : fmt::format("It never started{}, and ended {} ago.",
                                    job.attempt == 0 ? "" : " after its last requeue", ago),
      {TextFact("nodes", NodeList(job)), SecondsFact("run_s", RunTime(job, now)),
       SecondsFact("wait_s", job.start_time - job.submit_time)})
      .time = job.end_time;
  if (answer.state == StateName(JobState::kCompleting)) {
    Say(answer, "completing",
        fmt::format("{}{}.", WhyCompleting(job),
                    job.requeue_when_stopped ? ", and then it will be queued again" : ""));
  }
}

}  // namespace drover::explain
