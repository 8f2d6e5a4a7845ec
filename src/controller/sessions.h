// The connections of commands, and the way of each request from its frame to its reply.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/books.h"
#include "controller/controller.h"
#include "controller/fair_worker.h"
#include "controller/followers.h"
#include "controller/journal.h"
#include "controller/rations.h"
#include "controller/siblings.h"
#include "controller/tally.h"
#include "controller/token_desk.h"
#include "controller/turns.h"
#include "core/decide.h"
#include "daemon/quota.h"
#include "wire/messages.h"

namespace drover {

class LuaLink;

// The requests that concern the controller's process.
class Administration {
 public:
  virtual ~Administration() = default;
  virtual Status Reconfigure() = 0;
  // Calls `ready` in the turn after which the process ends.
  virtual void BeginShutdown(const Shutdown& request, std::function<void()> ready) = 0;
};

class Sessions {
 public:
  Sessions(const Controller::Surroundings& surroundings, Turns& turns,
           Administration& administration, Cluster& cluster, Journal& journal, Books& books,
           Tally& tally);

  // `direct`: no relay is between, so the channel closes only if the command does.
  void Accept(std::unique_ptr<Channel> channel, Caller caller, bool direct);
  // Before a turn's commit: answers those who wait for what has happened. That may decide more.
  void ReviewWaits();
  // After it: sends the replies, and starts the queries.
  void Release();
  // About once a second: ends the jobs whose srun or salloc has gone.
  void CheckAttendance();
  Siblings& siblings() { return siblings_; }

 private:
  using SessionId = uint64_t;
  // Makes the next part of an answer. Runs on the query worker.
  using Pager = std::function<ReplyFrame()>;

  struct Session {
    std::unique_ptr<Channel> channel;
    Caller caller;
    bool direct = false;
    std::unique_ptr<Quota::Ticket> ticket;
    std::optional<RequestFrame> request;              // The one under way.
    size_t request_bytes = 0;                         // The most memory that it may take.
    std::optional<Tally::Clock::time_point> arrived;  // Until it is answered, or begins to wait.
    PastJobs past;
    std::optional<RequestContext::SiteChoices>
        site;  // Set once the site's plugins have the request.
    std::vector<std::string> notices;
    JobId awaited = JobId::kNone;
    std::shared_ptr<Pager> pager;  // Of the request under way.
    size_t pages_in_making = 0;
    // While `caller` is the user of the request's token: who opened the connection.
    Shared<Caller> connector;
    Time token_expires;
    std::unique_ptr<Channel> onward;  // To slurmdbd, for the request under way.
    Passage passage = Passage::kFromCommand;
    // Of the request under way: see RequestContext.
    Shared<Job> admitted_elsewhere;
    Shared<JobRequest> unfiltered;
  };

  struct Attendance {
    Duration last_seen{};
    bool seen_started = false;
    bool hung_up = false;
  };

  Session* Find(SessionId id);
  void OnFrame(SessionId id, std::string_view frame);
  void Close(SessionId id);
  void RenewRations();
  void Route(SessionId id);
  // Returns whether the site's plugins have refused the request, or are to route it later.
  bool Filter(SessionId id, Session& session);
  bool FetchPast(SessionId id, Session& session);
  std::optional<Reply> DecideOn(const Session& session);
  std::optional<Reply> Await(const Session& session);
  void ReviewWait(SessionId id);
  void StopWaiting(SessionId id, Session& session);
  void Query(SessionId id, const Session& session);
  ClusterInfo Describe(bool with_settings) const;
  void AskBooks(SessionId id, const Session& session);
  void QueryJobs(SessionId id, const Session& session, const ListJobs& request);
  void QueryNodes(SessionId id, const ListNodes& request);
  bool MustQueryWait(uint32_t uid) const;
  void Report(SessionId id, const Session& session, const GetStatistics& request);
  void Report(SessionId id, const Session& session, const Explain& request);
  void Report(SessionId id, const Session& session, const DescribeCaller& request);
  void Report(SessionId id, const Session& session, const FollowFeed& request);
  void Report(SessionId id, const Session& session, const GetMetrics& request);
  Status AdoptBearer(Session& session);
  void AnswerFollower(SessionId id);
  void AskServerForBearer(SessionId id);
  void AnswerFirstQuestion();
  void ChooseNextQuestion();
  void AnswerQuestion(SessionId id, const Session& session);
  void Serve(const Caller& caller, std::string frame, Passage passage,
             std::function<void(std::string reply)> on_reply);
  // These four return whether the reply must wait for other clusters, and will be sent then.
  bool VerifyTargets(SessionId id, Session& session, const Dependencies& dependencies);
  bool TakeToSiblings(SessionId id, Reply& reply);
  bool SeekTaker(SessionId id, const Session& session, const Error& refusal);
  bool AskOriginWhy(SessionId id, const Session& session, const Explain& request);
  void FollowReferrals(SessionId id, const std::shared_ptr<JobOutcomes>& all, int round);
  void CompleteExplanation(SessionId id, const Session& session, Explanation answer);
  void CountRequest(Session& session);
  void SendPages(SessionId id, Pager pager);
  // Keeps the worker ahead of the command, unless that has yet to read what was sent.
  void ContinuePages(SessionId id);
  void MakePage(SessionId id, Session& session);
  void Send(SessionId id, const std::string& frame, bool more);
  void Send(SessionId id, Reply reply);

  const Controller::Surroundings& surroundings_;
  Turns& turns_;
  Administration& administration_;
  Cluster& cluster_;
  Journal& journal_;
  Books& books_;
  Tally& tally_;
  Time start_time_;
  Quota quota_;  // Over all hosts. Each host's socket has a smaller one.
  std::map<SessionId, Session> sessions_;
  SessionId last_session_ = 0;
  std::map<JobId, std::set<SessionId>> waiting_;
  std::map<JobId, Attendance> attendance_;
  std::deque<SessionId> questions_;  // Of drover why. The first has been answered, or is next.
  std::set<uint32_t> questioners_;   // Who have had an answer since each last had one.
  std::shared_ptr<LuaLink> lua_;
  TokenDesk tokens_{cluster_};
  Followers followers_{surroundings_.loop, journal_.feed(),
                       [this](SessionId id) { AnswerFollower(id); }};
  Siblings siblings_{
      {surroundings_, turns_, cluster_, journal_, books_, std::bind_front(&Sessions::Serve, this)}};
  FairWorker pages_{surroundings_.loop, surroundings_.query_worker};
  Rations requests_{surroundings_.loop, [this](SessionId id) {
                      if (Find(id) != nullptr) Route(id);
                    }};
  Rations queries_{surroundings_.loop,
                   [this](SessionId id) {
                     if (const Session* session = Find(id)) Query(id, *session);
                   },
                   [this](uint32_t uid) { return MustQueryWait(uid); }};
  bool round_posted_ = false;
  // For the end of this turn.
  std::vector<SessionId> new_waits_;
  std::vector<std::pair<SessionId, Reply>> replies_;
};

// Calls `visit` with the request if it is one of `Kinds`, and says whether it was.
template <class... Kinds>
bool VisitIf(const Request& request, const auto& visit) {
  return ((std::holds_alternative<Kinds>(request) && (visit(std::get<Kinds>(request)), true)) ||
          ...);
}

template <class T>
Reply ToReply(Result<T> result) {
  return result.ok() ? Reply(*std::move(result)) : Reply(result.error());
}

}  // namespace drover
