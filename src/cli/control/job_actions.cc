#include "cli/control/job_actions.h"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/members.h"
#include "cli/query/member_queues.h"
#include "cli/query/report.h"

namespace drover {
namespace {

using Action = ControlJobs::Action;

constexpr size_t kMaxJobsNamedAtOnce = 10'000;

bool ChangesHold(Action action) {
  return action == Action::kHold || action == Action::kUserHold || action == Action::kRelease;
}

Result<JobRef> ParseOneJob(std::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<JobRef> refs, ParseJobList(text));
  if (refs.size() != 1) return Fail("Invalid job id specified for job {}", Printable(text));
  return refs.front();
}

// Jobs are named by id or by name, and a filter with both would match only those that have both.
Result<std::vector<JobFilter>> ChooseJobs(Action action, Words words, bool& special_exit) {
  const bool requeues = action == Action::kRequeue || action == Action::kRequeueHold;
  JobFilter by_id;
  JobFilter by_name{.states = {JobState::kPending}};
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string key = equals == std::string::npos ? "" : word.substr(0, equals);
    const std::string value = word.substr(equals + 1);
    if (requeues && Abbreviates(word, "Incomplete", 3)) {
      by_id.states = {JobState::kRunning, JobState::kSuspended, JobState::kStopped,
                      JobState::kConfiguring};
    } else if (requeues && Abbreviates(key, "State", 2)) {
      special_exit = EqualsIgnoreCase(value, "SpecialExit") || EqualsIgnoreCase(value, "SE");
      if (!special_exit || action != Action::kRequeueHold)
        return Fail("scontrol: error: the only state is that of requeuehold State=SpecialExit");
    } else if (ChangesHold(action) &&
               (Abbreviates(key, "Name", 4) || Abbreviates(key, "JobName", 4))) {
      by_name.names.push_back(value);
    } else {
      ASSIGN_OR_RETURN(const std::vector<JobRef> refs,
                       ParseJobList(Abbreviates(key, "JobId", 3) ? value : word));
      by_id.jobs.insert(by_id.jobs.end(), refs.begin(), refs.end());
    }
  }
  std::vector<JobFilter> filters;
  if (!by_id.jobs.empty()) filters.push_back(std::move(by_id));
  if (!by_name.names.empty()) filters.push_back(std::move(by_name));
  if (filters.empty()) return Fail("Invalid job id specified: none was given");
  return filters;
}

JobRef RefOfRecord(const Job& job) {
  if (job.het.leader != JobId::kNone) return {.id = job.het.leader, .component = job.het.offset};
  return {IsArray(job) ? job.array.id : job.id, job.array.tasks};
}

// What a filter passes over in silence: the jobs of others, and those in the wrong state.
bool IsPassedOver(const JobFailure& failure) {
  const Error& error = failure.error;
  return error.code == ErrorCode::kJobFinished || error.code == ErrorCode::kJobPending ||
         error.code == ErrorCode::kNoSuchJob ||
         (error.code == ErrorCode::kDenied && error.message == "Invalid user id");
}

// Several members have a record of one job, which must be changed once. So each is named.
Result<JobOutcomes> ChangeInFederation(Members& members, const JobFilter& filter,
                                       const JobChanger& change) {
  ASSIGN_OR_RETURN(const std::vector<MemberQueue> queues,
                   FetchQueues(members, {.filter = filter}, /*every_copy=*/false));
  JobOutcomes all;
  for (const MemberQueue& queue : queues) {
    Client& client = queue.client != nullptr ? *queue.client : *members.All().front();
    for (auto next = queue.jobs.rows.begin(); next != queue.jobs.rows.end();) {
      JobFilter named = filter;
      for (; next != queue.jobs.rows.end() && named.jobs.size() < kMaxJobsNamedAtOnce; ++next) {
        if (!IsFinished(*next->job)) named.jobs.push_back(RefOfRecord(*next->job));
      }
      if (named.jobs.empty()) continue;
      ASSIGN_OR_RETURN(const JobOutcomes outcomes, change(client, named));
      all.changed += outcomes.changed;
      std::ranges::remove_copy_if(outcomes.failures, std::back_inserter(all.failures),
                                  IsPassedOver);
    }
  }
  return all;
}

}  // namespace

Result<JobOutcomes> ChangeJobs(Session& session, const JobFilter& filter,
                               const JobChanger& change) {
  RETURN_IF_ERROR(Connect(session));
  if (filter.jobs.empty()) {
    Members members(kScontrol, *session.client);
    RETURN_IF_ERROR(
        members.Choose({.federation = true, .local = session.view.local}, session.clusters));
    return members.federated() ? ChangeInFederation(members, filter, change)
                               : change(*session.client, filter);
  }
  Result<JobOutcomes> outcomes = change(*session.client, filter);
  if (outcomes.ok()) return outcomes;
  JobOutcomes refused;
  for (const JobRef& ref : filter.jobs)
    refused.failures.push_back({ToString(ref), outcomes.error()});
  return refused;
}

Result<std::vector<JobRef>> ParseJobList(std::string_view list) {
  Result<std::vector<JobRef>> refs = ParseJobRefs(list);
  const auto has_step = [](const JobRef& ref) { return ref.step.has_value(); };
  if (!refs.ok() || refs->empty() || std::any_of(refs->begin(), refs->end(), has_step)) {
    return Fail("Invalid job id specified for job {}", Printable(list));
  }
  return refs;
}

Status CheckOutcomes(const JobOutcomes& outcomes) {
  std::vector<std::string> lines;
  lines.reserve(outcomes.failures.size());
  for (const auto& [job, error] : outcomes.failures) {
    if (job.find('_') != std::string::npos) {
      lines.push_back(fmt::format("{}: {}", job, error.message));
      continue;
    }
    // Slurm's phrase and the job go together, before any explanation.
    const size_t phrase_end = std::min(error.message.find(": "), error.message.size());
    lines.push_back(std::string(error.message).insert(phrase_end, " for job " + job));
  }
  if (lines.empty()) return {};
  return Fail("{}", Join(lines, "\n"));
}

Status ActOnJobs(Session& session, Action action, Words words) {
  ControlJobs request{action};
  ASSIGN_OR_RETURN(const std::vector<JobFilter> filters,
                   ChooseJobs(action, words, request.special_exit));
  JobOutcomes all;
  for (const JobFilter& filter : filters) {
    request.filter = filter;
    ASSIGN_OR_RETURN(const JobOutcomes outcomes, AskToChange(session, request));
    all.failures.insert(all.failures.end(), outcomes.failures.begin(), outcomes.failures.end());
  }
  Status status = CheckOutcomes(all);
  if (status.ok() || !ChangesHold(action)) return status;
  const JobFailure& last = all.failures.back();
  if (last.job.find('_') != std::string::npos) return status;
  return Fail("{}\nslurm_suspend error: {}", status.error().message, last.error.message);
}

Status NotifyJob(Session& session, Words words) {
  ControlJobs request{.action = Action::kNotify,
                      .message = Join({words.begin() + 1, words.end()}, " ")};
  ASSIGN_OR_RETURN(request.filter.jobs, ParseJobList(words[0]));
  ASSIGN_OR_RETURN(const JobOutcomes outcomes, Ask(session, "job notify failure", request));
  if (outcomes.failures.empty()) return {};
  return Fail("job notify failure: {}", outcomes.failures.front().error.message);
}

Status WaitForJob(Session& session, Words words) {
  ASSIGN_OR_RETURN(const JobRef ref, ParseOneJob(words[0]));
  if (!ref.tasks.empty()) return Fail("Invalid job_id {}: use the task's own id", words[0]);
  const std::string problem = fmt::format("scontrol: Problem running job {}", ref.id);
  const Result<JobStatus> status =
      Ask(session, problem, AwaitJob{ref.id, AwaitJob::Until::kPrepared});
  if (!status.ok() && status.error().code != ErrorCode::kNoSuchJob) return status.error();
  if (!status.ok()) return Fail("{}", problem);
  if (HasEnded(status->row.job->state)) return Fail("scontrol: Job {} no longer running", ref.id);
  if (!session.quiet) Inform(kScontrol, fmt::format("Nodes are ready for job {}", ref.id));
  return {};
}

Status WriteScript(Session& session, Words words) {
  if (Abbreviates(words[0], "config", 1))
    return Fail("scontrol: error: write config is not supported");
  if (!Abbreviates(words[0], "batch_script", 1)) {
    return Fail("invalid write argument:{}", Printable(words[0]));
  }
  if (words.size() < 2) return Fail("too few arguments for keyword:write");
  ASSIGN_OR_RETURN(const JobRef ref, ParseOneJob(words[1]));
  // Later commands of this session must not follow the job.
  Session following{.clusters = session.clusters};
  RETURN_IF_ERROR(Connect(following));
  if (const Status followed = FollowJob(*following.client, ref); !followed.ok())
    return CallError("job script retrieval failed", followed.error());
  ASSIGN_OR_RETURN(const Script script,
                   Ask(following, "job script retrieval failed", GetScript{ref}));
  const std::string path = words.size() > 2 ? words[2] : fmt::format("slurm-{}.sh", ToString(ref));
  if (path == "-") {
    Print(script.text);
    return {};
  }
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  RETURN_IF_ERROR(WriteAll(file.get(), script.text));
  if (!session.quiet) {
    Print(fmt::format("batch script for job {} written to {}\n", ToString(ref), Printable(path)));
  }
  return {};
}

}  // namespace drover
