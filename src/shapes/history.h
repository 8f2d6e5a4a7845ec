// The jobs of the history, with their steps.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/requests.h"
#include "shapes/shape_writer.h"
#include "views/history_view.h"

namespace drover::shapes {

// Writes "jobs" as the parts of a ListHistory come.
class HistoryWriter {
 public:
  struct Options {
    std::optional<TimeWindow> window;  // To which times are cut.
    bool each_task = false;            // An item for each waiting task of an array.
  };

  explicit HistoryWriter(ShapeWriter& out) : HistoryWriter(out, {}) {}
  HistoryWriter(ShapeWriter& out, Options options);

  void Write(std::string_view cluster, const HistoryRows& part);
  // Also after an answer that broke off.
  void End();

 private:
  ShapeWriter& out_;
  Options options_;
  std::vector<Shared<Step>> earlier_steps_;  // Of a job that comes in several rows.
};

}  // namespace drover::shapes
