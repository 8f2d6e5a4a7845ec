#include "cli/visit/broadcast.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "cli/launch/node_link.h"
#include "cli/visit/preparation.h"
#include "step/descriptors.h"
#include "step/file_receiver.h"

namespace drover {
namespace {

int64_t Nanoseconds(const timespec& time) {
  constexpr int64_t kPerSecond = 1'000'000'000;
  constexpr int64_t kMaxSeconds = INT64_MAX / kPerSecond - 1;
  return std::clamp<int64_t>(time.tv_sec, -kMaxSeconds, kMaxSeconds) * kPerSecond + time.tv_nsec;
}

// No byte leaves until every node has looked at the destination, so that nodes which share a file
// system do not take each other's copy for an old one.
class Sender {
 public:
  Sender(IoLoop& loop, const Fd& source, uint64_t size, const BroadcastOrder& order,
         Duration patience)
      : loop_(loop),
        source_(source),
        unsent_bytes_(size),
        block_bytes_(std::clamp(order.block_bytes, kMinBlockBytes, kMaxBlockBytes)),
        patience_(patience) {}

  void Dial(Routes& routes, const StepGrant& grant, const IncomingFile& file) {
    for (const StepNode& part : grant.step->nodes) {
      const size_t place = nodes_.size();
      Node& node = nodes_.emplace_back(Node{{.node = part.node, .status = 1}});
      node.link = std::make_unique<NodeLink>(
          loop_, routes, grant, place,
          NodeLink::Handlers{
              .on_message = [this, &node](StreamMessage& message) { OnMessage(node, message); },
              .on_acknowledged = [this] { OnProgress(); },
              .on_lost = [this, &node](const Error& why) { Drop(node, why.message); }});
      node.link->stream().Send(AnnounceFile(file));
    }
    for (Node& node : nodes_) node.link->Dial();
    OnProgress();
  }

  Result<std::vector<NodeOutcome>> TakeOutcomes() {
    RETURN_IF_ERROR(reading_);
    std::vector<NodeOutcome> outcomes;
    outcomes.reserve(nodes_.size());
    for (Node& node : nodes_) outcomes.push_back(std::move(node.outcome));
    return outcomes;
  }

 private:
  struct Node {
    NodeOutcome outcome;
    std::unique_ptr<NodeLink> link;
    bool ready = false;
    bool done = false;
  };

  void OnMessage(Node& node, const StreamMessage& message) {
    if (node.done) return;
    std::string& problem = node.outcome.problem;
    if (const auto* output = std::get_if<Output>(&message)) {
      if (output->error) problem = Trim(output->bytes);
      node.ready = node.ready || !output->error;
    } else if (const auto* ended = std::get_if<TasksEnded>(&message)) {
      for (const TaskEnd& end : ended->tasks) {
        node.outcome.status = end.exit.signal != 0 ? 1 : static_cast<int>(end.exit.code);
      }
    } else if (std::holds_alternative<Stopping>(message)) {
      problem = "Job/step already completing or completed";
    } else if (const auto* finished = std::get_if<Finished>(&message)) {
      if (!finished->failure.empty()) problem = finished->failure;
      if (problem.empty()) problem = "the process that was writing the file was killed";
      node.link->stream().Acknowledge();
      node.link->StopDialling();
      node.done = true;
    }
    OnProgress();
  }

  // Its supervisor misses us and kills the receiver.
  void Drop(Node& node, std::string problem) {
    node.link->StopDialling();
    node.link->stream().Detach();
    node.outcome.problem = std::move(problem);
    node.done = true;
    loop_.Post([this] { OnProgress(); });
  }

  bool HoldsUp(const Node& node) const {
    return !node.done && (!node.ready || all_sent_ ||
                          node.link->stream().UnacknowledgedBytes() >= WindowFor(nodes_.size()));
  }

  void OnProgress() {
    if (std::ranges::all_of(nodes_, &Node::done)) return loop_.Stop();
    while (!all_sent_ &&
           std::ranges::none_of(nodes_, [this](const Node& node) { return HoldsUp(node); })) {
      SendBlock();
    }
    loop_.Cancel(timer_);
    timer_ = loop_.After(patience_, [this] {
      for (Node& node : nodes_) {
        if (HoldsUp(node)) Drop(node, "Socket timed out on send/recv operation");
      }
    });
  }

  // An end that comes too soon makes the receivers discard what they have.
  void SendBlock() {
    std::string block(std::min(block_bytes_, unsent_bytes_), '\0');
    const ssize_t count = block.empty() ? 0 : read(source_.get(), block.data(), block.size());
    if (count < 0) reading_ = SystemError("Can't read the source");
    if (count == 0 && !block.empty()) reading_ = Fail("the source shrank while it was being read");
    block.resize(std::max<ssize_t>(count, 0));
    unsent_bytes_ -= block.size();
    all_sent_ = block.empty();
    const StreamMessage message = Input{std::move(block)};
    for (Node& node : nodes_) {
      if (!node.done) node.link->stream().Send(message);
    }
  }

  IoLoop& loop_;
  const Fd& source_;
  uint64_t unsent_bytes_;
  uint64_t block_bytes_;
  Duration patience_;
  std::deque<Node> nodes_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
  Status reading_;
  bool all_sent_ = false;
};

}  // namespace

Result<std::vector<NodeOutcome>> BroadcastFile(Client& client, const BroadcastOrder& order) {
  if (order.destination.empty() || order.destination.ends_with('/')) {
    return Fail("Target filename cannot be a directory.");
  }
  // Opening a FIFO must not wait for a writer.
  const Fd source(open(order.source.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts = {};
  if (!source.valid() || fstat(source.get(), &facts) != 0) {
    return SystemError("Can't open `{}`", order.source);
  }
  if (!S_ISREG(facts.st_mode)) return Fail("`{}` is not a regular file", order.source);
  IncomingFile file{.size = static_cast<uint64_t>(facts.st_size),
                    .mode = facts.st_mode,
                    .replace = order.replace,
                    .keep_times = order.keep_times,
                    .accessed_ns = Nanoseconds(facts.st_atim),
                    .modified_ns = Nanoseconds(facts.st_mtim)};
  ASSIGN_OR_RETURN(file.path, AbsolutePath(order.destination));
  Routes routes{client.config()};

  const Result<StepGrant> grant = CreateStepOncePrepared(
      client, {.job = order.job, .transfer = true, .transfer_to = order.step});
  if (!grant.ok()) return Fail("Slurm job {} lookup error: {}", order.job, grant.error().message);
  if (grant->agents.size() != grant->step->nodes.size()) {
    return Fail("the controller did not say where the job's nodes are");
  }
  RaiseOpenFileLimit();
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  Sender sender(*loop, source, file.size, order,
                order.patience.value_or(client.config().message_timeout));
  sender.Dial(routes, *grant, file);
  loop->Run();
  return sender.TakeOutcomes();
}

Result<std::vector<Shared<Job>>> ListComponents(Client& client, JobRef ref) {
  ref.step.reset();
  std::vector<Shared<Job>> jobs;
  RETURN_IF_ERROR(client.Stream(ListJobs{.filter = {.jobs = {ref}}}, [&](JobRows& part) {
    for (JobRow& row : part.rows) {
      // An array's id names all its tasks, of which one has it for its own.
      if (!IsArray(*row.job) || !ref.tasks.empty() || row.job->id == ref.id)
        jobs.push_back(std::move(row.job));
    }
  }));
  if (jobs.empty()) return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified");
  return jobs;
}

}  // namespace drover
