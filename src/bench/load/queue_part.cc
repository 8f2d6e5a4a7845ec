// A long queue on full nodes: the controller's memory, and its return from kill -9.
#include <algorithm>

#include "base/text.h"
#include "bench/load/figures.h"
#include "bench/load/parts.h"
#include "bench/load/repeated_command.h"
#include "bench/load/rig.h"

namespace drover::load {
namespace {

constexpr double kMemoryTargetMegabytes = 1500;
constexpr double kServiceTargetSeconds = 5;
constexpr double kAgentsTargetSeconds = 30;

double Growth(const Use& from, const Use& to) {
  return static_cast<double>(to.resident_bytes) - static_cast<double>(from.resident_bytes);
}

void ShowMemory(std::string_view when, const Use& use) {
  Show(fmt::format("Resident memory {}, MB", when),
       static_cast<double>(use.resident_bytes) / kMegabyte, AtMost(kMemoryTargetMegabytes));
  Show("  and at its peak, MB", static_cast<double>(use.peak_resident_bytes) / kMegabyte,
       AtMost(kMemoryTargetMegabytes));
}

// Returns how many lines it printed.
Result<uint64_t> TimeListing(Rig& rig, std::string_view name, std::vector<std::string> words) {
  words.front() = JoinPath(rig.options().bin, words.front());
  RepeatedCommand command({.words = [words](uint64_t) { return words; },
                           .config_path = rig.controller().config_path(),
                           .most_rounds = 1});
  RETURN_IF_ERROR(rig.Until(words.front(), [&] { return command.stopped(); }));
  const RepeatedCommand::Run& run = command.Finish().front();
  RETURN_IF_ERROR(run.output);
  Show(name, run.milliseconds);
  return static_cast<uint64_t>(std::ranges::count(*run.output, '\n'));
}

Status TimeListings(Rig& rig) {
  ASSIGN_OR_RETURN(const uint64_t nodes, TimeListing(rig, "sinfo -N, ms", {"sinfo", "-hN"}));
  if (nodes != rig.options().nodes) return Fail("sinfo lists {} nodes", nodes);
  const std::string uid = std::to_string(UserNumbered(0).owner.uid);
  RETURN_IF_ERROR(TimeListing(rig, "squeue -u, ms", {"squeue", "-u", uid}));
  return {};
}

// Returns the seconds until it was back in service.
Result<double> KillAndReturn(Rig& rig) {
  const Stopwatch watch;
  RETURN_IF_ERROR(rig.Restart());
  const double restarted = watch.seconds();
  const uint64_t serial = rig.book().Open();
  const std::string name = fmt::format("probe-{}", serial);
  std::vector<std::string> words = {rig.options().bin + "/sbatch", "--parsable",
                                    "--job-name=" + name, "--wrap=echo " + name};
  RepeatedCommand sbatch({.words = [words](uint64_t) { return words; },
                          .config_path = rig.controller().config_path(),
                          .most_rounds = 1});
  RepeatedCommand sinfo(
      {.words = [&](uint64_t) { return std::vector{rig.options().bin + "/sinfo"}; },
       .config_path = rig.controller().config_path(),
       .most_rounds = 1});
  // This one also waits behind the agents' handshakes in this process, which no real one would.
  const std::unique_ptr<UserLink> link = rig.NewLink(UserNumbered(0));
  double relayed = 0;
  rig.Submit(*link, 0, [&] { relayed = watch.seconds(); });
  RETURN_IF_ERROR(rig.Until("the nodes to return", [&] {
    return relayed > 0 && sbatch.stopped() && sinfo.stopped() && rig.nodes().AllWelcomed();
  }));
  const RepeatedCommand::Run& run = sbatch.Finish().front();
  RETURN_IF_ERROR(run.output);
  ASSIGN_OR_RETURN(const uint64_t id, ParseUnsigned(Trim(*run.output)));
  rig.book().Accepted(serial, JobId{id});
  const double service = restarted + run.milliseconds / 1e3;
  Show("From kill -9 until sbatch has its answer, s", service, AtMost(kServiceTargetSeconds));
  const RepeatedCommand::Run& query = sinfo.Finish().front();
  RETURN_IF_ERROR(query.output);
  Show("  until sinfo has, which waits for the whole scheduler, s",
       restarted + query.milliseconds / 1e3, AtMost(kServiceTargetSeconds));
  Show("  until a job that is relayed among the agents has, s", relayed);
  Show("  until all agents are back, s", watch.seconds(), AtMost(kAgentsTargetSeconds));
  const Use use = rig.controller().Measure();
  Show("  the controller's processor time until then, s", use.cpu_seconds);
  ShowMemory("after that", use);
  return service;
}

}  // namespace

Result<QueueCosts> MeasureQueue(const Options& options) {
  fmt::print("queue: {} pending jobs of {} users, on {} full nodes\n", options.jobs, options.users,
             options.nodes);
  ASSIGN_OR_RETURN(const std::unique_ptr<Rig> rig, Rig::Start(options, kUnlimited));
  const Use empty = rig->controller().Measure();
  Show("Memory for a node's connection and registration, kB",
       Growth(rig->bare_use(), empty) / options.nodes / 1e3);
  Show("Processor time for those, us",
       (empty.cpu_seconds - rig->bare_use().cpu_seconds) * 1e6 / options.nodes);

  RETURN_IF_ERROR(rig->FillQueue(options.jobs));
  const Use full = rig->controller().Measure();
  const auto jobs = static_cast<double>(rig->book().accepted());
  QueueCosts costs{Growth(empty, full) / jobs, (full.cpu_seconds - empty.cpu_seconds) * 1e6 / jobs};
  Show("Running jobs", static_cast<double>(rig->book().started()));
  Show("Processor time to queue a job, us", costs.cpu_microseconds_a_job);
  Show("Memory a job, bytes", costs.bytes_a_job);
  ShowMemory("with the whole queue", full);
  Show("Log, snapshots and scripts on disk, MB",
       static_cast<double>(rig->controller().StateBytes()) / kMegabyte);

  ASSIGN_OR_RETURN(const double service, KillAndReturn(*rig));
  costs.restart_microseconds_a_job = service * 1e6 / jobs;
  RETURN_IF_ERROR(TimeListings(*rig));
  RETURN_IF_ERROR(rig->CheckQueue());
  RETURN_IF_ERROR(rig->CheckHistory());
  fmt::print("  All {} jobs are in the queue and the history, and none started twice.\n",
             rig->book().accepted());
  return costs;
}

}  // namespace drover::load
