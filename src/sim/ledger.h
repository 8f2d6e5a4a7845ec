// What really happened in a simulated cluster, kept outside it, and the invariants that follow.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/node_orders.h"
#include "model/requests.h"
#include "sim/timeline.h"

namespace drover::sim {

// Jobs and steps are known by their names, which users make unique, since ids are on trial.
class Ledger {
 public:
  struct Submission {
    SubmitJob request;
    std::string needs_success_of;  // The name of a job.
    JobId accepted_as = JobId::kNone;
    // Set as soon as a user asks, whatever comes of it.
    bool cancelled = false;
    bool requeued = false;
    bool suspended = false;
  };

  struct Run {
    Shared<Job> job;
    Time start_time;
    bool live = true;
    bool told_to_stop = false;
    std::optional<Exited> exited;
  };

  Ledger(const Timeline& timeline, const ClusterConfig& config)
      : timeline_(timeline), config_(config) {}

  // Keeps the first.
  void Violated(const std::string& invariant);
  const std::optional<std::string>& violation() const { return violation_; }

  Submission& submission(const std::string& name) { return submissions_[name]; }
  void Accepted(const std::string& name, JobId id);
  void Refused(const std::string& name, const Error& why);
  void Started(const std::string& node, const Launch& order);
  void ToldToStop(const std::string& node, const RunKey& run);
  // `exited` is none if the node crashed.
  void Ended(const std::string& node, const RunKey& run, const std::optional<Exited>& exited);
  // The controller has, or may have, good reason to give up on the node just now.
  void Troubled(const std::string& node) { troubles_[node].insert(timeline_.Now()); }

  std::vector<Shared<Job>> RunningBatchJobs() const;
  // All there have been, by job and attempt.
  std::vector<Run> BatchRuns() const;
  size_t accepted_count() const { return accepted_.size(); }
  size_t run_count() const { return runs_.size(); }

  // Once all is quiet. `history` has every attempt, with its steps.
  void Audit(const std::vector<JobRow>& queue, const std::vector<HistoryRow>& history);

 private:
  using Task = std::pair<std::string, uint32_t>;  // A job's name, and a number if it is an array.

  void CheckLaunch(const Launch& order);
  void CheckCapacity(const std::string& node);
  bool WasTroubled(const std::string& node, Time from, Time to) const;
  bool WasTroubled(const Job& job, Time until) const;
  void AuditIds(const std::vector<HistoryRow>& history);
  void AuditAttempt(const Job& job);
  void AuditStep(const Job& job, const Step& step);
  void AuditRecords(const std::vector<JobRow>& queue, const std::vector<HistoryRow>& history);

  const Timeline& timeline_;
  const ClusterConfig& config_;
  std::optional<std::string> violation_;
  std::map<std::string, Submission> submissions_;
  std::map<JobId, std::string> accepted_;
  std::map<std::pair<RunKey, std::string>, Run> runs_;  // The string is the node.
  std::set<std::pair<Task, uint32_t>> attempts_begun_;
  std::map<std::string, RunKey> steps_;
  std::set<std::string> succeeded_;
  std::map<std::string, std::set<Time>> troubles_;
};

}  // namespace drover::sim
