// The formats of squeue, sinfo and sacct, and file name patterns.

#include <cstdlib>

#include "base/text.h"
#include "cli/query/layout.h"
#include "cli/query/node_fields.h"
#include "cli/query/queue_lines.h"
#include "cli/query/table.h"
#include "cli/sacct/fields.h"
#include "fuzz/target.h"
#include "model/file_pattern.h"

namespace drover::fuzz {
namespace {

const std::vector<FieldLabel>& SqueueLabels() {
  static const std::vector<FieldLabel> kLabels = LabelsOf(JobFields());
  return kLabels;
}

const std::vector<FieldLabel>& SinfoLabels() {
  static const std::vector<FieldLabel> kLabels = LabelsOf(NodeFields());
  return kLabels;
}

// A format, and on the next line another user's text for every cell.
template <auto kParse, auto kLabels>
bool TryLayout(std::string_view text) {
  const Layout layout = kParse(TakeLine(text), kLabels());
  for (Column column : layout.columns) {
    CHECK(column.width <= kMaxColumnWidth && column.field.value_or(0) < kLabels().size());
    if (!column.field) continue;
    column.suffix.clear();
    std::string cell;
    AppendCell(column, text, cell);
    CHECK(column.width == 0 || cell.size() == column.width);
    CHECK(Printable(cell) == cell);
  }
  return layout.unknown_fields.empty();
}

bool TrySortList(std::string_view text) {
  const Result<std::vector<SortKey>> keys = ParseSortList(text, SqueueLabels());
  if (!Accepted(keys)) return false;
  for (const SortKey& key : *keys) CHECK(key.field < SqueueLabels().size());
  return true;
}

bool TrySacctFormat(std::string_view text) {
  const Result<std::vector<sacct::Field>> fields = sacct::ParseFormat(sacct::AllFields(), text);
  if (!Accepted(fields)) return false;
  for (const sacct::Field& field : *fields)
    CHECK(!field.name.empty() && static_cast<size_t>(std::abs(field.width)) <= kMaxColumnWidth);
  return true;
}

// Returns whether the pattern stands for more than itself.
bool TryFilePattern(std::string_view pattern) {
  const Job job{.id = JobId{7}, .request = Share(JobRequest{.name = "%t"})};
  const std::string first = ExpandFilePattern(pattern, job, {StepId{0}, "n1", 0, 0});
  const std::string other = ExpandFilePattern(pattern, job, {StepId{0}, "n2", 1, 1});
  // srun opens one file for all tasks unless this says otherwise.
  CHECK(first == other || VariesByTask(pattern));
  CHECK(first.size() <= 8 * pattern.size());
  return first != pattern;
}

// Returns whether the text was safe as it was.
bool TryPrintable(std::string_view text) {
  const std::string shown = Printable(text);
  for (std::string_view rest = shown; !rest.empty();) {
    const Character character = FirstCharacter(rest);
    CHECK(character.length > 0 && !IsControl(character.code));
    rest.remove_prefix(character.length);
  }
  const std::string quoted = Quoted(text);
  CHECK(Printable(quoted) == quoted);
  return shown == text;
}

std::vector<std::string> FieldWords() {
  std::vector<std::string> words = Split("%all %. :. %% %- 65536 4294967296 \xE2\x80\xAE", ' ');
  for (const sacct::Field& field : sacct::AllFields()) words.emplace_back(field.name);
  for (const auto* labels : {&SqueueLabels(), &SinfoLabels()}) {
    for (const FieldLabel& label : *labels) {
      if (!label.names.empty()) words.emplace_back(label.names.substr(0, label.names.find(',')));
    }
  }
  return words;
}

}  // namespace

Target FormatsTarget() {
  return {
      {{"squeue -o",
        TryLayout<ParseLetterFormat, SqueueLabels>,
        {"%.18i %3j|%T\nna\xC3\xAFve\x1B[0m", "%all\na"},
        {"%!\n"}},
       {"squeue -O",
        TryLayout<ParseNamedFormat, SqueueLabels>,
        {"JobID:.18 ,Name:3|,State\n\xE6\x97\xA5\xE6\x9C\xAC"},
        {"Nonsense\n"}},
       {"sinfo -o", TryLayout<ParseLetterFormat, SinfoLabels>, {"%9P %.5a %N\nmain*"}, {"%!\n"}},
       {"sinfo -O", TryLayout<ParseNamedFormat, SinfoLabels>, {"Partition:4\nmain*"}, {"No\n"}},
       {"squeue -S", TrySortList, {"P,-t,+i"}, {"!"}},
       {"sacct -o", TrySacctFormat, {"JobID%-20,jobna%5,Elapsed", "ALL"}, {"Nonsense"}},
       {"file names", TryFilePattern, {"%x-%A_%4a.%J.%N.%2t%%.out", "a\\%j"}, {"plain.out"}},
       {"users' text", TryPrintable, {"na\xC3\xAFve"}, {"\x1B[0m", "\xC0\x80", "\xE2\x80"}}},
      FieldWords()};
}

}  // namespace drover::fuzz
