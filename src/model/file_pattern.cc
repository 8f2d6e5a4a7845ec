#include "model/file_pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "base/files.h"

namespace drover {
namespace {

constexpr uint32_t kMaxWidth = 10;
// What Slurm writes for the task of a job that is no array.
constexpr uint32_t kNoArrayTask = 4'294'967'294;

// Replaces each %[WIDTH]LETTER by `value_of(letter, width)`, unless that has no value. Stops
// once the result has `enough_bytes`.
template <class ValueOf>
std::string Substitute(std::string_view pattern, size_t enough_bytes, const ValueOf& value_of) {
  std::string path;
  // One backslash anywhere turns all replacement off.
  if (pattern.find('\\') != std::string_view::npos) {
    path = pattern;
    std::erase(path, '\\');
    return path;
  }
  for (size_t at = 0; at < pattern.size() && path.size() < enough_bytes; ++at) {
    const size_t letter = pattern[at] == '%' ? pattern.find_first_not_of("0123456789", at + 1)
                                             : std::string_view::npos;
    if (letter == std::string_view::npos) {
      path += pattern[at];
      continue;
    }
    uint32_t width = 0;
    for (const char digit : pattern.substr(at + 1, letter - at - 1)) {
      width = std::min(kMaxWidth, width * 10 + static_cast<uint32_t>(digit - '0'));
    }
    const std::optional<std::string> value = value_of(pattern[letter], width);
    path += value ? std::string_view(*value) : pattern.substr(at, letter - at + 1);
    at = letter;
  }
  return path;
}

std::optional<std::string> ValueOfLetter(char letter, uint32_t width, const Job& job,
                                         const PatternSubject& subject) {
  const auto padded = [width](uint64_t number) {
    return width == 0 ? std::to_string(number) : fmt::format("{:0{}}", number, width);
  };
  const bool batch = subject.step == StepId::kBatch;
  const uint32_t array_task =
      IsArray(job) && job.array.tasks.size() == 1 ? job.array.tasks.front() : kNoArrayTask;
  switch (letter) {
    case '%':
      return "%";
    case 'A':
      return padded(Number(IsArray(job) ? job.array.id : job.id));
    case 'a':
      return padded(array_task);
    case 'b':
      return padded(array_task % 10);
    case 'J':
      return padded(Number(job.id)) + (batch ? "" : "." + StepName(subject.step));
    case 'j':
      return padded(Number(job.id));
    case 'N':
      return subject.host.empty() ? std::nullopt : std::optional(std::string(subject.host));
    case 'n':
      return padded(subject.node_number);
    case 's':
      return batch ? StepName(subject.step) : padded(Number(subject.step));
    case 't':
      return padded(subject.task);
    case 'u':
      return job.owner.user;
    case 'x':
      return job.request->name;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string ExpandFilePattern(std::string_view pattern, const Job& job,
                              const PatternSubject& subject) {
  // A path this long can't be opened, whatever would follow.
  return Substitute(pattern, PATH_MAX, [&](char letter, uint32_t width) {
    return ValueOfLetter(letter, width, job, subject);
  });
}

BatchFiles BatchFilesOf(const Job& job, std::string_view host) {
  const JobRequest& request = *job.request;
  const auto path_of = [&](std::string_view pattern, std::string_view otherwise) {
    if (pattern.empty()) pattern = otherwise;
    if (pattern == "none") return std::string("/dev/null");
    return JoinPath(request.work_dir, ExpandFilePattern(pattern, job, {.host = host}));
  };
  BatchFiles files;
  files.input = path_of(request.input, "/dev/null");
  files.output = path_of(request.output, IsArray(job) ? "slurm-%A_%a.out" : "slurm-%j.out");
  files.error = request.error.empty() ? files.output : path_of(request.error, "");
  return files;
}

bool VariesByTask(std::string_view pattern) {
  bool varies = false;
  Substitute(pattern, SIZE_MAX, [&](char letter, uint32_t) -> std::optional<std::string> {
    varies = varies || letter == 't' || letter == 'n' || letter == 'N';
    return std::nullopt;
  });
  return varies;
}

}  // namespace drover
