// The part of Siblings that dials, and carries what this cluster says as an origin.
#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "controller/siblings.h"
#include "core/federation_desk.h"
#include "core/remote_dependencies.h"
#include "wire/controllers.h"

namespace drover {
namespace {

// Well within MessageTimeout, so that a command hears which cluster is away.
constexpr Duration kSiblingAnswerLimit = std::chrono::seconds(3);
// A request waits for a cluster that may be restarting, but not for one that has long been away.
constexpr Duration kSiblingBriefAbsence = std::chrono::seconds(10);
// Resolving a name blocks the loop, which a failing name server must not do for much of the time.
constexpr int kPauseForEachBlockedDial = 20;
// Offers wait for these, so that grants and requests don't queue behind a million of them.
constexpr size_t kMaxOffersInTurn = 256;
constexpr size_t kMaxBytesQueuedToSibling = size_t{256} << 10;

}  // namespace

Reply ReplyInFrame(std::string_view frame) {
  ReplyFrame decoded;
  if (const Status status = Decode(frame, decoded); !status.ok()) return status.error();
  return std::move(decoded.reply);
}

FederationInfo Siblings::Describe() const {
  const FederationMembers& members = services_.cluster.federation().members();
  FederationInfo info;
  for (const Shared<ClusterEntry>& member : members.all()) {
    const std::string& name = member->name;
    info.members.push_back({*member, name == members.self(), hosts_.IsUp(name), origins_.IsUp(name),
                            hosts_.HasToldAll(name) && origins_.HasHeardAll(name)});
  }
  return info;
}

bool HostLinks::IsUp(const std::string& name) const {
  const auto link = links_.find(name);
  return link != links_.end() && link->second.welcomed;
}

bool HostLinks::HasToldAll(const std::string& name) const {
  return IsUp(name) && links_.at(name).all_told;
}

void HostLinks::Ask(const std::string& cluster, const Caller& caller, const RequestFrame& frame,
                    Passage passage, OnReply on_reply) {
  if (cluster == services_.cluster.federation().members().self()) {
    return services_.serve(caller, Encode(frame), passage,
                           [on_reply](const std::string& reply) { on_reply(ReplyInFrame(reply)); });
  }
  const uint64_t number = ++last_number_;
  Question question{sibling::Encode(sibling::Forward{number, caller, Encode(frame),
                                                     passage == Passage::kReferred}),
                    Uptime() + kSiblingAnswerLimit, std::move(on_reply)};
  const auto found = links_.find(cluster);
  if (found == links_.end() || question.unsent.size() > kMaxFrameBytes ||
      (!found->second.welcomed && Uptime() - found->second.down_since > kSiblingBriefAbsence))
    return GiveUp(cluster, question);
  Link& link = found->second;
  if (link.welcomed) link.channel->Send(std::exchange(question.unsent, ""));
  link.questions[number] = std::move(question);
}

void HostLinks::Verify(const std::string& cluster, std::vector<sibling::Watch> jobs,
                       OnReply on_reply) {
  Link& link = links_.at(cluster);
  const uint64_t number = ++last_number_;
  link.channel->Send(sibling::Encode(sibling::Watches{number, std::move(jobs)}));
  link.questions[number] = {"", Uptime() + kSiblingAnswerLimit, std::move(on_reply)};
}

void HostLinks::GiveUp(const std::string& name, Question& question) {
  services_.surroundings.loop.Post([name, on_reply = std::move(question.on_reply)] {
    on_reply(Fail(ErrorCode::kBusy, "cluster {} does not answer", name));
  });
}

void HostLinks::FollowPartners() {
  FederationDesk& desk = services_.cluster.federation();
  directory_seen_ = services_.cluster.state().directory;
  const std::set<std::string> partners = desk.origin().Partners();
  for (auto next = links_.begin(); next != links_.end();) {
    auto& [name, link] = *next;
    if (partners.contains(name)) link.last_needed = Uptime();
    // One that has left must yet hear that its last job is settled.
    const bool stays = Uptime() - link.last_needed < kSiblingBriefAbsence;
    if (link.channel && (!stays || link.is_sibling != desk.members().IsSibling(name)))
      HangUp(name, "");
    if (!stays) {
      for (auto& [number, question] : link.questions) GiveUp(name, question);
    }
    next = stays ? std::next(next) : links_.erase(next);
  }
  for (const std::string& name : partners) {
    const auto [entry, is_new] = links_.try_emplace(name);
    if (is_new) entry->second.down_since = entry->second.last_needed = Uptime();
    Dial(name, entry->second);
  }
}

void HostLinks::DialNow(const std::string& name) {
  if (const auto link = links_.find(name); link != links_.end()) Dial(name, link->second);
}

void HostLinks::Dial(const std::string& name, Link& link) {
  const FederationMembers& members = services_.cluster.federation().members();
  const ClusterEntry* entry = members.Find(name);
  const auto& dial = services_.surroundings.dial_sibling;
  if (link.channel || !dial || entry == nullptr || entry->contact.host.empty() ||
      Uptime() < link.no_dial_before)
    return;
  const Duration began = Uptime();
  Result<std::unique_ptr<Channel>> dialled = dial(ControllersOf(entry->contact));
  link.heard = Uptime();
  link.no_dial_before = link.heard + (link.heard - began) * kPauseForEachBlockedDial;
  if (!dialled.ok()) return HangUp(name, dialled.error().message);
  link.is_sibling = members.IsSibling(name);
  link.channel = *std::move(dialled);
  link.channel->Start({.on_frame = [this, name](std::string_view frame) { OnFrame(name, frame); },
                       .on_closed = [this, name](const Error& why) { HangUp(name, why.message); },
                       .on_drained = [this] { services_.turns.Join(); }});
  link.channel->Send(Encode(Hello{kProtocolVersion, Hello::Role::kSibling}));
  link.channel->Send(sibling::Encode(sibling::Greeting{members.self(), name}));
}

// With no `why`, it is this controller's wish.
void HostLinks::HangUp(const std::string& name, std::string why) {
  const auto found = links_.find(name);
  const std::string& host = found->first;  // `name` may be the channel's.
  Link& link = found->second;
  if (!why.empty() && link.trouble.empty()) {
    LogWarning("cluster {} is out of reach; the jobs that it holds wait for its return: {}", host,
               Printable(why));
  }
  if (!why.empty()) link.trouble = std::move(why);
  if (std::exchange(link.welcomed, false)) link.down_since = Uptime();
  link.all_told = false;
  link.channel.reset();
  services_.cluster.federation().origin().Disconnected(host);
  for (auto next = link.questions.begin(); next != link.questions.end();) {
    const bool was_sent = next->second.unsent.empty();
    if (was_sent) GiveUp(host, next->second);
    next = was_sent ? link.questions.erase(next) : std::next(next);
  }
  NoteRoundAnswered(host);
}

void HostLinks::OnFrame(const std::string& name, std::string_view frame) {
  Link& link = links_.at(name);
  link.heard = Uptime();
  Result<sibling::Message> message = sibling::Decode(frame);
  if (!message.ok()) return HangUp(name, message.error().message);
  if (const auto* welcome = std::get_if<sibling::Welcome>(&*message))
    return OnWelcome(name, link, *welcome);
  if (!link.welcomed || std::holds_alternative<sibling::Ping>(*message)) return;
  if (const auto* response = std::get_if<sibling::Response>(&*message)) {
    const auto question = link.questions.extract(response->number);
    if (!question) return;
    // What the host said before this must be durable when the asker goes on.
    services_.surroundings.loop.Post(
        [this, on_reply = question.mapped().on_reply, reply = response->frame] {
          services_.turns.EndNow();
          on_reply(ReplyInFrame(reply));
        });
  } else if (auto* seen = std::get_if<sibling::Sightings>(&*message)) {
    if (const auto question = link.questions.extract(seen->number)) {
      services_.surroundings.loop.Post(
          [on_reply = question.mapped().on_reply, known = CheckTargetsExist(seen->sightings)] {
            on_reply(known.ok() ? Reply(Done()) : Reply(known.error()));
          });
    }
    if (!round_ || round_->number != seen->number) return;
    round_->answers[name] = std::move(seen->sightings);
    NoteRoundAnswered(name);
  } else {
    services_.turns.Join();
    services_.cluster.federation().origin().Receive(name, *message);
  }
}

void HostLinks::OnWelcome(const std::string& name, Link& link, const sibling::Welcome& welcome) {
  if (!welcome.refusal.empty()) return HangUp(name, welcome.refusal);
  if (link.welcomed) return HangUp(name, "it has said welcome twice");
  if (!std::exchange(link.trouble, "").empty()) LogInfo("cluster {} is in reach again", name);
  link.welcomed = true;
  link.wants_content = welcome.wants_content;
  services_.turns.Join();
  services_.cluster.federation().origin().Connected(name);
}

void HostLinks::Release() {
  if (directory_seen_ != services_.cluster.state().directory) FollowPartners();
  for (auto& [name, link] : links_) {
    if (link.welcomed) Flush(name, link);
  }
}

void HostLinks::Flush(const std::string& name, Link& link) {
  const bool has_room = link.channel->QueuedBytes() < kMaxBytesQueuedToSibling;
  std::vector<sibling::Message> messages =
      services_.cluster.federation().origin().TakeMessages(name, has_room ? kMaxOffersInTurn : 0);
  for (sibling::Message& message : messages) {
    link.all_told = link.all_told || std::holds_alternative<sibling::AllTold>(message);
    AddContent(link, message);
    link.channel->Send(sibling::Encode(std::move(message)));
  }
  for (auto& [number, question] : link.questions) {
    if (!question.unsent.empty()) link.channel->Send(std::exchange(question.unsent, ""));
  }
  if (messages.size() >= kMaxOffersInTurn && link.channel->QueuedBytes() == 0)
    services_.turns.Join();
}

// Only the cluster that runs a job gets its script and environment, unless a plugin must see them.
void HostLinks::AddContent(const Link& link, sibling::Message& message) {
  const auto add = [&](JobId id, auto& body) {
    const BatchContent content = *services_.cluster.state().jobs.Find(id)->content;
    if (content.script.empty()) return;
    Launch launch;
    if (const Status read = services_.journal.FillContent(content, launch); !read.ok())
      return LogError("job {} can't go to a sibling: {}", id, read.error().message);
    body.script = std::move(launch.script);
    body.context = std::move(launch.context);
  };
  auto* grant = std::get_if<sibling::Grant>(&message);
  if (grant != nullptr && grant->ticket != 0) add(grant->job, *grant);
  auto* offer = std::get_if<sibling::Offer>(&message);
  if (offer != nullptr && link.wants_content) add(offer->job->id, *offer);
}

void HostLinks::Tick() {
  for (auto& [name, link] : links_) {
    if (link.channel && Uptime() - link.heard > kSiblingSilenceLimit) HangUp(name, "it is silent");
    if (link.welcomed) link.channel->Send(sibling::Encode(sibling::Ping()));
    while (!link.questions.empty() && link.questions.begin()->second.deadline <= Uptime())
      GiveUp(name, link.questions.extract(link.questions.begin()).mapped());
  }
  FollowPartners();
  services_.cluster.federation().origin().Tick();
  if (!round_ && !links_.empty()) BeginRound();
}

void HostLinks::BeginRound() {
  Round round{++last_number_};
  for (auto& [name, watches] : WatchesToSend(services_.cluster)) {
    if (!IsUp(name)) continue;
    links_.at(name).channel->Send(
        sibling::Encode(sibling::Watches{round.number, std::move(watches)}));
    round.awaited.insert(name);
  }
  if (!round.awaited.empty()) round_ = std::move(round);
}

void HostLinks::NoteRoundAnswered(const std::string& name) {
  if (!round_ || round_->awaited.erase(name) == 0 || !round_->awaited.empty()) return;
  // Not at once, since this may be the release of a turn, when the state must stay as it is.
  services_.surroundings.loop.Post([this] {
    services_.turns.Join();
    FollowSightings(services_.cluster, std::exchange(round_, std::nullopt)->answers);
  });
}

}  // namespace drover
