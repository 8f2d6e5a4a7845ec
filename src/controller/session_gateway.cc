// The part of Sessions that serves the gateway: tokens, events and metrics.
#include <utility>

#include "base/codec.h"
#include "controller/sessions.h"
#include "core/permissions.h"
#include "core/queries.h"
#include "core/request_limits.h"

namespace drover {

// A ReplyFrame whose reply is left encoded.
struct ReplyOutline {
  std::string reply;
  bool more = false;
  FIELDS(reply, more)
};

namespace {

bool IsHiddenEvent(const FeedEvent& event, const Privacy& hidden) {
  switch (event.kind) {
    case FeedEvent::Kind::kNodeChanged:
    case FeedEvent::Kind::kNodeRemoved:
      return hidden.nodes || hidden.events;
    case FeedEvent::Kind::kPartitionChanged:
    case FeedEvent::Kind::kPartitionRemoved:
      return hidden.partitions;
    default:
      return hidden.reservations;
  }
}

// Leaves what the follower has asked for and may see.
void SiftEvents(FeedPage& page, const FollowFeed& request, const Audience& audience,
                const Privacy& hidden) {
  const JobMatcher matcher(request.filter);
  std::vector<FeedEvent> kept;
  for (FeedEvent& event : page.events) {
    if (event.job) {
      const Shared<Job> job =
          request.jobs && audience.MaySee(**event.job) ? matcher.Match(*event.job) : nullptr;
      if (!job) continue;
      event.job = audience.Present(job);
    } else if (!request.others || IsHiddenEvent(event, hidden)) {
      continue;
    }
    kept.push_back(std::move(event));
  }
  page.events = std::move(kept);
}

}  // namespace

Status Sessions::AdoptBearer(Session& session) {
  if (session.connector) session.caller = *std::exchange(session.connector, nullptr);
  session.token_expires = {};
  if (!session.request->bearer) return {};
  turns_.Join();
  ASSIGN_OR_RETURN(TokenDesk::Holder holder, tokens_.Identify(*session.request->bearer));
  holder.caller.host = session.caller.host;
  session.connector = Share(std::exchange(session.caller, std::move(holder.caller)));
  session.token_expires = holder.expires;
  return {};
}

void Sessions::Report(SessionId id, const Session& session, const DescribeCaller& /*request*/) {
  const Role role = RoleOf(cluster_, session.caller);
  Send(id, CallerFacts{session.caller.owner, role >= Role::kOperator, role >= Role::kAdministrator,
                       session.token_expires, cluster_.config().node_settings.cluster_name});
}

void Sessions::Report(SessionId id, const Session& /*session*/, const FollowFeed& request) {
  if (const Status small = CheckLimits(request.filter); !small.ok()) return Send(id, small.error());
  CountRequest(*Find(id));
  followers_.Add(id, request);
}

void Sessions::AnswerFollower(SessionId id) {
  const Session& session = *Find(id);
  const FollowFeed& request = std::get<FollowFeed>(session.request->request);
  const EventFeed& feed = journal_.feed();
  FeedPage page = feed.Read(request.after.value_or(feed.head()));
  if (page.events.empty()) return Send(id, std::move(page));
  SendPages(id, [page = std::move(page), request, audience = Audience(cluster_, session.caller),
                 hidden = HiddenFrom(cluster_, session.caller)]() mutable {
    SiftEvents(page, request, audience, hidden);
    return ReplyFrame{std::move(page)};
  });
}

void Sessions::Report(SessionId id, const Session& session, const GetMetrics& /*request*/) {
  Metrics metrics = tally_.meters().totals();
  metrics.now = cluster_.now();
  metrics.start_time = start_time_;
  metrics.commits = journal_.commit_times();
  metrics.last_batch = journal_.feed().head().batch - 1;
  metrics.history_backlog = journal_.history().backlog() + books_.backlog();
  metrics.connections = sessions_.size();
  metrics.followers = followers_.size();
  if (const Privacy hidden = HiddenFrom(cluster_, session.caller); hidden.jobs || hidden.partitions)
    return Send(id, std::move(metrics));
  SendPages(id, [metrics = std::move(metrics), jobs = cluster_.FreezeJobs(),
                 waits = WaitView(cluster_)]() mutable {
    metrics.census = CountUnfinishedJobs(jobs, waits);
    return ReplyFrame{std::move(metrics)};
  });
}

// slurmdbd knows no tokens, so the controller relays to it and vouches for the user.
void Sessions::AskServerForBearer(SessionId id) {
  Session& session = *Find(id);
  const AccountingConfig& server = cluster_.config().accounting;
  const auto fail = [this, id](const Error& why) {
    Send(id, Fail(ErrorCode::kBusy, "Unable to contact slurmdbd: {}", why.message));
    Find(id)->onward.reset();
  };
  Result<std::unique_ptr<Channel>> link = surroundings_.dial_server({server.host, server.port});
  if (!link.ok()) return fail(link.error());
  const auto pass_on = [this, id, fail](std::string_view frame) {
    ReplyOutline outline;
    if (const Status read = DecodeMessage(frame, outline, 2 * kMaxFrameBytes); !read.ok())
      return fail(read.error());
    Send(id, std::string(frame), outline.more);
    Session& asking = *Find(id);
    if (!asking.request) return asking.onward.reset();
    asking.onward->PauseReading(asking.channel->QueuedBytes() > 0);
  };
  session.onward = *std::move(link);
  session.onward->Start({.on_frame = pass_on, .on_closed = fail});
  session.onward->Send(Encode(Hello{kProtocolVersion, Hello::Role::kRelay, session.caller}));
  session.onward->Send(
      Encode(RequestFrame{kProtocolVersion, session.request->id, session.request->request}));
}

}  // namespace drover
