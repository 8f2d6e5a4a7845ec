// Submitting, listing, updating and cancelling jobs.
#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include "base/host_list.h"
#include "base/signal_names.h"
#include "base/text.h"
#include "gateway/endpoint.h"
#include "gateway/event_text.h"
#include "gateway/job_description.h"
#include "gateway/recent.h"
#include "gateway/response.h"
#include "gateway/site_facts.h"
#include "shapes/jobs.h"

namespace drover {
namespace {

using shapes::ShapeWriter;

// A job's shape takes only the build of its nodes from these. Without this, each poll of one job
// would have the controller list every node.
struct SitesForJobs {
  static constexpr Duration kLifetime = std::chrono::seconds(10);
  // Null after a failure, which may have been that of one caller's token.
  Recent<Shared<shapes::Site>> of_users{kLifetime};
  Recent<Shared<shapes::Site>> of_operators{kLifetime};
};

Result<Shared<shapes::Site>> SiteForJobs(SitesForJobs& sites, WebVisit& visit) {
  const auto fetch = [&] { return FetchSiteFacts(visit.controller, ListNodes{true, true}); };
  std::optional<Result<Shared<shapes::Site>>> own;
  Shared<shapes::Site> site =
      (visit.caller.is_operator ? sites.of_operators : sites.of_users).Get([&] {
        own = fetch();
        return own->ok() ? **own : nullptr;
      });
  if (site) return site;
  return own ? *own : fetch();
}

Status SendJobs(SitesForJobs& sites, WebVisit& visit, const Result<JobFilter>& filter, bool named) {
  RETURN_IF_ERROR(filter);
  RETURN_IF_ERROR(CheckListingParameters(visit));
  ASSIGN_OR_RETURN(const Shared<shapes::Site> site, SiteForJobs(sites, visit));
  ApiDocument document(visit);
  shapes::BeginJobs(document.out());
  Time now;
  size_t count = 0;
  RETURN_IF_ERROR(visit.controller.Stream(ListJobs{.filter = *filter, .with_revoked = named},
                                          [&](JobRows& part) {
                                            now = part.now;
                                            count += part.rows.size();
                                            for (const JobRow& row : part.rows) {
                                              if (document.wanted())
                                                shapes::WriteJob(document.out(), *site, row, now);
                                            }
                                          }));
  if (named && count == 0) return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified");
  shapes::EndJobs(document.out(), now);
  return document.Finish();
}

Status SendJobStates(WebVisit& visit) {
  ASSIGN_OR_RETURN(const JobFilter filter, ReadJobFilter(visit));
  ApiDocument document(visit);
  document.out().BeginList("jobs");
  Status listed = visit.controller.Stream(ListJobs{filter}, [&](JobRows& part) {
    for (const JobRow& row : part.rows) shapes::WriteJobState(document.out(), *row.job);
  });
  if (!listed.ok() && listed.error().code != ErrorCode::kNoSuchJob) return listed;
  document.out().EndList();
  return document.Finish();
}

void WriteSubmitted(ShapeWriter& out, JobId id, std::string_view message) {
  out.Integer("job_id", Number(id));
  out.Text("step_id", "batch");
  out.Text("job_submit_user_msg", message);
}

// The members of each job that a submission describes.
std::vector<BodyValue*> DescribedMembers(BodyValue& body) {
  std::vector<BodyValue*> members;
  for (BodyValue& part : body.items) {
    for (BodyValue& job : part.name == "jobs" ? std::span(part.items) : std::span(&part, 1)) {
      for (BodyValue& member : job.items) members.push_back(&member);
    }
  }
  return members;
}

// Older versions of the API had an object, which Slurm still takes and clients still send.
void ListVariables(BodyValue& member) {
  if (member.name != "environment" || member.kind != BodyValue::Kind::kObject) return;
  member.kind = BodyValue::Kind::kList;
  for (BodyValue& variable : member.items) {
    if (!variable.text.empty()) variable.kind = BodyValue::Kind::kText;
    variable.text = fmt::format("{}={}", variable.name, variable.text);
  }
}

Status CheckNamedOwner(const BodyValue& member, const Owner& owner) {
  const bool of_user = member.name == "user_id";
  if ((!of_user && member.name != "group_id") || member.text.empty()) return {};
  const std::string& name = of_user ? owner.user : owner.group;
  if (member.text == name || member.text == std::to_string(of_user ? owner.uid : owner.gid))
    return {};
  return FieldError(member.name, Fail("it can only be the token's own, which is {}", name));
}

// The controller passes over names of other clusters, since sbatch -M has already chosen this one.
Status CheckNamedClusters(WebVisit& visit, std::vector<std::string> names) {
  std::erase(names, ToLower(visit.caller.cluster_name));
  if (names.empty()) return {};
  ASSIGN_OR_RETURN(const FederationInfo federation, visit.controller.Call(GetFederation()));
  for (const MemberRow& member : federation.members) std::erase(names, member.cluster.name);
  if (names.empty()) return {};
  return FieldError("clusters", Fail("{} is neither this cluster nor one of its federation",
                                     Quoted(names.front())));
}

Status SubmitDescribed(WebVisit& visit) {
  ASSIGN_OR_RETURN(BodyValue body, ReadJsonBody(visit));
  for (BodyValue* member : DescribedMembers(body)) {
    ListVariables(*member);
    RETURN_IF_ERROR(CheckNamedOwner(*member, visit.caller.owner));
  }
  ASSIGN_OR_RETURN(SubmitJob submission, ReadSubmission(body));
  RETURN_IF_ERROR(CheckNamedClusters(visit, submission.clusters.names));
  const bool has_directives = submission.script.find("\n#SBATCH") != std::string::npos;
  ASSIGN_OR_RETURN(const FeedPage before, visit.controller.Call(FollowFeed()));
  std::vector<std::string> notices;
  visit.controller.OnNotice([&](const std::string& line) { notices.push_back(line); });
  const Result<Submitted> job = visit.controller.Call(std::move(submission));
  visit.controller.OnNotice(nullptr);
  ApiDocument document(visit, job.ok() ? 200 : HttpStatusOf(job.error()),
                       {{"Drover-Event-Id", PositionText(before.next)}});
  if (!job.ok()) document.AddError(job.error());
  if (has_directives)
    document.Warn("The script's #SBATCH lines have no effect; give fields of job");
  if (job.ok() && job->obstacle != Reason::kNone) {
    document.Warn(fmt::format("The job cannot start as the partition is set up now ({})",
                              ReasonName(job->obstacle)));
  }
  WriteSubmitted(document.out(), job.ok() ? job->id : JobId::kNone, Join(notices, "\n"));
  return document.Finish();
}

int64_t LeadingJobNumber(std::string_view name) {
  const Result<JobRef> ref = ParseJobRef(name);
  return ref.ok() ? static_cast<int64_t>(Number(ref->id)) : 0;
}

void WriteUpdateResults(ShapeWriter& out, const std::vector<JobFailure>& failures) {
  out.List("results", failures, [&](const JobFailure& failure) {
    const shapes::Notice notice = shapes::NoticeOf(failure.error, {});
    out.Integer("job_id", LeadingJobNumber(failure.job));
    out.Text("step_id", failure.job);
    out.Text("error", notice.error);
    out.Integer("error_code", notice.error_number);
    out.Text("why", notice.description);
  });
}

void WriteKillResults(ShapeWriter& out, const std::vector<JobFailure>& failures) {
  out.List("status", failures, [&](const JobFailure& failure) {
    const shapes::Notice notice = shapes::NoticeOf(failure.error, {});
    out.Object("error", [&] {
      out.Text("string", notice.error);
      out.Integer("code", notice.error_number);
      out.Text("message", notice.description);
    });
    out.Text("step_id", failure.job);
    out.Number("job_id", static_cast<uint64_t>(LeadingJobNumber(failure.job)));
  });
}

// The status is that of the first failure. To cancel a job that has ended is none.
Status SendOutcomes(WebVisit& visit, const std::vector<JobFailure>& failures, bool of_kill,
                    const std::vector<std::string>& notices = {}) {
  const auto counts = [&](const JobFailure& failure) {
    return !of_kill || failure.error.code != ErrorCode::kJobFinished;
  };
  const auto first = std::ranges::find_if(failures, counts);
  ApiDocument document(visit, first == failures.end() ? 200 : HttpStatusOf(first->error));
  for (const std::string& notice : notices) document.Warn(notice);
  for (const JobFailure& failure : failures)
    counts(failure) ? document.AddError(failure.error) : document.Warn(failure.error.message);
  (of_kill ? WriteKillResults : WriteUpdateResults)(document.out(), failures);
  return document.Finish();
}

Status UpdateDescribed(WebVisit& visit) {
  ASSIGN_OR_RETURN(const JobFilter filter, NamedJobs(visit));
  ASSIGN_OR_RETURN(const BodyValue body, ReadJsonBody(visit));
  ASSIGN_OR_RETURN(JobUpdate update, ReadJobUpdate(body));
  if (!update.job.empty() && update.job != visit.captures.at("job_id"))
    return FieldError("job_id", Fail("the path names another job"));
  const auto notices = std::make_shared<std::vector<std::string>>();
  visit.controller.OnNotice([notices](const std::string& line) { notices->push_back(line); });
  Result<JobOutcomes> outcomes = JobOutcomes();
  if (update.changes) {
    update.changes->filter = filter;
    outcomes = visit.controller.Call(*std::move(update.changes));
  }
  if (update.hold && outcomes.ok() && outcomes->failures.empty()) {
    outcomes = visit.controller.Call(ControlJobs{
        *update.hold ? ControlJobs::Action::kHold : ControlJobs::Action::kRelease, filter});
  }
  if (!outcomes.ok())
    outcomes = JobOutcomes{.failures = {{visit.captures.at("job_id"), outcomes.error()}}};
  return SendOutcomes(visit, outcomes->failures, false, *notices);
}

// As with scancel, KILL cancels unless it is for the batch shell alone.
Status SendKill(WebVisit& visit, JobFilter filter, std::string_view signal,
                const std::vector<std::string>& flags) {
  ControlJobs request{.filter = std::move(filter), .signal = SIGKILL};
  for (const std::string& flag : flags) {
    if (EqualsIgnoreCase(flag, "BATCH_JOB")) {
      request.target = ControlJobs::Target::kBatchShell;
    } else if (EqualsIgnoreCase(flag, "FULL_JOB")) {
      request.target = ControlJobs::Target::kEverything;
    } else if (EqualsIgnoreCase(flag, "CRON_JOBS")) {
      request.cron = true;
    } else {
      return FieldError("flags", Fail("{} is not BATCH_JOB, FULL_JOB or CRON_JOBS", Quoted(flag)));
    }
  }
  if (!signal.empty()) {
    const Result<int> number = ParseSignal(signal);
    if (!number.ok()) return FieldError("signal", number.error());
    request.signal = *number;
  }
  if (request.signal != SIGKILL || request.target == ControlJobs::Target::kBatchShell)
    request.action = ControlJobs::Action::kSignal;
  ASSIGN_OR_RETURN(const JobOutcomes outcomes, visit.controller.Call(std::move(request)));
  return SendOutcomes(visit, outcomes.failures, true);
}

Status KillNamed(WebVisit& visit) {
  ASSIGN_OR_RETURN(JobFilter filter, NamedJobs(visit));
  return SendKill(visit, std::move(filter), visit.http.head().Parameter("signal").value_or(""),
                  ListParameter(visit, "flags"));
}

constexpr auto kKillFields = std::to_array<FieldSpec>({
    {"account"},
    {"flags", FieldType::kList, "BATCH_JOB, FULL_JOB or CRON_JOBS"},
    {"job_name"},
    {"job_state", FieldType::kList},
    {"jobs", FieldType::kList},
    {"nodes", FieldType::kList},
    {"partition"},
    {"qos"},
    {"reservation"},
    {"signal"},
    {"user_id"},
    {"user_name"},
    {"wckey"},
});

Status KillMatching(WebVisit& visit) {
  ASSIGN_OR_RETURN(const BodyValue body, ReadJsonBody(visit));
  ASSIGN_OR_RETURN(const std::vector<GivenField> fields, ReadFields(body, kKillFields));
  // A script's unset variable must not widen the choice, nor turn a signal into a cancel.
  for (const GivenField& field : fields) {
    if (field.name != "flags" && SplitList(field.text).empty())
      return FieldError(field.name, Fail("it is empty"));
  }
  bool selects = false;
  const auto text = [&](std::string_view name) {
    const GivenField* field = FindField(fields, name);
    return field != nullptr ? field->text : std::string();
  };
  const auto list = [&](std::string_view name) {
    std::vector<std::string> items = SplitList(text(name));
    selects = selects || !items.empty();
    return items;
  };
  JobFilter filter{.partitions = list("partition"),
                   .accounts = list("account"),
                   .qos = list("qos"),
                   .wckeys = list("wckey"),
                   .reservations = list("reservation")};
  // A comma is part of the name.
  if (const std::string name = text("job_name"); !name.empty()) {
    filter.names = {name};
    selects = true;
  }
  if (!list("user_id").empty() && !list("user_name").empty())
    return FieldError("user_id", Fail("user_name is given too"));
  const char* user_field = list("user_id").empty() ? "user_name" : "user_id";
  ASSIGN_OR_RETURN(filter.users, ReadUsers(user_field, list(user_field)));
  ASSIGN_OR_RETURN(filter.states, ReadStates("job_state", list("job_state")));
  if (!list("jobs").empty()) {
    const Result<std::vector<JobRef>> jobs = ParseJobRefs(text("jobs"));
    if (!jobs.ok()) return FieldError("jobs", jobs.error());
    filter.jobs = *jobs;
  }
  if (!list("nodes").empty()) {
    const Result<std::vector<std::string>> nodes = ExpandHostList(text("nodes"));
    if (!nodes.ok()) return FieldError("nodes", nodes.error());
    filter.nodes = *nodes;
  }
  if (!selects) return Fail(ErrorCode::kUsage, "No job identification provided");
  return SendKill(visit, std::move(filter), text("signal"), SplitList(text("flags")));
}

std::vector<ApiEndpoint> JobListings() {
  const auto sites = std::make_shared<SitesForJobs>();
  const std::vector<QueryParameter> slurms = ListingParameters();
  std::vector<QueryParameter> with_filter = FilterParameters();
  with_filter.insert(with_filter.end(), slurms.begin(), slurms.end());
  return {
      {.method = "GET",
       .path = SlurmPath("jobs/"),
       .operation = "get_jobs",
       .summary = "List the jobs in the queue",
       .serve =
           [sites](WebVisit& visit) {
             return SendJobs(*sites, visit, ReadJobFilter(visit), false);
           },
       .kind = shapes::DocumentKind::kJobs,
       .parameters = with_filter},
      {.method = "GET",
       .path = SlurmPath("jobs/state/"),
       .operation = "get_jobs_state",
       .summary = "List only the jobs' states",
       .serve = SendJobStates,
       .members =
           [](ShapeWriter& out) {
             out.BeginList("jobs");
             shapes::WriteJobState(out, Job{.request = Share(JobRequest())});
             out.EndList();
           },
       .parameters = FilterParameters()},
      {.method = "GET",
       .path = SlurmPath("job/{job_id}"),
       .operation = "get_job",
       .summary = "Show a job, or the tasks of an array",
       .serve =
           [sites](WebVisit& visit) { return SendJobs(*sites, visit, NamedJobs(visit), true); },
       .kind = shapes::DocumentKind::kJobs,
       .parameters = slurms},
  };
}

}  // namespace

std::vector<ApiEndpoint> JobEndpoints() {
  std::vector<ApiEndpoint> endpoints = {
      {.method = "POST",
       .path = SlurmPath("job/submit"),
       .operation = "post_job_submit",
       .summary = "Submit a batch job",
       .serve = SubmitDescribed,
       .members = [](ShapeWriter& out) { WriteSubmitted(out, JobId::kNone, {}); },
       .body = {SubmissionFields().begin(), SubmissionFields().end()}},
      {.method = "POST",
       .path = SlurmPath("job/{job_id}"),
       .operation = "post_job",
       .summary = "Change, hold or release a job",
       .serve = UpdateDescribed,
       .members = [](ShapeWriter& out) { WriteUpdateResults(out, {}); },
       .body = JobDescriptionFields()},
      {.method = "DELETE",
       .path = SlurmPath("job/{job_id}"),
       .operation = "delete_job",
       .summary = "Cancel or signal a job",
       .serve = KillNamed,
       .members = [](ShapeWriter& out) { WriteKillResults(out, {}); },
       .parameters = {{"signal", "Send this, and do not cancel", QueryParameter::Kind::kValue},
                      {"flags", "BATCH_JOB, FULL_JOB or CRON_JOBS"}}},
      {.method = "DELETE",
       .path = SlurmPath("jobs/"),
       .operation = "delete_jobs",
       .summary = "Cancel or signal the jobs that match",
       .serve = KillMatching,
       .members = [](ShapeWriter& out) { WriteKillResults(out, {}); },
       .body = {kKillFields.begin(), kKillFields.end()}},
  };
  for (ApiEndpoint& listing : JobListings()) endpoints.push_back(std::move(listing));
  return endpoints;
}

}  // namespace drover
