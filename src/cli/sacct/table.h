// Lays sacct's lines out, and writes them in large pieces.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/sacct/fields.h"

namespace drover::sacct {

// To standard output, as --helpformat does.
Status PrintInColumns(const std::vector<std::string>& names);

class Table {
 public:
  Table(std::vector<Field> fields, const Settings& settings, int fd)
      : fields_(std::move(fields)), settings_(settings), fd_(fd) {}

  // Unless --noheader.
  void AddHeader();
  // The lines of a job and its steps. It may change the row.
  void Add(const Report& report, HistoryRow& row);
  void AddRecord(const Record& record);
  // Fails if this or any earlier write did.
  Status Flush();

 private:
  void AddCell(const Field& field, std::string_view text, Overflow overflow);
  void EndLine();

  const std::vector<Field> fields_;
  const Settings& settings_;
  const int fd_;
  std::vector<Shared<Step>> earlier_steps_;  // Of a job that comes in several rows.
  std::string unwritten_;
  Status written_;
};

}  // namespace drover::sacct
