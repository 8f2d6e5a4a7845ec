#include "bench/load/pretend_nodes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "agent/agent.h"
#include "bench/load/workload.h"

namespace drover::load {
namespace {

Usage UsageOfRun(Duration length) {
  return {.user_cpu = length,
          .system_cpu = length / 10,
          .cpu_ms = FigureOf(0, length.count()),
          .resident_bytes = FigureOf(0, 3'000'000'000),
          .virtual_bytes = FigureOf(0, 9'000'000'000),
          .major_faults = FigureOf(0, 12),
          .read_bytes = FigureOf(0, 700'000'000),
          .written_bytes = FigureOf(0, 40'000'000)};
}

}  // namespace

class PretendNodes::Node final : public Runner {
 public:
  Node(PretendNodes& all, const DialController& dial, uint32_t number)
      : all_(all),
        agent_(NodeName(number), DescribeNode(number),
               {.loop = all.loop_,
                .runner = *this,
                .dial = dial,
                .measure_load = [] { return NodeLoad{100, kNodeHardware.memory_mib / 2}; },
                .random_bytes =
                    [&all](size_t count) {
                      return std::string(count, static_cast<char>(all.random_()));
                    },
                .quit = [] {}}) {}

  bool welcomed() const { return agent_.welcomed(); }

  void End(const RunKey& key) {
    on_exit_(runs_.at(key).exited.emplace(
        Exited{.run = key, .usage = UsageOfRun(all_.run_length_), .time = all_.loop_.Now()}));
  }

  void OnExit(std::function<void(const Exited&)> handler) override {
    on_exit_ = std::move(handler);
  }
  std::string Incarnation() const override { return "3f2b8c1e-7a55-4d09-b6e1-0c9d2f4a8e73"; }

  std::vector<Known> List() const override {
    std::vector<Known> known;
    known.reserve(runs_.size());
    for (const auto& [key, run] : runs_) known.push_back({key, run.exited});
    return known;
  }

  void Start(const Launch& order, const NodeSettings& /*settings*/) override {
    if (runs_.contains(order.run)) return;
    runs_[order.run] = {all_.book_.Started(order)};
    all_.EndLater(*this, order.run);
  }

  void Obey(const Forget& order) override {
    const auto run = runs_.find(order.run);
    if (run == runs_.end()) return;
    if (!run->second.exited) return Unexpected("forgotten", order.run);
    all_.book_.Finished(run->second.serial);
    runs_.erase(run);
  }

  void Obey(const Stop& order) override { Unexpected("stopped", order.run); }
  void Obey(const SignalRun& order) override { Unexpected("signalled", order.run); }
  void Obey(const Freeze& order) override { Unexpected("suspended", order.run); }
  void Obey(const Notify& order) override { Unexpected("sent a message", order.run); }

 private:
  struct Run {
    uint64_t serial = 0;
    std::optional<Exited> exited;
  };

  void Unexpected(std::string_view what, const RunKey& run) {
    all_.book_.Fault(Fail("job {} was {} while it ran", run.job, what));
  }

  PretendNodes& all_;
  std::function<void(const Exited&)> on_exit_;
  std::map<RunKey, Run> runs_;
  Agent agent_;
};

PretendNodes::PretendNodes(Loop& loop, JobBook& book, const DialController& dial, uint32_t count,
                           Duration run_length)
    : loop_(loop), book_(book), run_length_(run_length) {
  nodes_.reserve(count);
  for (uint32_t number = 0; number < count; ++number)
    nodes_.push_back(std::make_unique<Node>(*this, dial, number));
}

PretendNodes::~PretendNodes() { loop_.Cancel(timer_); }

bool PretendNodes::AllWelcomed() const {
  return std::ranges::all_of(nodes_, [](const auto& node) { return node->welcomed(); });
}

void PretendNodes::EndLater(Node& node, const RunKey& run) {
  if (run_length_ == kUnlimited) return;
  endings_.push_back({loop_.Uptime() + run_length_, &node, run});
  if (endings_.size() == 1) timer_ = loop_.After(run_length_, [this] { EndDueRuns(); });
}

void PretendNodes::EndDueRuns() {
  const Duration now = loop_.Uptime();
  for (; !endings_.empty() && endings_.front().due <= now; endings_.pop_front())
    endings_.front().node->End(endings_.front().run);
  if (!endings_.empty()) timer_ = loop_.After(endings_.front().due - now, [this] { EndDueRuns(); });
}

}  // namespace drover::load
