#include "dbd/commands.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "base/version.h"
#include "core/permissions.h"

namespace drover::dbd {
namespace {

constexpr size_t kMaxSessionsOfUser = 1024;
constexpr size_t kMaxBytesOfUser = size_t{1} << 30;
constexpr size_t kMaxDecodedBytes = size_t{64} << 20;

// As in Slurm, what any cluster tracks is known to all.
ClusterContact ResourcesOfAll(const Directory& directory) {
  ClusterContact all;
  for (const Shared<ClusterEntry>& cluster : directory.clusters) {
    for (const auto list :
         {&ClusterContact::tracked_gres, &ClusterContact::gres_types, &ClusterContact::licenses}) {
      for (const std::string& name : cluster->contact.*list) {
        if (std::ranges::count(all.*list, name) == 0) (all.*list).push_back(name);
      }
    }
  }
  return all;
}

Result<std::vector<directory::ActiveJob>> ActiveJobs(const std::shared_ptr<Database>& database,
                                                     const DirectoryIndex& index) {
  std::vector<directory::ActiveJob> active;
  RETURN_IF_ERROR(History(database, index.cluster()).ForEachUnfinished([&](const Job& job) {
    for (const directory::ActiveJob& one : directory::ActiveUnder(index, job))
      active.push_back(one);
  }));
  return active;
}

}  // namespace

Commands::Commands(Loop& loop, Storage& storage, Controllers& controllers, Process process)
    : loop_(loop),
      storage_(storage),
      controllers_(controllers),
      process_(std::move(process)),
      start_time_(loop.Now()),
      quota_({std::min(kMaxSessionsOfUser, process_.descriptors / 4), kMaxBytesOfUser}) {}

Commands::Session* Commands::Find(SessionId id) {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : &found->second;
}

void Commands::Accept(std::unique_ptr<Channel> channel, Caller caller) {
  Result<std::unique_ptr<Quota::Ticket>> ticket = quota_.Admit(caller.owner.uid);
  if (!ticket.ok()) return channel->Send(Encode(ReplyFrame{ticket.error()}));
  const SessionId id = ++last_session_;
  const Session& session =
      sessions_[id] = {std::move(channel), std::move(caller), *std::move(ticket)};
  session.channel->Start({.on_frame = [this, id](std::string_view frame) { OnFrame(id, frame); },
                          .on_closed = [this, id](const Error&) { sessions_.erase(id); },
                          .on_drained =
                              [this, id] {
                                if (const auto paging = std::exchange(Find(id)->paging, nullptr))
                                  FetchPart(id, paging);
                              }});
}

void Commands::OnFrame(SessionId id, std::string_view frame) {
  Session& session = *Find(id);
  // A command that sends before it has read could make replies pile up here.
  if (session.request || session.channel->QueuedBytes() > 0) {
    sessions_.erase(id);
    return;
  }
  // A list of empty strings takes sixteen times its encoded size.
  session.request_bytes = frame.size() + std::min(16 * frame.size(), kMaxDecodedBytes);
  Status status = session.ticket->Hold(session.request_bytes);
  if (status.ok()) status = Decode(frame, session.request.emplace());
  if (!status.ok()) return Send(id, status.error());
  if (session.request->protocol < kOldestProtocolVersion)
    return Send(id,
                Fail("Incompatible versions of client and server code: this command is too old"));
  if (session.request->id.size() != kRequestIdBytes) return Send(id, Fail("the request has no id"));
  if (storage_.directory().latest()) return controllers_.AwaitReturn([this, id] { Route(id); });
  storage_.changer().worker->Run([this, id] {
    loop_.Post([this, id, loaded = storage_.directory().Load()] {
      loaded.ok() ? Route(id) : Send(id, Fail("{}", loaded.error().message));
    });
  });
}

void Commands::Route(SessionId id) {
  const Session* session = Find(id);
  if (session == nullptr) return;
  std::visit([&](const auto& request) { Serve(id, *session, request); }, session->request->request);
}

Inquiry Commands::InquiryOf(const Session& session, const std::string& cluster) {
  if (const Shared<Directory> latest = storage_.directory().latest(); latest != indexed_) {
    indexed_ = latest;
    indexes_.clear();
  }
  const std::string name = ToLower(cluster);
  Shared<DirectoryIndex> index =
      indexes_.contains(name) ? indexes_[name] : std::make_shared<DirectoryIndex>(indexed_, name);
  if (FindCluster(*indexed_, name) != nullptr) indexes_[name] = index;
  const Owner& owner = session.caller.owner;
  return {owner,
          owner.uid == 0 || owner.uid == process_.slurm_uid,
          process_.config.privacy,
          std::move(index),
          ResourcesOfAll(*indexed_),
          loop_.Now()};
}

Status Commands::CheckAdministrator(const Session& session) {
  return LevelOf(InquiryOf(session, "")) == AdminLevel::kAdministrator ? Status() : Denied();
}

Status Commands::CheckRange(const Inquiry& inquiry, const HistoryQuery& query) const {
  const Duration most = process_.config.max_query_range;
  const Time to = IsSet(query.to) ? query.to : inquiry.now;
  if (most >= kUnlimited || !query.filter.jobs.empty() || LevelOf(inquiry) != AdminLevel::kNone ||
      (query.from >= Time() && to >= Time() && to - query.from <= most))
    return {};
  return Fail("Too wide of a date range in query: MaxQueryTimeRange is {}",
              FormatLongDuration(most));
}

template <class T>
void Commands::AskHistory(SessionId id, const Session& session, const T& request) {
  const std::string cluster = ToLower(request.cluster);
  if (cluster.empty()) return Send(id, Fail("the request names no cluster"));
  Storage::Lane& lane = storage_.NextReader();
  Result<Answers> answers =
      Answer(History(lane.database, cluster), InquiryOf(session, cluster), request);
  if (!answers.ok()) return Send(id, answers.error());
  controllers_.Flush({cluster}, [this, id, cluster,
                                 paging = std::make_shared<Paging>(Paging{
                                     *lane.worker, *std::move(answers)})](const Status& flushed) {
    if (controllers_.IsAbsentMember(cluster)) {
      paging->warnings.push_back(fmt::format(
          "warning: cluster {} does not answer, so its history may be behind", cluster));
    }
    flushed.ok() ? FetchPart(id, paging) : Send(id, flushed.error());
  });
}

void Commands::Serve(SessionId id, const Session& session, const ListHistory& request) {
  const Status allowed = CheckRange(InquiryOf(session, request.cluster), request.query);
  allowed.ok() ? AskHistory(id, session, request) : Send(id, allowed.error());
}

void Commands::Serve(SessionId id, const Session& session, const ReportUsage& request) {
  AskHistory(id, session, request);
}

void Commands::Serve(SessionId id, const Session& session, const ListEvents& request) {
  AskHistory(id, session, request);
}

void Commands::Serve(SessionId id, const Session& session, const ImportJobs& request) {
  if (const Status allowed = CheckAdministrator(session); !allowed.ok())
    return Send(id, allowed.error());
  const std::string cluster = ToLower(request.cluster);
  if (FindCluster(*indexed_, cluster) == nullptr) {
    return Send(
        id, Fail("there is no cluster {}; add it with `sacctmgr add cluster`", Quoted(cluster)));
  }
  Storage::Lane& lane = storage_.writer();
  lane.worker->Run(
      [this, id, jobs = request.jobs, history = History(lane.database, cluster)]() mutable {
        loop_.Post([this, id, outcome = history.Import(jobs)] {
          Send(id, outcome.ok() ? Reply(*outcome) : Reply(outcome.error()));
        });
      });
}

void Commands::Serve(SessionId id, const Session& session, const ListDirectory& request) {
  Result<Answers> answers = Answer(storage_.directory(), InquiryOf(session, request.home), request);
  if (!answers.ok()) return Send(id, answers.error());
  FetchPart(id,
            std::make_shared<Paging>(Paging{*storage_.NextReader().worker, *std::move(answers)}));
}

void Commands::Serve(SessionId id, const Session& /*session*/, const ChangeDirectory& request) {
  if (request.verb != ChangeDirectory::Verb::kDelete && !request.clean) return Change(id);
  // What has jobs can't be deleted.
  controllers_.Flush(controllers_.Connected(), [this, id](const Status& flushed) {
    flushed.ok() ? Change(id) : Send(id, flushed.error());
  });
}

void Commands::Change(SessionId id) {
  const Session* session = Find(id);
  if (session == nullptr) return;
  const auto& request = std::get<ChangeDirectory>(session->request->request);
  const Inquiry inquiry = InquiryOf(*session, request.home);
  Storage::Lane& lane = storage_.changer();
  const directory::Site site = {
      request.home,
      inquiry.contact.tracked_gres,
      [&lane](const DirectoryIndex& index) { return ActiveJobs(lane.database, index); },
      controllers_.Connected(),
      process_.config.default_qos,
      /*shared=*/true};
  lane.worker->Run([this, id, request, site, inquiry, request_id = session->request->id] {
    loop_.Post(
        [this, id,
         applied = storage_.directory().Apply(site, {inquiry.viewer.user, inquiry.runs_cluster},
                                              request_id, request, inquiry.now)] {
          if (!applied.ok()) return Send(id, applied.error());
          controllers_.Publish(
              [this, id, outcome = applied->outcome](const Status&) { Send(id, outcome); });
        });
  });
}

void Commands::Serve(SessionId id, const Session& /*session*/, const ListClusters& /*request*/) {
  KnownClusters known;
  const Shared<Directory> directory = storage_.directory().latest();
  for (const Shared<ClusterEntry>& cluster : directory->clusters)
    known.clusters.push_back(*cluster);
  Send(id, std::move(known));
}

void Commands::Serve(SessionId id, const Session& session, const ControlServer& request) {
  using Action = ControlServer::Action;
  const Action action = request.action;
  Status status = action == Action::kDescribe ? Status() : CheckAdministrator(session);
  if (action > Action::kShutdown) status = Fail("slurmdbd is too old to know this request");
  if (status.ok() && action == Action::kReconfigure) status = process_.reconfigure();
  if (!status.ok()) return Send(id, status.error());
  const ServerConfig& config = process_.config;
  ServerInfo info = {config.host.empty() ? ShortHostName() : config.host, config.shown};
  const auto insert_before = [&](std::string_view next, ShownSetting setting) {
    info.settings.insert(std::ranges::find(info.settings, next, &ShownSetting::name),
                         std::move(setting));
  };
  insert_before("CommitDelay", {"BOOT_TIME", FormatTime(start_time_)});
  insert_before("SlurmUser", {"SLURMDBD_CONF", config.path});
  insert_before("SlurmUser", {"SLURMDBD_VERSION", std::string(kSlurmVersion)});
  Send(id, std::move(info));
  if (action == Action::kShutdown) process_.stop();
}

void Commands::FetchPart(SessionId id, const std::shared_ptr<Paging>& paging) {
  if (Find(id) == nullptr) return;
  paging->worker.Run([this, id, paging] {
    AnswerPart part = paging->answers();
    // A finished answer is let go here, since freeing a large one takes time.
    if (!part.more) paging->answers = nullptr;
    loop_.Post([this, id, paging, more = part.more,
                frame = Encode(ReplyFrame{std::move(part.reply), part.more,
                                          std::exchange(paging->warnings, {})})] {
      Send(id, frame, more);
      Session* session = Find(id);
      if (session == nullptr || !more || !session->request) return;
      if (session->channel->QueuedBytes() == 0) return FetchPart(id, paging);
      session->paging = paging;
    });
  });
}

void Commands::Send(SessionId id, Reply reply) {
  Send(id, Encode(ReplyFrame{std::move(reply)}), false);
}

void Commands::Send(SessionId id, const std::string& frame, bool more) {
  Session* session = Find(id);
  if (session == nullptr) return;
  const Status fits = session->ticket->HoldReply(frame, more ? session->request_bytes : 0);
  if (!fits.ok()) return Send(id, fits.error());
  session->channel->Send(frame);
  if (!more) session->request.reset();
}

}  // namespace drover::dbd
