#include "bench/load/rig.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "bench/load/figures.h"
#include "wire/caller.h"
#include "wire/sockets.h"

namespace drover::load {
namespace {

constexpr Duration kPollInterval{2};
constexpr double kPatienceSeconds = 180;
// With no start in this many polls, the nodes count as full.
constexpr uint32_t kPollsToSettle = 250;

}  // namespace

Rig::Rig(const Options& options)
    : options_(options), administrator_(LocalCaller(geteuid(), getegid())), workload_(options) {}

Result<std::unique_ptr<Rig>> Rig::Start(const Options& options, Duration run_length) {
  std::unique_ptr<Rig> rig(new Rig(options));
  RETURN_IF_ERROR(rig->Open(run_length));
  return rig;
}

Status Rig::Open(Duration run_length) {
  for (const int signal : {SIGINT, SIGTERM})
    loop_->OnSignal(signal, [this] { book_.Fault(Fail("interrupted")); });
  ASSIGN_OR_RETURN(tls_, Tls::Create());
  ASSIGN_OR_RETURN(controller_, ControllerProcess::Create(options_));
  RETURN_IF_ERROR(controller_->Start());
  fmt::print("  slurmctld is process {}, in {}\n", controller_->pid(), controller_->folder());
  admin_ = NewLink(administrator_);
  RETURN_IF_ERROR(Ask(ChangeDirectory{.verb = ChangeDirectory::Verb::kLoad,
                                      .flat_file = AccountsFile(options_.users),
                                      .home = std::string(kClusterName)},
                      [](const DirectoryOutcome&) {}));
  for (uint32_t user = 0; user < options_.users; ++user) {
    users_.push_back(NewLink(UserNumbered(user)));
    idle_users_.push_back(user);
  }
  bare_use_ = controller_->Measure();
  nodes_ = std::make_unique<PretendNodes>(*loop_, book_, Dialler(), options_.nodes, run_length);
  return Until("the nodes to register", [this] { return nodes_->AllWelcomed(); });
}

DialController Rig::Dialler() {
  return [this, keys = Share(std::array{
                    Tls::NameKey(controller_->key())})]() -> Result<std::unique_ptr<Channel>> {
    ASSIGN_OR_RETURN(Fd socket, ConnectTcp("127.0.0.1", controller_->port()));
    return MakeSocketChannel(*loop_, std::move(socket), tls_->Begin(Tls::Side::kClient, *keys));
  };
}

std::unique_ptr<UserLink> Rig::NewLink(Caller caller) {
  return std::make_unique<UserLink>(*loop_, Dialler(), std::move(caller));
}

Status Rig::Until(const std::string& what, const std::function<bool()>& done) {
  Stopwatch stalled;
  for (uint64_t progress = 0; book_.status().ok() && !done();) {
    RETURN_IF_ERROR(controller_->CheckAlive());
    const uint64_t now = book_.accepted() + book_.started() + book_.finished() + parts_;
    if (std::exchange(progress, now) != now) stalled = {};
    if (stalled.seconds() > kPatienceSeconds) return Fail("gave up waiting for {}", what);
    loop_->After(kPollInterval, [this] { loop_->Stop(); });
    loop_->Run();
  }
  return book_.status();
}

void Rig::Submit(UserLink& link, uint32_t user, std::function<void()> then) {
  const uint64_t serial = book_.Open();
  link.Ask(FrameOf(workload_.Make(user, serial)),
           [this, serial, then = std::move(then)](std::string_view frame, bool) {
             const Result<Submitted> reply = ReplyIn<Submitted>(frame);
             if (!reply.ok())
               return book_.Fault(Fail("a job was refused: {}", reply.error().message));
             book_.Accepted(serial, reply->id);
             then();
           });
}

Status Rig::SubmitUntil(const std::function<bool(uint64_t)>& wanted,
                        const std::function<bool()>& done) {
  const auto under_way = [this] { return users_.size() - idle_users_.size(); };
  const std::function<void()> feed = [&] {
    while (!idle_users_.empty() && under_way() < options_.submitters && wanted(under_way())) {
      const uint32_t user = idle_users_.front();
      idle_users_.pop_front();
      Submit(*users_[user], user, [this, &feed, user] {
        idle_users_.push_back(user);
        feed();
      });
    }
  };
  return Until("the jobs", [&] {
    feed();
    return done() && under_way() == 0;
  });
}

Status Rig::FillQueue(uint64_t pending) {
  uint32_t quiet_polls = 0;
  uint64_t started = 0;
  RETURN_IF_ERROR(SubmitUntil(
      [&](uint64_t under_way) { return book_.pending() + under_way < pending; },
      [&] {
        if (std::exchange(started, book_.started()) != book_.started()) quiet_polls = 0;
        return started > 0 && book_.pending() >= pending && ++quiet_polls >= kPollsToSettle;
      }));
  Show("GPUs that running jobs hold, percent",
       100.0 * static_cast<double>(book_.gpus_given()) / options_.nodes / kGpusOfNode);
  return {};
}

Status Rig::CheckHistory() {
  book_.BeginListing("the history");
  RETURN_IF_ERROR(Ask(ListHistory{{.every_attempt = true}}, [this](const HistoryRows& part) {
    for (const HistoryRow& row : part.rows) book_.Listed(row.job);
  }));
  book_.EndListing();
  return book_.status();
}

Status Rig::CheckQueue() {
  book_.BeginListing("the queue");
  RETURN_IF_ERROR(Ask(ListJobs(), [this](const JobRows& part) {
    for (const JobRow& row : part.rows) {
      book_.Listed(*row.job);
      if (row.job->state == JobState::kPending && !IsSet(row.job->eligible_time))
        book_.Fault(Fail("job {} is not eligible", row.job->id));
    }
  }));
  book_.EndListing();
  return book_.status();
}

Status Rig::Restart() {
  controller_->Kill();
  return controller_->Start();
}

}  // namespace drover::load
