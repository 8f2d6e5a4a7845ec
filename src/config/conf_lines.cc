#include "config/conf_lines.h"

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kMaxErrors = 200;
constexpr size_t kMaxNotes = 500;
constexpr size_t kMaxIncludeDepth = 16;
constexpr size_t kMaxIncludes = 10'000;
constexpr size_t kMaxItems = 2'000'000;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// A line together with its continuations, less comments.
struct LogicalLine {
  std::string text;
  size_t first_number = 0;
  std::vector<size_t> continuations;  // Where in `text` each further line of the file starts.

  size_t NumberAt(size_t offset) const {
    const auto passed = std::upper_bound(continuations.begin(), continuations.end(), offset);
    return first_number + static_cast<size_t>(passed - continuations.begin());
  }
};

// Every command reads slurm.conf, and find_first_of() would make a call for each byte.
size_t FindFrom(std::string_view text, size_t at, const auto& wanted) {
  while (at < text.size() && !wanted(text[at])) ++at;
  return std::min(at, text.size());
}

constexpr bool IsConfBlank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }

std::string_view TakeFileLine(std::string_view& text) {
  const size_t end = FindFrom(text, 0, [](char c) { return c == '\r' || c == '\n'; });
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end);
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return line;
}

// Returns whether the line ends in a backslash, and so goes on.
bool AppendWithoutComment(std::string_view line, bool& quoted, std::string& out) {
  const size_t start = out.size();
  const auto is_special = [](char c) {
    return c == '\\' || c == '#' || c == '"' || c == kNoBreakSpace.front();
  };
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string_view rest = line.substr(i);
    if (const size_t plain = FindFrom(rest, 0, is_special); plain > 0) {
      out += rest.substr(0, plain);
      i += plain - 1;
    } else if (rest.starts_with("\\#")) {
      out += line[++i];
    } else if (rest.starts_with(kNoBreakSpace) && !quoted) {
      out += ' ';
      ++i;
    } else if (line[i] == '#' && !quoted) {
      break;
    } else {
      if (line[i] == '"') quoted = !quoted;
      out += line[i];
    }
  }
  while (out.size() > start && IsConfBlank(out.back())) out.pop_back();
  if (out.size() == start || out.back() != '\\') return false;
  out.pop_back();
  return true;
}

size_t SkipBlanks(std::string_view text, size_t at) {
  return FindFrom(text, at, [](char c) { return !IsConfBlank(c); });
}

size_t WordEnd(std::string_view text, size_t at) {
  return FindFrom(text, at, [](char c) { return IsConfBlank(c); });
}

// `at` is just past the equals sign, and is moved past the value.
Result<std::string> TakeValue(std::string_view text, size_t& at, bool blank_before_equals) {
  const size_t start = SkipBlanks(text, at);
  const std::string_view word = text.substr(start, WordEnd(text, start) - start);
  if (word.starts_with('"')) {
    const size_t close = text.find('"', start + 1);
    if (close == std::string_view::npos) return Fail("its quote is never closed; add a \"");
    at = close + 1;
    return std::string(text.substr(start + 1, close - start - 1));
  }
  // In "A= B=1" A is empty, but in "A = b=1" it is "b=1".
  if (start > at && !blank_before_equals && word.find('=') != std::string_view::npos) {
    return std::string();
  }
  std::string value(word);
  at = start + word.size();
  // A list goes on over a blank after a comma, as when it is continued on an indented line.
  while (value.ends_with(',')) {
    const size_t next = SkipBlanks(text, at);
    const std::string_view more = text.substr(next, WordEnd(text, next) - next);
    const bool is_setting =
        more.find('=') != std::string_view::npos && value.find('=') == std::string::npos;
    if (more.empty() || is_setting) break;
    value += more;
    at = next + more.size();
  }
  return value;
}

class Reader {
 public:
  Reader(std::string folder, LinesWanted wanted, Findings& findings)
      : folder_(std::move(folder)), wanted_(wanted), findings_(findings) {}

  void ReadText(std::string_view text, const std::string& path);
  std::vector<ConfLine> TakeLines() { return std::move(lines_); }

 private:
  void ReadLine(const LogicalLine& line, const std::string& path);
  void Include(std::string_view name, const std::string& where);

  const std::string folder_;
  const LinesWanted wanted_;
  Findings& findings_;
  std::vector<ConfLine> lines_;
  std::vector<std::string> open_files_;
  std::string cluster_name_;
  size_t bytes_left_ = kMaxConfigBytes;
  size_t includes_ = 0;
  size_t items_ = 0;
};

void Reader::ReadText(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) {
    findings_.AddError(path + ":1", "the file is binary or UTF-16; save it as UTF-8 text");
    return;
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  bytes_left_ -= std::min(bytes_left_, text.size());
  open_files_.push_back(path);
  size_t number = 0;
  while (!text.empty() && items_ <= kMaxItems) {
    LogicalLine line{.first_number = ++number};
    bool quoted = false;
    while (AppendWithoutComment(TakeFileLine(text), quoted, line.text) && !text.empty()) {
      line.continuations.push_back(line.text.size());
      ++number;
    }
    ReadLine(line, path);
  }
  open_files_.pop_back();
}

void Reader::ReadLine(const LogicalLine& line, const std::string& path) {
  const std::string_view text = line.text;
  ConfLine items;
  for (size_t at = SkipBlanks(text, 0); at < text.size(); at = SkipBlanks(text, at)) {
    const size_t key_end = std::min(WordEnd(text, at), text.find('=', at));
    const std::string_view key = text.substr(at, key_end - at);
    if (items.empty() && wanted_ != LinesWanted::kAll &&
        (EqualsIgnoreCase(key, "NodeName") || EqualsIgnoreCase(key, "PartitionName"))) {
      return;
    }
    std::string where = fmt::format("{}:{}", path, line.NumberAt(at));
    if (++items_ > kMaxItems) {
      findings_.AddError(where, fmt::format("more than {} settings; use host lists", kMaxItems));
      return;
    }
    const size_t equals = SkipBlanks(text, key_end);
    if (key.empty() || !text.substr(equals).starts_with('=')) {
      if (items.empty() && EqualsIgnoreCase(key, "Include")) {
        Include(Trim(text.substr(equals)), where);
        return;
      }
      findings_.AddError(where, fmt::format("{} is not of the form Name=Value; put a value with "
                                            "blanks in quotes, and # before a comment",
                                            Quoted(text.substr(at, WordEnd(text, at) - at))));
      break;
    }
    at = equals + 1;
    Result<std::string> value = TakeValue(text, at, equals > key_end);
    if (!value.ok()) {
      findings_.AddError(where, fmt::format("{}: {}", Quoted(key), value.error().message));
      break;
    }
    if (EqualsIgnoreCase(key, "ClusterName")) cluster_name_ = ToLower(*value);
    items.push_back({std::string(key), *std::move(value), std::move(where)});
  }
  if (!items.empty()) lines_.push_back(std::move(items));
}

void Reader::Include(std::string_view name, const std::string& where) {
  if (name.size() >= 2 && name.starts_with('"') && name.ends_with('"')) {
    name = name.substr(1, name.size() - 2);
  }
  if (name.empty()) return findings_.AddError(where, "Include needs the name of a file after it");
  std::string path = JoinPath(folder_, name);
  if (const size_t mark = path.find("%c"); mark != std::string::npos) {
    if (cluster_name_.empty()) {
      return findings_.AddError(where, "Include uses %c; set ClusterName above this line");
    }
    path.replace(mark, 2, cluster_name_);
  }
  if (std::find(open_files_.begin(), open_files_.end(), path) != open_files_.end()) {
    return findings_.AddError(where, fmt::format("{} includes itself; remove this line", path));
  }
  if (open_files_.size() > kMaxIncludeDepth || ++includes_ > kMaxIncludes) {
    return findings_.AddError(
        where, fmt::format("more than {} levels or {} files of Include; merge some of them",
                           kMaxIncludeDepth, kMaxIncludes));
  }
  const Result<std::string> text = ReadFile(path, bytes_left_);
  if (!text.ok()) {
    return findings_.AddError(where,
                              fmt::format("Include: {}; correct the name, which counts from {}",
                                          text.error().message, folder_));
  }
  ReadText(*text, path);
}

}  // namespace

void Findings::Add(ConfFinding::Kind kind, std::string_view where, std::string_view message) {
  const size_t most = kind == ConfFinding::Kind::kError ? kMaxErrors : kMaxNotes;
  const size_t count = ++counts_.at(static_cast<size_t>(kind));
  if (count <= most) {
    found_.push_back({kind, Printable(where), Printable(message)});
  } else if (count == most + 1 && kind != ConfFinding::Kind::kError) {
    found_.push_back({kind, Printable(where), "further notes on the configuration are left out"});
  }
}

void Findings::AddError(std::string_view where, std::string_view message) {
  Add(ConfFinding::Kind::kError, where, message);
}

void Findings::AddNote(std::string_view where, std::string_view message) {
  Add(ConfFinding::Kind::kNote, where, message);
}

void Findings::AddHarmless(std::string_view where, std::string_view message) {
  Add(ConfFinding::Kind::kHarmless, where, message);
}

std::vector<ConfFinding> Findings::Sorted() const {
  // They are found setting by setting, but mended line by line.
  std::vector<ConfFinding> sorted = found_;
  std::ranges::stable_sort(sorted, HostLess, &ConfFinding::where);
  return sorted;
}

std::vector<std::string> Findings::notes() const {
  std::vector<std::string> lines;
  for (const ConfFinding& finding : found_) {
    if (finding.kind == ConfFinding::Kind::kNote)
      lines.push_back(finding.where + ": " + finding.message);
  }
  return lines;
}

Status Findings::ToStatus() const {
  const size_t errors = counts_[static_cast<size_t>(ConfFinding::Kind::kError)];
  if (errors == 0) return {};
  std::vector<std::string> lines;
  for (const ConfFinding& finding : Sorted()) {
    if (finding.kind == ConfFinding::Kind::kError)
      lines.push_back(finding.where + ": " + finding.message);
  }
  if (errors > kMaxErrors) lines.push_back(fmt::format("and {} more errors", errors - kMaxErrors));
  return Fail("{}", Join(lines, "\n"));
}

std::vector<ConfLine> ReadConfLines(std::string_view text, const std::string& path,
                                    LinesWanted wanted, Findings& findings) {
  Reader reader(ParentFolder(path), wanted, findings);
  reader.ReadText(text, path);
  return reader.TakeLines();
}

}  // namespace drover
