// add, modify, delete and load, with Slurm's confirmation.
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.h"
#include "base/users.h"
#include "cli/query/report.h"
#include "cli/sacctmgr/sacctmgr.h"
#include "directory/flat_file.h"

namespace drover::sacctmgr {
namespace {

using directory::Key;
using Verb = ChangeDirectory::Verb;

constexpr int kSecondsToDecide = 30;

// The next key, without waiting for a whole line on a terminal. Nothing if the time runs out.
std::optional<char> ReadKey() {
  termios saved{};
  const bool terminal = tcgetattr(STDIN_FILENO, &saved) == 0;
  termios raw = saved;
  raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ISIG);
  raw.c_cc[VMIN] = 1;
  raw.c_cc[VTIME] = 0;
  if (terminal) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  const bool ready = poll(&input, 1, kSecondsToDecide * 1000) > 0;
  char key = 'n';
  if (ready && (read(STDIN_FILENO, &key, 1) != 1 || key == '\x03' || key == '\x04')) key = 'n';
  // An answer from a file or pipe is a line, whose rest is no answer to the next question.
  for (char rest = key; ready && !terminal && rest != '\n' && poll(&input, 1, 0) > 0;) {
    if (read(STDIN_FILENO, &rest, 1) != 1) break;
  }
  if (terminal) tcsetattr(STDIN_FILENO, TCSANOW, &saved);
  return ready ? std::optional(key) : std::nullopt;
}

bool Confirm(std::string_view question) {
  Print(fmt::format("{} (You have {} seconds to decide)\n", question, kSecondsToDecide));
  while (true) {
    Print("(N/y): ");
    static_cast<void>(std::fflush(stdout));
    const std::optional<char> key = ReadKey();
    Print(key ? "\n" : "timeout\n");
    if (key && (*key == 'y' || *key == 'Y')) return true;
    if (!key || *key == 'n' || *key == 'N' || *key == '\n') return false;
    Print("Y or N please\n");
  }
}

void PrintReport(const std::string& report) {
  for (const std::string& line : Split(report.substr(0, report.size() - 1), '\n'))
    Print(Printable(line) + '\n');
}

Status Send(Run& run, ChangeDirectory request) {
  if (run.read_only) return Fail("Can't run this command in readonly mode.");
  RETURN_IF_ERROR(Connect(run));
  request.home = run.session.client->cluster_name();
  request.preview = !run.immediate;
  ASSIGN_OR_RETURN(const DirectoryOutcome outcome, run.session.client->Call(request));
  if (!run.session.quiet || request.preview || !outcome.found) PrintReport(outcome.report);
  if (!outcome.found) return request.verb == Verb::kLoad ? Status() : AlreadyReported();
  if (!request.preview) return {};
  if (!Confirm("Would you like to commit changes?")) {
    Print(" Changes Discarded\n");
    return {};
  }
  request.preview = false;
  request.agreed = outcome.report;
  ASSIGN_OR_RETURN(const DirectoryOutcome done, run.session.client->Call(std::move(request)));
  if (done.found) return {};
  PrintReport(done.report);
  return AlreadyReported();
}

// Whether `add` takes it for a part of what to add, and not for a setting.
bool NamesTarget(Entity entity, const Clause& clause) {
  const directory::Property* property = directory::FindProperty(clause.key);
  if (property == nullptr) return false;
  const Key key = property->key;
  return key == Key::kName || key == Key::kCluster || key == Key::kAccount || key == Key::kUser ||
         key == Key::kPartition || (key == Key::kQos && entity == Entity::kQos) ||
         (key == Key::kWckey && entity == Entity::kWckey);
}

bool ConfirmUnknownUsers(const ChangeDirectory& request) {
  for (const Clause& clause : request.where) {
    const Key key = directory::PropertyNamed(clause.key).key;
    if (key != Key::kName && key != Key::kUser) continue;
    for (const std::string& name : SplitList(clause.value)) {
      if (!FindUser(name).ok() &&
          !Confirm(fmt::format("There is no uid for user {}\nAre you sure you want to continue?",
                               Quoted(name))))
        return false;
    }
  }
  return true;
}

Error NoValidEntity(Verb verb) {
  if (verb == Verb::kModify) {
    return Fail(
        "No valid entity in modify command\n"
        R"(Input line must include "Account", "Cluster", "Federation", "QOS" or "User")");
  }
  return Fail(
      "No valid entity in {} command\n"
      R"(Input line must include "Account", "Cluster", "Coordinator", "Federation", "QOS", )"
      R"("User", or "WCKey")",
      verb == Verb::kAdd ? "add" : "delete");
}

}  // namespace

Status Change(Run& run, Verb verb, Words words) {
  ASSIGN_OR_RETURN(const auto entity, FindEntity(words.empty() ? "" : words[0]));
  if (!entity || (*entity > Entity::kWckey && *entity != Entity::kFederation))
    return NoValidEntity(verb);
  ChangeDirectory request{.verb = verb, .entity = *entity};
  bool setting = false;
  for (const std::string& word : words.subspan(1)) {
    if (EqualsIgnoreCase(word, "where") || EqualsIgnoreCase(word, "set")) {
      setting = EqualsIgnoreCase(word, "set");
      continue;
    }
    Clause clause = ClauseOf(*entity, word);
    const bool is_setting = verb == Verb::kAdd ? !NamesTarget(*entity, clause) : setting;
    if (verb == Verb::kAdd && !is_setting && *entity != Entity::kUser) {
      const Key key = directory::PropertyNamed(clause.key).key;
      if (key == Key::kQos || key == Key::kWckey) clause.key = "Name";
    }
    (is_setting ? request.set : request.where).push_back(std::move(clause));
  }
  if (!run.immediate && !run.read_only) {
    if (verb == Verb::kAdd && *entity == Entity::kUser && !ConfirmUnknownUsers(request))
      return AlreadyReported();
    if (verb == Verb::kModify && request.where.empty() && !request.set.empty() &&
        !Confirm("You didn't set any conditions with 'WHERE'.\nAre you sure you want to continue?"))
      return Fail("Aborted");
  }
  return Send(run, std::move(request));
}

Status Load(Run& run, Words words) {
  ChangeDirectory request{.verb = Verb::kLoad};
  std::string path;
  for (const std::string& word : words) {
    const bool plain = word.find('=') == std::string::npos;
    const Clause clause = plain ? Clause{"File", word} : directory::ParseClause(word);
    if (EqualsIgnoreCase(word, "clean")) {
      request.clean = true;
    } else if (!Abbreviates(clause.key, "File", 1)) {
      request.where.push_back(clause);
    } else if (!std::exchange(path, clause.value).empty()) {
      return Fail(" Only one file can be loaded at a time");
    }
  }
  if (path.empty()) return Fail(" No filename given, specify one with file=''");
  Result<std::string> text = ReadFile(path, kMaxFlatFileBytes);
  if (!text.ok()) {
    const std::string& why = text.error().message;
    return Fail(" Unable to read \"{}\": {}", path, Trim(why.substr(why.rfind(':') + 1)));
  }
  request.flat_file = *std::move(text);
  return Send(run, std::move(request));
}

}  // namespace drover::sacctmgr
