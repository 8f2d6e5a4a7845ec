#include "cli/scrontab/scrontab.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "cli/scrontab/table.h"
#include "model/cron_times.h"
#include "wire/client.h"

namespace drover {
namespace {

constexpr std::string_view kExample =
    "# Each entry is a batch job that recurs:\n"
    "#   MINUTE HOUR DAY-OF-MONTH MONTH DAY-OF-WEEK COMMAND\n"
    "# Lines that start with #SCRON give sbatch's options to the next entry. For example:\n"
    "#   #SCRON --time=10 --output=report.log --open-mode=append\n"
    "#   30 6 * * mon-fri ./report.sh\n";

enum class Action : uint8_t { kNone, kEdit, kList, kRemove };

struct Settings {
  Action action = Action::kNone;
  std::optional<std::string> user;
};

template <Action kAction>
Status Choose(Settings& settings, std::string_view /*value*/) {
  if (settings.action != Action::kNone && settings.action != kAction)
    return Fail("give only one of -e, -l and -r");
  settings.action = kAction;
  return {};
}

constexpr auto kOptions = std::to_array<Option<Settings>>({
    {{"edit", 'e', "", "Edit the table with VISUAL, EDITOR or vi. This is the default."},
     Choose<Action::kEdit>},
    {{"list", 'l', "", "Print the table."}, Choose<Action::kList>},
    {{"remove", 'r', "", "Remove the table. A job that runs goes on to its end."},
     Choose<Action::kRemove>},
    {{"user", 'u', "USER",
      "That user's table. Operators may list it; root and SlurmUser change it."},
     [](Settings& settings, std::string_view value) -> Status {
       settings.user = std::string(value);
       return {};
     }},
});

const char* FirstSet(std::initializer_list<const char*> variables, const char* otherwise) {
  for (const char* name : variables) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

// The editor may be given with options. Ctrl-C is for it alone.
Status RunEditor(const std::string& path) {
  const char* editor = FirstSet({"VISUAL", "EDITOR"}, "vi");
  const std::string line = fmt::format("{} \"$1\"", editor);
  const pid_t child = fork();
  if (child < 0) return SystemError("cannot start the editor");
  if (child == 0) {
    execl("/bin/sh", "sh", "-c", line.c_str(), "sh", path.c_str(), nullptr);
    _exit(127);
  }
  const auto on_interrupt = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::ignore = std::signal(SIGINT, on_interrupt);
  if (status == 0) return {};
  return Fail("the editor {} ended with status {}", Quoted(editor),
              ShellStatus(FromWaitStatus(status)));
}

bool WantsToRetry() {
  if (isatty(STDIN_FILENO) == 0) return false;
  std::ignore = WriteAll(STDERR_FILENO, "Edit it again? (y/n) ");
  std::array<char, 256> answer{};
  return read(STDIN_FILENO, answer.data(), answer.size()) > 0 &&
         (answer[0] == 'y' || answer[0] == 'Y');
}

class Session {
 public:
  Session(Client client, UserEntry user) : client_(std::move(client)), user_(std::move(user)) {}

  Result<int> List() {
    ASSIGN_OR_RETURN(const Script table, client_.Call(GetCrontab{user_.uid}));
    if (table.text.empty()) {
      std::ignore = WriteAll(STDERR_FILENO, fmt::format("no crontab for {}\n", user_.name));
      return 1;
    }
    std::string text = table.text;
    // A file gets the bytes, so that it can be installed again.
    if (isatty(STDOUT_FILENO) != 0) {
      std::ranges::replace(text, '\t', ' ');
      std::vector<std::string> lines = Split(text, '\n');
      for (std::string& line : lines) line = Printable(line);
      text = Join(lines, "\n");
    }
    RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, text));
    return 0;
  }

  Status Install(std::string_view text) {
    ASSIGN_OR_RETURN(scrontab::Table table,
                     scrontab::ReadTable(text, user_, client_.config().cluster_name));
    if (user_.uid != geteuid()) {
      Caller& owner = table.request.user.emplace();
      owner = {{user_.uid, user_.gid, user_.name, GroupName(user_.gid)}, {}, ShortHostName()};
      for (const uint32_t gid : GroupsOf(user_.name, user_.gid))
        owner.groups.push_back(GroupName(gid));
    }
    RETURN_IF_ERROR(client_.Call(std::move(table.request)));
    for (const std::string& note : table.notes) Hint(kScrontab, note);
    return {};
  }

  Result<int> Edit() {
    ASSIGN_OR_RETURN(const Script table, client_.Call(GetCrontab{user_.uid}));
    const std::string before = table.text.empty() ? std::string(kExample) : table.text;
    std::string path = JoinPath(FirstSet({"TMPDIR"}, "/tmp"), "scrontab-XXXXXX");
    Fd file(mkstemp(path.data()));
    if (!file.valid()) return SystemError("cannot make a file in {}", ParentFolder(path));
    RETURN_IF_ERROR(WriteAll(file.get(), before));
    file.Reset();
    bool changed = false;
    const auto attempt = [&]() -> Status {
      const Status edited = RunEditor(path);
      const Result<std::string> after = ReadFile(path, kMaxCrontabBytes);
      changed = !after.ok() || *after != before;
      RETURN_IF_ERROR(edited);
      if (!changed) return {};
      return after.ok() ? Install(*after) : after.error();
    };
    Status status = attempt();
    for (; !status.ok(); status = attempt()) {
      ReportError(kScrontab, status.error());
      if (!changed || !WantsToRetry()) break;
    }
    if (!status.ok() && changed) {
      Inform(kScrontab, "nothing was changed; your edits are in " + path);
      return 1;
    }
    unlink(path.c_str());
    if (status.ok() && !changed) Hint(kScrontab, "nothing was changed");
    return status.ok() ? 0 : 1;
  }

 private:
  Client client_;
  UserEntry user_;
};

Result<int> Run(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(
      const Arguments operands,
      ReadOptions<Settings>(kScrontab, kOptions, arguments, Operands::kMixWithOptions, settings));
  if (operands.size() > (settings.action == Action::kNone ? 1U : 0U))
    return Fail(ErrorCode::kUsage, "unexpected argument {}", Quoted(operands.back()));
  ASSIGN_OR_RETURN(UserEntry user, settings.user ? FindUser(*settings.user) : FindUser(geteuid()));
  ASSIGN_OR_RETURN(Client client, Client::Open());
  Session session(std::move(client), std::move(user));
  if (settings.action == Action::kList) return session.List();
  if (settings.action == Action::kEdit) return session.Edit();
  std::string text;
  if (settings.action == Action::kNone) {
    if (operands.empty() && isatty(STDIN_FILENO) != 0) return session.Edit();
    const bool from_input = operands.empty() || operands.front() == "-";
    ASSIGN_OR_RETURN(text, from_input ? ReadAll(STDIN_FILENO, kMaxCrontabBytes)
                                      : ReadFile(operands.front(), kMaxCrontabBytes));
    // A bare scrontab in a script must not cost its user their table.
    if (operands.empty() && text.empty())
      return Fail("standard input is empty; -r removes the table");
  }
  RETURN_IF_ERROR(session.Install(text));
  return 0;
}

}  // namespace

const Command kScrontab = {
    .name = "scrontab",
    .synopsis = "[-u USER] [-e | -l | -r | FILE | -]",
    .summary = "Keep a table of batch jobs that recur",
    .details =
        "An entry is MINUTE HOUR DAY-OF-MONTH MONTH DAY-OF-WEEK COMMAND, by the controller's time "
        "zone. A field is *, or a list of values and ranges, each with a /STEP or not. @hourly, "
        "@daily, @weekly, @monthly and @yearly stand for all five. Lines that start with #SCRON "
        "give sbatch's options to the next entry. NAME=VALUE defines $NAME for later commands.\n\n"
        "Each entry is one job, which waits for its next time when it has ended. scancel disables "
        "the entry. The cluster needs ScronParameters=enable.",
    .options = [] { return SpecsOf<Settings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Result<int> status = Run(arguments);
          return status.ok() ? *status : ReportError(kScrontab, status.error());
        },
};

}  // namespace drover
