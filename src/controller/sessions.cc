#include "controller/sessions.h"

#include <algorithm>
#include <utility>

#include "base/codec.h"
#include "core/crontabs.h"
#include "core/federated_requests.h"
#include "core/het_jobs.h"
#include "core/lifecycle.h"
#include "core/named_containers.h"
#include "core/permissions.h"
#include "core/queries.h"
#include "core/reservations.h"

namespace drover {
namespace {

constexpr size_t kStepSecretBytes = 32;
constexpr size_t kMaxSessionsOfUser = 131'072;
constexpr size_t kMaxBytesOfUser = size_t{1} << 30;
// A command that waits for its job dials again at once, unless the daemon that relays for it is
// away.
constexpr Duration kPatienceAfterHangUp = std::chrono::seconds(5);
constexpr Duration kPatienceForCommand = std::chrono::minutes(5);

// Half of the descriptors that the agents leave.
size_t MaxSessionsOfUser(size_t descriptors, size_t nodes) {
  return std::min(kMaxSessionsOfUser, (descriptors - std::min(nodes, descriptors / 2)) / 2);
}

const Dependencies* DependenciesOf(const Request& request) {
  if (const auto* submission = std::get_if<SubmitJob>(&request)) return &submission->dependencies;
  const auto* update = std::get_if<UpdateJobs>(&request);
  return update != nullptr && update->dependencies ? &*update->dependencies : nullptr;
}

JobId AwaitedJob(const Request& request) {
  if (const auto* wait = std::get_if<AwaitJob>(&request)) return wait->id;
  if (const auto* wait = std::get_if<AwaitStep>(&request)) return wait->step.job;
  return std::get<CreateStep>(request).job;
}

// A list of empty strings takes sixteen times its encoded size.
size_t DecodedSizeAtMost(std::string_view frame) {
  return frame.size() + std::min(16 * frame.size(), kDefaultDecodeBudgetBytes);
}

Status CheckFrame(const RequestFrame& frame, Role role) {
  if (frame.protocol < kOldestProtocolVersion) {
    return Fail("Incompatible versions of client and server code: this command is too old");
  }
  const Role least = LeastRoleFor(frame.request);
  if (least == Role::kNobody) return Fail("the controller is too old to know this request");
  if (frame.id.size() != kRequestIdBytes) return Fail("the request has no id");
  if (role < least) return Denied();
  return {};
}

}  // namespace

Sessions::Sessions(const Controller::Surroundings& surroundings, Turns& turns,
                   Administration& administration, Cluster& cluster, Journal& journal, Books& books,
                   Tally& tally)
    : surroundings_(surroundings),
      turns_(turns),
      administration_(administration),
      cluster_(cluster),
      journal_(journal),
      books_(books),
      tally_(tally),
      start_time_(surroundings.loop.Now()),
      quota_({MaxSessionsOfUser(surroundings.descriptors, cluster.config().nodes.size()),
              kMaxBytesOfUser}) {
  // Whether their commands saw them start is not known, and ending a job in use is the worse error.
  for (const JobId id : cluster_.index().interactive) {
    attendance_[id] = {surroundings_.loop.Uptime(), HasStarted(*cluster_.FindJob(id))};
  }
}

Sessions::Session* Sessions::Find(SessionId id) {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : &found->second;
}

void Sessions::Accept(std::unique_ptr<Channel> channel, Caller caller, bool direct) {
  Result<std::unique_ptr<Quota::Ticket>> ticket = quota_.Admit(caller.owner.uid);
  if (!ticket.ok()) return channel->Send(Encode(ReplyFrame{ticket.error()}));
  const SessionId id = ++last_session_;
  const Session& session =
      sessions_[id] = {std::move(channel), std::move(caller), direct, *std::move(ticket)};
  session.channel->Start({.on_frame = [this, id](std::string_view frame) { OnFrame(id, frame); },
                          .on_closed = [this, id](const Error&) { Close(id); },
                          .on_drained =
                              [this, id] {
                                if (Find(id)->onward) Find(id)->onward->PauseReading(false);
                                ContinuePages(id);
                              }});
}

void Sessions::Close(SessionId id) {
  Session& session = *Find(id);
  if (session.direct && cluster_.index().interactive.contains(session.awaited) &&
      cluster_.FindJob(session.awaited)->owner.uid == session.caller.owner.uid) {
    attendance_[session.awaited].last_seen = surroundings_.loop.Uptime();
    attendance_[session.awaited].hung_up = true;
  }
  StopWaiting(id, session);
  followers_.Remove(id);
  sessions_.erase(id);
}

void Sessions::OnFrame(SessionId id, std::string_view frame) {
  Session& session = *Find(id);
  // A command that sends before it has read could make replies pile up here.
  if (session.request || session.channel->QueuedBytes() > 0) return Close(id);
  session.arrived = Tally::Clock::now();
  session.request_bytes = DecodedSizeAtMost(frame);
  Status status = session.ticket->Hold(session.request_bytes);
  if (status.ok()) status = Decode(frame, session.request.emplace());
  if (status.ok()) status = AdoptBearer(session);
  if (status.ok()) status = CheckFrame(*session.request, RoleOf(cluster_, session.caller));
  if (!status.ok()) return Send(id, status.error());
  // The end of a turn begins the next round.
  if (!requests_.Offer(session.caller.owner.uid, id)) turns_.Join();
}

void Sessions::Route(SessionId id) {
  Session& session = *Find(id);
  if (books_.Postpones([this, id] {
        if (Find(id) != nullptr) Route(id);
      }))
    return;
  if (Filter(id, session) || FetchPast(id, session)) return;
  turns_.Join();
  const Request& request = session.request->request;
  if (VisitIf<AwaitJob, AwaitStep, CreateStep>(request, [](const auto&) {})) {
    new_waits_.push_back(id);
  } else if (const auto* shutdown = std::get_if<Shutdown>(&request)) {
    administration_.BeginShutdown(*shutdown, [this, id] { replies_.emplace_back(id, Done()); });
  } else if (std::optional<Reply> reply = DecideOn(session)) {
    replies_.emplace_back(id, *std::move(reply));
  } else {
    queries_.Add(session.caller.owner.uid, id);
  }
}

// Returns whether the request must first wait for the history, or for other clusters.
bool Sessions::FetchPast(SessionId id, Session& session) {
  const Dependencies* dependencies = DependenciesOf(session.request->request);
  if (dependencies == nullptr) return false;
  std::vector<JobId> unknown = UnknownTargets(cluster_, *dependencies, session.past);
  if (unknown.empty()) return VerifyTargets(id, session, *dependencies);
  books_.FindPast(std::move(unknown), [this, id](Result<PastJobs> past) {
    if (Find(id) == nullptr) return;
    if (!past.ok())
      return Send(
          id, Fail("Job dependency problem: the history can't be read: {}", past.error().message));
    Find(id)->past.merge(*past);
    Route(id);
  });
  return true;
}

// Returns nothing for a request that only reads.
std::optional<Reply> Sessions::DecideOn(const Session& session) {
  const Request& request = session.request->request;
  if (std::holds_alternative<drover::Reconfigure>(request)) {
    const Status status = administration_.Reconfigure();
    return status.ok() ? Reply(Done()) : Reply(status.error());
  }
  if (const auto* wanted = std::get_if<IssueToken>(&request)) {
    return ToReply(
        tokens_.Issue(session.caller, *wanted, session.token_expires, surroundings_.random_bytes));
  }
  const RequestContext context{
      .caller = session.caller,
      .request_id = session.request->id,
      .past = session.past,
      .store_content =
          [this](const SubmitJob& submission) { return journal_.PutContent(submission); },
      .make_secret = [this] { return surroundings_.random_bytes(kStepSecretBytes); },
      .site = session.site.value_or(RequestContext::SiteChoices()),
      .admitted_elsewhere = session.admitted_elsewhere,
      .unfiltered = session.unfiltered,
      .referred = session.passage == Passage::kReferred};
  if (const auto* offered = std::get_if<SubmitJob>(&request);
      offered != nullptr && context.referred && !offered->test_only)
    return ToReply(AdmitForSibling(cluster_, context, *offered));
  if (VisitIf<SubmitJob, SetCrontab>(request, [](const auto&) {})) {
    const Status room = journal_.CheckRoom();
    if (!room.ok() && EarlierAnswer(cluster_, context) == nullptr) return Reply(room.error());
  }
  std::optional<Reply> reply;
  VisitIf<SubmitJob, SetCrontab, ListContainers, ControlJobs, UpdateJobs, EndAllocation, CreateStep,
          UpdateNodes, UpdatePartition, ChangeInventory, ChangeReservation>(
      request, [&](const auto& body) { reply = ToReply(Decide(cluster_, context, body)); });
  return reply;
}

// Returns nothing while the request must go on waiting.
std::optional<Reply> Sessions::Await(const Session& session) {
  const Request& request = session.request->request;
  if (const auto* wait = std::get_if<AwaitStep>(&request))
    return Answer(cluster_, session.caller, *wait);
  if (const auto* wait = std::get_if<AwaitJob>(&request)) {
    std::optional<Result<JobStatus>> status = Answer(cluster_, session.caller, *wait);
    return status ? std::optional(ToReply(*std::move(status))) : std::nullopt;
  }
  std::optional<Reply> reply = DecideOn(session);
  const auto* error = std::get_if<Error>(&*reply);
  if (error != nullptr && error->code == ErrorCode::kBusy && std::get<CreateStep>(request).wait)
    reply.reset();
  return reply;
}

void Sessions::ReviewWait(SessionId id) {
  Session* session = Find(id);
  if (session == nullptr) return;
  const JobId job = AwaitedJob(session->request->request);
  if (cluster_.index().interactive.contains(job) &&
      cluster_.FindJob(job)->owner.uid == session->caller.owner.uid) {
    attendance_[job] = {surroundings_.loop.Uptime(), HasStarted(*cluster_.FindJob(job))};
  }
  if (std::optional<Reply> reply = Await(*session)) {
    StopWaiting(id, *session);
    replies_.emplace_back(id, *std::move(reply));
  } else {
    CountRequest(*session);
    session->awaited = job;
    waiting_[job].insert(id);
  }
}

void Sessions::StopWaiting(SessionId id, Session& session) {
  const auto others = waiting_.find(std::exchange(session.awaited, JobId::kNone));
  if (others == waiting_.end()) return;
  others->second.erase(id);
  if (others->second.empty()) waiting_.erase(others);
}

void Sessions::ReviewWaits() {
  // Those who have waited go before those who come now.
  for (const JobId job : cluster_.TakeTouched()) {
    const auto waiting = waiting_.find(job);
    if (waiting == waiting_.end()) continue;
    for (const SessionId id : std::set(waiting->second)) ReviewWait(id);
  }
  for (const SessionId id : std::exchange(new_waits_, {})) ReviewWait(id);
}

void Sessions::Release() {
  siblings_.Release();
  for (auto& [id, reply] : std::exchange(replies_, {})) {
    if (!TakeToSiblings(id, reply)) Send(id, std::move(reply));
  }
  queries_.BeginRound();
  RenewRations();
}

// What waits is served after the input that is ready, which may be other users'.
void Sessions::RenewRations() {
  if (!requests_.WantsRound() && !queries_.WantsRound()) return requests_.BeginRound();
  if (std::exchange(round_posted_, true)) return;
  surroundings_.loop.Post([this] {
    round_posted_ = false;
    requests_.BeginRound();
    turns_.Join();
  });
}

void Sessions::Send(SessionId id, Reply reply) {
  ReplyFrame frame{std::move(reply)};
  if (Session* session = Find(id)) frame.notices = std::exchange(session->notices, {});
  Send(id, Encode(frame), false);
}

void Sessions::Send(SessionId id, const std::string& frame, bool more) {
  Session* session = Find(id);
  if (session == nullptr) return;
  const Status fits = session->ticket->HoldReply(frame, more ? session->request_bytes : 0);
  if (!fits.ok()) return Send(id, fits.error());
  session->channel->Send(frame);
  if (more) return;
  CountRequest(*session);
  session->request.reset();
  session->pager = nullptr;
  session->past.clear();
  session->site.reset();
  session->admitted_elsewhere = nullptr;
  session->unfiltered = nullptr;
}

void Sessions::CheckAttendance() {
  const Duration now = surroundings_.loop.Uptime();
  const std::set<JobId> interactive = cluster_.index().interactive;
  std::erase_if(attendance_, [&](const auto& entry) { return !interactive.contains(entry.first); });
  for (const JobId id : interactive) {
    const Shared<Job> job = cluster_.FindJob(id);
    Attendance& attendance = attendance_.try_emplace(id, Attendance{now}).first->second;
    const auto has_tasks = [](const Shared<Step>& step) { return HasTasks(step->id); };
    if (std::ranges::any_of(job->steps, has_tasks) || waiting_.contains(id) ||
        FollowsLeader(cluster_, *job))
      attendance.last_seen = now;
    Duration patience = attendance.hung_up ? kPatienceAfterHangUp : kPatienceForCommand;
    // As in Slurm, an allocation in use outlives its salloc unless InactiveLimit says otherwise.
    const bool in_use = job->request->kind == JobKind::kSalloc && attendance.seen_started;
    if (in_use) patience = cluster_.config().inactive_limit;
    if (patience == Duration() || now - attendance.last_seen <= patience) continue;
    turns_.Join();
    EndJob(cluster_, {.id = id,
                      .state = in_use ? JobState::kTimeout : JobState::kCancelled,
                      .cause = StopCause::kCancelled,
                      .reason = Reason::kInactiveLimit,
                      .detail = "the command that asked for it has gone"});
  }
}

}  // namespace drover
