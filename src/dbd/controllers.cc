#include "dbd/controllers.h"

#include <algorithm>
#include <utility>

#include "accounting/schema.h"
#include "base/log.h"
#include "base/text.h"

namespace drover::dbd {
namespace {

constexpr Duration kTick = std::chrono::seconds(1);
constexpr int kMostSilentTicks = 3 * uplink::kPingInterval / kTick;
// Every view of the federation would wait for a silent member.
constexpr int kMostSilentTicksOfMember = 5;
// Controllers dial at least once a second.
constexpr Duration kTimeToReturn = std::chrono::seconds(3);

Status Store(History& history, const uplink::Delivery& delivery) {
  std::vector<HistoryChanges> parts(delivery.images.size());
  for (size_t i = 0; i < parts.size(); ++i)
    RETURN_IF_ERROR(DecodeImage(delivery.images[i], parts[i]));
  return history.Advance(delivery.after_token, delivery.token, parts);
}

// The same controller, or one that counts the other among its cluster's.
bool MayTakeOver(const ClusterContact& newcomer, const ClusterContact& other) {
  const ControllerAddress address = {other.host, other.port};
  return address == ControllerAddress{newcomer.host, newcomer.port} ||
         std::ranges::count(newcomer.others, address) != 0;
}

uplink::PastAnswer AnswerFrom(const History& history, const uplink::PastQuestion& question) {
  uplink::PastAnswer answer = {question.id};
  for (const JobId job : question.jobs) {
    const Result<std::vector<PastJob>> found = history.FindPast(job);
    if (!found.ok()) return {.id = question.id, .failure = found.error().message};
    for (const PastJob& part : *found)
      answer.parts.push_back(
          {job, part.id, part.array_id, part.tasks, part.state, part.start_time});
  }
  return answer;
}

}  // namespace

// Reports the first failure, or success, once the last wait that holds it has ended.
class Controllers::Tally {
 public:
  Tally(Loop& loop, Then then) : loop_(loop), then_(std::move(then)) {}
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally() {
    loop_.Post([then = std::move(then_), status = status_] { then(status); });
  }

  void Note(const std::string& cluster, std::string_view failure) {
    if (status_.ok() && !failure.empty())
      status_ = Fail("the history of cluster {} is behind: {}", cluster, failure);
  }

 private:
  Loop& loop_;
  Then then_;
  Status status_;
};

Controllers::Controllers(Loop& loop, Storage& storage, const ServerConfig& config)
    : loop_(loop),
      storage_(storage),
      config_(config),
      return_deadline_(loop.Uptime() + kTimeToReturn),
      tick_(loop.After(kTick, [this] { Tick(); })) {}

Controllers::Link* Controllers::Find(LinkId id) {
  const auto found = links_.find(id);
  return found == links_.end() ? nullptr : &found->second;
}

void Controllers::Send(Link& link, const uplink::Message& message) {
  uplink::Send(message, [&](std::string_view frame) { link.channel->Send(frame); });
}

void Controllers::Accept(std::unique_ptr<Channel> channel) {
  const LinkId id = ++last_id_;
  Link& link = links_[id];
  link.channel = std::move(channel);
  link.heard = link.pinged = loop_.Uptime();
  link.channel->Start({.on_frame = [this, id](std::string_view frame) { OnFrame(id, frame); },
                       .on_closed = [this, id](const Error& why) { Drop(id, why.message); }});
}

std::vector<std::string> Controllers::Connected() const {
  std::vector<std::string> names;
  for (const auto& [id, link] : links_) {
    if (!link.cluster.name.empty()) names.push_back(link.cluster.name);
  }
  return names;
}

bool Controllers::IsAbsentMember(const std::string& cluster) const {
  return IsMember(cluster) && std::ranges::count(Connected(), cluster) == 0;
}

bool Controllers::IsMember(const std::string& cluster) const {
  const Shared<Directory> directory = storage_.directory().latest();
  const ClusterEntry* const entry = directory ? FindCluster(*directory, cluster) : nullptr;
  return entry != nullptr && !entry->membership.federation.empty() && !entry->contact.host.empty();
}

void Controllers::Drop(LinkId id, std::string_view why) {
  if (const std::string& name = Find(id)->cluster.name; !name.empty())
    LogInfo("the controller of cluster {} has gone: {}", name, why);
  links_.erase(id);
}

void Controllers::OnFrame(LinkId id, std::string_view frame) {
  Link& link = *Find(id);
  link.silent_ticks = 0;
  Result<std::optional<uplink::Message>> message = link.receiver.Take(frame);
  if (!message.ok()) return Drop(id, message.error().message);
  if (*message && std::holds_alternative<uplink::Ping>(**message)) return;
  link.heard = loop_.Uptime();
  if (*message) std::visit([&](auto& body) { On(id, link, body); }, **message);
}

void Controllers::On(LinkId id, Link& link, uplink::Enrolment& enrolment) {
  if (!link.cluster.name.empty()) return Drop(id, "it enrols twice");
  const std::string name = enrolment.cluster.name = ToLower(enrolment.cluster.name);
  const auto earlier = std::ranges::find_if(links_, [&](const auto& entry) {
    return entry.first != id && entry.second.cluster.name == name;
  });
  if (earlier != links_.end()) {
    const ClusterContact& other = earlier->second.cluster.contact;
    // Two would each take the other's history for a loss.
    if (!MayTakeOver(enrolment.cluster.contact, other)) {
      Send(link, uplink::Trouble{fmt::format("cluster {} has a controller already, at {}:{}", name,
                                             other.host, other.port)});
      return Drop(id, "");
    }
    Drop(earlier->first, "it has dialled again");
  }
  link.cluster = enrolment.cluster;
  link.enrolment = Share(std::move(enrolment));
  Work(id, link);
}

void Controllers::On(LinkId id, Link& link, uplink::Delivery& delivery) {
  if (!link.directory || link.delivery) return Drop(id, "it delivers out of turn");
  link.delivery = Share(std::move(delivery));
  Work(id, link);
}

void Controllers::On(LinkId /*id*/, Link& link, uplink::Done& done) {
  const auto wait = link.waits.extract(done.id);
  if (wait.empty()) return;
  for (const std::shared_ptr<Tally>& tally : wait.mapped().tallies)
    tally->Note(link.cluster.name, done.failure);
}

void Controllers::On(LinkId id, Link& link, uplink::PastQuestion& question) {
  Storage::Lane& lane = storage_.writer();
  lane.worker->Run([this, id, question, history = History(lane.database, link.cluster.name)] {
    loop_.Post([this, id, answer = AnswerFrom(history, question)] {
      if (Link* asker = Find(id)) Send(*asker, answer);
    });
  });
}

void Controllers::On(LinkId id, Link& link, uplink::Drained& drained) {
  if (!link.directory || std::exchange(link.ending_drain, true)) return;
  storage_.changer().worker->Run([this, id, drained, cluster = link.cluster.name] {
    loop_.Post([this, id, cluster, next = storage_.directory().EndDrain(cluster, drained.version)] {
      if (Link* sender = Find(id)) sender->ending_drain = false;
      if (!next.ok())
        return LogDebug("cluster {} stays draining: {}", cluster, next.error().message);
      Publish([](const Status&) {});
    });
  });
}

// The writer takes links in turn, so a position is read only after an earlier link's last delivery.
void Controllers::Work(LinkId id, Link& link) {
  if ((!link.enrolment && !link.delivery) || std::exchange(link.busy, true)) return;
  Storage::Lane& lane = storage_.writer();
  lane.worker->Run([this, id, enrolment = link.enrolment, delivery = link.delivery,
                    default_qos = config_.default_qos,
                    history = History(lane.database, link.cluster.name)]() mutable {
    const auto work = [&]() -> Result<uint64_t> {
      if (enrolment) {
        RETURN_IF_ERROR(
            storage_.directory().Enrol(enrolment->cluster, enrolment->copy, default_qos));
        return history.Position();
      }
      RETURN_IF_ERROR(Store(history, *delivery));
      return delivery->token;
    };
    loop_.Post([this, id, token = work()] { EndWork(id, token); });
  });
}

void Controllers::EndWork(LinkId id, const Result<uint64_t>& token) {
  Link* link = Find(id);
  if (link == nullptr) return;
  link->busy = false;
  link->heard = loop_.Uptime();
  if (token.ok()) {
    if (std::exchange(link->failing, false))
      LogInfo("the database takes the history of cluster {} again", link->cluster.name);
    if (std::exchange(link->enrolment, nullptr)) return Welcome(*link, *token);
    link->delivery = nullptr;
    return Send(*link, uplink::Stored());
  }
  const std::string& why = token.error().message;
  if (token.error().code == ErrorCode::kBusy) return Drop(id, why);
  if (!std::exchange(link->failing, true)) {
    LogError("the history of cluster {} waits until it can be written: {}", link->cluster.name,
             why);
    Send(*link, uplink::Trouble{why});
  }
  std::erase_if(link->waits, [&](const auto& entry) {
    if (!entry.second.is_flush) return false;
    for (const std::shared_ptr<Tally>& tally : entry.second.tallies)
      tally->Note(link->cluster.name, why);
    return true;
  });
}

void Controllers::Welcome(Link& link, uint64_t token) {
  LogInfo("the controller of cluster {} is at {}:{}", link.cluster.name, link.cluster.contact.host,
          link.cluster.contact.port);
  link.directory = storage_.directory().latest();
  Send(link, uplink::Welcome{*link.directory, token});
  for (const auto& [id, wait] : link.waits) Send(link, uplink::Flush{id});
  // The others learn its address.
  Publish([](const Status&) {});
  if (!IsAnyExpected()) EndReturn();
}

Controllers::Wait& Controllers::BeginWait(Link& link, uint64_t wait_id) {
  if (link.waits.empty()) link.waiting_since = loop_.Uptime();
  return link.waits[wait_id];
}

void Controllers::Flush(const std::vector<std::string>& clusters, const Then& then) {
  const auto tally = std::make_shared<Tally>(loop_, then);
  for (auto& [id, link] : links_) {
    if (link.cluster.name.empty() || std::ranges::count(clusters, link.cluster.name) == 0) continue;
    BeginWait(link, ++last_id_) = {true, {tally}};
    if (link.directory) Send(link, uplink::Flush{last_id_});
    Work(id, link);
  }
}

void Controllers::Publish(const Then& then) {
  const auto tally = std::make_shared<Tally>(loop_, then);
  const Shared<Directory> latest = storage_.directory().latest();
  for (auto& [id, link] : links_) {
    if (!link.directory) continue;
    if (link.directory != latest) {
      link.last_news = ++last_id_;
      Send(link, uplink::News{link.last_news, Difference(*link.directory, *latest)});
      link.directory = latest;
    } else if (!link.waits.contains(link.last_news)) {
      continue;
    }
    BeginWait(link, link.last_news).tallies.push_back(tally);
  }
}

bool Controllers::IsAnyExpected() const {
  const Shared<Directory> directory = storage_.directory().latest();
  if (!directory || loop_.Uptime() >= return_deadline_) return false;
  return std::ranges::any_of(directory->clusters, [&](const Shared<ClusterEntry>& cluster) {
    return !cluster->contact.host.empty() && std::ranges::none_of(links_, [&](const auto& entry) {
      return entry.second.directory && entry.second.cluster.name == cluster->name;
    });
  });
}

void Controllers::AwaitReturn(const std::function<void()>& then) {
  if (!IsAnyExpected()) return then();
  awaiting_return_.push_back(then);
}

void Controllers::EndReturn() {
  for (const std::function<void()>& then : std::exchange(awaiting_return_, {})) loop_.Post(then);
}

void Controllers::Tick() {
  tick_ = loop_.After(kTick, [this] { Tick(); });
  if (!IsAnyExpected()) EndReturn();
  const Duration now = loop_.Uptime();
  for (auto next = links_.begin(); next != links_.end();) {
    auto& [id, link] = *next++;
    Work(id, link);
    const bool overdue = !link.waits.empty() &&
                         now - std::max(link.heard, link.waiting_since) > config_.message_timeout;
    const bool silent = ++link.silent_ticks >
                        (IsMember(link.cluster.name) ? kMostSilentTicksOfMember : kMostSilentTicks);
    if (!link.busy && (overdue || silent)) {
      Drop(id, "it is silent");
    } else if (now - link.pinged >= uplink::kPingInterval) {
      link.pinged = now;
      Send(link, uplink::Ping());
    }
  }
}

}  // namespace drover::dbd
