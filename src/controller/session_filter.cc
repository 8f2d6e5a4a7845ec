// The way of a submission or an update through the site's JobSubmitPlugins.

#include <algorithm>
#include <span>
#include <utility>

#include "base/files.h"
#include "controller/lua_link.h"
#include "controller/sessions.h"
#include "core/permissions.h"
#include "core/request_limits.h"
#include "core/selection.h"

namespace drover {
namespace {

std::vector<SubmitJob*> SubmissionsIn(Request& request) {
  if (auto* submission = std::get_if<SubmitJob>(&request)) return {submission};
  std::vector<SubmitJob*> submissions;
  if (auto* table = std::get_if<SetCrontab>(&request)) {
    for (CronSubmission& entry : table->entries) submissions.push_back(&entry.submission);
  }
  return submissions;
}

std::vector<JobRequest*> JobsIn(Request& request) {
  std::vector<JobRequest*> jobs;
  for (SubmitJob* submission : SubmissionsIn(request)) {
    jobs.push_back(&submission->request);
    for (JobRequest& component : submission->components) jobs.push_back(&component);
  }
  return jobs;
}

// A script must not be handed more than a job may have.
Status CheckSizes(Request& request) {
  for (const SubmitJob* submission : SubmissionsIn(request))
    RETURN_IF_ERROR(CheckLimits(*submission));
  const auto* update = std::get_if<UpdateJobs>(&request);
  return update != nullptr ? CheckLimits(update->filter) : Status();
}

Status RequireTimeLimit(Request& request) {
  const Error unlimited = Fail("Requested time limit is invalid (missing or exceeds some limit)");
  for (const JobRequest* job : JobsIn(request)) {
    if (!job->time_limit) return Fail("Time limit specification required, but not provided");
    if (*job->time_limit == kUnlimited) return unlimited;
  }
  const auto* update = std::get_if<UpdateJobs>(&request);
  return update != nullptr && update->time_limit == kUnlimited ? unlimited : Status();
}

void OfferAllPartitions(const Cluster& cluster, const Caller& caller, Request& request) {
  for (JobRequest* job : JobsIn(request)) {
    if (!job->partitions.empty()) continue;
    for (const Partition& partition : cluster.partitions()) {
      const bool accepts =
          partition.state == PartitionState::kUp || partition.state == PartitionState::kDown;
      const bool fits = job->time_limit.value_or(Duration()) <= partition.max_time;
      if (accepts && fits && MayUse(cluster.config(), caller, partition))
        job->partitions.push_back(partition.name);
    }
  }
}

Status ApplyPlain(std::span<const SubmitPlugin> plugins, const Cluster& cluster,
                  const Caller& caller, Request& request) {
  for (const SubmitPlugin plugin : plugins) {
    if (plugin == SubmitPlugin::kRequireTimeLimit) RETURN_IF_ERROR(RequireTimeLimit(request));
    if (plugin == SubmitPlugin::kAllPartitions) OfferAllPartitions(cluster, caller, request);
  }
  return {};
}

// Only those that the caller may change, since the script may tell of them.
std::vector<Shared<Job>> TargetsOf(const Cluster& cluster, const Caller& caller,
                                   const JobFilter& filter) {
  const JobMatcher matcher(filter);
  std::vector<Shared<Job>> jobs;
  const auto consider = [&](const Shared<Job>& job) {
    if (!IsFinished(*job) && matcher.MatchesAttributes(*job) && MayManage(cluster, caller, *job))
      jobs.push_back(job);
  };
  std::set<JobId> named;
  for (const JobRef& ref : filter.jobs) {
    for (const JobId id : RecordsOf(cluster, ref)) named.insert(id);
  }
  for (const JobId id : named) consider(cluster.FindJob(id));
  if (filter.jobs.empty())
    cluster.state().jobs.ForEach([&](const Shared<JobRecord>& record) { consider(JobOf(record)); });
  return jobs;
}

lua::Question QuestionAbout(const Cluster& cluster, Caller caller, Request& request) {
  const ClusterConfig& config = cluster.config();
  // A crontab's jobs are judged as its user's, whoever installs it.
  const auto* table = std::get_if<SetCrontab>(&request);
  if (table != nullptr && table->user && RunsCluster(config, caller)) caller = *table->user;
  lua::Question question{.script_path = JoinPath(ParentFolder(config.path), "job_submit.lua"),
                         .cluster_name = config.node_settings.cluster_name,
                         .cron = std::holds_alternative<SetCrontab>(request)};
  for (const Partition& partition : cluster.partitions()) {
    if (!MayUse(config, caller, partition)) continue;
    question.partitions.push_back({partition, static_cast<uint32_t>(partition.nodes.size())});
    question.partitions.back().partition.nodes = {};
  }
  for (const SubmitJob* submission : SubmissionsIn(request))
    question.submissions.push_back(*submission);
  if (const auto* update = std::get_if<UpdateJobs>(&request)) {
    question.update = *update;
    question.jobs = TargetsOf(cluster, caller, update->filter);
  }
  const SubmitJob* first = question.submissions.empty() ? nullptr : &question.submissions.front();
  const bool as_another = first != nullptr && first->run_as && caller.owner.uid == 0;
  const std::string& user = as_another ? first->run_as->user : caller.owner.user;
  const DirectoryIndex& directory = *cluster.directory();
  if (const Association* usual = directory.ForJob(user, "", "")) {
    question.default_account = usual->account;
    const Association* named =
        first == nullptr ? nullptr : directory.ForJob(user, first->request.account, "");
    question.default_qos = directory.Effective(named != nullptr ? *named : *usual).default_qos;
  }
  question.caller = std::move(caller);
  return question;
}

void Adopt(lua::Answer& answer, Request& request, RequestContext::SiteChoices& site) {
  // Then whatever favour a job now has is the script's.
  site.priority = std::ranges::all_of(JobsIn(request), [](const JobRequest* job) {
    return job->nice >= 0 && job->priority.value_or(0) == 0;
  });
  site.admin_comment = std::move(answer.admin_comment);
  const std::vector<SubmitJob*> submissions = SubmissionsIn(request);
  for (size_t i = 0; i < std::min(submissions.size(), answer.submissions.size()); ++i)
    *submissions[i] = std::move(answer.submissions[i]);
  if (answer.update) request = *std::move(answer.update);
}

bool WasAnswered(const Cluster& cluster, const Caller& caller, const std::string& request_id) {
  const PastJobs none;
  return EarlierAnswer(cluster, {caller, request_id, none}) != nullptr;
}

}  // namespace

bool Sessions::Filter(SessionId id, Session& session) {
  const std::vector<SubmitPlugin>& plugins = cluster_.config().hooks.submit_plugins;
  Request& request = session.request->request;
  if (plugins.empty() || session.site ||
      !VisitIf<SubmitJob, UpdateJobs, SetCrontab>(request, [](const auto&) {}) ||
      WasAnswered(cluster_, session.caller, session.request->id)) {
    return false;
  }
  session.site.emplace();
  if (const auto* submission = std::get_if<SubmitJob>(&request))
    session.unfiltered = Share(submission->request);
  const auto lua = std::ranges::find(plugins, SubmitPlugin::kLua);
  Status status = CheckSizes(request);
  if (status.ok()) status = ApplyPlain({plugins.begin(), lua}, cluster_, session.caller, request);
  if (!status.ok()) {
    Send(id, status.error());
    return true;
  }
  if (lua == plugins.end()) return false;

  const auto ask = [this, id]() -> std::optional<lua::Question> {
    Session* asking = Find(id);
    if (asking == nullptr) return std::nullopt;
    return QuestionAbout(cluster_, asking->caller, asking->request->request);
  };
  const auto on_answer = [this, id, later = std::vector(lua, plugins.end())](lua::Answer answer) {
    Session* asking = Find(id);
    if (asking == nullptr) return;
    // An earlier try of this request may have got through meanwhile.
    if (WasAnswered(cluster_, asking->caller, asking->request->id)) return Route(id);
    asking->notices = std::move(answer.notices);
    if (answer.refusal) return Send(id, *answer.refusal);
    Adopt(answer, asking->request->request, *asking->site);
    const Status rest = ApplyPlain(later, cluster_, asking->caller, asking->request->request);
    rest.ok() ? Route(id) : Send(id, rest.error());
  };
  if (!lua_) lua_ = std::make_shared<LuaLink>(*surroundings_.host, cluster_.config().path);
  // A command then hears of a script that hangs before it gives up waiting.
  lua_->Ask({ask, on_answer, cluster_.config().message_timeout / 2});
  return true;
}

}  // namespace drover
