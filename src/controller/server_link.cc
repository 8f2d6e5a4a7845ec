// The directory and the history with slurmdbd. History goes through an outbox on disk, so nothing
// here waits for the server, and nothing is lost while it is away.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "accounting/link_messages.h"
#include "accounting/outbox.h"
#include "base/log.h"
#include "controller/books.h"
#include "directory/change.h"

namespace drover {
namespace {

constexpr Duration kFirstPause{50};
constexpr Duration kLongestPause = std::chrono::seconds(1);
constexpr Duration kLongestPostponement = std::chrono::seconds(3);
constexpr Duration kDrainLookInterval = std::chrono::seconds(1);
// Resolving a name blocks the loop, which a failing name server must not do for much of the time.
constexpr int kPauseForEachTimeBlocked = 20;

class ServerLink final : public Books {
 public:
  ServerLink(const ClusterConfig& config, const Controller::Surroundings& surroundings,
             std::unique_ptr<Outbox> outbox)
      : Books(config.accounting),
        loop_(surroundings.loop),
        worker_(surroundings.history_worker),
        dial_(surroundings.dial_server),
        port_(surroundings.port),
        index_(StateOf(surroundings).index),
        outbox_(std::move(outbox)) {}

  ~ServerLink() override {
    for (const Loop::TimerId timer : {next_dial_, next_ping_, settling_, drain_look_})
      loop_.Cancel(timer);
  }

  Status Prepare(const ClusterConfig& /*config*/, const Directory& /*copy*/) override { return {}; }

  void Start(Desk desk) override {
    desk_.emplace(desk);
    const Directory& copy = *desk.cluster.state().directory;
    if (copy.version == 0)
      desk.cluster.Emit(Difference(copy, InitialDirectory(config().node_settings.cluster_name)));
    settling_ = loop_.After(kLongestPostponement, [this] { Settle(); });
    next_dial_ = loop_.After({}, [this] { Dial(); });
  }

  bool Postpones(const std::function<void()>& resume) override {
    if (postponed_) postponed_->push_back(resume);
    return postponed_.has_value();
  }

  Status Reconfigure(const ClusterConfig& fresh) override {
    RETURN_IF_ERROR(Books::Reconfigure(fresh));
    if (ContactOf(fresh) == ContactOf(config()) && fresh.accounting == config().accounting)
      return {};
    HangUp(Fail("the configuration has changed"));
    return {};
  }

  void Serve(const Caller& /*caller*/, const RequestFrame& frame, Response response) override {
    const AccountingConfig& server = config().accounting;
    const auto* control = std::get_if<ControlServer>(&frame.request);
    if (control != nullptr && control->action == ControlServer::Action::kDescribe)
      return response.reply(ServerInfo{server.host});
    if (!std::holds_alternative<ListClusters>(frame.request)) {
      return response.reply(
          Fail("slurmdbd on {} keeps this cluster's accounts, but the command's slurm.conf lacks "
               "AccountingStorageType=accounting_storage/slurmdbd",
               server.host));
    }
    KnownClusters known;
    for (const Shared<ClusterEntry>& cluster : desk_->cluster.state().directory->clusters)
      known.clusters.push_back(*cluster);
    response.reply(std::move(known));
  }

  void FindPast(std::vector<JobId> jobs, std::function<void(Result<PastJobs>)> then) override {
    if (!ready_ || !trouble_.empty()) return loop_.Post([then, why = Unavailable()] { then(why); });
    const uint64_t id = ++last_question_;
    questions_[id] = {jobs, std::move(then)};
    WhenStored([this, id, jobs = std::move(jobs)](const Status& stored) {
      if (stored.ok()) return Send(uplink::PastQuestion{id, jobs});
      On(uplink::PastAnswer{.id = id, .failure = stored.error().message});
    });
  }

  uint64_t backlog() const override { return outbox_->waiting(); }

 private:
  struct Question {
    std::vector<JobId> jobs;
    std::function<void(Result<PastJobs>)> then;
  };

  HistorySink& sink() override { return *outbox_; }
  void OnRecorded() override {
    loop_.Post([this] { Deliver(); });
  }

  const ClusterConfig& config() const { return desk_->cluster.config(); }

  Error Unavailable() const {
    return Fail("slurmdbd is not available{}{}", trouble_.empty() ? "" : ": ", trouble_);
  }

  // Runs `then` on the loop, unless the connection that is there now has ended by that time.
  std::function<void(std::function<void()>)> WhileConnected() {
    return [this, connection = connections_](std::function<void()> then) {
      loop_.Post([this, connection, then = std::move(then)] {
        if (connection == connections_) then();
      });
    };
  }

  void Settle() {
    loop_.Cancel(settling_);
    if (!postponed_) return;
    const std::vector<std::function<void()>> resumed = *std::exchange(postponed_, std::nullopt);
    for (const std::function<void()>& resume : resumed) resume();
  }

  void Dial() {
    const Duration began = loop_.Uptime();
    Result<std::unique_ptr<Channel>> dialled =
        dial_({config().accounting.host, config().accounting.port});
    heard_ = loop_.Uptime();
    pause_ = std::clamp(pause_ * 2, kFirstPause, kLongestPause);
    if (heard_ - began > kLongestPause) pause_ = (heard_ - began) * kPauseForEachTimeBlocked;
    if (!dialled.ok()) return HangUp(dialled.error());
    channel_ = *std::move(dialled);
    channel_->Start({.on_frame = [this](std::string_view frame) { OnFrame(frame); },
                     .on_closed = [this](const Error& why) { HangUp(why); }});
    channel_->Send(Encode(Hello{kProtocolVersion, Hello::Role::kController}));
    ClusterEntry cluster = {config().node_settings.cluster_name, false,
                            ContactOf(config(), index_)};
    cluster.contact.port = port_();
    Send(uplink::Enrolment{std::move(cluster), *desk_->cluster.state().directory});
    next_ping_ = loop_.After(uplink::kBeatInterval, [this] { Ping(); });
  }

  void Ping() {
    if (loop_.Uptime() - heard_ > 3 * uplink::kPingInterval) return HangUp(Fail("it is silent"));
    Send(uplink::Ping());
    next_ping_ = loop_.After(uplink::kBeatInterval, [this] { Ping(); });
  }

  void NoteTrouble(const std::string& message) {
    if (trouble_.empty()) {
      LogWarning("slurmdbd on {} is not available; jobs go on, and their history waits: {}",
                 config().accounting.host, message);
    }
    trouble_ = message;
    loop_.Post([this] { Settle(); });
    for (auto& [id, question] : std::exchange(questions_, {}))
      loop_.Post([then = std::move(question.then), why = Unavailable()] { then(why); });
  }

  void EndTrouble() {
    if (!std::exchange(trouble_, "").empty()) LogInfo("slurmdbd is available again");
  }

  void HangUp(const Error& why) {
    const std::string message = why.message;  // `why` may be the channel's.
    ++connections_;
    channel_.reset();
    receiver_ = {};
    ready_ = delivering_ = false;
    in_flight_.reset();
    waiters_.clear();
    NoteTrouble(message);
    loop_.Cancel(next_ping_);
    loop_.Cancel(next_dial_);
    next_dial_ = loop_.After(pause_, [this] { Dial(); });
  }

  void Send(const uplink::Message& message) {
    uplink::Send(message, [this](std::string_view frame) { channel_->Send(frame); });
  }

  void OnFrame(std::string_view frame) {
    heard_ = loop_.Uptime();
    const Result<std::optional<uplink::Message>> message = receiver_.Take(frame);
    if (!message.ok()) return HangUp(message.error());
    if (*message) std::visit([this](const auto& body) { On(body); }, **message);
  }

  // Returns once it is in the log.
  void Follow(const DirectoryChange& change) {
    desk_->turns.Join();
    desk_->cluster.Emit(change);
    desk_->turns.EndNow();
  }

  // While the cluster drains, tells slurmdbd once it has no federated job left.
  void WatchDrain() {
    loop_.Cancel(drain_look_);
    const Directory& copy = *desk_->cluster.state().directory;
    const ClusterEntry* const self = FindCluster(copy, config().node_settings.cluster_name);
    if (self == nullptr || !directory::IsDraining(self->membership)) return;
    drain_look_ = loop_.After(kDrainLookInterval, [this, version = copy.version] {
      if (ready_ && !desk_->cluster.HasFederatedJobs()) Send(uplink::Drained{version});
      WatchDrain();
    });
  }

  void On(const uplink::Welcome& welcome) {
    const Directory& copy = *desk_->cluster.state().directory;
    const DirectoryChange change = Difference(copy, welcome.directory);
    bool differs =
        copy.version != welcome.directory.version || copy.origin != welcome.directory.origin;
    ForEachTable([&](const auto&... rows) { differs = differs || (!rows.empty() || ...); },
                 change.put, change.removed);
    if (differs) Follow(change);
    WatchDrain();
    token_ = welcome.token;
    pause_ = {};
    worker_.Run([this, token = token_, post = WhileConnected()] {
      post([this, known = outbox_->Acknowledge(token)] {
        if (!known.ok()) return HangUp(known.error());
        *known ? BecomeReady() : MakeUpForLoss();
      });
    });
  }

  void MakeUpForLoss() {
    if (config().etcd && !has_been_ready_) {
      LogInfo("slurmdbd last heard from another controller; it gets what it may have missed");
    } else {
      LogWarning(
          "slurmdbd's history of this cluster does not end where this controller left it, so one "
          "of "
          "the two was restored or lost; it gets the present queue, and may lack what has left "
          "that");
    }
    desk_->turns.Join();
    desk_->turns.EndNow();
    desk_->feed.Restate(desk_->cluster);
    desk_->feed.CatchUp([this, post = WhileConnected()](const Status& recorded) {
      post([this, recorded] { recorded.ok() ? BecomeReady() : HangUp(recorded.error()); });
    });
  }

  void BecomeReady() {
    ready_ = has_been_ready_ = true;
    EndTrouble();
    Deliver();
    Settle();
  }

  // Sends the oldest parts of the outbox, unless some are under way.
  void Deliver() {
    more_to_deliver_ = true;
    if (!ready_ || std::exchange(delivering_, true)) return;
    more_to_deliver_ = false;
    worker_.Run([this, post = WhileConnected()] {
      post([this, oldest = outbox_->ReadOldest()]() mutable {
        if (!oldest.ok()) return HangUp(oldest.error());
        if (oldest->images.empty()) {
          delivering_ = false;
          if (more_to_deliver_) Deliver();
          return;
        }
        Send(uplink::Delivery{token_, oldest->token, std::exchange(oldest->images, {})});
        in_flight_ = *std::move(oldest);
      });
    });
  }

  void On(const uplink::Stored& /*stored*/) {
    if (!in_flight_) return HangUp(Fail("it confirms what was not sent"));
    token_ = in_flight_->token;
    stored_number_ = std::exchange(in_flight_, std::nullopt)->number;
    EndTrouble();
    worker_.Run([this, token = token_, post = WhileConnected()] {
      post([this, dropped = outbox_->Acknowledge(token)] {
        if (!dropped.ok()) return HangUp(dropped.error());
        delivering_ = false;
        Deliver();
      });
    });
    while (!waiters_.empty() && waiters_.begin()->first <= stored_number_)
      waiters_.extract(waiters_.begin()).mapped()({});
  }

  // Calls `then` once slurmdbd has all that was accepted so far, but not if the connection ends.
  void WhenStored(const std::function<void(const Status&)>& then) {
    desk_->feed.CatchUp([this, then, post = WhileConnected()](const Status& recorded) {
      post([this, then, newest = recorded.ok() ? outbox_->Newest() : recorded.error()] {
        if (!newest.ok()) return then(newest.error());
        if (*newest <= stored_number_) return then({});
        waiters_.emplace(*newest, then);
      });
    });
  }

  void On(const uplink::Flush& flush) {
    WhenStored([this, id = flush.id](const Status& stored) {
      Send(uplink::Done{id, stored.ok() ? "" : stored.error().message});
    });
  }

  void On(const uplink::News& news) {
    Follow(news.change);
    WatchDrain();
    if (channel_) Send(uplink::Done{news.id});
  }

  void On(const uplink::Trouble& trouble) { NoteTrouble(trouble.message); }

  void On(const uplink::PastAnswer& answer) {
    const auto question = questions_.extract(answer.id);
    if (question.empty()) return;
    if (!answer.failure.empty()) return question.mapped().then(Fail("{}", answer.failure));
    PastJobs past;
    for (const JobId job : question.mapped().jobs) past[job];
    for (const uplink::PastAnswer::Part& part : answer.parts)
      past[part.asked].push_back({part.id, part.array_id, part.tasks, part.state, part.start_time});
    question.mapped().then(std::move(past));
  }

  void On(const auto& /*other*/) {}

  Loop& loop_;
  Worker& worker_;
  const std::function<Result<std::unique_ptr<Channel>>(const Endpoint&)> dial_;
  const std::function<uint16_t()> port_;
  const uint32_t index_;                  // Among the cluster's controllers.
  const std::unique_ptr<Outbox> outbox_;  // The worker's.
  std::optional<Desk> desk_;
  std::optional<std::vector<std::function<void()>>> postponed_{std::in_place};
  Loop::TimerId settling_ = Loop::TimerId::kNone;
  Loop::TimerId drain_look_ = Loop::TimerId::kNone;
  Loop::TimerId next_dial_ = Loop::TimerId::kNone;
  Loop::TimerId next_ping_ = Loop::TimerId::kNone;
  Duration pause_{};
  std::string trouble_;
  uint64_t connections_ = 0;  // That have ended.
  int64_t stored_number_ = 0;
  uint64_t last_question_ = 0;
  bool has_been_ready_ = false;

  // Of the present connection.
  std::unique_ptr<Channel> channel_;
  uplink::Receiver receiver_;
  Duration heard_{};
  bool ready_ = false;
  bool delivering_ = false;
  bool more_to_deliver_ = false;
  uint64_t token_ = 0;  // Of the last part that slurmdbd has.
  std::optional<Outbox::Oldest> in_flight_;
  std::multimap<int64_t, std::function<void(const Status&)>> waiters_;  // By a part's number.
  std::map<uint64_t, Question> questions_;
};

}  // namespace

Result<std::unique_ptr<Books>> OpenServerLink(const ClusterConfig& config,
                                              const Controller::Surroundings& surroundings) {
  ASSIGN_OR_RETURN(std::unique_ptr<Outbox> outbox, Outbox::Open(surroundings.outbox_path));
  RETURN_IF_ERROR(outbox->TakeOver(surroundings.history_path, surroundings.directory_path,
                                   surroundings.loop.Now()));
  return std::unique_ptr<Books>(
      std::make_unique<ServerLink>(config, surroundings, std::move(outbox)));
}

}  // namespace drover
