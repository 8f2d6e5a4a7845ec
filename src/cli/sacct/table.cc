#include "cli/sacct/table.h"

#include <unistd.h>
#include <algorithm>

#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace drover::sacct {
namespace {

constexpr size_t kWriteBytes = size_t{64} << 10;

size_t WidthOf(const Field& field) { return static_cast<size_t>(std::abs(field.width)); }

// At most `bytes`, and no part of a character. Requires longer text.
std::string_view CutTo(std::string_view text, size_t bytes) {
  while (bytes > 0 && (static_cast<uint8_t>(text[bytes]) & 0xC0U) == 0x80) --bytes;
  return text.substr(0, bytes);
}

}  // namespace

Status PrintInColumns(const std::vector<std::string>& names) {
  constexpr size_t kColumns = 4;
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool ends_line = i % kColumns == kColumns - 1 || i + 1 == names.size();
    text += fmt::format("{:<19}{}", names[i], ends_line ? '\n' : ' ');
  }
  return WriteAll(STDOUT_FILENO, text);
}

void Table::AddHeader() {
  if (!settings_.header) return;
  for (const Field& field : fields_) AddCell(field, field.name, Overflow::kCut);
  EndLine();
  if (settings_.layout != Layout::kAligned) return;
  for (const Field& field : fields_) {
    unwritten_.append(field.width == 0 ? field.name.size() : WidthOf(field), '-').append(" ");
  }
  EndLine();
}

void Table::Add(const Report& report, HistoryRow& row) {
  Job& job = row.job;
  if (row.more_steps || !earlier_steps_.empty()) {
    earlier_steps_.insert(earlier_steps_.end(), job.steps.begin(), job.steps.end());
    if (row.more_steps) return;
    job.steps = std::exchange(earlier_steps_, {});
  }
  if (!row.steps_only && settings_.row_for_each_task && IsArray(job) && !job.array.single) {
    job.array.single = true;
    for (const uint32_t task : job.array.tasks.ToVector()) {
      job.array.tasks = IdSet::FromRanges({{task, task}});
      AddRecord(MakeRecord(report, row, nullptr));
    }
  } else if (!row.steps_only) {
    AddRecord(MakeRecord(report, row, nullptr));
  }
  // The history has the extern step last.
  std::ranges::stable_partition(job.steps,
                                [](const Shared<Step>& step) { return !IsNumbered(step->id); });
  for (const Shared<Step>& step : job.steps) AddRecord(MakeRecord(report, row, step.get()));
}

Status Table::Flush() {
  if (written_.ok()) written_ = WriteAll(fd_, unwritten_);
  unwritten_.clear();
  return written_;
}

void Table::AddRecord(const Record& record) {
  for (const Field& field : fields_) {
    std::string value = ValueOf(field, record);
    if (!std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }))
      value = Printable(value);
    AddCell(field, value, field.overflow);
  }
  EndLine();
}

void Table::AddCell(const Field& field, std::string_view text, Overflow overflow) {
  if (settings_.layout != Layout::kAligned) {
    unwritten_ += text;
    const bool is_last = &field == &fields_.back();
    if (!is_last || settings_.layout == Layout::kDelimitedAndEnded)
      unwritten_ += settings_.delimiter;
    return;
  }
  const size_t width = WidthOf(field);
  std::string_view mark;
  if (width != 0 && text.size() > width && overflow != Overflow::kKeep) {
    if (overflow == Overflow::kMark) mark = "+";
    text = CutTo(text, width - mark.size());
  }
  const size_t length = text.size() + mark.size();
  const size_t padding = length < width ? width - length : 0;
  const size_t start = unwritten_.size() + (field.width > 0 ? padding : 0);
  unwritten_.append(length + padding + 1, ' ');
  std::ranges::copy(mark, std::ranges::copy(text, &unwritten_[start]).out);
}

void Table::EndLine() {
  unwritten_ += '\n';
  if (unwritten_.size() >= kWriteBytes) written_ = Flush();
}

}  // namespace drover::sacct
