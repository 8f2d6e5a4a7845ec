#include "cli/scrontab/table.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "cli/scrontab/scrontab.h"
#include "cli/submit/directive_options.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/submission.h"
#include "model/cron_times.h"
#include "model/limits.h"

namespace drover::scrontab {
namespace {

constexpr std::string_view kMark = "#SCRON";
constexpr std::string_view kBlanks = " \t";
constexpr uint32_t kUmask = 022;

// Of the variable's name with which `text` starts, or zero.
size_t NameLength(std::string_view text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text.front())) != 0) return 0;
  return static_cast<size_t>(std::ranges::find_if_not(text, in_name) - text.begin());
}

// Of the first `count` words.
size_t WordsLength(std::string_view text, int count) {
  size_t end = 0;
  for (int i = 0; i < count; ++i)
    end = text.find_first_of(kBlanks, text.find_first_not_of(kBlanks, end));
  return std::min(end, text.size());
}

// It is run as in a fresh login, whatever the one who installs it has set.
Result<BatchContext> ContextOf(const SbatchOptions& options) {
  ASSIGN_OR_RETURN(Exported exported, ChooseVariables(options.exported.value_or("NONE"), {}));
  AddOptionVariables(options, exported.environment);
  exported.environment["SLURM_GET_USER_ENV"] = std::string("1");
  return BatchContext{.environment = ToEntries(exported.environment),
                      .login_environment = !EqualsIgnoreCase(options.exported.value_or(""), "NIL"),
                      .umask = kUmask};
}

class Reader {
 public:
  Reader(const UserEntry& user, std::string_view cluster) : user_(user), cluster_(cluster) {}

  Status Read(std::string_view line) {
    ++number_;
    const std::string_view text = Trim(line);
    if (text.starts_with(kMark) && WordsLength(text, 1) == kMark.size()) {
      if (first_option_line_ == 0) first_option_line_ = number_;
      directives_.append(number_ - std::exchange(last_option_line_, number_), '\n');
      directives_.append("#SBATCH").append(text.substr(kMark.size()));
      return {};
    }
    if (text.starts_with("#SBATCH") ||
        (StartsWithIgnoreCase(text, kMark) && text.find('-') != std::string_view::npos))
      Note(number_, "this is only a comment; options follow #SCRON and a space");
    if (text.empty() || text.front() == '#') return {};
    const size_t name = NameLength(text);
    if (const std::string_view rest = Trim(text.substr(name)); name != 0 && rest.starts_with('='))
      return Define(std::string(text.substr(0, name)), Trim(rest.substr(1)));
    return AddEntry(text);
  }

  Table Finish(std::string text) && {
    if (first_option_line_ != 0) Note(first_option_line_, "no entry follows these options");
    for (const auto& [name, variable] : variables_) {
      if (!variable.used) {
        Note(variable.line, fmt::format("{0} has no effect: a variable only stands for ${0} in "
                                        "the commands below it",
                                        name));
      }
    }
    table_.request.text = std::move(text);
    return std::move(table_);
  }

 private:
  struct Variable {
    std::string value;
    uint32_t line = 0;
    bool used = false;
  };

  void Note(uint32_t line, std::string_view text) {
    table_.notes.push_back(fmt::format("line {}: {}", line, text));
  }

  Error AtThisLine(const Error& error) const { return Fail("line {}: {}", number_, error.message); }

  Status Define(const std::string& name, std::string_view value) {
    if (value.starts_with('"') || value.starts_with('\'')) {
      if (value.size() < 2 || value.back() != value.front())
        return AtThisLine(Fail("the value of {} lacks its closing quote", name));
      value = value.substr(1, value.size() - 2);
    }
    Result<std::string> expanded = Expand(value);
    if (!expanded.ok()) return AtThisLine(expanded.error());
    variables_[name] = {*std::move(expanded), number_};
    return {};
  }

  // Any other $ is left to the job's shell.
  Result<std::string> Expand(std::string_view text) {
    std::string result;
    while (!text.empty()) {
      const size_t start = text.starts_with("${") ? 2 : 1;
      const size_t name = text.front() == '$' ? NameLength(text.substr(start)) : 0;
      const auto found = variables_.find(text.substr(start, name));
      size_t taken = text.front() == '\\' ? std::min<size_t>(2, text.size()) : 1;
      if (found == variables_.end()) {
        result += text.substr(0, taken);
      } else if (start == 2 && !text.substr(start + name).starts_with('}')) {
        return Fail("only ${0} and ${{{0}}} are replaced, and the shell does not know {0}",
                    found->first);
      } else {
        found->second.used = true;
        result += found->second.value;
        taken = name + 2 * start - 1;
      }
      text.remove_prefix(taken);
      if (result.size() > kMaxTextBytes) return Fail("it grows beyond {} bytes", kMaxTextBytes);
    }
    return result;
  }

  Result<SubmitJob> MakeSubmission(SbatchOptions options, const std::string& command) const {
    for (const std::string_view name :
         {"array", "wait", "parsable", "export-file", "propagate", "uid", "gid"}) {
      if (FindGiven(options, name) != nullptr)
        return Fail("a job that recurs cannot have --{}", name);
    }
    RETURN_IF_ERROR(CheckClusters(options.clusters, cluster_));
    JobRequest& request = options.request;
    request.work_dir =
        request.work_dir.empty() ? user_.home : JoinPath(user_.home, request.work_dir);
    RETURN_IF_ERROR(SettleOptions(kScrontab, {}, options));
    request.submit_dir = user_.home;
    request.command = command;
    if (request.name.empty()) request.name = command.substr(0, kMaxNameBytes);
    ASSIGN_OR_RETURN(SubmitJob submission, BuildSubmission({&options}));
    submission.script = fmt::format("#!/bin/sh\n# This job comes from scrontab.\n{}\n", command);
    ASSIGN_OR_RETURN(submission.context, ContextOf(options));
    return submission;
  }

  Result<CronSubmission> MakeEntry(std::string_view text, SbatchOptions options) {
    const std::string_view times = text.substr(0, WordsLength(text, text.starts_with('@') ? 1 : 5));
    RETURN_IF_ERROR(CronTimes::Parse(times));
    ASSIGN_OR_RETURN(const std::string command, Expand(Trim(text.substr(times.size()))));
    if (command.empty()) return Fail("no command follows the times");
    if (table_.request.entries.size() == kMaxCronEntries)
      return Fail("a crontab may have up to {} entries", kMaxCronEntries);
    ASSIGN_OR_RETURN(SubmitJob submission, MakeSubmission(std::move(options), command));
    return CronSubmission{std::move(submission), std::string(times),
                          first_option_line_ != 0 ? first_option_line_ : number_, number_};
  }

  Status AddEntry(std::string_view text) {
    ASSIGN_OR_RETURN(SbatchOptions options, ReadDirectiveOptions({"the crontab", directives_}));
    Result<CronSubmission> entry = MakeEntry(text, std::move(options));
    if (!entry.ok()) return AtThisLine(entry.error());
    table_.request.entries.push_back(*std::move(entry));
    directives_.clear();
    first_option_line_ = 0;
    last_option_line_ = 1;
    return {};
  }

  const UserEntry& user_;
  std::string_view cluster_;
  Table table_;
  uint32_t number_ = 0;
  std::map<std::string, Variable, std::less<>> variables_;
  // The next entry's options as a batch script, in which each keeps the number of its line.
  std::string directives_;
  uint32_t first_option_line_ = 0;
  uint32_t last_option_line_ = 1;
};

}  // namespace

Result<Table> ReadTable(std::string_view text, const UserEntry& user, std::string_view cluster) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos)
    return Fail("the crontab has a NUL character; save it as UTF-8 text");
  Reader reader(user, cluster);
  std::string clean;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    RETURN_IF_ERROR(reader.Read(line));
    clean.append(line).append(1, '\n');
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return std::move(reader).Finish(std::move(clean));
}

}  // namespace drover::scrontab
