// drover wait: returns when jobs have finished.
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "base/text.h"
#include "cli/common/clusters.h"
#include "cli/common/finished_jobs.h"
#include "cli/common/members.h"
#include "cli/events/commands.h"
#include "model/federated_job.h"
#include "wire/feed_reader.h"

namespace drover {
namespace {

constexpr int kJobFailedStatus = 1;
constexpr int kCannotWaitStatus = 2;
constexpr int kTimeIsUpStatus = 124;  // As timeout(1) has it.
constexpr Duration kPauseBeforeLooking = std::chrono::milliseconds(250);

struct WaitSettings {
  std::string cluster;
  Duration timeout = kUnlimited;
  bool quiet = false;
};

constexpr Option<WaitSettings> kWaitOptions[] = {
    {{"cluster", 'M', "NAME", "The jobs are this cluster's"},
     [](WaitSettings& s, std::string_view value) -> Status {
       s.cluster = value;
       return {};
     }},
    {{"quiet", 'q', "", "Print nothing but errors"},
     [](WaitSettings& s, std::string_view) -> Status {
       s.quiet = true;
       return {};
     }},
    {{"timeout", 't', "SECONDS", "Give up after this long"},
     [](WaitSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(const int64_t seconds, ParseSigned(value, 1, INT32_MAX));
       s.timeout = std::chrono::seconds(seconds);
       return {};
     }},
};

using JobRecords = std::vector<Shared<Job>>;

// One job, or some tasks of an array.
class Awaited {
 public:
  Awaited(Client& client, const JobRef& ref) : client_(client), filter_{.jobs = {ref}} {}

  const JobRecords& records() const { return records_; }

  // Fails if there is no such job.
  Status Look() {
    JobRecords found;
    Status listed =
        client_.Stream(ListJobs{.filter = filter_, .with_revoked = true}, [&](JobRows& part) {
          for (const JobRow& row : part.rows) found.push_back(row.job);
        });
    if (!listed.ok() && listed.error().code != ErrorCode::kNoSuchJob) return listed;
    if (found.empty()) {
      ASSIGN_OR_RETURN(found, FindFinishedJobs(client_, filter_.jobs.front()));
    }
    records_ = std::move(found);
    unfinished_.clear();
    for (const Shared<Job>& job : records_) Track(*job, IsFinished(*job));
    return {};
  }

  // Requires a Look. The queue is read again only when the events say that it may all be over.
  Status Wait() {
    while (!IsOver()) {
      bool due = true;
      const auto on_page = [&](const FeedPage& page) -> Status {
        if (!Note(page) && !due) return {};
        due = false;
        RETURN_IF_ERROR(Look());
        return IsOver() ? Fail("there is nothing more to follow") : Status();
      };
      const Status ended = FollowEvents(client_, {.filter = filter_, .others = false}, on_page);
      if (IsOver()) break;
      if (!IsOutage(ended.error())) return ended;
      std::this_thread::sleep_for(kPauseBeforeLooking);
    }
    RETURN_IF_ERROR(AddDepartedTasks());
    // An array's last task has its lowest job id.
    std::ranges::stable_sort(records_, {}, [](const Shared<Job>& job) {
      return job->array.tasks.empty() ? 0U : job->array.tasks.front();
    });
    return {};
  }

 private:
  // An array's early tasks leave the queue while the later ones still run.
  Status AddDepartedTasks() {
    const ArrayPart array = records_.front()->array;
    const JobRef& ref = filter_.jobs.front();
    if (array.id != ref.id) return {};
    uint64_t count = 0;
    std::set<JobId> listed;
    for (const Shared<Job>& job : records_) {
      count += job->array.tasks.size();
      listed.insert(job->id);
    }
    if (count >= (ref.tasks.empty() ? array.count : ref.tasks.size())) return {};
    Result<JobRecords> past = FindFinishedJobs(client_, ref);
    if (!past.ok()) return past.error().code == ErrorCode::kNoSuchJob ? Status() : past.error();
    std::erase_if(*past, [&](const Shared<Job>& job) { return listed.contains(job->id); });
    records_.insert(records_.begin(), past->begin(), past->end());
    return {};
  }

  bool IsOver() const {
    return std::ranges::all_of(records_, [](const Shared<Job>& job) { return IsFinished(*job); });
  }

  // The record that waiting tasks share may go on without those that are meant, and no event of
  // theirs tells of that.
  void Track(const Job& job, bool over) {
    if (over || (IsArray(job) && !job.array.single)) {
      unfinished_.erase(job.id);
    } else {
      unfinished_.insert(job.id);
    }
  }

  bool Note(const FeedPage& page) {
    bool any_ended = false;
    for (const FeedEvent& event : page.events) {
      const bool over = IsFinished(**event.job) || event.kind == FeedEvent::Kind::kJobRemoved;
      Track(**event.job, over);
      any_ended = any_ended || over;
    }
    return page.gap || (any_ended && unfinished_.empty());
  }

  Client& client_;
  JobFilter filter_;
  JobRecords records_;  // Never empty after a Look.
  std::set<JobId> unfinished_;
};

Result<Fd> StartWaitTimer(Duration length) {
  if (length >= kUnlimited) return Fd();
  Fd timer(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  const itimerspec when{.it_value = {.tv_sec = length.count() / 1000}};
  if (!timer.valid() || timerfd_settime(timer.get(), 0, &when, nullptr) != 0)
    return SystemError("cannot set a timer");
  return timer;
}

Result<int> WaitForJobs(const Arguments& arguments) {
  WaitSettings settings;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions<WaitSettings>(kDroverWait, kWaitOptions, arguments,
                                             Operands::kMixWithOptions, settings));
  // A script's unset variable must not pass for a job that has completed.
  if (operands.empty() || std::ranges::any_of(operands, [](const std::string& word) {
        return SplitList(word).empty();
      }))
    return Fail(ErrorCode::kUsage, "a job is needed");
  ASSIGN_OR_RETURN(const std::vector<JobRef> refs, ParseJobRefs(Join(operands, ",")));
  ASSIGN_OR_RETURN(const Fd timer, StartWaitTimer(settings.timeout));
  ASSIGN_OR_RETURN(Client home, OpenCluster(settings.cluster));
  home.InterruptOn(timer.get());
  // In a federation only a job's origin knows of it from its submission to its end.
  std::map<uint32_t, Client> origins;
  if (NamesFederatedJob(refs)) {
    ASSIGN_OR_RETURN(const FederationInfo federation, home.Call(GetFederation()));
    for (const MemberRow& member : federation.members) {
      if (member.self) continue;
      origins.emplace(member.cluster.membership.id, ClientOfMember(home.config(), member.cluster))
          .first->second.InterruptOn(timer.get());
    }
  }
  // A mistake in the last id is told before the first job is waited for.
  std::vector<Awaited> all;
  for (const JobRef& ref : refs) {
    if (ref.step) return Fail("{} is a step; only jobs can be waited for", ToString(ref));
    const auto origin = origins.find(OriginIdOf(ref.id));
    RETURN_IF_ERROR(all.emplace_back(origin != origins.end() ? origin->second : home, ref).Look());
  }
  int status = 0;
  for (Awaited& awaited : all) {
    RETURN_IF_ERROR(awaited.Wait());
    std::string text;
    for (const Shared<Job>& job : awaited.records()) {
      text +=
          fmt::format("{} {} {}\n", DisplayId(*job), StateName(job->state), ToString(job->exit));
      if (job->state != JobState::kCompleted) status = kJobFailedStatus;
    }
    if (!settings.quiet) RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, text));
  }
  return status;
}

int RunWait(const Arguments& arguments) {
  const Result<int> status = WaitForJobs(arguments);
  if (status.ok()) return *status;
  const bool late = status.error().code == ErrorCode::kInterrupted;
  ReportError(kDroverWait, late ? Fail("the jobs have not finished in time") : status.error());
  return late ? kTimeIsUpStatus : kCannotWaitStatus;
}

}  // namespace

const Command kDroverWait = {
    .name = "drover wait",
    .synopsis = "[OPTION...] JOB...",
    .summary = "Wait until jobs have finished, and say how they ended",
    .details =
        "A JOB is ID, ID_TASK, ID_[TASKS] or ID+COMPONENT. An array's id means all its tasks. The "
        "wait goes on through requeues, and through the controller's restarts and failovers.\n\n"
        "The exit status is 0 if every job is COMPLETED, 1 if one ended otherwise, 2 if one can't "
        "be waited for, and 124 after --timeout.",
    .options = [] { return SpecsOf<WaitSettings>(kWaitOptions); },
    .run = RunWait,
};

}  // namespace drover
