// The part of Sessions that takes a request on to other clusters of the federation.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "controller/inner_call.h"
#include "controller/sessions.h"
#include "core/explain_federated.h"
#include "core/federated_requests.h"
#include "core/remote_dependencies.h"

namespace drover {
namespace {

// To the origin, to the holder, and back and forth once more for a job that moves meanwhile.
constexpr int kMaxReferralRounds = 5;

JobFilter* ChangedJobsOf(Request& request) {
  if (auto* control = std::get_if<ControlJobs>(&request)) return &control->filter;
  auto* update = std::get_if<UpdateJobs>(&request);
  return update != nullptr ? &update->filter : nullptr;
}

// As on one cluster: a job that was not named is passed over in silence, and among many tasks those
// in the wrong state are a failure only if all are.
void DropUnwantedFailures(const JobFilter& filter, JobOutcomes& outcomes) {
  const auto is_named = [&](const std::string& job) {
    return std::ranges::any_of(filter.jobs,
                               [&](const JobRef& ref) { return ToString(ref) == job; });
  };
  std::erase_if(outcomes.failures, [&](const JobFailure& failure) {
    const ErrorCode code = failure.error.code;
    if (code != ErrorCode::kJobFinished && code != ErrorCode::kJobPending &&
        code != ErrorCode::kNoSuchJob)
      return false;
    return filter.jobs.empty() || (outcomes.changed != 0 && !is_named(failure.job));
  });
}

template <class T>
Result<T> ReplyAs(Reply reply) {
  if (auto* wanted = std::get_if<T>(&reply)) return std::move(*wanted);
  const auto* error = std::get_if<Error>(&reply);
  return error != nullptr ? *error : Fail("its answer is of the wrong kind");
}

}  // namespace

void Sessions::Serve(const Caller& caller, std::string frame, Passage passage,
                     std::function<void(std::string reply)> on_reply) {
  const SessionId before = last_session_;
  Accept(MakeInnerCall(surroundings_.loop, std::move(frame), std::move(on_reply)), caller, false);
  if (last_session_ != before) Find(last_session_)->passage = passage;
}

// One cluster at a time. A job of one that does not answer is taken to exist.
bool Sessions::VerifyTargets(SessionId id, Session& session, const Dependencies& dependencies) {
  if (session.passage != Passage::kFromCommand) return false;
  for (auto& [origin, jobs] : TargetsToVerify(cluster_, dependencies, session.past)) {
    if (!siblings_.hosts().IsUp(origin)) continue;
    for (const sibling::Watch& job : jobs) session.past.try_emplace(job.job);
    siblings_.hosts().Verify(origin, std::move(jobs), [this, id](Reply reply) {
      if (Find(id) == nullptr) return;
      const auto* error = std::get_if<Error>(&reply);
      error != nullptr && error->code != ErrorCode::kBusy ? Send(id, std::move(reply)) : Route(id);
    });
    return true;
  }
  return false;
}

bool Sessions::TakeToSiblings(SessionId id, Reply& reply) {
  Session* session = Find(id);
  if (session == nullptr || !session->request || session->passage == Passage::kReferred)
    return false;
  if (auto* outcomes = std::get_if<JobOutcomes>(&reply)) {
    if (outcomes->referrals.empty()) return false;
    FollowReferrals(id, std::make_shared<JobOutcomes>(std::move(*outcomes)), 1);
    return true;
  }
  const auto* refusal = std::get_if<Error>(&reply);
  return refusal != nullptr && !session->admitted_elsewhere &&
         std::holds_alternative<SubmitJob>(session->request->request) &&
         SeekTaker(id, *session, *refusal);
}

void Sessions::FollowReferrals(SessionId id, const std::shared_ptr<JobOutcomes>& all, int round) {
  Session* session = Find(id);
  if (session == nullptr) return;
  std::map<std::string, std::vector<JobRef>> by_cluster;
  for (Referral& referral : std::exchange(all->referrals, {})) {
    if (round <= kMaxReferralRounds) {
      by_cluster[referral.cluster].push_back(std::move(referral.job));
    } else {
      all->failures.push_back(
          {ToString(referral.job),
           Fail(ErrorCode::kBusy, "the job is moving between clusters; try again")});
    }
  }
  if (by_cluster.empty()) {
    DropUnwantedFailures(*ChangedJobsOf(session->request->request), *all);
    return Send(id, std::move(*all));
  }
  // Each round has an id of its own, and the same in every retry of the command.
  RequestFrame frame{kProtocolVersion, session->request->id, session->request->request};
  frame.id.back() = static_cast<char>(frame.id.back() ^ round);
  const auto awaited = std::make_shared<size_t>(by_cluster.size());
  for (const auto& [cluster, jobs] : by_cluster) {
    ChangedJobsOf(frame.request)->jobs = jobs;
    const auto on_reply = [this, id, all, round, awaited, refs = jobs](Reply reply) {
      if (Result<JobOutcomes> part = ReplyAs<JobOutcomes>(std::move(reply)); part.ok()) {
        all->changed += part->changed;
        std::ranges::move(part->failures, std::back_inserter(all->failures));
        std::ranges::move(part->referrals, std::back_inserter(all->referrals));
      } else {
        for (const JobRef& ref : refs) all->failures.push_back({ToString(ref), part.error()});
      }
      if (--*awaited != 0) return;
      turns_.EndNow();
      FollowReferrals(id, all, round + 1);
    };
    siblings_.hosts().Ask(cluster, session->caller, frame, Passage::kReferred, on_reply);
  }
}

// Returns whether there is a sibling to ask.
bool Sessions::SeekTaker(SessionId id, const Session& session, const Error& refusal) {
  SubmitJob trial = std::get<SubmitJob>(session.request->request);
  const std::vector<std::string> names = SiblingsToAsk(cluster_, trial);
  if (names.empty()) return false;
  struct Search {
    size_t awaited = 0;
    bool over = false;
    std::optional<Error> refusal;  // That of the first cluster that the job may use.
    std::vector<std::string> unreached;
  };
  const auto search = std::make_shared<Search>(Search{names.size()});
  if (IsViableHere(cluster_, trial)) search->refusal = refusal;
  if (session.unfiltered) trial.request = *session.unfiltered;
  if (trial.request.priority == 0) trial.request.priority.reset();
  if (session.caller.owner.uid != 0) trial.run_as.reset();
  trial.hold = false;
  trial.dependencies = {};
  for (const std::string& name : names) {
    trial.clusters = {{name}};
    const auto on_reply = [this, id, search, name](Reply reply) {
      Session* asking = Find(id);
      if (asking == nullptr || search->over) return;
      search->over = !std::holds_alternative<Error>(reply);
      if (const auto* admitted = std::get_if<JobStatus>(&reply)) {
        asking->admitted_elsewhere = admitted->row.job;
        return Route(id);
      }
      if (search->over) return Send(id, std::move(reply));  // The forecast for --test-only.
      const Error& error = std::get<Error>(reply);
      if (error.code == ErrorCode::kBusy) search->unreached.push_back(name);
      if (error.code != ErrorCode::kBusy && !search->refusal) search->refusal = error;
      if (--search->awaited != 0) return;
      Error outcome = search->refusal.value_or(Fail("No eligible clusters for federated job"));
      // What follows the first colon is shown apart from Slurm's phrase.
      for (const std::string& away : search->unreached) {
        const char mark = outcome.message.find(": ") == std::string::npos ? ':' : ';';
        outcome.message += fmt::format("{} cluster {} did not answer", mark, away);
      }
      Send(id, std::move(outcome));
    };
    siblings_.hosts().Ask(name, session.caller, {kProtocolVersion, session.request->id, trial},
                          Passage::kReferred, on_reply);
  }
  return true;
}

bool Sessions::AskOriginWhy(SessionId id, const Session& session, const Explain& request) {
  if (session.passage != Passage::kFromCommand || !request.job ||
      !request.job->tasks.IsWellFormed())
    return false;
  const std::vector<JobId> records = RecordsOf(cluster_, *request.job);
  const std::string origin = WhereToAsk(cluster_, *request.job, records);
  if (origin.empty()) return false;
  siblings_.hosts().Ask(origin, session.caller, {kProtocolVersion, session.request->id, request},
                        Passage::kHandedOn,
                        [this, id](Reply reply) { Send(id, std::move(reply)); });
  return true;
}

void Sessions::CompleteExplanation(SessionId id, const Session& session, Explanation answer) {
  const std::vector<std::string> names = explain::SiblingsToHear(answer);
  const Result<JobRef> job = ParseJobRef(answer.job);
  if (names.empty() || !job.ok()) return Send(id, std::move(answer));
  const auto whole = std::make_shared<Explanation>(std::move(answer));
  for (const std::string& name : names) {
    const auto on_reply = [this, id, whole, name](Reply reply) {
      explain::AddSiblingAnswer(*whole, name, ReplyAs<Explanation>(std::move(reply)));
      if (explain::SiblingsToHear(*whole).empty()) Send(id, std::move(*whole));
    };
    siblings_.hosts().Ask(name, session.caller,
                          {kProtocolVersion, session.request->id, Explain{*job}},
                          Passage::kReferred, on_reply);
  }
}

}  // namespace drover
