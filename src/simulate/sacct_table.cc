#include "simulate/sacct_table.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "config/setting_table.h"
#include "simulate/trace_formats.h"

namespace drover::simulate {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kMaxStraySeparators = 1000;
constexpr std::string_view kTextColumns =
    "AdminComment,Comment,Constraints,Extra,JobName,StdErr,StdIn,StdOut,SubmitLine,SystemComment,"
    "WorkDir";
constexpr std::string_view kNumberColumns =
    "AllocCPUS,AllocNodes,ConsumedEnergyRaw,CPUTime,CPUTimeRAW,DBIndex,Elapsed,ElapsedRaw,Eligible,"
    "End,"
    "ExitCode,GID,JobID,JobIDRaw,MaxRSS,NCPUS,NNodes,NTasks,ReqCPUS,Start,Submit,Suspended,"
    "SystemCPU,"
    "Timelimit,TimelimitRaw,TotalCPU,UID,UserCPU";

// Only spreadsheets quote, and then the whole cell.
Cells SplitCells(std::string_view line, const std::string& separator) {
  const bool quotes = separator == "," || separator == ";" || separator == "\t";
  Cells cells;
  for (size_t at = 0; at <= line.size();) {
    size_t end = std::min(line.find(separator, at), line.size());
    if (quotes && Trim(line.substr(at, end - at)).starts_with('"')) {
      const size_t close = line.find('"' + separator, line.find('"', at) + 1);
      end = close == std::string_view::npos ? line.size() : close + 1;
    }
    cells.emplace_back(line.substr(at, end - at));
    at = end + separator.size();
  }
  return cells;
}

std::string Bare(std::string_view cell) {
  cell = Trim(cell);
  const bool quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return std::string(quoted ? cell.substr(1, cell.size() - 2) : cell);
}

// What stands between the first two names, which --delimiter lets be anything.
std::string SeparatorOf(std::string_view header) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0; };
  const auto start = std::find_if_not(std::ranges::find_if(header, in_name), header.end(), in_name);
  std::string separator(start, std::find_if(start, header.end(), in_name));
  std::erase_if(separator, [](char c) { return c == '"' || c == ' '; });
  return separator.empty() ? "|" : separator;
}

bool IsUnknown(std::string_view text) {
  return text.empty() || EqualsIgnoreCase(text, "Unknown") || EqualsIgnoreCase(text, "None");
}

bool CouldBeOf(std::string_view column, std::string_view text) {
  if (IsUnknown(text) || !ListHas(kNumberColumns, column)) return true;
  return std::isdigit(static_cast<unsigned char>(text.front())) != 0 ||
         ListHas("UNLIMITED,Partition_Limit,INVALID", text);
}

}  // namespace

SacctTable::SacctTable(std::string_view header) : separator_(SeparatorOf(header)) {
  for (const std::string& name : SplitCells(header, separator_)) {
    columns_.try_emplace(ToLower(Bare(name)), names_.size());
    names_.push_back(Bare(name));
  }
}

bool SacctTable::Has(Names names) const {
  return std::ranges::any_of(
      names, [&](std::string_view name) { return columns_.contains(ToLower(name)); });
}

// sacct escapes nothing, so users' text may hold the separator. The columns of numbers tell which
// text it was.
bool SacctTable::Align(const Cells& pieces, Place place, std::set<Place>& hopeless) {
  const auto [column, first] = place;
  if (column == names_.size()) return first == pieces.size();
  if (!hopeless.insert(place).second) return false;
  const size_t spare = pieces.size() - first - (names_.size() - column);
  const size_t most = ListHas(kTextColumns, names_[column]) ? spare : 0;
  std::string text = pieces[first];
  if (!CouldBeOf(names_[column], Bare(text))) return false;
  for (size_t taken = 0; taken <= most; ++taken) {
    if (taken != 0) text += separator_ + pieces[first + taken];
    if (!Align(pieces, {column + 1, first + taken + 1}, hopeless)) continue;
    cells_[column] = std::move(text);
    return true;
  }
  return false;
}

Status SacctTable::Load(std::string_view line) {
  cells_ = SplitCells(line, separator_);
  if (cells_.size() > names_.size() && cells_.size() <= names_.size() + kMaxStraySeparators) {
    Cells pieces = std::exchange(cells_, Cells(names_.size()));
    if (std::set<Place> hopeless; !Align(pieces, {0, 0}, hopeless)) cells_ = std::move(pieces);
  }
  for (size_t i = 0; i < cells_.size(); ++i) {
    const bool as_typed = separator_ == "|" && i < names_.size() && cells_[i].starts_with('"') &&
                          ListHas(kTextColumns, names_[i]) && cells_[i] != '"' + names_[i] + '"';
    if (!as_typed) cells_[i] = Bare(cells_[i]);
  }
  if (cells_.size() == names_.size() || is_blank()) return {};
  return Fail(cells_.size() < names_.size() ? ErrorCode::kNotFound : ErrorCode::kFailed,
              "it has {} columns, but the header has {}", cells_.size(), names_.size());
}

bool SacctTable::is_blank() const {
  return cells_ == names_ || std::ranges::all_of(cells_, IsUnknown);
}

std::string_view SacctTable::Text(std::string_view name) const {
  const auto found = columns_.find(ToLower(name));
  return found == columns_.end() ? std::string_view() : cells_[found->second];
}

SacctCell SacctTable::Get(Names names) const {
  for (const std::string_view name : names) {
    if (const std::string_view text = Text(name); !IsUnknown(text)) return {name, text};
  }
  return {};
}

SacctCell SacctTable::Tres(std::string_view resource) const {
  const SacctCell cell = Get({"AllocTRES", "ReqTRES"});
  for (std::string_view rest = cell.text; !rest.empty();) {
    const std::string_view item = Trim(rest.substr(0, rest.find(',')));
    if (item.starts_with(resource)) return {cell.column, item.substr(resource.size())};
    rest.remove_prefix(std::min(rest.find(','), rest.size() - 1) + 1);
  }
  return {};
}

Result<uint64_t> ReadAmount(SacctCell cell, int unit) {
  if (!cell) return uint64_t{0};
  const size_t suffix = std::string_view("KMGTP").find(ToUpper(cell.text).back());
  const bool scaled = suffix != std::string_view::npos;
  ASSIGN_OR_RETURN(double amount,
                   ParseNumber(cell.text.substr(0, cell.text.size() - (scaled ? 1 : 0)),
                               cell.column, kMaxCount));
  if (scaled) amount *= std::pow(1024.0, static_cast<int>(suffix) + 1 - unit);
  const bool fraction = !scaled && unit == 0 && amount != std::floor(amount);
  if (amount < 0 || fraction || amount > kMaxCount * (unit == 0 ? 1 : 1024))
    return Fail("{} has {}, which is no possible amount", cell.column, Quoted(cell.text));
  return static_cast<uint64_t>(std::ceil(amount));
}

Result<Time> ReadTime(SacctCell cell) {
  std::string text(cell.text);
  if (text.size() == 19 && text[4] == '-') {
    text[10] = 'T';
    const Result<Time> time = ParseTime(text, Time(), Looking::kBack);
    if (time.ok() && *time > Time()) return time;
  } else if (const auto seconds = ParseUnsigned(text, static_cast<uint64_t>(kMaxSeconds));
             seconds.ok() && *seconds > 0) {
    return Time(std::chrono::seconds(*seconds));
  }
  return Fail("{} is {}; it must be YYYY-MM-DDTHH:MM:SS, or seconds since 1970", cell.column,
              Quoted(cell.text));
}

Result<Duration> ReadDuration(SacctCell cell, Duration raw_unit) {
  for (const std::string_view word : {"", "UNLIMITED", "Partition_Limit", "INVALID"}) {
    if (EqualsIgnoreCase(cell.text, word)) return Duration();
  }
  if (cell.column.ends_with("Raw")) {
    ASSIGN_OR_RETURN(const uint64_t count, ReadAmount(cell));
    return Duration(raw_unit * static_cast<int64_t>(count));
  }
  Result<Duration> duration = ParseDuration(cell.text);
  if (duration.ok() && *duration <= Seconds(kMaxSeconds) &&
      cell.text.find(':') != std::string::npos)
    return duration;
  return Fail("{} is {}; it must be [DAYS-]HH:MM:SS", cell.column, Quoted(cell.text));
}

}  // namespace drover::simulate
