#include "cli/launch/multi_prog.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/files.h"
#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 10;
constexpr std::string_view kBlanks = " \t";

std::optional<IdSet::Range> ParseRange(const std::string& text) {
  const size_t dash = text.find('-');
  const Result<uint64_t> first = ParseUnsigned(text.substr(0, dash), kMaxTasks);
  const Result<uint64_t> last =
      dash == std::string::npos ? first : ParseUnsigned(text.substr(dash + 1), kMaxTasks);
  if (!first.ok() || !last.ok() || *first > *last) return std::nullopt;
  return IdSet::Range{static_cast<uint32_t>(*first), static_cast<uint32_t>(*last)};
}

// Single quotes and backslashes keep blanks and % from meaning anything.
Result<std::vector<std::string>> ExpandWords(std::string_view text, uint32_t task,
                                             uint32_t offset) {
  std::vector<std::string> words;
  bool in_word = false;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (!quoted && kBlanks.find(letter) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (letter == '\'') {
      quoted = !quoted;
    } else if (!quoted && letter == '\\' && next != '\0') {
      words.back() += text[++at];
    } else if (!quoted && letter == '%' && (next == 't' || next == 'o')) {
      words.back() += std::to_string(text[++at] == 't' ? task : offset);
    } else {
      words.back() += letter;
    }
  }
  if (quoted) return Fail("A quote is not closed");
  return words;
}

}  // namespace

Result<MultiProg> MultiProg::Load(const std::string& path) {
  const Result<std::string> text = ReadFile(path, kMaxFileBytes);
  if (text.ok()) return Parse(*text, path);
  if (text.error().code != ErrorCode::kNotFound) return text.error();
  return Fail("Could not open multi_prog config file {}", path);
}

Result<MultiProg> MultiProg::Parse(std::string_view text, std::string path) {
  MultiProg file;
  file.path_ = std::move(path);
  const std::vector<std::string> lines = Split(text, '\n');
  for (size_t next = 0; next < lines.size();) {
    const size_t number = next + 1;
    std::string line(Trim(lines[next++]));
    if (line.empty() || line.starts_with('#')) continue;
    while (line.ends_with('\\') && next < lines.size()) {
      line.back() = ' ';
      line += Trim(lines[next++]);
    }
    RETURN_IF_ERROR(file.AddRule(number, Trim(line)));
  }
  if (file.rules_.empty())
    return Fail("Configuration file {} invalid, it names no program", file.path_);
  return file;
}

Status MultiProg::AddRule(size_t line, std::string_view text) {
  const std::string_view ranks = text.substr(0, text.find_first_of(kBlanks));
  Rule rule{.line = line, .command = std::string(Trim(text.substr(ranks.size())))};
  if (rule.command.empty()) return BadLine(line, "");
  if (const auto words = ExpandWords(rule.command, 0, 0); !words.ok()) {
    return BadLine(line, words.error().message);
  }
  if (ranks == "*") {
    has_catch_all_ = true;
  } else {
    for (const std::string& item : Split(ranks, ',')) {
      const std::optional<IdSet::Range> range = ParseRange(item);
      if (!range) return BadLine(line, fmt::format("Invalid task range specification ({})", item));
      // Bounded: no task is inserted twice.
      for (uint32_t task = range->first; task <= range->last; ++task) {
        if (named_.Contains(task)) {
          return BadLine(line, fmt::format("Duplicate record for task {}", task));
        }
        named_.Insert(task);
      }
      rule.tasks.push_back(*range);
    }
    if (rule.tasks.empty()) return BadLine(line, "It names no task");
  }
  rules_.push_back(std::move(rule));
  return {};
}

Error MultiProg::BadLine(size_t line, std::string_view problem) const {
  return Fail("{}{}Line {} of configuration file {} invalid", problem, problem.empty() ? "" : "\n",
              line, path_);
}

uint32_t MultiProg::ImpliedTaskCount() const { return has_catch_all_ ? 0 : named_.back() + 1; }

Status MultiProg::Check(uint32_t task_count) const {
  for (const Rule& rule : rules_) {
    for (const IdSet::Range& range : rule.tasks) {
      if (range.last < task_count) continue;
      return BadLine(rule.line, fmt::format("Invalid task id, {} >= ntasks", range.last));
    }
  }
  for (uint32_t task = 0; task < task_count && !has_catch_all_; ++task) {
    if (named_.Contains(task)) continue;
    return Fail("Configuration file {} invalid, no record for task id {}", path_, task);
  }
  return {};
}

std::vector<std::string> MultiProg::CommandOf(uint32_t task) const {
  for (const Rule& rule : rules_) {
    uint32_t before = 0;
    for (const auto& [first, last] : rule.tasks) {
      if (first <= task && task <= last)
        return *ExpandWords(rule.command, task, before + task - first);
      before += last - first + 1;
    }
  }
  const auto catch_all = std::find_if(rules_.begin(), rules_.end(),
                                      [](const Rule& rule) { return rule.tasks.empty(); });
  CHECK(catch_all != rules_.end());
  return *ExpandWords(catch_all->command, task, task);
}

}  // namespace drover
