#include "cli/top/top.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/clusters.h"
#include "cli/top/refresher.h"
#include "cli/top/terminal.h"

namespace drover {
namespace top {
namespace {

struct TopSettings {
  JobFilter filter;
  std::string cluster;
  Duration delay = std::chrono::seconds(2);
  std::optional<Page> page;
  bool once = false;
};

template <std::vector<std::string> JobFilter::* kList>
Status SetNames(TopSettings& settings, std::string_view value) {
  settings.filter.*kList = SplitList(value);
  return (settings.filter.*kList).empty() ? Fail("the list is empty") : Status();
}

Status SetUsers(TopSettings& settings, std::string_view value) {
  if (SplitList(value).empty()) return Fail("the list is empty");
  for (const std::string& name : SplitList(value)) {
    ASSIGN_OR_RETURN(const uint32_t uid, ParseUid(name));
    settings.filter.users.push_back(uid);
  }
  return {};
}

Status SetDelay(TopSettings& settings, std::string_view value) {
  ASSIGN_OR_RETURN(const int64_t seconds, ParseSigned(value, 1, 86'400));
  settings.delay = std::chrono::seconds(seconds);
  return {};
}

constexpr auto kTopOptions = std::to_array<Option<TopSettings>>({
    {{"account", 'A', "LIST", "only jobs of these accounts"}, SetNames<&JobFilter::accounts>},
    {{"cluster,clusters", 'M', "NAME", "show this cluster"},
     [](TopSettings& settings, std::string_view name) {
       settings.cluster = name;
       return Status();
     }},
    {{"delay", 'd', "SECONDS", "the pause between updates; 2 by default"}, SetDelay},
    {{"me", 0, "", "only your own jobs"},
     [](TopSettings& settings, std::string_view) {
       return SetUsers(settings, std::to_string(getuid()));
     }},
    {{"once", 0, "", "print one report, as when the output is no terminal"},
     [](TopSettings& settings, std::string_view) {
       settings.once = true;
       return Status();
     }},
    {{"partition", 'p', "LIST", "only these partitions, with their nodes and jobs"},
     SetNames<&JobFilter::partitions>},
    {{"user", 'u', "LIST", "only jobs of these users"}, SetUsers},
});

Result<TopSettings> ReadTopSettings(const Arguments& arguments) {
  TopSettings settings;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions<TopSettings>(kDroverTop, kTopOptions, arguments,
                                            Operands::kMixWithOptions, settings));
  if (operands.empty()) return settings;
  for (size_t i = 0; i < kPageNames.size(); ++i) {
    if (EqualsIgnoreCase(kPageNames[i], operands.front())) settings.page = static_cast<Page>(i);
  }
  if (settings.page && operands.size() == 1) return settings;
  return Fail(ErrorCode::kUsage, "give one of overview, nodes and queue, not {}",
              Quoted(Join(operands, " ")));
}

Status PrintOnce(const Snapshot& snapshot, std::optional<Page> page) {
  constexpr size_t kWidthOfFile = 160;
  const size_t columns = SizeOfTerminal().columns;
  const size_t width = columns == 0 ? kWidthOfFile : columns;
  std::string text =
      fmt::format("{} at {}\n", Printable(snapshot.cluster), FormatTime(snapshot.now));
  const auto add = [&](std::vector<Line> lines) {
    text += '\n';
    for (Line& line : lines) text += line.CutTo(width).Text(Paint::kNone) + '\n';
  };
  if (!page || page == Page::kOverview) add(OverviewLines(snapshot, width));
  if (!page || page == Page::kNodes) add(NodeLines(FindNodes(snapshot, {}), width));
  if (!page || page == Page::kQueue) add(QueueLines(FindJobs(snapshot, {}), width));
  return WriteAll(STDOUT_FILENO, text);
}

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// Lets a blocked signal have its usual effect: to end the process, or to stop it for a while.
void Suffer(int signal) {
  const sigset_t set = SetOf({signal});
  static_cast<void>(raise(signal));
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

class Viewer {
 public:
  Viewer(Screen& screen, Refresher& refresher, int signals)
      : screen_(screen), refresher_(refresher), signals_(signals) {}

  Status Run() {
    constexpr int kEscapePauseMs = 50;
    RETURN_IF_ERROR(terminal_.Enter());
    while (!ended_) {
      RETURN_IF_ERROR(terminal_.Draw(screen_));
      std::array<pollfd, 3> fds = {
          {{STDIN_FILENO, POLLIN, 0}, {signals_, POLLIN, 0}, {refresher_.fd(), POLLIN, 0}}};
      const int ready = poll(fds.data(), fds.size(), input_.empty() ? -1 : kEscapePauseMs);
      if (ready < 0 && errno != EINTR) return SystemError("cannot wait for keys");
      if (fds[1].revents != 0) {
        RETURN_IF_ERROR(TakeSignal());
        continue;  // Whatever had been typed may have gone to the shell meanwhile.
      }
      if (fds[0].revents != 0) ReadInput();
      RETURN_IF_ERROR(PressKeys(ready != 0));
      if (auto news = refresher_.Take()) screen_.Show(*std::move(news));
    }
    return {};
  }

 private:
  void ReadInput() {
    std::array<char, 256> bytes = {};
    const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count > 0) input_.append(bytes.data(), count);
    ended_ = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  }

  // How far a key scrolls depends on what the one before it brought up, so each is drawn.
  Status PressKeys(bool more_may_come) {
    while (!ended_) {
      const std::optional<KeyPress> key = TakeKey(input_, more_may_come);
      if (!key) break;
      const Screen::Wish wish = screen_.Press(*key);
      if (wish == Screen::Wish::kRefresh) refresher_.Hurry();
      if (wish == Screen::Wish::kRedraw) terminal_.Forget();
      ended_ = wish == Screen::Wish::kQuit;
      RETURN_IF_ERROR(terminal_.Draw(screen_));
    }
    return {};
  }

  Status TakeSignal() {
    signalfd_siginfo info = {};
    if (read(signals_, &info, sizeof info) != sizeof info) return {};
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGWINCH) {
      terminal_.Forget();
      return {};
    }
    if (signal != SIGCONT) {
      terminal_.Leave();
      Suffer(signal);
    }
    return terminal_.Enter();
  }

  Screen& screen_;
  Refresher& refresher_;
  const int signals_;
  Terminal terminal_;
  std::string input_;
  bool ended_ = false;
};

// Its connection may have a thread, which must be gone before signals are blocked.
Result<Snapshot> FirstSnapshot(const TopSettings& settings) {
  ASSIGN_OR_RETURN(Client client, OpenCluster(settings.cluster));
  return TakeSnapshot(client, settings.filter);
}

Status RunTop(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const TopSettings settings, ReadTopSettings(arguments));
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  ASSIGN_OR_RETURN(Snapshot first, FirstSnapshot(settings));
  if (settings.once || !HasScreenTerminal()) return PrintOnce(first, settings.page);

  Screen screen(settings.page.value_or(Page::kOverview), getuid());
  screen.Show(std::move(first));
  const sigset_t set = SetOf({SIGWINCH, SIGTSTP, SIGCONT, SIGINT, SIGQUIT, SIGTERM, SIGHUP});
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  const Fd signals(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  Fd news(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  Fd stop(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!signals.valid() || !news.valid() || !stop.valid())
    return SystemError("cannot make a descriptor");
  ASSIGN_OR_RETURN(Client client, OpenCluster(settings.cluster));
  Refresher refresher(std::move(client), settings.filter, settings.delay, std::move(news),
                      std::move(stop));
  return Viewer(screen, refresher, signals.get()).Run();
}

}  // namespace
}  // namespace top

const Command kDroverTop = {
    .name = "drover top",
    .synopsis = "[OPTION...] [overview|nodes|queue]",
    .summary = "Watch the cluster, its nodes and its queue in a terminal",
    .details =
        "1, 2 and 3 or Tab choose the page, and the arrows scroll. / searches, m shows only your "
        "own jobs, s changes their order, ? lists the keys and q quits.\n\n"
        "If the input or the output is no terminal, it prints one report without colours: the page "
        "that is named, or all three. NO_COLOR turns the colours off.",
    .options = [] { return SpecsOf<top::TopSettings>(top::kTopOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status status = top::RunTop(arguments);
          return status.ok() ? 0 : ReportError(kDroverTop, status.error());
        },
};

}  // namespace drover
