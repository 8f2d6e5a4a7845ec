// The part of Sessions that answers queries: long ones from a fixed view on the query worker, a
// page at a time and no faster than the command reads.
#include <algorithm>
#include <utility>

#include "controller/sessions.h"
#include "core/crontabs.h"
#include "core/limit_loads.h"
#include "core/node_listing.h"
#include "core/permissions.h"
#include "core/queries.h"
#include "core/reservations.h"
#include "core/share_queries.h"
#include "core/step_access.h"
#include "wire/node_pages.h"

namespace drover {
namespace {

// Each holds a view. While a user has this many to be made, that user's next query waits.
constexpr size_t kMaxPagesOfUser = 8;
// Roughly, with its share of a configuration that the listing may come to hold alone.
constexpr size_t kBytesOfNodeRow = 4096;

}  // namespace

void Sessions::Query(SessionId id, const Session& session) {
  const Request& request = session.request->request;
  if (Books::Serves(request)) return AskBooks(id, session);
  const auto send_pages = [&](auto made) {
    if (!made.ok()) return Send(id, made.error());
    SendPages(id, [listing = *std::move(made)]() mutable {
      auto rows = listing.NextPage();
      return ReplyFrame{std::move(rows), !listing.finished()};
    });
  };
  if (VisitIf<GetCrontab, ListReservations, ListLicenses, GetStepAccess>(
          request,
          [&](const auto& body) { Send(id, ToReply(Answer(cluster_, session.caller, body))); }) ||
      VisitIf<GetStatistics, DescribeCaller, FollowFeed, GetMetrics, Explain>(
          request, [&](const auto& body) { Report(id, session, body); })) {
    return;
  }
  if (const auto* jobs = std::get_if<ListJobs>(&request)) {
    QueryJobs(id, session, *jobs);
  } else if (const auto* shares = std::get_if<ListShares>(&request)) {
    send_pages(ShareListing::Make(cluster_, session.caller, *shares));
  } else if (const auto* loads = std::get_if<ListLoads>(&request)) {
    send_pages(LoadListing::Make(cluster_, session.caller, *loads));
  } else if (const auto* priorities = std::get_if<ListPriorities>(&request)) {
    send_pages(PriorityListing::Make(cluster_, session.caller, *priorities));
  } else if (const auto* info = std::get_if<GetClusterInfo>(&request)) {
    ClusterInfo described = Describe(info->with_settings);
    const Privacy hidden = HiddenFrom(cluster_, session.caller);
    described.hides_jobs = hidden.jobs;
    described.hides_nodes = hidden.nodes || hidden.partitions;
    described.hides_usage = hidden.usage || hidden.accounts || hidden.users;
    Send(id, std::move(described));
  } else if (std::holds_alternative<GetFederation>(request)) {
    Send(id, siblings_.Describe());
  } else if (VisitIf<PingController, TakeOver>(request, [](const auto&) {})) {
    Send(id, StateOf(surroundings_));
  } else if (const auto* script = std::get_if<GetScript>(&request)) {
    const Result<std::string> hash = FindScript(cluster_, session.caller, script->job);
    Result<std::string> text = hash.ok() ? journal_.GetScript(*hash) : hash;
    Send(id, text.ok() ? Reply(Script{*std::move(text)}) : Reply(text.error()));

  } else {
    QueryNodes(id, std::get<ListNodes>(request));
  }
}

ClusterInfo Sessions::Describe(bool with_settings) const {
  const ClusterConfig& config = cluster_.config();
  ClusterInfo info{config.node_settings.cluster_name, config.controller_host, start_time_,
                   config.tracked_gres};
  if (!with_settings) return info;
  info.settings = config.shown;
  info.topology = config.topology;
  const auto insert_before = [&](std::string_view next, ShownSetting setting) {
    info.settings.insert(std::ranges::find(info.settings, next, &ShownSetting::name),
                         std::move(setting));
  };
  insert_before("BurstBufferType", {"BOOT_TIME", FormatTime(start_time_)});
  insert_before("NodeFeaturesPlugins", {"NEXT_JOB_ID", fmt::format("{}", cluster_.NextJobId())});
  return info;
}

void Sessions::QueryJobs(SessionId id, const Session& session, const ListJobs& request) {
  Result<JobListing> made = JobListing::Make(cluster_, session.caller, request);
  if (!made.ok()) return Send(id, made.error());
  const bool small = made->is_small();
  Pager pager = [listing = *std::move(made)]() mutable {
    JobRows rows = listing.NextPage();
    return ReplyFrame{std::move(rows), !listing.finished()};
  };
  if (small) {
    const ReplyFrame first = pager();
    Send(id, Encode(first), first.more);
    if (!first.more) return;
  }
  SendPages(id, std::move(pager));
}

void Sessions::QueryNodes(SessionId id, const ListNodes& request) {
  Session& session = *Find(id);
  // The rows are copies, which a command that does not read would keep in memory.
  session.request_bytes += cluster_.config().nodes.size() * kBytesOfNodeRow;
  if (const Status fits = session.ticket->Hold(session.request_bytes); !fits.ok())
    return Send(id, fits.error());
  Result<NodeListing> made = NodeListing::Make(cluster_, session.caller, request);
  if (!made.ok()) return Send(id, made.error());
  if (made->size() <= kNodesInPage) return Send(id, made->NextPage(kNodesInPage));
  SendPages(id, [listing = *std::move(made)]() mutable {
    ClusterRows page = listing.NextPage(kNodesInPage);
    return ReplyFrame{std::move(page), !listing.finished()};
  });
}

// Most queries need the whole scheduler, and would hold up all other requests until it is filled.
bool Sessions::MustQueryWait(uint32_t uid) const {
  return cluster_.is_filling_scheduler() || pages_.UnfinishedOf(uid) >= kMaxPagesOfUser;
}

void Sessions::AskBooks(SessionId id, const Session& session) {
  if (session.connector && cluster_.config().accounting.uses_server && surroundings_.dial_server)
    return AskServerForBearer(id);
  books_.Serve(session.caller, *session.request,
               {.reply = [this, id](Reply reply) { Send(id, std::move(reply)); },
                .parts =
                    [this, id](Answers answers) {
                      SendPages(id, [answers = std::move(answers)] {
                        AnswerPart part = answers();
                        return ReplyFrame{std::move(part.reply), part.more};
                      });
                    }});
}

void Sessions::SendPages(SessionId id, Pager pager) {
  Session* session = Find(id);
  if (session == nullptr || !session->request) return;
  session->pager = std::make_shared<Pager>(std::move(pager));
  session->pages_in_making = 0;
  MakePage(id, *session);
}

void Sessions::ContinuePages(SessionId id) {
  Session* session = Find(id);
  if (session == nullptr || !session->pager || session->channel->QueuedBytes() > 0) return;
  while (session->pages_in_making < FairWorker::kTasksOfUserOnWorker) MakePage(id, *session);
}

void Sessions::MakePage(SessionId id, Session& session) {
  ++session.pages_in_making;
  const auto is_wanted = [this, id, pager = session.pager] {
    const Session* asking = Find(id);
    return asking != nullptr && asking->pager == pager;
  };
  const auto work = [this, id, is_wanted, pager = session.pager]() -> std::function<void()> {
    // The page before may have been the last.
    const ReplyFrame page = *pager ? (*pager)() : ReplyFrame();
    // A finished view is let go here, since freeing a large one takes time.
    if (!page.more) *pager = nullptr;
    return [this, id, is_wanted, frame = Encode(page), more = page.more] {
      if (is_wanted()) {
        --Find(id)->pages_in_making;
        Send(id, frame, more);
        ContinuePages(id);
      }
      if (queries_.WantsRound()) turns_.Join();
    };
  };
  pages_.Run(session.caller.owner.uid, {is_wanted, work});
}

}  // namespace drover
