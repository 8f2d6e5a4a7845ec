// drover images: lists and removes a user's cached images and named containers.
#include "cli/images/images.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/host_list.h"
#include "base/text.h"
#include "cli/images/errands.h"
#include "image/shelves.h"
#include "model/container.h"
#include "wire/client.h"

namespace drover {
namespace {

using Answers = std::map<std::string, Result<InventoryLines>>;
using Names = std::vector<NamedContainer>;
using Row = std::vector<std::string>;

constexpr uint64_t kMaxWaitSeconds = 86'400;
constexpr Duration kErrandLimit = std::chrono::minutes(10);
// In a line of "list": the kind, and then these.
enum Field : uint8_t { kName = 1, kId, kBytes, kLastUsed, kState, kListFields };

struct Settings {
  std::vector<std::string> nodes;
  Arguments job_options;
  uint64_t wait_seconds = 10;
  bool force = false;
  bool parsable = false;
};

constexpr Option<Settings> kOptions[] = {
    {{"nodelist", 'w', "NODES", "Look only at these nodes"},
     [](Settings& settings, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(settings.nodes, ExpandHostList(value));
       return settings.nodes.empty() ? Fail("name a node") : Status();
     }},
    {{"account", 'A', "ACCOUNT", "The account of the jobs that visit the nodes", "SLURM_ACCOUNT"},
     [](Settings& settings, std::string_view value) -> Status {
       settings.job_options.push_back(fmt::format("--account={}", value));
       return {};
     }},
    {{"qos", 'q', "QOS", "Their QOS", "SLURM_QOS"},
     [](Settings& settings, std::string_view value) -> Status {
       settings.job_options.push_back(fmt::format("--qos={}", value));
       return {};
     }},
    {{"wait", 'W', "SECONDS", "How long to wait for a node that is full. The default is 10"},
     [](Settings& settings, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(settings.wait_seconds, ParseUnsigned(value, kMaxWaitSeconds));
       return {};
     }},
    {{"force", 'f', "", "With rm: forget a container's name even where its node can't be reached"},
     [](Settings& settings, std::string_view) -> Status {
       settings.force = true;
       return {};
     }},
    {{"parsable", 'P', "", "List with | between the fields, and sizes in bytes"},
     [](Settings& settings, std::string_view) -> Status {
       settings.parsable = true;
       return {};
     }},
};

std::vector<std::string> NodesOf(const NamedContainer& container) {
  std::vector<std::string> nodes = container.nodes;
  nodes.insert(nodes.end(), container.copies.begin(), container.copies.end());
  return nodes;
}

std::string Tabulate(const std::vector<Row>& rows, bool parsable) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (Row row : rows) {
    for (size_t i = 0; !parsable && i + 1 < row.size(); ++i) row[i].resize(widths[i], ' ');
    text += Printable(Join(row, parsable ? "|" : "  ")) + '\n';
  }
  return text;
}

class Session {
 public:
  Session(Settings settings, Client client)
      : settings_(std::move(settings)), client_(std::move(client)) {}

  Status Survey() {
    ASSIGN_OR_RETURN(cluster_, client_.Call(ListNodes{.nodes_optional = true}));
    ASSIGN_OR_RETURN(ContainerRows known, client_.Call(ListContainers()));
    names_ = std::move(known.containers);
    return client_.Stream(ListJobs{.filter = {.users = {getuid()}, .states = {JobState::kRunning}}},
                          [this](JobRows& part) { NoteJobs(part); });
  }

  Status List() {
    const Answers answers = Visit(ChooseNodes(), {"list"});
    std::vector<Row> rows;
    for (const auto& [node, lines] : answers) {
      if (lines.ok()) {
        for (const Row& line : *lines) {
          if (line.size() >= kListFields) rows.push_back(Present(node, line));
        }
        continue;
      }
      for (const NamedContainer& container : names_) {
        if (std::ranges::count(NodesOf(container), node) == 0) continue;
        rows.push_back({node, "container", "-", "-", FormatTime(container.last_used), "unknown",
                        container.name});
      }
    }
    std::ranges::stable_sort(rows, [](const Row& a, const Row& b) { return HostLess(a[0], b[0]); });
    rows.insert(rows.begin(), {"NODE", "KIND", "IMAGE_ID", "SIZE", "LAST_USED", "STATE", "NAME"});
    RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, Tabulate(rows, settings_.parsable)));
    return Conclude(answers);
  }

  Status Prune() {
    const Answers answers = Visit(ChooseNodes(), {"prune"});
    RETURN_IF_ERROR(TellRemovals(answers));
    return Conclude(answers);
  }

  Status Remove(Arguments words) {
    for (std::string& word : words) word = Absolute(word);
    Arguments request = {"remove"};
    request.insert(request.end(), words.begin(), words.end());
    const Answers answers = Visit(NodesToRemoveFrom(words), request);
    RETURN_IF_ERROR(TellRemovals(answers));
    for (const std::string& word : words) {
      const NamedContainer* container = FindName(word);
      if (container != nullptr) {
        RETURN_IF_ERROR(Forget(*container, answers));
      } else if (!answered_.contains(word)) {
        problems_.push_back(fmt::format("no image or container is called {}", Quoted(word)));
      }
    }
    return Conclude(settings_.force ? Answers() : answers);
  }

 private:
  void NoteJobs(const JobRows& part) {
    for (const JobRow& row : part.rows) {
      if (row.job->request->name == "drover-images") continue;  // It is about to end.
      for (const NodeShare& share : row.job->allocation) {
        if (!share.released) jobs_.emplace(share.node, row.job->id);
      }
    }
  }

  const NamedContainer* FindName(const std::string& name) const {
    const auto found = std::ranges::find(names_, name, &NamedContainer::name);
    return found == names_.end() ? nullptr : &*found;
  }

  std::string Absolute(const std::string& word) const {
    const std::unique_ptr<char, decltype(&std::free)> here(getcwd(nullptr, 0), std::free);
    const Result<ImageReference> located = LocateImage(word, here ? here.get() : "/");
    const bool is_file = located.ok() && !located->path.empty() && FindName(word) == nullptr;
    return is_file ? FormatImageReference(*located) : word;
  }

  // A job is not worth waking a node for.
  Result<CacheErrand> PlanErrand(const std::string& node) const {
    if (const auto job = jobs_.find(node); job != jobs_.end())
      return CacheErrand{node, job->second};
    for (const NodeRow& row : cluster_.nodes) {
      if (row.config.name != node) continue;
      if (!row.responding || row.condition.down || row.condition.drain ||
          row.power.phase != NodePower::Phase::kUp) {
        return Fail("it takes no jobs now");
      }
    }
    const Partition* best = nullptr;
    for (const Partition& partition : cluster_.partitions) {
      if (partition.state != PartitionState::kUp ||
          std::ranges::count(partition.nodes, node) == 0 ||
          std::ranges::count(cluster_.closed_partitions, partition.name) != 0) {
        continue;
      }
      // A job in a higher tier could preempt another's.
      const auto rank = [](const Partition& p) {
        return std::pair(p.priority_tier, !p.is_default);
      };
      if (best == nullptr || rank(partition) < rank(*best)) best = &partition;
    }
    if (best == nullptr) return Fail("it is in no partition that is open to you");
    return CacheErrand{.node = node,
                       .partition = best->name,
                       .time_limit = std::min(best->max_time, kErrandLimit)};
  }

  std::set<std::string> ChooseNodes() const {
    if (!settings_.nodes.empty()) return {settings_.nodes.begin(), settings_.nodes.end()};
    std::set<std::string> own;
    for (const NamedContainer& container : names_) {
      for (const std::string& node : NodesOf(container)) own.insert(node);
    }
    std::set<std::string> all;
    for (const Partition& partition : cluster_.partitions) {
      if (std::ranges::count(cluster_.closed_partitions, partition.name) != 0) continue;
      all.insert(partition.nodes.begin(), partition.nodes.end());
    }
    if (all.size() > kMaxErrandsAtOnce) {
      Inform(kDroverImages, "looking only where you have named containers; -w names other nodes");
      return own;
    }
    std::erase_if(all, [this](const std::string& node) { return !PlanErrand(node).ok(); });
    all.merge(own);
    return all;
  }

  std::set<std::string> NodesToRemoveFrom(const Arguments& words) const {
    std::set<std::string> nodes;
    for (const std::string& word : words) {
      const NamedContainer* container = FindName(word);
      if (container == nullptr || !settings_.nodes.empty()) return ChooseNodes();
      for (const std::string& node : NodesOf(*container)) nodes.insert(node);
    }
    return nodes;
  }

  Answers Visit(const std::set<std::string>& nodes, const Arguments& request) const {
    Answers answers;
    std::vector<CacheErrand> errands;
    for (const std::string& node : nodes) {
      if (Result<CacheErrand> errand = PlanErrand(node); errand.ok()) {
        errands.push_back(*std::move(errand));
      } else {
        answers.emplace(node, errand.error());
      }
    }
    Arguments options = settings_.job_options;
    options.push_back(fmt::format("--immediate={}", std::max<uint64_t>(settings_.wait_seconds, 1)));
    answers.merge(RunErrands(errands, options, request));
    return answers;
  }

  Row Present(const std::string& node, const Row& line) const {
    const auto number = [&line](Field field) {
      const Result<uint64_t> value = ParseUnsigned(line[field], uint64_t{1} << 50);
      return value.ok() ? *value : 0;
    };
    return {node,
            line[0],
            line[kId],
            settings_.parsable ? line[kBytes] : FormatBytes(number(kBytes)),
            FormatTime(Time(std::chrono::seconds(number(kLastUsed)))),
            line[kState],
            line[kName]};
  }

  Status TellRemovals(const Answers& answers) {
    std::string text;
    for (const auto& [node, lines] : answers) {
      if (!lines.ok()) continue;
      for (const Row& line : *lines) {
        if (line.size() >= 4 && line[0] == "removed") {
          text += Printable(fmt::format("{}: removed {} {}", node, line[2], line[3])) + '\n';
        } else if (line.size() >= 3 && line[0] == "kept") {
          problems_.push_back(fmt::format("{}: cannot remove {}: {}", node, line[1], line[2]));
          kept_.emplace(node, line[1]);
        } else {
          continue;
        }
        answered_.insert(line[1]);
      }
    }
    return WriteAll(STDOUT_FILENO, text);
  }

  Status Forget(const NamedContainer& container, const Answers& answers) {
    for (const std::string& node : NodesOf(container)) {
      const auto answer = answers.find(node);
      if (answer == answers.end() || kept_.contains({node, container.name})) continue;
      if (!answer->second.ok() && !settings_.force) continue;
      RETURN_IF_ERROR(client_.Call(ListContainers{container.name, node}));
    }
    return {};
  }

  Status Conclude(const Answers& answers) {
    for (const auto& [node, lines] : answers) {
      if (!lines.ok()) {
        problems_.push_back(fmt::format("cannot reach {}: {}", node, lines.error().message));
      }
    }
    return problems_.empty() ? Status() : Fail("{}", Join(problems_, "\n"));
  }

  const Settings settings_;
  Client client_;
  ClusterRows cluster_;
  Names names_;
  std::map<std::string, JobId> jobs_;  // By node.
  std::set<std::string> answered_;
  std::set<std::pair<std::string, std::string>> kept_;  // Nodes and words.
  std::vector<std::string> problems_;
};

Status Run(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(Arguments words, ReadOptions<Settings>(kDroverImages, kOptions, arguments,
                                                          Operands::kMixWithOptions, settings));
  if (words.empty()) words.emplace_back("list");
  const std::string action = words.front();
  words.erase(words.begin());
  const bool removes = action == "rm" || action == "remove";
  const bool lists = action == "list" || action == "ls";
  if (removes ? words.empty() : !words.empty() || (!lists && action != "prune")) {
    return Fail(ErrorCode::kUsage, "use list, prune, or rm with what is to be removed");
  }
  if (settings.force && !removes) return Fail(ErrorCode::kUsage, "--force is only for rm");
  if (settings.parsable && !lists) return Fail(ErrorCode::kUsage, "--parsable is only for list");
  ASSIGN_OR_RETURN(Client client, Client::Open());
  Session session(std::move(settings), std::move(client));
  RETURN_IF_ERROR(session.Survey());
  if (removes) return session.Remove(std::move(words));
  return lists ? session.List() : session.Prune();
}

}  // namespace

const Command kDroverImages = {
    .name = "drover images",
    .synopsis = "[OPTION...] [list | rm NAME... | prune]",
    .summary = "List and remove your cached images and named containers",
    .details =
        "rm takes a container's name, an image as --container-image names it, or an IMAGE_ID. "
        "prune removes every image that no container needs.\n\n"
        "The caches are on the nodes. The command reaches each as a step of a job that you have "
        "running there, or else as a short job of its own. Without -w it visits every node of a "
        "cluster of up to 32, and on a larger one those where you have named containers.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status status = Run(arguments);
          return status.ok() ? 0 : ReportError(kDroverImages, status.error());
        },
};

}  // namespace drover
