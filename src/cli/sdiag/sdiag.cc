#include "cli/sdiag/sdiag.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "cli/json/output.h"
#include "cli/query/report.h"
#include "shapes/controller.h"

namespace drover {
namespace {

using Value = std::string_view;

enum class Order : uint8_t { kCount, kId, kTotalTime, kMeanTime };

struct Settings {
  std::string clusters;
  bool reset = false;
  bool json = false;
  Order order = Order::kCount;
};

template <auto kMember, auto kValue>
Status Set(Settings& settings, Value /*value*/) {
  settings.*kMember = kValue;
  return {};
}

constexpr Option<Settings> kOptions[] = {
    {{"all", 'a', "", "Show the statistics. This is the default."}, Set<&Settings::reset, false>},
    {{"cluster,clusters", 'M', "NAME", "Ask this cluster."},
     [](Settings& settings, Value name) {
       settings.clusters = name;
       return Status();
     }},
    {kJsonOption, SetJson<Settings>},
    {{"reset", 'r', "", "Start counting afresh. For administrators."}, Set<&Settings::reset, true>},
    {{"sort-by-id", 'i', "", "Sort requests by their type's number and by user id."},
     Set<&Settings::order, Order::kId>},
    {{"sort-by-time", 't', "", "Sort requests by their total time."},
     Set<&Settings::order, Order::kTotalTime>},
    {{"sort-by-time2", 'T', "", "Sort requests by their mean time."},
     Set<&Settings::order, Order::kMeanTime>},
    {kYamlOption},
};

std::span<const Option<Settings>> OptionTable() { return kOptions; }

// Fri Dec 25 08:58:55 2026 (1798189135)
std::string Moment(Time time) {
  const time_t seconds = UnixSeconds(time);
  char text[64] = {};
  ctime_r(&seconds, text);
  return fmt::format("{} ({})", Trim(text), seconds);
}

// Slurm leaves out a mean of nothing, but exporters find a label by its place among its namesakes.
std::string MeanLine(std::string_view label, const Samples& samples) {
  return fmt::format("\t{} {}\n", label, samples.sum / std::max<uint64_t>(samples.count, 1));
}

// No orders wait in a queue or for a thread: they go straight to the agents' connections.
void PrintTotals(const Statistics& all) {
  Print(fmt::format(
      "{0:*<55}\nsdiag output at {1}\nData since      {2}\n{0:*<55}\n"
      "Server thread count:  {3}\nAgent queue size:     0\nAgent count:          0\n"
      "Agent thread count:   0\nDBD Agent queue size: {4}\n\n",
      "", Moment(all.now), Moment(all.since), all.requests_under_way, all.history_backlog));
  Print(fmt::format(
      "Jobs submitted: {}\nJobs started:   {}\nJobs completed: {}\nJobs canceled:  {}\n"
      "Jobs failed:    {}\n\nJob states ts:  {}\nJobs pending:   {}\nJobs running:   {}\n\n",
      all.submitted, all.started, all.completed, all.cancelled, all.failed, Moment(all.now),
      all.pending, all.running));
}

void PrintPasses(const Statistics& all) {
  const PassStatistics& passes = all.passes;
  const Samples& times = passes.microseconds;
  Print(
      fmt::format("Main schedule statistics (microseconds):\n"
                  "\tLast cycle:   {}\n\tMax cycle:    {}\n\tTotal cycles: {}\n",
                  times.last, times.max, times.count));
  Print(MeanLine("Mean cycle:  ", times) + MeanLine("Mean depth cycle: ", passes.depth));
  const int64_t minutes = std::max<int64_t>((all.now - all.since) / std::chrono::minutes(1), 1);
  Print(fmt::format("\tCycles per minute: {}\n", times.count / static_cast<uint64_t>(minutes)));
  Print(fmt::format("\tLast queue length: {}\n\n", passes.queue_length.last));
}

void PrintBackfill(const Statistics& all) {
  const PassStatistics& passes = all.backfill_passes;
  const Samples& times = passes.microseconds;
  Print(
      fmt::format("Backfilling stats\n\tTotal backfilled jobs (since last slurm start): {}\n"
                  "\tTotal backfilled jobs (since last stats cycle start): {}\n"
                  "\tTotal backfilled heterogeneous job components: {}\n"
                  "\tTotal cycles: {}\n\tLast cycle when: {}\n\tLast cycle: {}\n\tMax cycle:  {}\n",
                  all.backfilled_since_start, all.backfilled, all.backfilled_components,
                  times.count, Moment(passes.last_time), times.last, times.max));
  Print(MeanLine("Mean cycle:", times));
  Print(fmt::format("\tLast depth cycle: {}\n\tLast depth cycle (try sched): {}\n",
                    passes.depth.last, passes.tried.last));
  Print(MeanLine("Depth Mean:", passes.depth) + MeanLine("Depth Mean (try depth):", passes.tried));
  Print(fmt::format("\tLast queue length: {}\n{}\tLast table size: {}\n{}\n",
                    passes.queue_length.last, MeanLine("Queue length mean:", passes.queue_length),
                    passes.promises.last, MeanLine("Mean table size:", passes.promises)));
}

uint64_t MeanTime(const RequestStatistics& row) {
  return row.microseconds / std::max<uint64_t>(row.count, 1);
}

void SortRequests(std::vector<RequestStatistics>& rows, Order order) {
  std::ranges::sort(rows, {}, &RequestStatistics::id);
  if (order != Order::kId) {
    std::ranges::stable_sort(rows, std::greater(), [order](const RequestStatistics& row) {
      if (order == Order::kMeanTime) return MeanTime(row);
      return order == Order::kCount ? row.count : row.microseconds;
    });
  }
}

void PrintRequests(std::string_view by, const std::vector<RequestStatistics>& rows, int name_width,
                   int id_width) {
  Print(fmt::format("\nRemote Procedure Call statistics by {}\n", by));
  for (const RequestStatistics& row : rows) {
    Print(fmt::format("\t{:<{}}({:>{}}) count:{:<6} ave_time:{:<6} total_time:{}\n",
                      Printable(row.name), name_width, row.id, id_width, row.count, MeanTime(row),
                      row.microseconds));
  }
}

Result<Statistics> LoadStatistics(Client& client, const Settings& settings) {
  ASSIGN_OR_RETURN(Statistics all, client.Call(GetStatistics{settings.reset}));
  SortRequests(all.by_type, settings.order);
  SortRequests(all.by_user, settings.order);
  return all;
}

Status Run(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(const Arguments operands, ReadOptions(kSdiag, OptionTable(), arguments,
                                                         Operands::kMixWithOptions, settings));
  if (!operands.empty()) return Fail("Unrecognized option: {}", operands.front());
  ASSIGN_OR_RETURN(Client client, OpenCluster(settings.clusters));
  if (settings.json) {
    return PrintJson(EnvelopeOf(kSdiag, arguments, ""), client.cluster_name(), JsonLength::kShort,
                     [&](shapes::ShapeWriter& out) -> Status {
                       ASSIGN_OR_RETURN(const Statistics all, LoadStatistics(client, settings));
                       if (!settings.reset) shapes::WriteStatistics(out, all);
                       return {};
                     });
  }
  ASSIGN_OR_RETURN(const Statistics all, LoadStatistics(client, settings));
  if (settings.reset) {
    Print("Reset scheduling statistics\n");
    return {};
  }
  PrintTotals(all);
  PrintPasses(all);
  PrintBackfill(all);
  Print(fmt::format("Latency for 1000 calls to gettimeofday(): {} microseconds\n",
                    all.clock_microseconds));
  PrintRequests("message type", all.by_type, 40, 5);
  PrintRequests("user", all.by_user, 16, 8);
  Print("\nPending RPC statistics\n\tNo pending RPCs\n");
  return {};
}

}  // namespace

const Command kSdiag = {
    .name = "sdiag",
    .synopsis = "[OPTION...]",
    .summary = "Show counts and times of the controller's work",
    .details =
        "Counts begin when the controller starts, and with --reset. Times are in microseconds.\n\n"
        "Drover has one scheduler. The main statistics are of all its passes, and those of "
        "backfilling are of the passes that went on past a job that could not start. The table "
        "size "
        "is the number of promised starts.\n\n"
        "The server thread count is the number of requests being answered, and the DBD agent's "
        "queue is the changes that the history has yet to take. A request's time runs from its "
        "arrival until it is answered or begins to wait for a job.",
    .options = [] { return SpecsOf(OptionTable()); },
    .run =
        [](const Arguments& arguments) {
          const Status status = Run(arguments);
          return FinishOutput(kSdiag, status.ok() ? 0 : ReportError(kSdiag, status.error()));
        },
};

}  // namespace drover
