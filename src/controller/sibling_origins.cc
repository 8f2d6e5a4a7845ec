// The part of Siblings that is dialled, and carries what this cluster says as a host.
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "controller/siblings.h"
#include "core/federation_desk.h"
#include "core/remote_dependencies.h"

namespace drover {
namespace {

constexpr size_t kGuestSecretBytes = 32;

}  // namespace

OriginLinks::Link* OriginLinks::Find(LinkId id) {
  const auto found = links_.find(id);
  return found == links_.end() ? nullptr : &found->second;
}

bool OriginLinks::HasHeardAll(const std::string& name) const {
  return IsUp(name) && links_.at(by_name_.at(name)).all_told;
}

bool OriginLinks::HasPlugins() const {
  return !services_.cluster.config().hooks.submit_plugins.empty();
}

// On a new connection, the origin offers everything again.
bool OriginLinks::IsOutdated(const Link& link) const {
  const FederationMembers& members = services_.cluster.federation().members();
  return !link.origin.empty() &&
         (link.has_plugins != HasPlugins() || link.is_sibling != members.IsSibling(link.origin));
}

void OriginLinks::Accept(std::unique_ptr<Channel> channel) {
  const LinkId id = ++last_link_;
  const Link& link = links_[id] = {std::move(channel), services_.surroundings.loop.Uptime()};
  link.channel->Start({.on_frame = [this, id](std::string_view frame) { OnFrame(id, frame); },
                       .on_closed = [this, id](const Error&) { Drop(id); }});
}

void OriginLinks::Drop(LinkId id) {
  const std::string origin = links_.extract(id).mapped().origin;
  if (origin.empty()) return;
  by_name_.erase(origin);
  services_.turns.Join();
  services_.cluster.federation().host().Disconnected(origin);
}

void OriginLinks::OnFrame(LinkId id, std::string_view frame) {
  Link& link = *Find(id);
  link.heard = services_.surroundings.loop.Uptime();
  Result<sibling::Message> message = sibling::Decode(frame);
  if (!message.ok() || IsOutdated(link)) return Drop(id);
  if (const auto* greeting = std::get_if<sibling::Greeting>(&*message))
    return link.origin.empty() ? OnGreeting(id, link, *greeting) : Drop(id);
  if (link.origin.empty() || std::holds_alternative<sibling::Ping>(*message)) return;
  auto* offer = std::get_if<sibling::Offer>(&*message);
  if (offer != nullptr && link.has_plugins) {
    Vet(id, link, std::move(*offer));
  } else if (auto* forward = std::get_if<sibling::Forward>(&*message)) {
    services_.serve(
        forward->caller, std::move(forward->frame),
        forward->referred ? Passage::kReferred : Passage::kHandedOn,
        [this, id, number = forward->number](std::string reply) {
          if (const Link* asker = Find(id))
            asker->channel->Send(sibling::Encode(sibling::Response{number, std::move(reply)}));
        });
  } else if (auto* watches = std::get_if<sibling::Watches>(&*message)) {
    Look(id, std::move(*watches));
  } else if (std::holds_alternative<sibling::AllTold>(*message)) {
    link.all_told = true;
  } else {
    Deliver(link, *message);
  }
}

void OriginLinks::OnGreeting(LinkId id, Link& link, const sibling::Greeting& greeting) {
  const FederationMembers& members = services_.cluster.federation().members();
  const ClusterEntry* origin = members.Find(greeting.from);
  std::string refusal;
  if (greeting.to != members.self()) {
    refusal = fmt::format("its address leads to cluster {}", members.self());
  } else if (origin == nullptr || origin->name == members.self()) {
    refusal = fmt::format("it knows no other cluster {}", Quoted(greeting.from));
  }
  link.channel->Send(sibling::Encode(sibling::Welcome{refusal, HasPlugins()}));
  if (!refusal.empty()) return;
  // Nothing that is still on its way over an earlier connection may arrive from now on.
  if (const auto earlier = by_name_.find(origin->name); earlier != by_name_.end())
    Drop(earlier->second);
  link.origin = origin->name;
  link.is_sibling = members.IsSibling(link.origin);
  link.has_plugins = HasPlugins();
  by_name_[link.origin] = id;
  services_.turns.Join();
  services_.cluster.federation().host().Connected(link.origin);
  hosts_.DialNow(link.origin);
}

void OriginLinks::Deliver(const Link& link, const sibling::Message& message) {
  services_.turns.Join();
  services_.cluster.federation().host().Receive(
      link.origin, message,
      {[this](const SubmitJob& submission) { return services_.journal.PutContent(submission); },
       [this] { return services_.surroundings.random_bytes(kGuestSecretBytes); }});
}

// The site's plugins see the offer as a submission. Later messages may be about it, and so wait.
void OriginLinks::Vet(LinkId id, Link& link, sibling::Offer offer) {
  link.vetting = true;
  link.channel->PauseReading(true);
  const RequestFrame frame{kProtocolVersion, services_.surroundings.random_bytes(kRequestIdBytes),
                           SubmitJob{.request = *offer.job->request,
                                     .script = std::exchange(offer.script, ""),
                                     .context = std::exchange(offer.context, {}),
                                     .array_tasks = offer.job->array.tasks,
                                     .run_as = offer.job->owner}};
  const auto on_reply = [this, id, offer](const std::string& encoded) {
    Link* waiting = Find(id);
    if (waiting == nullptr) return;
    waiting->vetting = false;
    waiting->heard = services_.surroundings.loop.Uptime();
    waiting->channel->PauseReading(false);
    const Reply reply = ReplyInFrame(encoded);
    if (const auto* admitted = std::get_if<JobStatus>(&reply)) {
      Job job = *offer.job;
      job.request = admitted->row.job->request;
      if (const std::string& comment = admitted->row.job->admin_comment; !comment.empty())
        job.admin_comment = comment;
      return Deliver(*waiting, sibling::Offer{Share(std::move(job)), offer.caller, offer.revision});
    }
    const auto* error = std::get_if<Error>(&reply);
    services_.turns.Join();
    services_.cluster.federation().host().Refuse(
        waiting->origin, offer, error != nullptr ? error->message : "it gave no reason");
  };
  services_.serve(offer.caller, Encode(frame), Passage::kReferred, on_reply);
}

void OriginLinks::Look(LinkId id, sibling::Watches watches) {
  std::vector<JobId> gone = WatchedPastJobs(services_.cluster, watches.watches);
  const auto with_past = [this, id, watches = std::move(watches)](Result<PastJobs> past) {
    lookings_.push_back({id, watches, past.ok() ? *std::move(past) : PastJobs()});
    services_.turns.Join();
  };
  gone.empty() ? with_past(PastJobs()) : services_.books.FindPast(std::move(gone), with_past);
}

void OriginLinks::Release() {
  for (const auto& [origin, id] : by_name_) {
    for (sibling::Message& message : services_.cluster.federation().host().TakeMessages(origin))
      Find(id)->channel->Send(sibling::Encode(std::move(message)));
  }
  for (const auto& [id, watches, past] : std::exchange(lookings_, {})) {
    const Link* link = Find(id);
    if (link == nullptr) continue;
    link->channel->Send(sibling::Encode(
        sibling::Sightings{watches.number, SightingsOf(services_.cluster, watches.watches, past)}));
  }
}

void OriginLinks::Tick() {
  std::vector<LinkId> ended;
  for (const auto& [id, link] : links_) {
    const bool silent = services_.surroundings.loop.Uptime() - link.heard > kSiblingSilenceLimit;
    if ((silent && !link.vetting) || IsOutdated(link)) {
      ended.push_back(id);
    } else if (!link.origin.empty()) {
      link.channel->Send(sibling::Encode(sibling::Ping()));
    }
  }
  for (const LinkId id : ended) Drop(id);
}

}  // namespace drover
